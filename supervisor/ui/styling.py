"""Turns a theme file's colours into the variables that the widgets use."""

from textual.app import App
from textual.theme import Theme

from supervisor.ui.themes import Colours


def apply_theme(app: App[None] | App[str], name: str, colours: Colours) -> None:
    # Textual makes a CSS class of the name, and a file may be called anything.
    theme = _theme(f"theme-{name.encode(errors='replace').hex()}", colours)
    app.register_theme(theme)
    app.theme = theme.name


def _theme(name: str, colours: Colours) -> Theme:
    surface, text, accent = _css(colours.surface), _css(colours.text), _css(colours.accent)
    outline = "ansi_bright_black" if colours.line == "dim" else _css(colours.line)
    return Theme(
        name=name,
        ansi=True,
        primary=accent,
        accent=accent,
        success=_css(colours.good),
        warning=_css(colours.warning),
        error=_css(colours.danger),
        foreground=text,
        background=_css(colours.background),
        variables={
            "surface": surface,
            "muted": _css(colours.muted),
            "line": _css(colours.line),
            "outline": outline,
            "ansi-background": surface,
            "ansi-foreground": text,
            "input-cursor-background": surface,
            "input-cursor-foreground": text,
            **dict.fromkeys(("scrollbar", "scrollbar-hover", "scrollbar-active"), outline),
            **{f"scrollbar-background{state}": surface for state in ("", "-hover", "-active")},
        },
    )


def _css(colour: str) -> str:
    return colour if colour == "dim" or colour.startswith("#") else f"ansi_{colour}"
