"""A report as plain text: for the clipboard, standard error and alerts."""

import re
from collections.abc import Iterator
from string import ascii_uppercase

from supervisor.core.verdicts import LibraryQuestion, Report

UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
"""Would steer a terminal or reorder a line: the ESC of "\\x1b[2J", a right-to-left override."""


def printable(text: str) -> str:
    return UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def report_text(report: Report) -> str:
    sections = _library_sections(report.library) if report.library else _stuck_sections(report)
    words = [f"In the agent's own words:\n{report.agent_words}"] if report.agent_words else []
    goal = f"What I'm trying to accomplish: {report.goal}"
    return printable("\n\n".join([report.title, goal, *sections, *words, "Waiting for direction."]))


def _stuck_sections(report: Report) -> Iterator[str]:
    if report.attempts:
        yield _listed("Tried so far:", report.attempts)
    if report.failing:
        yield f"What keeps failing: {report.failing}"
    if report.options:
        options = (f"Option {letter}: {text}" for letter, text in zip(ascii_uppercase, report.options, strict=False))
        yield _listed("What I think I need to move forward:", tuple(options))


def _library_sections(question: LibraryQuestion) -> Iterator[str]:
    yield f"The gap: {question.gap}"
    yield f"Manifests checked: {', '.join(question.manifests) or 'none found'}"
    if question.candidates:
        yield _listed("Candidates:", tuple(f"{c.name}: {c.description} ({c.install})" for c in question.candidates))


def _listed(heading: str, items: tuple[str, ...]) -> str:
    return "\n".join([heading, *(f"- {item}" for item in items)])
