"""The running service: its processes, and the schedule of its reports."""
