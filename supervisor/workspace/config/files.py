"""Parses a settings file. The parsers are imported on use: most launches have no such file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from supervisor.workspace.config.models import SettingsError
from supervisor.workspace.text import read_text

RIGOUR_TABLE = ("gates", "retry_loop_breaker")


def read_toml(path: Path) -> Mapping[str, Any]:
    import tomllib

    try:
        return tomllib.loads(_read(path))
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: not valid TOML: {error}") from None


def read_rigour_gate(path: Path) -> Mapping[str, Any]:
    """Only the retry gate's table: the rest of rigour.yml is another tool's."""
    table = _read_yaml(path)
    for depth in range(len(RIGOUR_TABLE) + 1):
        if table is None:
            return {}
        if not isinstance(table, dict):
            where = ".".join(RIGOUR_TABLE[:depth]) or "the top level"
            raise SettingsError(f"{path}: {where} must be a mapping of keys to values")
        if depth < len(RIGOUR_TABLE):
            table = table.get(RIGOUR_TABLE[depth])
    return {key: value for key, value in table.items() if value is not None}


def _read_yaml(path: Path) -> Any:
    import yaml

    try:
        return yaml.safe_load(_read(path))
    except yaml.MarkedYAMLError as error:
        where = f" (at line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise SettingsError(f"{path}: not valid YAML: {error.problem}{where}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None


def _read(path: Path) -> str:
    try:
        return read_text(path)
    except OSError as error:
        raise SettingsError(f"{path}: cannot be read: {error.strerror}") from None
