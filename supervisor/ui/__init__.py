"""Textual screens and widgets, which only show state and send commands."""
