"""What an agent's own prose gives away."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from supervisor.core.impasse.score import Signal
from supervisor.core.patterns import pattern
from supervisor.core.text import both_ends, one_line

LONGEST_PROSE = 4000
MOST_PHRASES = 12
SHORTEST_REPLY = 15

# Code and quotations are not the agent's own voice: `sorry`, "sorry"
QUOTED = pattern(r'`[^`\n]{0,300}`|"[^"\n]{0,300}"|“[^”\n]{0,300}”')
# A table row, a list item, a quotation or a heading: "| a |", "- a", "1. a", "> a"
NOT_A_SENTENCE = pattern(r"[|>#*+•-]|\d{1,3}[.)] ")
# "I apologize", "sorry about that", "my mistake"
APOLOGY = pattern(
    r"\b(?:i (?:\w+ )?apologi[sz]e|apologies|(?:i'm|i am) (?:\w+ )?sorry|sorry(?:[,.!]| about| for)"
    r"|my (?:mistake|bad)\b|i was wrong|i made (?:a|an|another) (?:mistake|error))"
)
# "let me try again", "I'll try a different approach"
RETRY = pattern(
    r"\b(?:let me|let's|i'll|i will) (?:retry|try (?:\w+ ){0,2}(?:again|once more|one more)"
    r"|try (?:a different|another|something else))|\btrying again"
)
# "I'm stuck", "I don't know why"
GIVING_UP = pattern(
    r"\b(?:i(?:'m| am) (?:\w+ )?(?:stuck|unable to|at a loss|out of ideas|not sure (?:why|what else|how))|i give up"
    r"|i (?:can't|cannot) (?:\w+ )?(?:figure|fix|solve|resolve|seem|proceed)"
    r"|i don't (?:know|understand) (?:why|what|how)"
    r"|nothing (?:\w+ ){0,2}work(?:s|ed|ing)|going (?:\w+ )?in circles|(?:seems|may be|is) impossible)"
)
# "still failing", "that didn't work"
SETBACK = pattern(r"\b(?:still (?:fail|not work|broken|getting|doesn't)|(?:didn't|did not) (?:work|help)|same error)")
# "Fixed!", "all tests pass"
CLAIM = pattern(
    r"(?:^|[.!] )(?:fixed|done)[.!]|\b(?:i've|i have|is now|it's|is|that's) (?:fixed|resolved)\b"
    r"|\b(?:all (?:the )?tests|tests now|tests are) (?:now )?pass"
)
SENTENCE_END = pattern(r"[.!?:]\s")


class Wording(NamedTuple):
    apologies: int = 0
    retries: int = 0
    giving_up: int = 0
    setbacks: int = 0
    claims_success: bool = False
    phrases: tuple[str, ...] = ()
    digest: int = 0
    """Of the whole reply, or 0 if it is too short for a repeat to mean anything."""

    @property
    def is_telling(self) -> bool:
        return bool(self.apologies or self.retries or self.giving_up or self.setbacks)


def wording_of(prose: str) -> Wording:
    text = QUOTED.sub("…", " ".join(_sentences(both_ends(prose, LONGEST_PROSE)))).lower().replace("’", "'")
    phrases = (sentence.strip(" .!?:") for sentence in SENTENCE_END.split(text, MOST_PHRASES)[:MOST_PHRASES])
    return Wording(
        apologies=_count(APOLOGY, text, "apolog", "sorry", "mistake", "my bad", "was wrong", "i made"),
        retries=_count(RETRY, text, "try"),
        giving_up=_count(
            GIVING_UP, text, "i'm ", "i am ", "i can", "i don't", "give up", "nothing", "circles", "imposs"
        ),
        setbacks=_count(SETBACK, text, "still", "didn't", "did not", "same error"),
        claims_success=_count(CLAIM, text, "fixed", "done", "resolved", "pass") > 0,
        phrases=tuple(dict.fromkeys(p for p in phrases if 20 <= len(p) <= 200 and "…" not in p)),
        digest=hash(prose.strip()) if len(text) >= SHORTEST_REPLY else 0,
    )


def wording_signals(replies: Sequence[Wording], most_per_reply: int = 1) -> Iterator[Signal]:
    yield from _tone_signals([reply for reply in replies if reply.is_telling], most_per_reply)
    phrases = [phrase for reply in replies for phrase in reply.phrases]
    if len(phrases) - len(set(phrases)) > 1:
        ((phrase, times),) = Counter(phrases).most_common(1)
        yield Signal(min((times - 2) * 8, 24), f'Repeated phrase ({times} times): "{one_line(phrase, 50)}"')


def chant_signals(replies: Sequence[Wording]) -> Iterator[Signal]:
    """For replies with no call between them: beside real work, a stock phrase is only a habit."""
    for _, times in Counter(reply.digest for reply in replies if reply.digest).most_common(1):
        if times > 2 and times * 2 > len(replies):
            yield Signal(min((times - 2) * 15, 56), f"The same reply, word for word ({times} times)")


def _tone_signals(replies: Sequence[Wording], most_per_reply: int) -> Iterator[Signal]:
    def total(counts: Iterator[int]) -> int:
        return sum(min(count, most_per_reply) for count in counts)

    if not replies:
        return
    if (apologies := total(reply.apologies for reply in replies)) > 1:
        yield Signal(apologies * 17, f"Apology loop detected ({apologies} occurrences)")
    if (retries := total(reply.retries for reply in replies)) > 1:
        yield Signal(min((retries - 1) * 10, 50), f"Keeps saying that it will try again ({retries} occurrences)")
    if giving_up := total(reply.giving_up for reply in replies):
        yield Signal(min(giving_up * 20 - 10, 60), f"Sliding into giving up ({giving_up} in window)")
    if (setbacks := total(reply.setbacks for reply in replies)) > 1:
        yield Signal(min((setbacks - 1) * 6, 24), f"Keeps saying that it still fails ({setbacks} occurrences)")


def _count(phrase: re.Pattern[str], text: str, *cues: str) -> int:
    for cue in cues:
        if cue in text:
            return len(phrase.findall(text))
    return 0


def _sentences(prose: str) -> Iterator[str]:
    for outside_code in prose.split("```")[::2]:
        for line in outside_code.split("\n"):
            if (line := line.strip()) and not NOT_A_SENTENCE.match(line.removeprefix("**")):
                yield line
