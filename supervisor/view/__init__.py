"""Says what a session looks like, once, for the terminal, the web page, plain text and the commands."""
