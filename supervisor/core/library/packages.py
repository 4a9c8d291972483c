"""Packages: the name that a requirement stands for, and how each ecosystem compares names."""

import re
from dataclasses import dataclass
from enum import StrEnum

from supervisor.core.patterns import pattern

MAX_SPEC = 500
# What Python treats as one separator: the "_." of "Py_.YAML".
PYTHON_SEPARATORS = pattern(r"[-_.]+")
# A name before a version that PEP 508 does not allow: "numpy" in "conda-forge::numpy=1.2" or "numpy==$VERSION".
LOOSE_PYTHON_NAME = pattern(r"(?:[\w-]++::)?([A-Za-z0-9][\w.-]*+)[\s\[(<>=!~;@^]")
# A name in a URL's fragment: "tool" in "git+https://host/tool.git#egg=tool".
EGG_NAME = pattern(r"[#&]egg=([\w.-]+)")
# A name with its scope: "@types/node" in "@types/node@^20".
NODE_NAME = pattern(r"((?:@[\w.~-]++/)?[\w.~-]++)(?:@(.*))?")
# A folder, where "user/repo" would be on GitHub: "web/", "packages/ui/core".
NODE_FOLDER = pattern(r"[\w.-]++/(?:[\w.-]++/[\w./-]*+)?")
# A Dart package in its section, with its source: "dev:lints:^3", 'ui:{"path":"../ui"}'.
DART_SPEC = pattern(r"(?:dev:|override:)?([^:@]*+)(.*)", re.DOTALL)
# A Dart source that is not downloaded: '{"path":"../ui"}', "{sdk: flutter}".
DART_LOCAL_SOURCE = pattern(r"""[:@]\s*+\{\s*+["']?(?:path|sdk)\b""")
# A PHP package before its version: "monolog/monolog" in "monolog/monolog:^3". "php" and "ext-json" are none.
PHP_NAME = pattern(r"[\w.-]++/[\w.-]++")
# A path that starts with a variable: "$HOME/src/tool".
VARIABLE_PATH = pattern(r"\$(?:\{?PWD\}?$|\(pwd\)|\{?\w++\}?/)")
PATH_STARTS = (".", "/", "~/", "file:", "link:", "workspace:", "portal:")
ARCHIVE_ENDS = (".whl", ".tar.gz", ".tgz", ".zip", ".gem")


class Ecosystem(StrEnum):
    PYTHON = "Python"
    NODE = "JavaScript"
    GO = "Go"
    RUST = "Rust"
    RUBY = "Ruby"
    PHP = "PHP"
    DOTNET = ".NET"
    DART = "Dart"


@dataclass(frozen=True, slots=True)
class Package:
    ecosystem: Ecosystem
    name: str

    @property
    def key(self) -> tuple[Ecosystem, str]:
        """Equal for two spellings of one package."""
        return self.ecosystem, canonical(self.ecosystem, self.name)

    @property
    def types_for(self) -> "Package | None":
        """Gives the package whose types this one declares, if it is such a package."""
        name = self.key[1]
        if self.ecosystem is Ecosystem.NODE and name.startswith("@types/"):
            scope, _, inner = name.removeprefix("@types/").partition("__")
            return Package(self.ecosystem, f"@{scope}/{inner}" if inner else scope)
        described = name.removeprefix("types-") if name.startswith("types-") else name.removesuffix("-stubs")
        return Package(self.ecosystem, described) if self.ecosystem is Ecosystem.PYTHON and described != name else None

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
    if ecosystem in (Ecosystem.PHP, Ecosystem.DOTNET):
        return name.lower()
    return name


def loose_name(name: str) -> str:
    """For comparing with what people type, who keep to no package's own case or separators."""
    return canonical(Ecosystem.PYTHON, name)


def package_name(ecosystem: Ecosystem, spec: str) -> str:
    """Without version, extras or alias; empty for a local path. A URL, or what cannot be read, stands for itself."""
    spec = spec.strip()[:MAX_SPEC]
    if not spec or is_local(spec):
        return ""
    match ecosystem:
        case Ecosystem.PYTHON:
            return _python_name(spec)
        case Ecosystem.NODE:
            return _node_name(spec)
        case Ecosystem.GO:
            return _go_name(spec)
        case Ecosystem.PHP:
            return _php_name(spec)
        case Ecosystem.DART:
            return _dart_name(spec)
    if "://" in spec:
        return spec
    return spec.partition(":" if ecosystem is Ecosystem.RUBY else "@")[0]


def is_local(spec: str) -> bool:
    is_archive = spec.rstrip(")`").endswith(ARCHIVE_ENDS) and "://" not in spec
    return spec.startswith(PATH_STARTS) or is_archive or bool(VARIABLE_PATH.match(spec))


def is_unresolved(name: str) -> bool:
    return "$" in name or "`" in name


def _python_name(spec: str) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        requirement = Requirement(spec)
    except (InvalidRequirement, RecursionError):
        if match := LOOSE_PYTHON_NAME.match(spec) or EGG_NAME.search(spec):
            return match[1]
        is_folder = "/" in spec and ":" not in spec and not is_unresolved(spec)
        return "" if is_folder else spec.rpartition("::")[2]
    return "" if is_local(requirement.url or "") else requirement.name


def _node_name(spec: str) -> str:
    match = NODE_NAME.fullmatch(spec.removeprefix("npm:").removeprefix("jsr:"))
    if not match:
        return "" if NODE_FOLDER.fullmatch(spec) else spec
    source = match[2] or ""
    if source.startswith(("npm:", "jsr:")):
        return _node_name(source)
    return "" if is_local(source) else match[1]


def _go_name(spec: str) -> str:
    path, _, version = spec.partition("@")
    is_remote = "." in path.partition("/")[0] or is_unresolved(path)
    return path.removesuffix("/...") if is_remote and version != "none" else ""


def _php_name(spec: str) -> str:
    if match := PHP_NAME.match(spec):
        return match[0]
    return spec if is_unresolved(spec) else ""


def _dart_name(spec: str) -> str:
    match = DART_SPEC.match(spec)
    if not match or DART_LOCAL_SOURCE.match(match[2]):
        return ""
    return match[1]
