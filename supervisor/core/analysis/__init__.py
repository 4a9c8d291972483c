"""Analyses each turn once, into an immutable value that every rule reads. Start at `turn.py`."""
