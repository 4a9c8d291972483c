"""Finds and reads theme files."""

import re
import tomllib
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path

from supervisor.errors import UserError
from supervisor.files import read_text

DEFAULT_THEME = "terminal"
LARGEST_FILE = 65_536
PALETTE = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
COLOUR_NAMES = ("default", *PALETTE, *(f"bright_{name}" for name in PALETTE))
MAY_BE_DIM = ("muted", "line")
HEX_COLOUR = re.compile("#[0-9a-fA-F]{6}")  # #1a2b3c


@dataclass(frozen=True)
class Colours:
    """The keys of a theme file. What a file leaves out is the terminal's own."""

    description: str = ""
    background: str = "default"
    surface: str = "default"
    text: str = "default"
    muted: str = "dim"
    line: str = "dim"
    accent: str = "cyan"
    good: str = "green"
    warning: str = "yellow"
    danger: str = "red"


def theme_files(user_folder: Path | None) -> dict[str, Path]:
    """By name, the default first. A user's theme replaces a shipped one of the same name."""
    found = {path.stem: path for path in (*_shipped_themes(), *(_files_in(user_folder) if user_folder else ()))}
    return {name: found[name] for name in sorted(found, key=lambda name: (name != DEFAULT_THEME, name))}


def load_theme(name: str, user_folder: Path | None) -> Colours:
    files = theme_files(user_folder)
    if name not in files:
        raise UserError(f"There is no theme {name!r}. The themes are: {', '.join(files)}.")
    table = _shipped_themes().get(files[name]) or _read(files[name])
    for key, value in table.items():
        if problem := _problem(key, value):
            raise UserError(f"{files[name]}: {problem}")
    colours = Colours(**{key: str(value) for key, value in table.items()})
    return colours if "surface" in table else replace(colours, surface=colours.background)


@cache
def _shipped_themes() -> dict[Path, dict[str, object]]:
    """They are read once, since the package may be removed while a session runs."""
    package = Path(__file__).parents[1]
    in_wheel = package / "themes"
    return {path: _read(path) for path in _files_in(in_wheel if in_wheel.is_dir() else package.parent / "themes")}


def _files_in(folder: Path) -> list[Path]:
    return list(folder.glob("[!.]*.toml"))


def _read(path: Path) -> dict[str, object]:
    try:
        return tomllib.loads(read_text(path, LARGEST_FILE))
    except OSError as error:
        raise UserError(f"{path}: cannot read this theme: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: cannot read this theme: {error}") from error


def _problem(key: str, value: object) -> str | None:
    keys = [field.name for field in fields(Colours)]
    if key not in keys:
        return f"unknown key {key!r}. The keys are: {', '.join(keys)}."
    if not isinstance(value, str):
        return f"{key} must be text in quotes."
    names = (*COLOUR_NAMES, "dim") if key in MAY_BE_DIM else COLOUR_NAMES
    if key == "description" or value in names or HEX_COLOUR.fullmatch(value):
        return None
    return f'{key} = {value!r} is not a colour. Use "#rrggbb" or one of: {", ".join(names)}.'
