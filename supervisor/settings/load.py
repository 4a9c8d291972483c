"""Reads the settings of one launch: the user's config.toml, under rigour.yml's retry gate, under .supervise.toml.

The parsers, the checks and the schema are imported on use, since most launches have no such file.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from supervisor.choices import Choice, is_chosen
from supervisor.errors import UserError
from supervisor.files import read_text
from supervisor.places import config_folder, exists, find_in_project

if TYPE_CHECKING:
    from supervisor.settings.schema import Settings

PROJECT_FILE = ".supervise.toml"
RIGOUR_FILE = "rigour.yml"
RIGOUR_TABLE = ("gates", "retry_loop_breaker")
USER_FILE = "config.toml"


class SettingsFiles(NamedTuple):
    """Holds the checked values of the settings files, by dotted key."""

    user_values: Mapping[str, Any]
    project_values: Mapping[str, Mapping[str, Any]]
    """These are by the name of their file."""

    def combined(self) -> tuple[Settings, tuple[str, ...]]:
        """Gives the settings, and a line for each thing that the project's files loosen, or try to and may not."""
        from supervisor.settings.trust import combine

        return combine(self.user_values, self.project_values)


def load_settings(project: Path, config_file: Path | None = None) -> Settings:
    """Reads the settings, or raises UserError. `config_file` stands in for the user's config.toml."""
    return load_launch_settings(project, config_file)[0]


def load_launch_settings(project: Path, config_file: Path | None = None) -> tuple[Settings, tuple[str, ...]]:
    """Reads the settings, and gives the lines about the project's files too."""
    return read_settings_files(project, config_file).combined()


def read_settings_files(project: Path, config_file: Path | None = None) -> SettingsFiles:
    """Reads and checks the files, or raises UserError. Combining them cannot fail, and so can wait."""
    user_file = config_file or config_folder() / USER_FILE
    user_values = _checked(_read_toml(user_file), user_file) if config_file or exists(user_file) else {}
    if is_chosen(Choice.SECOND_OPINION):
        user_values = {"second_opinion.enabled": True, **user_values}  # What the user wrote beats the menu.
    return SettingsFiles(user_values, dict(_project_values(project)))


def _project_values(project: Path) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if path := find_in_project(project, RIGOUR_FILE):
        yield RIGOUR_FILE, _checked(_read_rigour_gate(path), path, "retry_gate.", ".".join(RIGOUR_TABLE) + ".")
    if path := find_in_project(project, PROJECT_FILE):
        yield PROJECT_FILE, _checked(_read_toml(path), path)


def _checked(table: Mapping[str, Any], path: Path, ours: str = "", theirs: str = "") -> Mapping[str, Any]:
    if not table:
        return {}
    from supervisor.settings.validation import checked_values

    return dict(checked_values(table, path, ours, theirs))


def _read_toml(path: Path) -> Mapping[str, Any]:
    import tomllib

    try:
        return tomllib.loads(_read(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: not valid TOML: {error}") from None


def _read_rigour_gate(path: Path) -> Mapping[str, Any]:
    """Reads only the retry gate's table, since the rest of rigour.yml is another tool's."""
    table = _read_yaml(path)
    for depth in range(len(RIGOUR_TABLE) + 1):
        if table is None:
            return {}
        if not isinstance(table, dict):
            where = ".".join(RIGOUR_TABLE[:depth]) or "the top level"
            raise UserError(f"{path}: {where} must be a mapping of keys to values")
        if depth < len(RIGOUR_TABLE):
            table = table.get(RIGOUR_TABLE[depth])
    return {key: value for key, value in table.items() if value is not None}


def _read_yaml(path: Path) -> Any:
    import yaml

    try:
        return yaml.safe_load(_read(path))
    except yaml.MarkedYAMLError as error:
        where = f" (at line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise UserError(f"{path}: not valid YAML: {error.problem}{where}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None


def _read(path: Path) -> str:
    try:
        return read_text(path)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
