"""What a manifest holds, and how to pick it out of a document of any shape."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from supervisor.core.library.packages import Ecosystem
from supervisor.core.library.specs import package_name


@dataclass(frozen=True, slots=True)
class Contents:
    names: tuple[str, ...] = ()
    own: tuple[str, ...] = ()
    """The package that the manifest describes."""
    indirect: tuple[str, ...] = ()
    """What the package manager listed by itself, for another package's sake."""
    includes: tuple[str, ...] = ()
    """Requirements files that are part of this one, relative to its folder."""


def names_of(ecosystem: Ecosystem, specs: Iterable[object]) -> tuple[str, ...]:
    names = (package_name(ecosystem, spec) for spec in specs if isinstance(spec, str))
    return tuple(dict.fromkeys(filter(None, names)))


def pick(document: Any, *paths: str) -> Iterator[Any]:
    """The values at these dotted paths, where "*" is every key of a table or item of a list."""
    for path in paths:
        key, _, rest = path.partition(".")
        for value in _children(document, key):
            yield from pick(value, rest) if rest else (value,)


def entries(document: Any, *paths: str) -> Iterator[tuple[str, Any]]:
    """The keys and values of the tables at these paths."""
    for table in pick(document, *paths):
        if isinstance(table, dict):
            yield from table.items()


def has_key(value: Any, *keys: str) -> bool:
    return isinstance(value, dict) and any(key in value for key in keys)


def parse_toml(text: str) -> dict[str, Any]:
    import tomllib

    return tomllib.loads(text)


def _children(node: Any, key: str) -> Iterable[Any]:
    if isinstance(node, dict):
        return node.values() if key == "*" else [node[key]] if key in node else []
    return node if key == "*" and isinstance(node, list) else []
