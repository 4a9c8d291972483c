"""Writes and reads the record of each session, and replays it."""
