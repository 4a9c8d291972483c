"""Every setting by its dotted key, read off the models."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache, reduce
from typing import Any, Literal, TypeVar, get_args, get_origin

from supervisor.core.rules.registry import rule_settings
from supervisor.settings.schema import Settings

Table = TypeVar("Table")

TYPE_NAMES: Mapping[object, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a string",
    tuple[str, ...]: "a list of strings",
    Mapping[str, str]: "a table of strings",
    Mapping[str, Mapping[str, float]]: "a table for each model",
}


@dataclass(frozen=True)
class Entry:
    key: str
    annotation: Any
    default: Any
    description: str
    lowest: int | None
    highest: int | None

    @property
    def table(self) -> str:
        return self.key.rpartition(".")[0]

    @property
    def allowed(self) -> str:
        if get_origin(self.annotation) is Literal:
            return " or ".join(map(spell, get_args(self.annotation)))
        if self.annotation not in TYPE_NAMES:
            return f"a list of any of {', '.join(map(spell, get_args(get_args(self.annotation)[0])))}"
        name = TYPE_NAMES[self.annotation]
        if self.lowest is None:
            return name
        return f"{name} from {self.lowest}" + ("" if self.highest is None else f" to {self.highest}")


@cache
def catalogue() -> Mapping[str, Entry]:
    """In the order of the tables, each with the settings that rules declare for it at its end."""
    entries = list(_entries(Settings(), ""))
    entries += [Entry(each.key, int, each.default, each.description, each.lowest, None) for each in rule_settings()]
    tables = list(dict.fromkeys(entry.table for entry in entries))
    return {entry.key: entry for entry in sorted(entries, key=lambda entry: tables.index(entry.table))}


def _entries(table: Any, prefix: str) -> Iterator[Entry]:
    for field in fields(table):
        key, default, notes = prefix + field.name, getattr(table, field.name), field.metadata
        if is_dataclass(default):
            yield from _entries(default, f"{key}.")
        elif "description" in notes:
            yield Entry(key, field.type, default, notes["description"], notes.get("ge"), notes.get("le"))


def value_of(settings: Settings, key: str) -> Any:
    if _is_declared_by_a_rule(key):
        return settings.rule_settings.get(key, catalogue()[key].default)
    return reduce(getattr, key.split("."), settings)


def with_value(settings: Settings, key: str, value: Any) -> Settings:
    if _is_declared_by_a_rule(key):
        return replace(settings, rule_settings={**settings.rule_settings, key: value})
    return _with_field(settings, key, value)


def _is_declared_by_a_rule(key: str) -> bool:
    return any(setting.key == key for setting in rule_settings())


def _with_field(table: Table, key: str, value: object) -> Table:
    name, _, rest = key.partition(".")
    if rest:
        value = _with_field(getattr(table, name), rest, value)
    return replace(table, **{name: value})  # type: ignore[type-var]


def spell(value: object) -> str:
    """A value much as TOML writes it, with control characters escaped."""
    return json.dumps(value, default=str)
