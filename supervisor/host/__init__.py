"""Runs a session in its process: attended or headless, with its socket, its guardian and `--task`."""
