"""Lays a report out as sections, for the dialog, the web page, plain text and postmortems.

A view knows how to draw each `Form`, and nothing of what a report holds. So a new section is one line in `sections`.
"""

from dataclasses import dataclass
from enum import StrEnum
from string import ascii_uppercase

from supervisor.core.verdicts import HoldKind, LibraryQuestion, Opinion, Report
from supervisor.text import printable

GOAL = "What I'm trying to accomplish"
AGENT_WORDS = "The agent's own words"
ASKING = "Waiting for the agent's one reply. It can run no tool."
OPINION_IS_OFF = "off. --second-opinion lets your model judge first."
BRIEF_TITLES = {"message": "Your message", "background": "Background, sent beside it"}
"""These name the two texts of a fresh start that the user can edit."""


class Form(StrEnum):
    """Says how a section is drawn."""

    ERROR = "error"
    """Its lines are shown as a tool printed them, and need no heading."""
    TEXT = "text"
    LIST = "list"
    QUOTE = "quote"
    """Its words are someone else's, and must not pass for ours."""
    CHOICES = "choices"
    """Each of its items can be picked, to fill the text field."""


@dataclass(frozen=True, slots=True)
class Item:
    """Holds one line or paragraph of a section. Only a choice has more than its text."""

    text: str
    label: str = ""
    """This names the choice, and ends with its letter: "Option A"."""
    words: str = ""
    """Picking the choice puts these in the field."""


@dataclass(frozen=True, slots=True)
class Section:
    heading: str
    form: Form
    items: tuple[Item, ...]


@dataclass(frozen=True, slots=True)
class FieldWording:
    """Words the text field below a report."""

    title: str = "Waiting for direction."
    to_answer: str = "Tell the agent what to do"
    to_suggest: str = "Suggest a direction"


def field_wording(kind: HoldKind) -> FieldWording:
    if kind is HoldKind.LIBRARY:
        return FieldWording("Waiting for your choice.", "Name the package to use", "Suggest a package")
    return FieldWording()


def sections(report: Report) -> list[Section]:
    """Gives the sections that have something to say, in the order in which they are read."""
    if report.library:
        found = _library_sections(report, report.library)
    elif report.ceiling:
        found = _ceiling_sections(report)
    elif report.opinion:
        found = _opinion_sections(report, report.opinion)
    else:
        found = _stuck_sections(report)
    return [section for section in found if section.items]


def choices(report: Report) -> list[str]:
    """Gives the words of each choice in the report."""
    return [item.words for section in sections(report) for item in section.items if item.words]


def _stuck_sections(report: Report) -> list[Section]:
    return [
        _section("Error", Form.ERROR, *report.error),
        _section("What keeps failing", Form.TEXT, report.failing),
        _section(GOAL, Form.TEXT, report.goal),
        _section("Tried so far", Form.LIST, *report.attempts),
        _options("What I think I need to move forward", report.options),
        _section(AGENT_WORDS, Form.QUOTE, report.agent_words),
        _section("Second opinion", Form.TEXT, OPINION_IS_OFF if report.opinion_is_off else ""),
        # Only a report from a stored journal has these.
        _section("Likely causes", Form.LIST, *report.causes),
        _section("My last theory (my words, unverified)", Form.QUOTE, report.theory),
        _section("Spent so far", Form.LIST, *report.spent),
    ]


def _opinion_sections(report: Report, opinion: Opinion) -> list[Section]:
    """The model's words take the place of ours where it gave any, and each heading says whose they are."""
    tried = _section("Tried so far", Form.LIST, *report.attempts)
    options = _options("What I think I need to move forward", report.options)
    return [
        _section("Error", Form.ERROR, *report.error),
        _section(GOAL, Form.TEXT, report.goal),
        _section(f"Second opinion: {opinion.verdict} (a model's words, unverified)", Form.QUOTE, opinion.obstacle),
        _section("Tried so far, in its words", Form.LIST, *opinion.tried) if opinion.tried else tried,
        _options("Its options", opinion.options) if opinion.options else options,
        _section(AGENT_WORDS, Form.QUOTE, report.agent_words),
        _section("Likely causes, in its words", Form.LIST, *opinion.causes),
        _section("What keeps failing", Form.TEXT, report.failing),
    ]


def _ceiling_sections(report: Report) -> list[Section]:
    return [
        _section(GOAL, Form.TEXT, report.goal),
        _section("Why it is held", Form.TEXT, report.ceiling),
        _section("Spent so far", Form.LIST, *report.spent),
        _options("To wind the work up", report.options),
        _section(AGENT_WORDS, Form.QUOTE, report.agent_words),
    ]


def _library_sections(report: Report, question: LibraryQuestion) -> list[Section]:
    """The packages are all needed, so they are one list to approve and no choice among them."""
    packages = [" — ".join(filter(None, (each.name, each.description))) for each in question.candidates]
    return [
        _section(GOAL, Form.TEXT, report.goal),
        _section("The gap", Form.TEXT, question.gap),
        _section("Manifests checked", Form.TEXT, ", ".join(question.manifests) or "none found, so nothing is declared"),
        _section("To approve", Form.LIST, *packages),
        _section(f"{AGENT_WORDS} (possibly incomplete)", Form.QUOTE, report.agent_words),
    ]


def _section(heading: str, form: Form, *texts: str) -> Section:
    return Section(heading, form, tuple(Item(text) for text in texts if text))


def _options(heading: str, options: tuple[str, ...]) -> Section:
    lettered = zip(ascii_uppercase, options, strict=False)
    return Section(heading, Form.CHOICES, tuple(Item(text, f"Option {letter}", text) for letter, text in lettered))


def report_text(report: Report) -> str:
    """Gives the report as plain text, for the clipboard, a headless run and alerts."""
    return printable("\n\n".join([report.title, *map(_section_text, sections(report)), "Waiting for direction."]))


def sections_text(parts: list[Section]) -> str:
    return printable("\n\n".join(map(_section_text, parts)))


def item_text(item: Item) -> str:
    """Gives all of an item as plain text: "A: httpx — an HTTP client (pip install httpx)"."""
    return f"{item.label}: {item.text}" if item.label else item.text


def _section_text(section: Section) -> str:
    texts = [item_text(item) for item in section.items]
    match section.form:
        case Form.ERROR:
            return "\n".join(f"  {text}" for text in texts)
        case Form.TEXT:
            return " ".join([f"{section.heading}:", *texts])
        case Form.QUOTE:
            return "\n".join([f"{section.heading}:", *texts])
        case Form.LIST | Form.CHOICES:
            return "\n".join([f"{section.heading}:", *(f"- {text}" for text in texts)])
