"""The one reading of steps and turns that every rule shares."""
