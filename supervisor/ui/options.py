"""The user's choices about the screen, and the pane's size. Both are needed before Textual is imported."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from supervisor.choices import Choice, is_chosen
from supervisor.places import config_folder
from supervisor.ui.keys import Keymap
from supervisor.ui.themes import DEFAULT_THEME, load_theme

FOLD_BELOW = 110
SIDEBAR_COLUMNS = 38
BAR_ROWS = 2
"""The header and the footer."""


@dataclass(frozen=True)
class UiOptions:
    theme: str = DEFAULT_THEME
    keys: Mapping[str, str] = field(default_factory=dict)
    """Keys by action id."""
    theme_folder: Path | None = None
    """Where the user's own themes are."""


def check_options(options: UiOptions) -> None:
    """Raises UserError, saying what is allowed."""
    load_theme(options.theme, options.theme_folder)
    Keymap(options.keys)


def checked_options(theme: str, keys: Mapping[str, str]) -> UiOptions:
    """Makes the options from the user's settings. Raises UserError, saying what is allowed."""
    options = UiOptions(theme, keys, config_folder() / "themes")
    check_options(options)
    return options


def has_sidebar(columns: int) -> bool:
    return columns >= FOLD_BELOW


def starts_with_panels() -> bool:
    return not is_chosen(Choice.HIDE_PANELS)


def pane_size(columns: int, rows: int, panels_shown: bool = True) -> tuple[int, int]:
    """Gives the pane's columns and rows in a window of this size. No warning or dialog changes them."""
    beside = SIDEBAR_COLUMNS if panels_shown and has_sidebar(columns) else 0
    return max(1, columns - beside), max(1, rows - BAR_ROWS)
