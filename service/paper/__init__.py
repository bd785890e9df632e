"""Paper trading: the engine following the journal, and the proof that its log follows from it."""
