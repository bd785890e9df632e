"""Studies run over the recordings: in parallel, resumable, and only for what is new."""
