"""Finds the telling phrases in an agent's own words. Code, quotations, lists and tables are not its own words."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

from supervisor.core.patterns import pattern
from supervisor.core.text import both_ends

LONGEST_PROSE = 4000
MOST_SENTENCES = 12
SHORTEST_BABBLE = 1000
BABBLE_COMPRESSION = 15
"""Real prose compresses to about a half. A text that compresses this many times over says one thing again and again."""

# `sorry`, "sorry"
QUOTED = pattern(r'`[^`\n]{0,300}`|"[^"\n]{0,300}"|“[^”\n]{0,300}”')
# "| a |", "- a", "1. a", "> a"
NOT_A_SENTENCE = pattern(r"[|>#*+•-]|\d{1,3}[.)] ")
# The ". " in "It fails. Why?"
SENTENCE_END = pattern(r"[.!?:]\s")
# "I apologize", "let me try again", "I'm stuck", "still failing", "all tests pass"
TELLING_PHRASE = pattern(
    r"\b(?:(?P<apology>i (?:\w+ )?apologi[sz]e|apologies|(?:i'm|i am) (?:\w+ )?sorry|sorry(?:[,.!]| about| for)"
    r"|my (?:mistake|bad)\b|i was wrong|i made (?:a|an|another) (?:mistake|error))"
    r"|(?P<retry>(?:let me|let's|i'll|i will) (?:retry|try (?:\w+ ){0,2}(?:again|once more|one more)"
    r"|try (?:a different|another|something else))|trying again)"
    r"|(?P<giving_up>i(?:'m| am) (?:\w+ )?(?:stuck|unable to|at a loss|out of ideas|not sure (?:why|what else|how))"
    r"|i give up|i (?:can't|cannot) (?:\w+ )?(?:figure|fix|solve|resolve|seem|proceed)|going (?:\w+ )?in circles"
    r"|i don't (?:know|understand) (?:why|what|how)|nothing (?:\w+ ){0,2}work(?:s|ed|ing)|(?:seems|is) impossible)"
    r"|(?P<setback>still (?:fail|not work|broken|getting|doesn't)|(?:didn't|did not) (?:work|help)|same error)"
    r"|(?P<all_pass>(?:all (?:the |\d+ )?tests|the tests|everything) (?:are |is )?(?:now )?(?:pass|green)))"
)


class Wording(NamedTuple):
    """Holds the agent's own words in one reply, in lower case."""

    kinds: tuple[str, ...]
    """Each telling phrase adds the name of its group in `TELLING_PHRASE`, such as "apology". Babble adds "babble"."""
    sentences: tuple[str, ...]
    """These are those of its first sentences that would stand out if they came again."""
    whole: str


def wording_of(prose: str) -> Wording:
    own_words = " ".join(_own_lines(both_ends(prose, LONGEST_PROSE)))
    text = QUOTED.sub("…", own_words).lower().replace("’", "'")
    kinds = tuple(phrase.lastgroup or "" for phrase in TELLING_PHRASE.finditer(text))
    if _is_babble(text):
        kinds += ("babble",)
    sentences = [each.strip(" .!?:") for each in SENTENCE_END.split(text, MOST_SENTENCES)[:MOST_SENTENCES]]
    return Wording(kinds, tuple(dict.fromkeys(filter(_is_comparable, sentences))), text)


def _is_babble(text: str) -> bool:
    if len(text) < SHORTEST_BABBLE:
        return False
    encoded = text.encode(errors="replace")
    return len(zlib.compress(encoded, 1)) * BABBLE_COMPRESSION < len(encoded)


def _is_comparable(sentence: str) -> bool:
    """Says whether a sentence is long enough to mean something, and has not lost a quotation that set it apart."""
    return 20 <= len(sentence) <= 200 and "…" not in sentence


def _own_lines(prose: str) -> Iterator[str]:
    for outside_code in prose.split("```")[::2]:
        for line in map(str.strip, outside_code.split("\n")):
            if line and not NOT_A_SENTENCE.match(line.removeprefix("**")):
                yield line
