"""The command line. Commands are thin, and import what they need only when run."""
