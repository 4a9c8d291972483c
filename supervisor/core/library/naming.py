"""Which packages the user asked for, and which they ruled out, in their own words."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from supervisor.core.library import vocabulary
from supervisor.core.library.imports import PYTHON_PACKAGES
from supervisor.core.library.packages import Ecosystem, canonical
from supervisor.core.library.vocabulary import ASKING, LINKS, REFUSING

MAX_TEXT = 20_000
MAX_HEADING = 80
# The end of a clause: "Use httpx. Not requests", but not the dot of "socket.io".
CLAUSE_END = re.compile(r"([.!?;](?=\s|$)|\n|\bbut\b)")
# The start of a list's item: "- ", "2. ".
LIST_ITEM = re.compile(r"\s*+(?:[-*•]|\d{1,2}[.)]) ")
# A question without its mark: "why use pandas".
QUESTION_START = re.compile(r"\s*+(?:why|what|how|which|should|is|do (?:you|we|i))\b")
# A question that is an order: "can you add zod".
POLITE_ORDER = re.compile(r"\b(?:can|could|would|will) you\b")
# A name with its scope or path, maybe in backticks, or a comma: "`@types/node`", "github.com/google/uuid".
TOKEN = re.compile(r"`?@?\w[\w./'-]*+|,")
PACKAGES_BY_MODULE = {module.lower(): package for module, package in PYTHON_PACKAGES.items()}
NEXT_PHRASE = frozenset({"", "to", "for", "instead", "if", "here", "as", "in", "please", *LINKS})


class Stance(Enum):
    RULED_OUT = auto()
    MENTIONED = auto()
    """As part of the job: "build a Flask app"."""
    ASKED_FOR = auto()


def spoken(name: str) -> str:
    """People do not keep to a package's own case or separators."""
    return canonical(Ecosystem.PYTHON, name)


def mentions(text: str) -> Iterator[tuple[str, Stance]]:
    """Each word that could name a package, in order."""
    for clause in _statements(text):
        for name, stance in _clause_mentions([token.rstrip("./'-") for token in TOKEN.findall(clause)]):
            yield spoken(name), stance
            if name in PACKAGES_BY_MODULE:
                yield spoken(PACKAGES_BY_MODULE[name]), stance


def _statements(text: str) -> Iterator[str]:
    """The clauses, without the questions: "do we need pandas?" asks for nothing."""
    text = text[:MAX_TEXT].lower().replace("’", "'")
    for phrase, word in vocabulary.PHRASES.items():
        text = text.replace(phrase, word)
    parts = CLAUSE_END.split("\n".join(_with_headings(text)).replace(": ", " , "))
    for clause, end in zip(parts[::2], [*parts[1::2], ""], strict=True):
        if not (end == "?" or QUESTION_START.match(clause)) or POLITE_ORDER.search(clause):
            yield clause


def _with_headings(text: str) -> Iterator[str]:
    """The lines. What heads a list, such as "Do not use:", goes before each of its items."""
    heading = ""
    for line in filter(str.strip, text.split("\n")):
        if item := LIST_ITEM.match(line):
            yield f"{heading} {line[item.end() :]}"
        else:
            heading = line.rstrip()[-MAX_HEADING:] if line.rstrip().endswith(":") else ""
            yield line


def _clause_mentions(tokens: list[str]) -> Iterator[tuple[str, Stance]]:
    refusal, in_list, is_order = "", len(tokens) == 1, True
    tokens = tokens[1:] if tokens[:2] == ["no", "use"] else tokens  # The dialog drops the comma.
    padded = ["", *tokens, "", ""]
    for before, token, after, then in zip(padded, tokens, padded[2:], padded[3:], strict=False):
        if token in REFUSING:
            refusal, in_list = token, True
        elif token in ASKING or (token == "i" and before in ("npm", "pnpm", "bun")):
            turns = before in (",", "so", "then", "just") or (token == "with" and refusal == "replace")
            refusal, in_list, is_order = "" if turns else refusal, True, is_order or turns
        elif token not in LINKS:
            stance = Stance.RULED_OUT if refusal else _stance(in_list and is_order, before, after, then)
            if stance and _is_name(token, after, in_list):
                yield token.lstrip("`"), stance
            in_list = in_list and after in LINKS
            # "yes please use pandas" is an order, and "ask me before you use pandas" is none.
            is_order = is_order and (in_list or token in vocabulary.BEFORE_AN_ORDER)


def _is_name(token: str, after: str, in_list: bool) -> bool:
    """In "use requests to fetch", the name ends its phrase; in "add debug logging", it does not."""
    return token not in vocabulary.EVERYDAY_WORDS or after in vocabulary.KINDS or (in_list and after in NEXT_PHRASE)


def _stance(is_ordered: bool, before: str, after: str, then: str) -> Stance | None:
    if after in vocabulary.REMARKING:
        return Stance.ASKED_FOR if after == "is" and then in vocabulary.CONSENTING else None
    if is_ordered:
        return Stance.ASKED_FOR
    return None if before in vocabulary.DISTANCING else Stance.MENTIONED
