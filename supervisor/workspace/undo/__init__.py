"""Keeps a record of the changes, and shows them or takes them back. Start at `rewind.py`."""
