"""Checks a parsed settings file. This module imports pydantic, so import it only once a file is found."""

import re
import shlex
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from supervisor.settings.catalogue import Entry, catalogue, spell
from supervisor.settings.schema import SettingsError

LONGEST_SHOWN = 60
PRICE_KEYS = ("input", "output", "cache_read", "cache_write", "cache_write_1h", "context_limit")
HIGHEST_RATE = 1_000_000_000

# "ntfy.sh", "127.0.0.1:8080", "[::1]:8080"
HOST_AND_PORT = r"(?:[A-Za-z\d.-]+|\[[A-Fa-f\d:]+\])(?::\d{1,5})?"
URLS = {
    "alerts.ntfy": (re.compile(rf"https?://(?:[^\s/@]+@)?{HOST_AND_PORT}/[\w-][!-~]*"), "https://ntfy.sh/YOUR-TOPIC"),
    "web.url": (re.compile(rf"https?://{HOST_AND_PORT}/?"), "https://laptop.example.ts.net, with no path"),
}
"""The settings that are URLs, each with its shape and an example."""


def validate(table: Mapping[str, Any], path: Path, ours: str = "", theirs: str = "") -> dict[str, Any]:
    """Values by dotted key. `table` sits under the prefix `ours` in our settings and `theirs` in the file."""
    return dict(_values(table, path, ours, theirs))


def _values(table: Mapping[str, Any], path: Path, ours: str, theirs: str) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        key, shown = f"{ours}{name}", theirs + spell(str(name))[1:-1][:LONGEST_SHOWN]
        if key in catalogue():
            yield key, _checked(catalogue()[key], value, f"{path}: {shown}")
        elif not _names_under(f"{key}."):
            raise SettingsError(f"{path}: {shown} is not a setting. {_advice(str(name), ours, theirs)}")
        elif isinstance(value, dict):
            yield from _values(value, path, f"{key}.", f"{shown}.")
        else:
            raise SettingsError(f"{path}: {shown} must be a table with the keys {', '.join(_names_under(f'{key}.'))}")


def _checked(entry: Entry, value: Any, where: str) -> Any:
    bounded: Any = Annotated[entry.annotation, Field(ge=entry.lowest, le=entry.highest)]
    if entry.key == "alerts.command" and isinstance(value, str):
        return _words(value, where)
    if entry.key == "prices" and isinstance(value, dict):
        return {model: _rates(rates, f"{where}.{spell(model)[:LONGEST_SHOWN]}") for model, rates in value.items()}
    if entry.key in URLS and isinstance(value, str) and value:
        shape, example = URLS[entry.key]
        if not shape.fullmatch(value):  # It is not quoted, since a topic's name is its password.
            raise SettingsError(f"{where} must be a URL such as {example}")
    try:
        return TypeAdapter(bounded).validate_python(tuple(value) if isinstance(value, list) else value, strict=True)
    except ValueError:
        raise SettingsError(f"{where} must be {entry.allowed}, not {_describe(value)}") from None


def _rates(rates: object, where: str) -> dict[str, float]:
    if not isinstance(rates, dict) or not {"input", "output"} <= rates.keys() <= set(PRICE_KEYS):
        raise SettingsError(
            f"{where} must be a table with input and output, and may have {', '.join(PRICE_KEYS[2:])}. "
            "Put a model's name in quotes if it has a dot."
        )
    for name, rate in rates.items():
        if type(rate) not in (int, float) or not 0 <= rate <= HIGHEST_RATE:
            raise SettingsError(f"{where}.{name} must be a number from 0 to {HIGHEST_RATE}, not {_describe(rate)}")
    return rates


def _words(command: str, where: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(command))
    except ValueError as error:
        raise SettingsError(f"{where} cannot be split into words: {error}") from None


def _describe(value: object) -> str:
    # A nested value is not spelled out: YAML aliases can make it enormous.
    if isinstance(value, dict):
        odd = next((key for key, item in value.items() if not isinstance(item, str)), None)
        return "a table" if odd is None else f"a table whose {_describe(odd)} is not a string"
    if isinstance(value, list):
        odd = next((number for number, item in enumerate(value, 1) if not isinstance(item, str)), None)
        return spell(value)[:LONGEST_SHOWN] if odd is None else f"a list whose item {odd} is not a string"
    return spell(value)[:LONGEST_SHOWN]


def _names_under(prefix: str) -> list[str]:
    return list(dict.fromkeys(key.removeprefix(prefix).split(".")[0] for key in catalogue() if key.startswith(prefix)))


def _advice(name: str, ours: str, theirs: str) -> str:
    names = _names_under(ours)
    wanted = name[:LONGEST_SHOWN].lower().replace("-", "_")
    # In our own files, the key may also belong to another table.
    keys = [*(theirs + each for each in names), *(catalogue() if ours == theirs else ())]
    closest = get_close_matches(wanted, [key.rpartition(".")[2] for key in keys], n=1)
    guesses = [theirs + each for each in closest if each in names]
    guesses = guesses or [key for key in keys if key.rpartition(".")[2] in closest]
    guess = f"Did you mean {' or '.join(guesses)}? " if guesses else ""
    return f"{guess}Allowed here: {', '.join(names)}."
