"""The task loop: one task selected again and again with nothing to show for it."""
