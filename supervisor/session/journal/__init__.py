"""What a session leaves on disk: its journal, postmortems and screen recording."""
