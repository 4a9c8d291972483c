"""The scripted agent: a program of its own that speaks the hook protocol."""
