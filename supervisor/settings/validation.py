"""Checks a parsed settings file. The agent's start waits for this, so import it only once a file is found."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import msgspec

from supervisor.core.limits import Prices
from supervisor.errors import UserError
from supervisor.settings.schema import Setting, all_settings, spell

LONGEST_SHOWN = 60
PRICE_KEYS = ("input", "output", "cache_read", "cache_write", "cache_write_1h", "context_limit")
HIGHEST_RATE = 1_000_000_000
RETIRED_KEYS = ("loop.unchanged_hold_at", "loop.reworded_hold_at")
"""An earlier release had these. They do nothing now, and a file that still sets one must not stop a launch."""


def checked_values(table: Mapping[str, Any], path: Path, ours: str, theirs: str) -> Iterator[tuple[str, Any]]:
    """Yields each value with its dotted key. `table` is under the prefix `ours` to us, and `theirs` in the file."""
    for name, value in table.items():
        key, shown = f"{ours}{name}", theirs + spell(str(name))[1:-1][:LONGEST_SHOWN]
        if key in all_settings():
            yield key, _checked(all_settings()[key], value, f"{path}: {shown}")
        elif key in RETIRED_KEYS:
            continue
        elif not _names_under(f"{key}."):
            raise UserError(f"{path}: {shown} is not a setting. {_advice(str(name), ours, theirs)}")
        elif isinstance(value, dict):
            yield from checked_values(value, path, f"{key}.", f"{shown}.")
        else:
            raise UserError(f"{path}: {shown} must be a table with the keys {', '.join(_names_under(f'{key}.'))}")


def _checked(setting: Setting, value: Any, where: str) -> Any:
    if setting.from_text and isinstance(value, str):
        try:
            return setting.from_text(value)
        except ValueError as error:
            raise UserError(f"{where} {error}") from None
    if setting.annotation == Prices and isinstance(value, dict):
        return {model: _rates(rates, f"{where}.{spell(model)[:LONGEST_SHOWN]}") for model, rates in value.items()}
    bounded: Any = Annotated[setting.annotation, msgspec.Meta(ge=setting.ge, le=setting.le)]
    try:
        return msgspec.convert(value, bounded)
    except ValueError:
        raise UserError(f"{where} must be {setting.values}, not {_describe(value)}") from None


def _rates(rates: object, where: str) -> dict[str, float]:
    if not isinstance(rates, dict) or not {"input", "output"} <= rates.keys() <= set(PRICE_KEYS):
        raise UserError(
            f"{where} must be a table with input and output, and may have {', '.join(PRICE_KEYS[2:])}. "
            "Put a model's name in quotes if it has a dot."
        )
    for name, rate in rates.items():
        if type(rate) not in (int, float) or not 0 <= rate <= HIGHEST_RATE:
            raise UserError(f"{where}.{name} must be a number from 0 to {HIGHEST_RATE}, not {_describe(rate)}")
    return rates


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
    keys = [key.removeprefix(prefix) for key in all_settings() if key.startswith(prefix)]
    return list(dict.fromkeys(key.partition(".")[0] for key in keys))


def _advice(name: str, ours: str, theirs: str) -> str:
    names = _names_under(ours)
    wanted = name[:LONGEST_SHOWN].lower().replace("-", "_")
    # In our own files, the key may also belong to another table.
    keys = [*(theirs + each for each in names), *(all_settings() if ours == theirs else ())]
    closest = get_close_matches(wanted, [key.rpartition(".")[2] for key in keys], n=1)
    guesses = [theirs + each for each in closest if each in names]
    guesses = guesses or [key for key in keys if key.rpartition(".")[2] in closest]
    guess = f"Did you mean {' or '.join(guesses)}? " if guesses else ""
    return f"{guess}Allowed here: {', '.join(names)}."
