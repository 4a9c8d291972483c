"""Finds live sessions and talks to them, from any other process."""
