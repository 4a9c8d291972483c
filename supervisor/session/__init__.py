"""A live or replayed session: wiring, sockets, journal and alerts. Runs with no UI."""
