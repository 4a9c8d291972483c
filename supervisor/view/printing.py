"""Our own words as plain text: the stuck report, times, and writing to a stream whose reader may be slow or gone."""

import contextlib
import os
import select
import sys
import time
from collections.abc import Iterator
from string import ascii_uppercase
from typing import TextIO

from supervisor.core.verdicts import LibraryQuestion, Report
from supervisor.text import printable


def write_all(descriptor: int, data: bytes) -> None:
    """Waits for room, since a program that shares the stream may have made it non-blocking."""
    remaining = memoryview(data)
    while remaining:
        try:
            remaining = remaining[os.write(descriptor, remaining) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def say(text: str, stream: TextIO | None = None) -> None:
    """A line, on standard error by default. What `print` fails to write stays buffered, and makes the status 120."""
    stream = stream or sys.stderr
    with contextlib.suppress(OSError):
        write_all(stream.fileno(), f"{text}\n".encode(stream.encoding, "replace"))


def duration(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def moment(at: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(at)) if at else "unknown"
    except (OverflowError, ValueError, OSError):
        return "unknown"


def report_text(report: Report) -> str:
    sections = _library_sections(report.library) if report.library else _stuck_sections(report)
    words = [f"In the agent's own words:\n{report.agent_words}"] if report.agent_words else []
    error = ["\n".join(f"  {line}" for line in report.error)] if report.error else []
    goal = f"What I'm trying to accomplish: {report.goal}"
    return printable("\n\n".join([report.title, *error, goal, *sections, *words, "Waiting for direction."]))


def options_heading(report: Report) -> str:
    return "To wind the work up:" if report.ceiling else "What I think I need to move forward:"


def _stuck_sections(report: Report) -> Iterator[str]:
    if report.ceiling:
        yield f"Why it is held: {report.ceiling}"
        yield _listed("Spent so far:", report.spent)
    elif report.spent:
        yield f"Spent so far: {'; '.join(report.spent)}"
    if report.attempts:
        yield _listed("Tried so far:", report.attempts)
    if report.failing:
        yield f"What keeps failing: {report.failing}"
    if report.theory:
        yield f'My last theory (my words, unverified): "{report.theory}"'
    if report.options:
        options = (f"Option {letter}: {text}" for letter, text in zip(ascii_uppercase, report.options, strict=False))
        yield _listed(options_heading(report), tuple(options))


def _library_sections(question: LibraryQuestion) -> Iterator[str]:
    yield f"The gap: {question.gap}"
    yield f"Manifests checked: {', '.join(question.manifests) or 'none found'}"
    if question.candidates:
        yield _listed("Candidates:", tuple(f"{c.name}: {c.description} ({c.install})" for c in question.candidates))


def _listed(heading: str, items: tuple[str, ...]) -> str:
    return "\n".join([heading, *(f"- {item}" for item in items)])
