"""The web page: one more client of the sessions' sockets. Only `supervise web` imports it."""
