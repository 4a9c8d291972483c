"""Manifest formats: text in, package names out. The table of formats is at the end."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from supervisor.core.library.packages import Ecosystem, package_name
from supervisor.core.patterns import pattern

# The end of a requirements file's path: "dev-requirements.txt", "requirements/base.in".
REQUIREMENTS_PATH = pattern(r"(?:requirements/|requirements|\breqs)[^/]{0,60}\.(?:txt|in|lock)$", re.IGNORECASE)
# A comment, which needs a space before it: "flask  # web".
COMMENT = pattern(r"(?:^|\s)#.*")
# An option that names something: "-r base.txt", "--editable=git+https://host/tool".
NAMING_OPTION = pattern(r"(-r|--requirement|-e|--editable)[\s=]*+(.+)")
PYPROJECT_LISTS = (
    "project.dependencies.*",
    "project.optional-dependencies.*.*",
    "dependency-groups.*.*",
    "build-system.requires.*",
    "tool.uv.dev-dependencies.*",
    "tool.rye.dev-dependencies.*",
    "tool.pdm.dev-dependencies.*.*",
    "tool.hatch.envs.*.dependencies.*",
    "tool.hatch.envs.*.extra-dependencies.*",
)
POETRY_TABLES = ("tool.poetry.dependencies", "tool.poetry.dev-dependencies", "tool.poetry.group.*.dependencies")
SETUP_KEYS = ("install_requires", "extras_require", "tests_require", "setup_requires")
PIXI_TABLES = tuple(
    f"{parent}{table}"
    for parent in ("", "target.*.", "feature.*.", "feature.*.target.*.")
    for table in ("dependencies", "pypi-dependencies", "host-dependencies", "build-dependencies")
)
NODE_TABLES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
CARGO_TABLES = tuple(
    f"{parent}{table}"
    for parent in ("", "target.*.", "workspace.")
    for table in ("dependencies", "dev-dependencies", "build-dependencies")
)
# A dependency in a Gemfile or a gemspec: gem "rails", or spec.add_dependency("rack").
GEM_LINE = pattern(r"""\s*+(?:gem|\w++\.add_(?:runtime_|development_)?dependency)[\s(]++["']([\w.-]+)["']""")
# A gem's own name: spec.name = "tool".
GEM_NAME = pattern(r"""\s*+\w++\.name\s*+=\s*+["']([\w.-]+)["']""")
# A package in Deno's import map: the "@std/path" of `"path": "jsr:@std/path@^1"`.
DENO_IMPORT = pattern(r""":\s*+"(?:npm|jsr):/?((?:@[\w.-]++/)?[\w.-]++)""")
DOTNET_FILES = (".csproj", ".fsproj", ".vbproj", "Directory.Packages.props", "Directory.Build.props")
DOTNET_ELEMENTS = ("PackageReference", "PackageVersion")


@dataclass(frozen=True, slots=True)
class Contents:
    """What one manifest declares."""

    names: tuple[str, ...] = ()
    own: tuple[str, ...] = ()
    """The package that the manifest describes."""
    indirect: tuple[str, ...] = ()
    """What the package manager listed by itself, for another package's sake."""
    includes: tuple[str, ...] = ()
    """Requirements files that are part of this one, relative to its folder."""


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
    name = path.rpartition("/")[2]
    return name if name in FORMATS else name[name.rfind(".") :]


def _read_requirements(text: str) -> Contents:
    specs: list[str] = []
    includes: list[str] = []
    for line in text.replace("\\\n", " ").split("\n"):
        line = COMMENT.sub("", line).strip()
        option = NAMING_OPTION.match(line)
        if option and option[1] in ("-r", "--requirement"):
            includes.append(option[2].strip("\"'"))
        elif option:
            specs.append(option[2].strip("\"'"))
        elif not line.startswith("-"):
            specs.append(line)
    return Contents(_python_names(specs), includes=tuple(includes))


def _read_pyproject(text: str) -> Contents:
    document = _toml(text)
    listed = [spec.removeprefix("-e ") for spec in _pick(document, *PYPROJECT_LISTS) if isinstance(spec, str)]
    names = _python_names(listed + _downloaded(document, *POETRY_TABLES))
    for table in _pick(document, "tool.pixi"):
        names += _pixi_names(table)
    return Contents(names, own=_python_names(_pick(document, "project.name", "tool.poetry.name")))


def _read_pipfile(text: str) -> Contents:
    return Contents(_python_names(_downloaded(_toml(text), "packages", "dev-packages")))


def _read_setup_cfg(text: str) -> Contents:
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error.message.splitlines()[0]) from None
    lists = [parser.get("options", key, fallback="") for key in SETUP_KEYS]
    if parser.has_section("options.extras_require"):
        lists += parser["options.extras_require"].values()
    names = _read_requirements("\n".join(lists)).names
    return Contents(names, own=_python_names([parser.get("metadata", "name", fallback="")]))


def _read_setup_py(text: str) -> Contents:
    """Reads literal lists, given in place or through one variable. The file is never run."""
    import ast

    try:
        nodes = list(ast.walk(ast.parse(text)))
    except SyntaxError as error:
        raise ValueError(f"{error.msg} (at line {error.lineno})") from None
    variables = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    values = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg in SETUP_KEYS]
    used = [node.id for value in values for node in ast.walk(value) if isinstance(node, ast.Name)]
    values += [variables[name] for name in used if name in variables]
    lists = [node for value in values for node in ast.walk(value) if isinstance(node, ast.List | ast.Tuple)]
    return Contents(_python_names(item.value for node in lists for item in node.elts if isinstance(item, ast.Constant)))


