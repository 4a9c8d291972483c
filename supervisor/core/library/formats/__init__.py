"""Manifest formats: text in, package names out."""

import re
from collections.abc import Callable, Mapping

from supervisor.core.library.formats import others, python
from supervisor.core.library.formats.contents import Contents
from supervisor.core.library.packages import Ecosystem

FORMATS: Mapping[str, tuple[Ecosystem, Callable[[str], Contents]]] = {
    "pyproject.toml": (Ecosystem.PYTHON, python.read_pyproject),
    "Pipfile": (Ecosystem.PYTHON, python.read_pipfile),
    "setup.cfg": (Ecosystem.PYTHON, python.read_setup_cfg),
    "setup.py": (Ecosystem.PYTHON, python.read_setup_py),
    "package.json": (Ecosystem.NODE, others.read_package_json),
    "go.mod": (Ecosystem.GO, others.read_go_mod),
    "Cargo.toml": (Ecosystem.RUST, others.read_cargo_toml),
    "Gemfile": (Ecosystem.RUBY, others.read_gemfile),
    "gems.rb": (Ecosystem.RUBY, others.read_gemfile),
    ".gemspec": (Ecosystem.RUBY, others.read_gemfile),
}
# Any other manifest is a requirements file, since those may include files of any name.
REQUIREMENTS = (Ecosystem.PYTHON, python.read_requirements)
# The end of a requirements file's path: "dev-requirements.txt", "requirements/base.in".
REQUIREMENTS_PATH = re.compile(r"(?:requirements/|requirements|\breqs)[^/]{0,60}\.(?:txt|in|lock)$", re.IGNORECASE)


def is_manifest(path: str) -> bool:
    return not is_requirements(path) or bool(REQUIREMENTS_PATH.search(path[-100:]))


def is_requirements(manifest: str) -> bool:
    return _format_name(manifest) not in FORMATS


def ecosystem_of(manifest: str) -> Ecosystem:
    return FORMATS.get(_format_name(manifest), REQUIREMENTS)[0]


def parse_manifest(manifest: str, text: str) -> Contents:
    """Raises ValueError, with the cause, for a broken one."""
    try:
        return FORMATS.get(_format_name(manifest), REQUIREMENTS)[1](text)
    except (RecursionError, MemoryError):
        raise ValueError("nested too deeply") from None


def _format_name(path: str) -> str:
    return ".gemspec" if path.endswith(".gemspec") else path.rpartition("/")[2]
