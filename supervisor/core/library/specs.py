"""The package that a requirement stands for, without its version, extras or alias."""

import re

from supervisor.core.library.packages import Ecosystem

MAX_SPEC = 500
# The name before extras, a version, a marker or a URL: "uvicorn" in "uvicorn[standard]>=0.30".
PYTHON_NAME = re.compile(r"([A-Za-z0-9][\w.-]*+)\s*+(?:$|[\[(<>=!~;@^]|--)")
# A name in a URL's fragment: "tool" in "git+https://host/tool.git#egg=tool".
EGG_NAME = re.compile(r"[#&]egg=([\w.-]+)")
# A name with its scope: "@types/node" in "@types/node@^20".
NODE_NAME = re.compile(r"((?:@[\w.~-]++/)?[\w.~-]++)(?:@(.*))?")
# A path that starts with a variable: "$HOME/src/tool".
VARIABLE_PATH = re.compile(r"\$(?:\{?PWD\}?$|\(pwd\)|\{?\w++\}?/)")
LOCAL_STARTS = (".", "/", "~", "file:", "link:", "workspace:", "portal:")
ARCHIVE_ENDS = (".whl", ".tar.gz", ".tgz", ".zip", ".gem")


def package_name(ecosystem: Ecosystem, spec: str) -> str:
    """Empty for a local path. A URL, or a word that cannot be read, stands for itself."""
    spec = spec.strip()[:MAX_SPEC]
    if is_local(spec):
        return ""
    if ecosystem is Ecosystem.PYTHON:
        return _python_name(spec)
    if ecosystem is Ecosystem.NODE:
        return _node_name(spec)
    if ecosystem is Ecosystem.GO:
        return _go_name(spec)
    return spec if "://" in spec else spec.partition("@" if ecosystem is Ecosystem.RUST else ":")[0]


def is_local(spec: str) -> bool:
    is_archive = spec.rstrip(")`").endswith(ARCHIVE_ENDS) and "://" not in spec
    return spec.startswith(LOCAL_STARTS) or is_archive or bool(VARIABLE_PATH.match(spec))


def is_unresolved(name: str) -> bool:
    return "$" in name or "`" in name


def _python_name(spec: str) -> str:
    if match := PYTHON_NAME.match(spec):
        return "" if is_local(spec.partition("@")[2].strip()) else match[1]
    if match := EGG_NAME.search(spec):
        return match[1]
    return "" if "/" in spec and ":" not in spec and not is_unresolved(spec) else spec


def _node_name(spec: str) -> str:
    match = NODE_NAME.fullmatch(spec.removeprefix("npm:"))
    if not match:
        # "user/repo" is on GitHub, but "web/" and "packages/ui/core" are folders.
        is_folder = ":" not in spec and not spec.startswith("@") and (spec.endswith("/") or spec.count("/") > 1)
        return "" if is_folder and "#" not in spec and not is_unresolved(spec) else spec
    source = match[2] or ""
    if source.startswith("npm:"):
        return _node_name(source)
    return "" if is_local(source) and not source.startswith("~") else match[1]


def _go_name(spec: str) -> str:
    path, _, version = spec.partition("@")
    is_remote = "." in path.partition("/")[0] or is_unresolved(path)
    return path.removesuffix("/...") if is_remote and version != "none" else ""
