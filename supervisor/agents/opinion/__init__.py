"""Gets a second opinion: runs a program once on a question, and reads its answer."""
