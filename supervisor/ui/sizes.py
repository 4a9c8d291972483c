"""How the window is shared between the pane and the panels. The agent is started with that size, before any UI."""

from supervisor.choices import Choice, is_chosen

FOLD_BELOW = 110
SIDEBAR_COLUMNS = 38
HEADER_ROWS = 1
BAR_ROWS = HEADER_ROWS + 1
"""The header and the footer."""


def has_sidebar(columns: int) -> bool:
    return columns >= FOLD_BELOW


def starts_with_panels() -> bool:
    return not is_chosen(Choice.HIDE_PANELS)


def pane_size(columns: int, rows: int, panels_shown: bool = True) -> tuple[int, int]:
    """Gives the pane's columns and rows in a window of this size. No warning or dialog changes them."""
    beside = SIDEBAR_COLUMNS if panels_shown and has_sidebar(columns) else 0
    return max(1, columns - beside), max(1, rows - BAR_ROWS)
