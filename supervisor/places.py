"""Where our own files live, and where a project's are looked for."""

import os
from pathlib import Path

from supervisor.errors import UserError

APP_NAME = "supervise"


def config_folder() -> Path:
    if folder := _xdg_folder("XDG_CONFIG_HOME"):
        return folder
    from platformdirs import user_config_path

    return user_config_path(APP_NAME)


def themes_folder() -> Path:
    """Gives the folder of the user's own themes."""
    return config_folder() / "themes"


def state_folder() -> Path:
    if folder := _xdg_folder("XDG_STATE_HOME"):
        return folder
    from platformdirs import user_state_path

    return user_state_path(APP_NAME)


def _xdg_folder(variable: str) -> Path | None:
    """Honoured on macOS too, whatever the version of platformdirs."""
    base = Path(os.environ.get(variable, ""))
    return base / APP_NAME if base.is_absolute() else None


def working_folder() -> Path:
    try:
        return Path.cwd()
    except OSError as error:
        raise UserError(f"The working directory cannot be used: {error.strerror}.") from None


def project_folders(start: Path) -> tuple[Path, ...]:
    """`start` and its parents up to the repository's root, nearest first. Outside a repository, only `start`."""
    start = start.resolve()
    folders = (start, *start.parents)
    for depth, folder in enumerate(folders):
        if exists(folder / ".git"):
            return folders[: depth + 1]
    return (start,)


def find_in_project(start: Path, *names: str) -> Path | None:
    """The nearest file or folder with one of these names."""
    return next((folder / name for folder in project_folders(start) for name in names if exists(folder / name)), None)


def exists(path: Path) -> bool:
    """Unlike Path.exists, this does not raise under a folder that we may not enter."""
    return os.access(path, os.F_OK)
