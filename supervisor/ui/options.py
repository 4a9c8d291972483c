"""What the user may choose about the screen. Checked before the agent starts, so Textual is not imported here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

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
    """Raises ValueError, saying what is allowed."""
    load_theme(options.theme, options.theme_folder)
    Keymap(options.keys)