def _read_pixi(text: str) -> Contents:
    return Contents(_pixi_names(_toml(text)))


def _pixi_names(document: Any) -> tuple[str, ...]:
    return _python_names(_downloaded(document, *PIXI_TABLES))


def _read_package_json(text: str) -> Contents:
    document = _json_object(text)
    specs = [f"{name}@{source}" for name, source in _entries(document, *NODE_TABLES)]
    return Contents(_names(Ecosystem.NODE, specs), own=_names(Ecosystem.NODE, _pick(document, "name")))


def _read_deno_json(text: str) -> Contents:
    """Read by pattern, because it may hold comments."""
    return Contents(_names(Ecosystem.NODE, DENO_IMPORT.findall(text)))


def _read_cargo_toml(text: str) -> Contents:
    document = _toml(text)
    crates = [
        next(_pick(source, "package"), name)
        for name, source in _entries(document, *CARGO_TABLES)
        if not _is_local_source(source)
    ]
    return Contents(_names(Ecosystem.RUST, crates), own=_names(Ecosystem.RUST, _pick(document, "package.name")))


def _read_go_mod(text: str) -> Contents:
    found: dict[str, list[str]] = {"module": [], "require": [], "indirect": []}
    block: list[str] = []
    for line in text.split("\n"):
        code, _, comment = line.partition("//")
        words = code.replace("(", " ( ").replace('"', "").split()
        if words[-1:] in (["("], [")"]):
            block = words[:-1]
            continue
        directive, module, *_ = [*block, *words, "", ""]
        if module and directive in found:
            kind = "indirect" if comment.strip() == "indirect" else directive
            found[kind].append(module)
    return Contents(tuple(found["require"]), own=tuple(found["module"]), indirect=tuple(found["indirect"]))


def _read_gemfile(text: str) -> Contents:
    lines = [line for line in text.replace(";", "\n").split("\n") if "path:" not in line and ":path" not in line]
    names = [match[1] for line in lines if (match := GEM_LINE.match(line))]
    own = [match[1] for line in lines if (match := GEM_NAME.match(line))]
    return Contents(_names(Ecosystem.RUBY, names), own=tuple(own))


def _read_composer_json(text: str) -> Contents:
    document = _json_object(text)
    names = _names(Ecosystem.PHP, _downloaded(document, "require", "require-dev"))
    return Contents(names, own=_names(Ecosystem.PHP, _pick(document, "name")))


