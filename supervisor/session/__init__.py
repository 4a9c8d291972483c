"""Runs a live session's loop, and carries out its verdicts. It needs no UI."""
