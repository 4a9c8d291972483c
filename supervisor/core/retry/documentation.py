"""Where to read up on a category of failure, in the language that failed."""

import re
from collections.abc import Mapping

from supervisor.core.patterns import pattern
from supervisor.core.retry.categories import GENERAL, scanned_part

LANGUAGE_SIGNS: Mapping[str, re.Pattern[str]] = {
    # "ModuleNotFoundError", "app.py"
    "python": pattern(
        r"Traceback \(most|\.py\b|\[Errno |No module named|\bpython3?\b|object is not (?:callable|subscriptable)|"
        r"unsupported operand|invalid syntax|\b(?:Import|Name|Attribute|Key|Index|Value|Indentation|ZeroDivision|"
        r"Permission|Memory|Connection(?:Refused|Reset)?)Error\b"
    ),
    # "error[E0432]", "src/main.rs"
    "rust": pattern(
        r"error\[E\d|\.rs\b|\bcargo\b|\bcrate\b|panicked at|\(os error \d|could not compile|unresolved import"
    ),
    # "goroutine 1", "main.go"
    "go": pattern(r"\.go\b|\bgo\.mod\b|\bgoroutine \d|panic: runtime|\bdial tcp\b|no required module"),
    # "java.lang.NullPointerException"
    "java": pattern(
        r"\bjava\b|\bgradlew?\b|\bmvn\b|BUILD FAILURE|OutOfMemoryError|NoClassDefFound|cannot find symbol|"
        r"(?:NullPointer|ClassNotFound|ClassCast|UnknownHost|Connect)Exception"
    ),
    # "app.rb:3"
    "ruby": pattern(r"\.rb\b|cannot load such file|\bErrno::"),
    # "ECONNREFUSED", "index.mjs"
    "node": pattern(
        r"\b(?:node|npm|ERR_REQUIRE_ESM|MODULE_NOT_FOUND|E(?:CONNREFUSED|TIMEDOUT|NOTFOUND|ACCES|PERM|NOMEM))\b|"
        r"\.[mc]?[jt]sx?\b|Cannot find (?:module|package)|\b(?:Type|Syntax|Reference)Error\b|heap out of memory"
    ),
}
NODE = "https://nodejs.org/api/"
PYTHON = "https://docs.python.org/3/"
RUST = "https://doc.rust-lang.org/"
JAVA = "https://docs.oracle.com/en/java/javase/21/"
DOCUMENTATION: Mapping[str, Mapping[str, str]] = {
    "node": {
        "module_resolution": f"{NODE}esm.html",
        "runtime_error": "https://developer.mozilla.org/en-US/docs/Web/JavaScript/Reference/Errors",
        "resources": f"{NODE}cli.html",
        GENERAL: f"{NODE}errors.html",
    },
    "python": {
        "module_resolution": f"{PYTHON}reference/import.html",
        "network": f"{PYTHON}library/socket.html",
        "resources": f"{PYTHON}library/tracemalloc.html",
        GENERAL: f"{PYTHON}library/exceptions.html",
    },
    "go": {
        "module_resolution": "https://go.dev/ref/mod",
        "runtime_error": "https://go.dev/ref/spec#Run_time_panics",
        "network": "https://pkg.go.dev/net",
        "permissions": "https://pkg.go.dev/os",
        "resources": "https://go.dev/doc/gc-guide",
        GENERAL: "https://go.dev/doc/",
    },
    "rust": {
        "module_resolution": f"{RUST}cargo/reference/specifying-dependencies.html",
        "network": f"{RUST}std/net/",
        "permissions": f"{RUST}std/io/enum.ErrorKind.html",
        "resources": f"{RUST}std/alloc/",
        GENERAL: f"{RUST}error_codes/",
    },
    "java": {
        "module_resolution": f"{JAVA}docs/specs/man/java.html",
        "network": f"{JAVA}docs/api/java.base/java/net/package-summary.html",
        "resources": f"{JAVA}troubleshoot/",
        GENERAL: f"{JAVA}docs/api/",
    },
    "ruby": {"module_resolution": "https://guides.rubygems.org/", GENERAL: "https://docs.ruby-lang.org/en/master/"},
}
ANY_LANGUAGE: Mapping[str, str] = {
    "network": "https://everything.curl.dev/cmdline/exitcode.html",
    "permissions": "https://man7.org/linux/man-pages/man7/path_resolution.7.html",
    "resources": "https://man7.org/linux/man-pages/man2/getrlimit.2.html",
}
VERCEL_ERRORS = "https://vercel.com/docs/errors"


def documentation_url(category: str, error: str, doc_sources: Mapping[str, str]) -> str:
    """Empty where nothing says which documentation applies."""
    if configured := doc_sources.get(category):
        return configured
    text = scanned_part(error)
    if "FUNCTION_INVOCATION_FAILED" in text or (category == "deployment" and "vercel" in text.lower()):
        return VERCEL_ERRORS
    pages = next((DOCUMENTATION[name] for name, sign in LANGUAGE_SIGNS.items() if sign.search(text)), ANY_LANGUAGE)
    return pages.get(category) or pages.get(GENERAL, "")
