"""What a module declares to have an agent's logs read, and the list of those modules.

Each has `FORMATS`, which recognise and read its logs, and a `DIALECT`: its tool names, wrappers and stock phrases.
The dialects are pooled, because a harness may log any agent's tools, and live adapters use them too.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, NamedTuple

from supervisor.core.events import CallKind, Event, NewConversation
from supervisor.transcripts.fields import Row

# The first format to claim a row wins, so the harnesses, which end with the plain chat, come last.
MODULES = ("codex", "claude_code", "gemini", "opencode", "pi", "copilot", "cursor", "harnesses")

Reader = Callable[[Iterator[Row]], Iterator[Event]]


@dataclass(frozen=True)
class Format:
    name: str
    claims: Callable[[Row], bool]
    """Only this format has such a row."""
    events: Reader


class Unwrapped(NamedTuple):
    output: str
    failed: bool | None = None
    """None where the wrapping does not say."""
    seconds: float = 0.0
    running: str = ""
    """The id of the process, if it has not ended."""


Peel = Callable[[str], Unwrapped | None]


@dataclass(frozen=True)
class Wrapper:
    """Takes an agent's own words off a tool's output. `peel` gives None for an output without them."""

    peel: Peel
    shell_only: bool = False
    passed: bool | None = None
    """Only where the agent said that the call passed, or only where it did not."""

    def applies(self, from_shell: bool, passed: bool) -> bool:
        return (from_shell or not self.shell_only) and self.passed in (None, passed)


@dataclass(frozen=True)
class Dialect:
    """One agent's names and phrases. What another dialect has already need not be repeated."""

    tools: Mapping[CallKind, str] = field(default_factory=dict)
    """In lower case and without underscores, so that `WebFetch` and `web_fetch` are one name."""
    todo_lists: Mapping[str, str] = field(default_factory=dict)
    """The tools that replace the to-do list, each with the argument that holds it."""
    tags: Mapping[str, bool | None] = field(default_factory=dict)
    """Elements round a whole output, each with whether it means failure."""
    wrappers: tuple[Wrapper, ...] = ()
    trailers: tuple[str, ...] = ()
    """Patterns of the lines added after a command's output."""
    no_output: tuple[str, ...] = ()
    refusals: tuple[str, ...] = ()
    """Patterns of how a result begins when the user stopped the call."""
    denials: tuple[str, ...] = ()
    """Patterns of how it begins when a hook or a rule did."""
    sent_back: tuple[str, ...] = ()
    """How the agent's own prompts begin when they send the model back to work."""
    notifications: tuple[str, ...] = ()
    """How they begin when they only tell it something."""
    noise: tuple[str, ...] = ()
    """How text in the user's role begins when it is no prompt at all."""


def whole_runs(name: str, claims: Callable[[Row], bool], run_events: Callable[[Row], Iterator[Event]]) -> Format:
    """A format in which one row is a whole run."""

    def events(rows: Iterator[Row]) -> Iterator[Event]:
        for number, row in enumerate(filter(claims, rows)):
            if number:
                yield NewConversation()
            yield from run_events(row)

    return Format(name, claims, events)


@cache
def _modules() -> list[ModuleType]:
    """Imported on first use, as each of them imports this one."""
    return [import_module(f"supervisor.transcripts.{name}") for name in MODULES]


def format_of(row: Row) -> Format | None:
    formats: Iterator[Format] = (each for module in _modules() for each in module.FORMATS)
    return next((each for each in formats if each.claims(row)), None)


def dialects() -> list[Dialect]:
    return [module.DIALECT for module in _modules()]


@cache
def tool_kinds() -> dict[str, CallKind]:
    return {name: kind for dialect in dialects() for kind, names in dialect.tools.items() for name in names.split()}


@cache
def table(name: Literal["todo_lists", "tags"]) -> dict[str, Any]:
    return {key: value for dialect in dialects() for key, value in getattr(dialect, name).items()}


@cache
def phrases(name: Literal["no_output", "sent_back", "notifications", "noise"]) -> tuple[str, ...]:
    return tuple(phrase for dialect in dialects() for phrase in getattr(dialect, name))


@cache
def any_of(name: Literal["trailers", "refusals", "denials"]) -> re.Pattern[str]:
    return re.compile("|".join(pattern for dialect in dialects() for pattern in getattr(dialect, name)))
