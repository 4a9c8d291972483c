"""Python's manifests."""

import re
from collections.abc import Iterable

from supervisor.core.library.formats.contents import Contents, entries, has_key, names_of, parse_toml, pick
from supervisor.core.library.packages import Ecosystem

# A comment, which needs a space before it: "flask  # web".
COMMENT = re.compile(r"(?:^|\s)#.*")
# An option that names something: "-r base.txt", "--editable=git+https://host/tool".
NAMING_OPTION = re.compile(r"(-r|--requirement|-e|--editable)[\s=]*+(.+)")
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


def read_requirements(text: str) -> Contents:
    specs: list[str] = []
    includes: list[str] = []
    for line in text.replace("\\\n", " ").split("\n"):
        line = COMMENT.sub("", line).strip()
        if option := NAMING_OPTION.match(line):
            (includes if option[1] in ("-r", "--requirement") else specs).append(option[2].strip("\"'"))
        elif not line.startswith("-"):
            specs.append(line)
    return Contents(_names(specs), includes=tuple(includes))


def read_pyproject(text: str) -> Contents:
    document = parse_toml(text)
    listed = [spec.removeprefix("-e ") for spec in pick(document, *PYPROJECT_LISTS) if isinstance(spec, str)]
    keyed = [name for name, source in entries(document, *POETRY_TABLES) if not has_key(source, "path")]
    names = tuple(name for name in _names(listed + keyed) if name != "python")
    return Contents(names, own=_names(pick(document, "project.name", "tool.poetry.name")))


def read_pipfile(text: str) -> Contents:
    packages = entries(parse_toml(text), "packages", "dev-packages")
    return Contents(_names(name for name, source in packages if not has_key(source, "path")))


def read_setup_cfg(text: str) -> Contents:
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error.message.splitlines()[0]) from None
    lists = [parser.get("options", key, fallback="") for key in SETUP_KEYS]
    if parser.has_section("options.extras_require"):
        lists += parser["options.extras_require"].values()
    names = read_requirements("\n".join(lists)).names
    return Contents(names, own=_names([parser.get("metadata", "name", fallback="")]))


def read_setup_py(text: str) -> Contents:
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
    return Contents(_names(item.value for node in lists for item in node.elts if isinstance(item, ast.Constant)))


def _names(specs: Iterable[object]) -> tuple[str, ...]:
    return names_of(Ecosystem.PYTHON, specs)
