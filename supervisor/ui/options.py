"""The user's choices about the screen, which are checked before Textual is imported."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from supervisor.places import themes_folder
from supervisor.ui.keys import Keymap
from supervisor.ui.themes import DEFAULT_THEME, load_theme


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
    options = UiOptions(theme, keys, themes_folder())
    check_options(options)
    return options
