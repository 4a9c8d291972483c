"""Packages, and how each ecosystem compares their names."""

import re
from dataclasses import dataclass
from enum import StrEnum

# What Python treats as one separator: the "_." of "Py_.YAML".
PYTHON_SEPARATORS = re.compile(r"[-_.]+")


class Ecosystem(StrEnum):
    PYTHON = "Python"
    NODE = "JavaScript"
    GO = "Go"
    RUST = "Rust"
    RUBY = "Ruby"


@dataclass(frozen=True, slots=True)
class Package:
    ecosystem: Ecosystem
    name: str

    @property
    def key(self) -> tuple[Ecosystem, str]:
        """Equal for two spellings of one package."""
        return self.ecosystem, canonical(self.ecosystem, self.name)

    @property
    def covering_keys(self) -> list[tuple[Ecosystem, str]]:
        """A Go module provides every package under its path."""
        if self.ecosystem is not Ecosystem.GO:
            return [self.key]
        parts = self.name.split("/")
        return [(self.ecosystem, "/".join(parts[:length])) for length in range(len(parts), 0, -1)]


def canonical(ecosystem: Ecosystem, name: str) -> str:
    if ecosystem is Ecosystem.PYTHON:
        return PYTHON_SEPARATORS.sub("-", name).lower()
    if ecosystem is Ecosystem.RUST:
        return name.replace("_", "-").lower()
    return name
