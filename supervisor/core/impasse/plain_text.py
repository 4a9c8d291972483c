"""Scores text that has no structure, on its wording alone."""

from collections import Counter
from collections.abc import Iterator

from supervisor.core.impasse.score import FEWEST_TURNS, ImpasseScore, Signal, score_of
from supervisor.core.impasse.wording import chant_signals, wording_of, wording_signals
from supervisor.core.limits import Limits
from supervisor.core.patterns import pattern
from supervisor.core.reading.noise import fingerprint
from supervisor.core.reading.runners import scan
from supervisor.core.text import one_line, without_escapes

READ_PER_TURN = 8000

# "Assistant:", "**User**:", "[tool]"
SPEAKER = pattern(
    r"(?im)^[#*\[ ]{0,4}(?:(user|human|system|tool)|assistant|agent|ai|claude|model)(?:\*{0,2}:\*{0,2}|\]:?)"
)
PARAGRAPH_BREAK = pattern(r"\n[ \t\r]{0,80}\n")
SENTENCE_BREAK = pattern(r"(?<=[.!?]) ")
# "read_file(app.py)", "Reading file app.py"
FILE_READ = pattern(r"(?i)\b(?:read_file|view_file|read\(|reading (?:the )?file)")


def score_text(text: str, limits: Limits) -> ImpasseScore:
    lookback = limits.impasse.lookback
    turns = _turns(without_escapes(text[-lookback * READ_PER_TURN :]))[-lookback:]
    replies = [wording_of(turn) for turn in turns]
    signals = [*wording_signals(replies, most_per_reply=10), *chant_signals(replies), *_log_signals(turns)]
    score = score_of(signals, len(turns), limits.impasse)
    return score if len(turns) >= FEWEST_TURNS else ImpasseScore()


def _turns(text: str) -> list[str]:
    """The agent's replies where speakers are named; otherwise paragraphs, lines or sentences stand in for them."""
    if len(parts := SPEAKER.split(text)) > 1:
        if replies := [reply for other, reply in zip(parts[1::2], parts[2::2], strict=True) if other is None]:
            return replies
        text = parts[0]
    pieces: list[str] = []
    for split in (PARAGRAPH_BREAK.split, str.splitlines, SENTENCE_BREAK.split):
        pieces = [piece for piece in split(text) if piece.strip()]
        if len(pieces) >= FEWEST_TURNS:
            break
    return pieces


def _log_signals(turns: list[str]) -> Iterator[Signal]:
    errors = Counter(mark for turn in turns for mark in dict.fromkeys(map(fingerprint, _errors(turn))))
    for error, times in errors.most_common(1):
        if times > 2:
            yield Signal(min(times * 20 - 10, 80), f'The same error ({times} times): "{one_line(error, 60)}"')
    if (reads := sum(len(FILE_READ.findall(turn)) for turn in turns)) > 4:
        yield Signal(20, f"High frequency of file reads ({reads} in window)")


def _errors(turn: str) -> list[str]:
    findings = scan(turn)
    return findings.tests or findings.errors
