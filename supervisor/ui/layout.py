"""Where things go. Only the window's size and the panels' switch decide it, so nothing else resizes the agent."""

FOLD_BELOW = 110
SIDEBAR_COLUMNS = 38
BAR_ROWS = 2
"""The header and the footer."""


def has_sidebar(columns: int) -> bool:
    return columns >= FOLD_BELOW


def pane_size(columns: int, rows: int) -> tuple[int, int]:
    """The pane's columns and rows in a window of this size."""
    beside = SIDEBAR_COLUMNS if has_sidebar(columns) else 0
    return max(1, columns - beside), max(1, rows - BAR_ROWS)
