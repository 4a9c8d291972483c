"""Which packages the user asked for, and which they ruled out, in their own words."""

import re
from collections.abc import Iterator

from supervisor.core.library.imports import PYTHON_PACKAGES, words
from supervisor.core.library.packages import Ecosystem, canonical

MAX_TEXT = 20_000
# The end of a clause: "Use httpx. Not requests", but not the dot of "socket.io".
CLAUSE_END = re.compile(r"[.!?;:](?:\s|$)|\n|\bbut\b")
# A name with its scope or path, maybe in backticks, or a comma: "`@types/node`", "github.com/google/uuid".
TOKEN = re.compile(r"`?@?\w[\w./'-]*+|,")
ASKING = frozenset({"use", "using", "install", "add", "with", "via", "try", "import", "prefer", "get", "i"})
REFUSING = frozenset(
    {"no", "not", "don't", "dont", "never", "without", "avoid", "remove", "drop", "uninstall", "replace", "except"}
    | {"shouldn't", "mustn't", "cannot", "can't", "won't", "instead-of", "rather-than", "stop", "neither", "nor"}
)
LINKS = frozenset({",", "and", "or", "the", "both", "latest", "also", "just", "plus"})
KINDS = frozenset({"library", "package", "module", "crate", "gem", "lib", "dependency", "framework"})
# Packages whose names are everyday words: "handle the requests" does not name one.
EVERYDAY_WORDS = words("""
        a an the it is to in of on for this that and or all any app api arrow async attrs auth base black bottle
        build bytes cache canvas chart check clean cli click client code color colors commander config cookie
        core cors coverage cron crypto cryptography csv data database datasets date db debug deep delay diff
        docker docs email env error errors evaluate events express fetch file files fire fix form format fs git
        glob hash history html http i18n image ini install invoke json keyboard limit lint list log logger
        logging mail markdown marked math memory mock model models module moment money ms name new next node
        open package parse parser path pdf process progress prompt prompts python query queue random regex
        request requests responses retry rich router run safety schedule schema send serve server sh sharp six
        sql table tar tempfile test tests text time tmp token toml tools tree type types typing ui update url
        user util utils uuid validator validators version watch web when xml yaml zip
    """)
PACKAGES_BY_MODULE = {module.lower(): package for module, package in PYTHON_PACKAGES.items()}


def spoken(name: str) -> str:
    """People do not keep to a package's own case or separators."""
    return canonical(Ecosystem.PYTHON, name)


def mentions(text: str) -> Iterator[tuple[str, bool]]:
    """Each word that could name a package, and whether it is wanted or ruled out."""
    text = text[:MAX_TEXT].lower().replace("’", "'").replace("instead of", "instead-of")
    for clause in CLAUSE_END.split(text.replace("rather than", "rather-than")):
        for name, wanted in _clause_mentions([token.rstrip("./'-") for token in TOKEN.findall(clause)]):
            yield spoken(name), wanted
            if name in PACKAGES_BY_MODULE:
                yield spoken(PACKAGES_BY_MODULE[name]), wanted


def _clause_mentions(tokens: list[str]) -> Iterator[tuple[str, bool]]:
    refusal = ""
    in_list = len(tokens) == 1
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token in REFUSING:
            refusal, in_list = token, True
        elif token in ASKING:
            turns = before in (",", "so", "then", "just") or (token == "with" and refusal == "replace")
            refusal, in_list = "" if turns else refusal, token != "i" or before in ("npm", "pnpm", "bun")
        elif token not in LINKS:
            name = token.lstrip("`")
            # In "use requests to fetch", the name ends its phrase; in "add debug logging", it does not.
            listed = in_list and (after in ("", "to", "for", "instead", "if", "here", "as", "in") or after in LINKS)
            if name not in EVERYDAY_WORDS or name != token or listed or after in KINDS:
                yield name, not refusal
            in_list = in_list and after in LINKS
