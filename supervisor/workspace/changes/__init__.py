"""Watches the project, and says what changed and whose change it was. Start at `tracker.py`."""
