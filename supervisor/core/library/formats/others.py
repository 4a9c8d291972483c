"""The manifests of JavaScript, Go, Rust and Ruby."""

import json
import re

from supervisor.core.library.formats.contents import Contents, entries, has_key, names_of, parse_toml, pick
from supervisor.core.library.packages import Ecosystem

NODE_TABLES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
CARGO_TABLES = tuple(
    f"{parent}{table}"
    for parent in ("", "target.*.", "workspace.")
    for table in ("dependencies", "dev-dependencies", "build-dependencies")
)
# A dependency in a Gemfile or a gemspec: gem "rails", or spec.add_dependency("rack").
GEM_LINE = re.compile(r"""\s*+(?:gem|\w++\.add_(?:runtime_|development_)?dependency)[\s(]++["']([\w.-]+)["']""")
# A gem's own name: spec.name = "tool".
GEM_NAME = re.compile(r"""\s*+\w++\.name\s*+=\s*+["']([\w.-]+)["']""")


def read_package_json(text: str) -> Contents:
    document = json.loads(text)
    if not isinstance(document, dict):
        raise ValueError("the top level is not an object")
    specs = [f"{name}@{source}" for name, source in entries(document, *NODE_TABLES)]
    return Contents(names_of(Ecosystem.NODE, specs), own=names_of(Ecosystem.NODE, pick(document, "name")))


def read_cargo_toml(text: str) -> Contents:
    document = parse_toml(text)
    crates = [
        next(pick(source, "package"), name)
        for name, source in entries(document, *CARGO_TABLES)
        if not has_key(source, "path", "workspace")
    ]
    return Contents(names_of(Ecosystem.RUST, crates), own=names_of(Ecosystem.RUST, pick(document, "package.name")))


def read_go_mod(text: str) -> Contents:
    found: dict[str, list[str]] = {"module": [], "require": [], "indirect": []}
    block: list[str] = []
    for line in text.split("\n"):
        code, _, comment = line.partition("//")
        words = code.replace("(", " ( ").replace('"', "").split()
        if words[-1:] in (["("], [")"]):
            block = words[:-1]
        elif len(words := block + words) > 1 and words[0] in found:
            found["indirect" if comment.strip() == "indirect" else words[0]].append(words[1])
    return Contents(tuple(found["require"]), own=tuple(found["module"]), indirect=tuple(found["indirect"]))


def read_gemfile(text: str) -> Contents:
    lines = [line for line in text.replace(";", "\n").split("\n") if "path:" not in line and ":path" not in line]
    names = [match[1] for line in lines if (match := GEM_LINE.match(line))]
    own = [match[1] for line in lines if (match := GEM_NAME.match(line))]
    return Contents(names_of(Ecosystem.RUBY, names), own=tuple(own))
