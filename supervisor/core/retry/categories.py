"""Sorts an error into a category. The first category with a match wins, on whole words."""

import re
from collections.abc import Mapping
from functools import cache

from supervisor.core.patterns import lower_case, pattern

GENERAL = "general"
MAX_SCANNED = 20_000
MAX_EXCERPT = 500

PATTERNS: Mapping[str, tuple[str, ...]] = {
    "module_resolution": (
        *("ERR_REQUIRE_ESM", "Cannot find (?:module|package)", "(?:ERR_)?MODULE_NOT_FOUND", "Module not found"),
        *("ModuleNotFoundError", "ImportError", "No module named", "no required module provides package"),
        *("unresolved import", "can't find crate", "undeclared crate or module", "cannot load such file"),
        *("ClassNotFoundException", "NoClassDefFoundError", r"package [\w.]{1,200} does not exist"),
    ),
    "deployment": (
        *("FUNCTION_INVOCATION_FAILED", "Build Failed", "BUILD FAILURE"),
        r"deploy(?:s|ed|ing|ments?)?\b.{0,200}?\bfail(?:s|ed|ing|ures?)?",
    ),
    "runtime_error": (
        "(?:Type|Syntax|Reference|Range|Name|Attribute|Key|Index|Value|Indentation|ZeroDivision|UnboundLocal)Error",
        r"compilation\b.{0,200}?\berrors?",
        *("panic: runtime error", "panicked at", "could not compile", "cannot find symbol"),
        "(?:NullPointer|ClassCast|IllegalArgument|IllegalState|(?:Array|String)?IndexOutOfBounds)Exception",
    ),
    "network": (
        *("Connection (?:refused|reset)", "E(?:CONNREFUSED|CONNRESET|TIMEDOUT|NOTFOUND|AI_AGAIN|HOSTUNREACH)"),
        *("(?:Read|Connect)?timeout(?:Error|Expired)?", "timed out", "Connect(?:ion(?:Refused|Reset)?)?Error"),
        *("Could not resolve host", "Name or service not known", "failure in name resolution", "no such host"),
        *("Network is unreachable", "No route to host", "(?:Failed to|Unable to|Couldn't) connect", "dial tcp"),
        *("(?:Connect|UnknownHost|SocketTimeout)Exception", "ConnectionRefused"),
    ),
    "permissions": (
        *("Permission ?denied", "EACCES", "EPERM", "PermissionError", "Operation not permitted"),
        "AccessDeniedException",
    ),
    "resources": (
        *("ENOMEM", "out of memory", "OOM(?:Killed)?", "(?:OutOf)?MemoryError", "Cannot allocate memory"),
        *(r"memory allocation of \d{1,20} bytes failed", "ENOSPC", "No space left on device", "Too many open files"),
    ),
}


def classify(error: str) -> str:
    text = lower_case(scanned_part(error))
    return next((category for category in PATTERNS if _pattern(category).search(text)), GENERAL)


def excerpt(error: str, category: str) -> str:
    """A short error whole; of a long one, the line that put it in its category, or else its end."""
    text = scanned_part(error).strip()
    match = _pattern(category).search(lower_case(text)) if category in PATTERNS and len(text) > MAX_EXCERPT else None
    if match is None:
        return text[-MAX_EXCERPT:]
    start = max(text.rfind("\n", 0, match.start()) + 1, match.start() - MAX_EXCERPT // 2)
    return text[start : start + MAX_EXCERPT].partition("\n")[0].strip()


def scanned_part(error: str) -> str:
    half = MAX_SCANNED // 2
    return error if len(error) <= MAX_SCANNED else f"{error[:half]}\n{error[-half:]}"


@cache
def _pattern(category: str) -> re.Pattern[str]:
    """Matches "OOM" but not "test_zoom", and "timeout" but not "--timeout" or "timeout=5".

    It is for text in lower case, because a pattern that ignores case takes several times as long.
    """
    return pattern(rf"\b(?<!--)(?:{'|'.join(PATTERNS[category]).lower()})\b(?!=)")
