"""The settings of one launch: the user's config.toml, under rigour.yml's retry gate, under .supervise.toml."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from supervisor.workspace.config.files import RIGOUR_TABLE, read_rigour_gate, read_toml
from supervisor.workspace.config.models import Settings, SettingsError
from supervisor.workspace.places import config_folder, exists, find_in_project

__all__ = ["Settings", "SettingsError", "load_launch_settings", "load_settings"]

PROJECT_FILE = ".supervise.toml"
RIGOUR_FILE = "rigour.yml"
USER_FILE = "config.toml"


def load_settings(project: Path, config_file: Path | None = None) -> Settings:
    """`config_file` stands in for the user's config.toml. Raises SettingsError."""
    return load_launch_settings(project, config_file)[0]


def load_launch_settings(project: Path, config_file: Path | None = None) -> tuple[Settings, tuple[str, ...]]:
    """Also gives a line for each thing that the project's files loosen, or try to and may not."""
    user_file = config_file or config_folder() / USER_FILE
    user_values = _checked(read_toml(user_file), user_file) if config_file or exists(user_file) else {}
    project_values = dict(_project_values(project))
    if not user_values and not project_values:
        return Settings(), ()
    from supervisor.workspace.config.layers import combine

    return combine(user_values, project_values)


def _project_values(project: Path) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if path := find_in_project(project, RIGOUR_FILE):
        yield RIGOUR_FILE, _checked(read_rigour_gate(path), path, "retry_gate.", ".".join(RIGOUR_TABLE) + ".")
    if path := find_in_project(project, PROJECT_FILE):
        yield PROJECT_FILE, _checked(read_toml(path), path)


def _checked(table: Mapping[str, Any], path: Path, ours: str = "", theirs: str = "") -> Mapping[str, Any]:
    if not table:
        return {}
    from supervisor.workspace.config.validation import validate

    return validate(table, path, ours, theirs)
