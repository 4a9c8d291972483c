"""The one shell parser: which commands a script runs, with what words."""
