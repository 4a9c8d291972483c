"""The adapter for any program: judged from its output, held by stopping its processes."""
