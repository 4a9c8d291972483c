"""The adapter for opencode, V1 and V2."""
