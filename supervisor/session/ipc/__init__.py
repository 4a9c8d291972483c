"""A live session from another terminal: the control socket, its clients and its watchers."""
