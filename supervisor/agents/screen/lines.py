"""What one line of output says, going by the core's knowledge of runners and compilers."""

from dataclasses import dataclass
from enum import Enum, auto

from supervisor.core.analysis.fingerprint import fingerprint, without_noise, without_numbers
from supervisor.core.analysis.runners import CUES, FAILED_DOTS, scan
from supervisor.core.patterns import pattern

LONGEST_LINE = 400

# What inline agents draw round a tool's output: "│ ", "  ⎿  ". Their own bullet is not indented, as Jest's is.
GUTTER = pattern(r"\s{0,8}[│┃⎿└]|●")
# "Watching for file changes.", "Watch Usage", "waiting for file changes before starting"
WATCHER_BANNER = pattern(r"(?i)\b(?:watching|waiting) for (?:file )?changes(?! with)|\bwatch usage\b")
# "Running on http://127.0.0.1:5000", "Listening on port 3000", "Local: http://…", '"GET /users HTTP/1.1" 500'
SERVER_BANNER = pattern(
    r"(?i)\b(?:listening|running|serving(?: http)?|server|started) (?:on|at):? (?:https?://|port \d|[\w.]*:\d|\d+\.\d)"
    r"|\blocal: +https?://|\b(?:GET|POST|PUT|PATCH|DELETE) /\S{0,200} (?:HTTP/[\d.]+\" )?[1-5]\d\d\b"
)
# "=== Iteration 3 ===", "Attempt #2 of 10"
ROUND_WORDS = ("iteration", "attempt", "round", "loop")
ROUND_BANNER = pattern(rf"(?i)\b(?:{'|'.join(ROUND_WORDS)})[ :#]{{1,3}}\d")
RECAP_HEADING = "✖ failing tests:"
BANNER_CUES = ("changes", "watch", " on ", " at ", "local:", " /", *ROUND_WORDS)
ANY_CUE = (*CUES, *BANNER_CUES)
# It comes before its test's verdict or after it, so it marks no run: "    a_test.go:9: got 3"
GO_TEST_LOG = pattern(r"\s{0,40}\w{1,99}_test\.go:\d+: ")


class Kind(Enum):
    PLAIN = auto()
    TEST = auto()
    ERROR = auto()
    EPILOGUE = auto()
    """It says that something failed, but not what: "make: *** [all] Error 1"."""
    SUMMARY = auto()
    """It ends a run with a count of failures."""
    PASS = auto()
    WATCHING = auto()
    SERVING = auto()
    ROUND = auto()
    """A loop says that it goes round again."""
    RECAP = auto()
    """The failures that were just counted are listed once more, as node does."""


@dataclass(frozen=True, slots=True)
class Line:
    """One line of output, classified."""

    text: str
    kind: Kind = Kind.PLAIN
    identity: str = ""
    """Equal for a line and its reprint, but not for a test's progress line and its line in the summary."""
    tests_run: int = 0

    @property
    def fails(self) -> bool:
        return bool(self.identity)


def read_lines(texts: list[str]) -> list[Line]:
    texts = [_without_gutter(text[:LONGEST_LINE]) for text in texts]
    everything = "\n".join(texts).lower()
    cues = [cue for cue in ANY_CUE if cue in everything]
    telling = {text: _read(text) for text in set(texts) if _has_any(text.lower(), cues)} if cues else {}
    return [telling.get(text) or Line(text) for text in texts]


def _has_any(text: str, cues: list[str]) -> bool:
    return any(cue in text for cue in cues)


def _without_gutter(text: str) -> str:
    return text[gutter.end() :].rstrip("│┃ ") if (gutter := GUTTER.match(text)) else text


def _read(text: str) -> Line:
    if WATCHER_BANNER.search(text):
        return Line(text, Kind.WATCHING)
    if text.strip() == RECAP_HEADING:
        return Line(text, Kind.RECAP)
    found = scan(text)
    if tests := found.tests or found.headings:
        return Line(text, Kind.TEST, without_numbers(text.partition(tests[0])[0]) + without_noise(tests[0]))
    if found.errors and not GO_TEST_LOG.match(text):
        return Line(text, Kind.ERROR, fingerprint(text))
    # Maven counts after each class too, and marks those counts with "<<<".
    if found.failed and "<<<" not in text:
        return Line(text, Kind.SUMMARY, fingerprint(text), found.failed + found.passed)
    if found.epilogue and not FAILED_DOTS.match(text.strip()):
        return Line(text, Kind.EPILOGUE, fingerprint(text))
    if found.passed and not found.failed:
        return Line(text, Kind.PASS, tests_run=found.passed if f"{found.passed} pass" in text else 0)
    if SERVER_BANNER.search(text):
        return Line(text, Kind.SERVING)
    return Line(text, Kind.ROUND if ROUND_BANNER.search(text) else Kind.PLAIN)