def _read_pubspec(text: str) -> Contents:
    import yaml

    try:
        document = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())[:200]) from None
    names = _names(Ecosystem.DART, _downloaded(document, "dependencies", "dev_dependencies", "dependency_overrides"))
    return Contents(names, own=_names(Ecosystem.DART, _pick(document, "name")))


def _read_dotnet_project(text: str) -> Contents:
    from xml.etree import ElementTree

    try:
        elements = ElementTree.fromstring(text.lstrip()).iter()
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from None
    references = [element for element in elements if element.tag.endswith(DOTNET_ELEMENTS)]
    return Contents(_names(Ecosystem.DOTNET, (element.get("Include") for element in references)))


def _python_names(specs: Iterable[object]) -> tuple[str, ...]:
    """Poetry and pixi list the interpreter among the packages."""
    return tuple(name for name in _names(Ecosystem.PYTHON, specs) if name != "python")


def _names(ecosystem: Ecosystem, specs: Iterable[object]) -> tuple[str, ...]:
    names = (package_name(ecosystem, spec) for spec in specs if isinstance(spec, str))
    return tuple(dict.fromkeys(filter(None, names)))


def _pick(document: Any, *paths: str) -> Iterator[Any]:
    """The values at these dotted paths, where "*" is every key of a table or item of a list."""
    for path in paths:
        key, _, rest = path.partition(".")
        for value in _children(document, key):
            yield from _pick(value, rest) if rest else (value,)


def _entries(document: Any, *paths: str) -> Iterator[tuple[str, Any]]:
    """The keys and values of the tables at these paths."""
    for table in _pick(document, *paths):
        if isinstance(table, dict):
            yield from table.items()


def _downloaded(document: Any, *paths: str) -> list[str]:
    """The keys of the tables at these paths, but for those that are to be found on this machine."""
    return [name for name, source in _entries(document, *paths) if not _is_local_source(source)]


def _is_local_source(source: Any) -> bool:
    return isinstance(source, dict) and any(key in source for key in ("path", "workspace", "sdk"))


def _children(node: Any, key: str) -> Iterable[Any]:
    if isinstance(node, list) and key == "*":
        return node
    if not isinstance(node, dict):
        return []
    if key == "*":
        return node.values()
    return [node[key]] if key in node else []


def _json_object(text: str) -> dict[str, Any]:
    document = json.loads(text)
    if not isinstance(document, dict):
        raise ValueError("the top level is not an object")
    return document


def _toml(text: str) -> dict[str, Any]:
    import tomllib

    return tomllib.loads(text)


# By the file's name, or by its extension where the name is the project's own.
FORMATS: Mapping[str, tuple[Ecosystem, Callable[[str], Contents]]] = {
    "pyproject.toml": (Ecosystem.PYTHON, _read_pyproject),
    "Pipfile": (Ecosystem.PYTHON, _read_pipfile),
    "setup.cfg": (Ecosystem.PYTHON, _read_setup_cfg),
    "setup.py": (Ecosystem.PYTHON, _read_setup_py),
    "pixi.toml": (Ecosystem.PYTHON, _read_pixi),
    "package.json": (Ecosystem.NODE, _read_package_json),
    "deno.json": (Ecosystem.NODE, _read_deno_json),
    "deno.jsonc": (Ecosystem.NODE, _read_deno_json),
    "go.mod": (Ecosystem.GO, _read_go_mod),
    "Cargo.toml": (Ecosystem.RUST, _read_cargo_toml),
    "Gemfile": (Ecosystem.RUBY, _read_gemfile),
    "gems.rb": (Ecosystem.RUBY, _read_gemfile),
    ".gemspec": (Ecosystem.RUBY, _read_gemfile),
    "composer.json": (Ecosystem.PHP, _read_composer_json),
    "pubspec.yaml": (Ecosystem.DART, _read_pubspec),
    **dict.fromkeys(DOTNET_FILES, (Ecosystem.DOTNET, _read_dotnet_project)),
}
# Any other manifest is a requirements file, since those may include files of any name.
REQUIREMENTS = (Ecosystem.PYTHON, _read_requirements)
