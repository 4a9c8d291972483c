"""Ghostty's emulator. Nothing outside this package touches its C interface."""
