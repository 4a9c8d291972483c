"""Events in, verdicts out. No I/O and no clock."""
