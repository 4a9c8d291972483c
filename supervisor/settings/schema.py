"""Declares the settings that no rule reads, and lists every setting, the rules' limits too, by its dotted key."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache, partial
from typing import Any, Literal, NamedTuple, get_args, get_origin

from supervisor.core.limits import Limits, Prices, Trust, setting

# "ntfy.sh", "127.0.0.1:8080", "[::1]:8080"
HOST_AND_PORT = r"(?:[A-Za-z\d.-]+|\[[A-Fa-f\d:]+\])(?::\d{1,5})?"
# "https://ntfy.sh/my-topic", "https://me:secret@ntfy.example.com/my-topic"
TOPIC_URL = rf"https?://(?:[^\s/@]+@)?{HOST_AND_PORT}/[\w-][!-~]*"
# "https://laptop.example.ts.net"
SITE_URL = rf"https?://{HOST_AND_PORT}/?"

TYPE_NAMES: Mapping[object, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a string",
    tuple[str, ...]: "a list of strings",
    Mapping[str, str]: "a table of strings",
    Prices: "a table for each model",
}


def _split_command(text: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise ValueError(f"cannot be split into words: {error}") from None


def _checked_url(shape: str, example: str, text: str) -> str:
    if text and not re.fullmatch(shape, text):
        raise ValueError(f"must be a URL such as {example}")  # The text is not quoted: a topic's name is its password.
    return text


@dataclass(frozen=True)
class UiSettings:
    theme: str = setting("terminal", "The colours of the panels and dialogs.", project=Trust.PLAIN_NAME)
    keys: Mapping[str, str] = setting({}, "Key by binding id.")


@dataclass(frozen=True)
class AlertSettings:
    bell: bool = setting(True, "Ring the terminal's bell on an alert.", project=Trust.RESTORE_DEFAULT)
    title: bool = setting(True, "Show an alert in the terminal's title.", project=Trust.RESTORE_DEFAULT)
    desktop: bool = setting(True, "Send a desktop notification on an alert.", project=Trust.RESTORE_DEFAULT)
    command: tuple[str, ...] = setting(
        (),
        "A program to run on an alert: a list of words, or one string that is split into words. No shell runs it.",
        from_text=_split_command,
    )
    ntfy: str = setting(
        "",
        "The URL of an ntfy topic that gets each alert, with a link to the session's web page.",
        from_text=partial(_checked_url, TOPIC_URL, "https://ntfy.sh/YOUR-TOPIC"),
    )
    hung_tool_seconds: int = setting(
        300, "Alert when a tool has printed nothing for this long.", ge=1, project_max=3600
    )
    waiting_seconds: int = setting(
        30, "Alert when the agent has waited this long with no key pressed.", ge=1, le=86400, project_max=3600
    )
    waiting_kinds: tuple[Literal["permission", "question", "finished"], ...] = setting(
        ("permission", "question", "finished"), "The waits that raise that alert."
    )


@dataclass(frozen=True)
class OpinionSettings:
    enabled: bool = setting(False, "Ask a model whether the agent is stuck, when the rules see trouble.")
    model: str = setting("", "The model to ask through the agent's own program, if not the session's.")
    command: tuple[str, ...] = setting(
        (),
        "A program to ask instead, which gets the question on standard input. No shell runs it.",
        from_text=_split_command,
    )
    seconds: int = setting(60, "After this long with no answer, the rules decide.", ge=1, le=60)


@dataclass(frozen=True)
class HeadlessSettings:
    on_hold: Literal["exit", "wait"] = setting(
        "exit", "On a hold with no screen: end the run, or wait for a release.", project=Trust.ANYTHING
    )


@dataclass(frozen=True)
class JournalSettings:
    enabled: bool = setting(True, "Keep a journal of each session, for `report` and `replay`.")
    keep_days: int = setting(0, "Delete journals older than this many days; 0 keeps them for ever.", ge=0)


@dataclass(frozen=True)
class SnapshotSettings:
    enabled: bool = setting(True, "Keep snapshots of the project's files, so that the agent's changes can be undone.")
    max_file_mb: int = setting(2, "A larger file is not saved.", ge=1, le=100)
    max_session_mb: int = setting(500, "The most that one session saves, before compression.", ge=1)
    max_total_mb: int = setting(2000, "Beyond this, the snapshots of the oldest sessions are deleted.", ge=1)
    keep_days: int = setting(7, "Delete the snapshots of sessions older than this many days.", ge=1)


@dataclass(frozen=True)
class WebSettings:
    port: int = setting(7878, "The port that `supervise web` listens on.", ge=1, le=65535)
    url: str = setting(
        "",
        "Where a phone reaches `supervise web`, if through a proxy such as Tailscale's.",
        from_text=partial(_checked_url, SITE_URL, "https://laptop.example.ts.net, with no path"),
    )

    @property
    def address(self) -> str:
        """Gives the address of the web page, as far as the settings say."""
        return self.url.rstrip("/") or f"http://127.0.0.1:{self.port}"


@dataclass(frozen=True)
class Settings(Limits):
    persist: bool = setting(False, "Losing the terminal detaches the session, and does not end the agent.")
    second_opinion: OpinionSettings = field(default_factory=OpinionSettings)
    ui: UiSettings = field(default_factory=UiSettings)
    alerts: AlertSettings = field(default_factory=AlertSettings)
    headless: HeadlessSettings = field(default_factory=HeadlessSettings)
    journal: JournalSettings = field(default_factory=JournalSettings)
    snapshots: SnapshotSettings = field(default_factory=SnapshotSettings)
    web: WebSettings = field(default_factory=WebSettings)


class Setting(NamedTuple):
    """Holds all that one call of `setting` declares."""

    annotation: Any
    default: Any
    description: str
    ge: int | None = None
    le: int | None = None
    """A number lies from `ge` to `le`. pydantic knows these names, so they bound a journal's limits too."""
    from_text: Callable[[str], object] | None = None
    """It makes the value out of a string, or raises ValueError with the rest of a sentence about the key."""
    project: Trust = Trust.NOTHING
    project_min: int | None = None
    project_max: int | None = None
    """A number has one of these in place of `project`. A project may loosen it that far, and tighten it freely."""

    @property
    def values(self) -> str:
        """Describes the valid values, as in "a whole number from 1 to 100"."""
        if get_origin(self.annotation) is Literal:
            return " or ".join(map(spell, get_args(self.annotation)))
        if self.annotation not in TYPE_NAMES:
            choices = get_args(get_args(self.annotation)[0])
            return f"a list of any of {', '.join(map(spell, choices))}"
        lowest = "" if self.ge is None else f" from {self.ge}"
        highest = "" if self.le is None else f" to {self.le}"
        return TYPE_NAMES[self.annotation] + lowest + highest


@cache
def all_settings() -> Mapping[str, Setting]:
    """Maps each dotted key, such as "intern.max_turns", to its declaration."""
    return dict(_settings_in(Settings(), ""))


def _settings_in(table: Any, prefix: str) -> Iterator[tuple[str, Setting]]:
    for each in fields(table):
        default = getattr(table, each.name)
        if is_dataclass(default):
            yield from _settings_in(default, f"{prefix}{each.name}.")
        else:
            yield prefix + each.name, Setting(each.type, default, **each.metadata)


def spell(value: object) -> str:
    """Writes a value much as TOML does, with control characters escaped."""
    return json.dumps(value, default=str)
