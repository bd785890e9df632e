"""What papergate keeps: recordings, the log and the ledger, and readers for files made elsewhere."""
