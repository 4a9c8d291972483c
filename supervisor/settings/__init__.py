"""Reads the settings files, checks them and weighs them against each other. Start at `schema.py`."""
