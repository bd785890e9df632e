"""The signal engine: events in, orders and results out. No I/O and no wall clock."""
