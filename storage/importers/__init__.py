"""Readers of files made elsewhere: quote tables, captures and trade logs."""
