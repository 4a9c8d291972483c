"""The tables that the settings files have beyond the rules' limits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from supervisor.core.limits import Limits, setting


class SettingsError(Exception):
    """A settings file cannot be used. The message names the file, the key and what is allowed."""


@dataclass(frozen=True)
class UiSettings:
    theme: str = setting("terminal", "The colours of the panels and dialogs.")
    keys: Mapping[str, str] = setting({}, "Key by binding id.")


@dataclass(frozen=True)
class AlertSettings:
    bell: bool = setting(True, "Ring the terminal's bell on an alert.")
    title: bool = setting(True, "Show an alert in the terminal's title.")
    desktop: bool = setting(True, "Send a desktop notification on an alert.")
    command: tuple[str, ...] = setting(
        (), "A program to run on an alert: a list of words, or one string that is split into words. No shell runs it."
    )
    ntfy: str = setting("", "The URL of an ntfy topic that gets each alert, with a link to the session's web page.")
    hung_tool_seconds: int = setting(300, "Alert when a tool has printed nothing for this long.", ge=1)
    waiting_seconds: int = setting(30, "Alert when the agent has waited this long with no key pressed.", ge=1, le=86400)
    waiting_kinds: tuple[Literal["permission", "question", "finished"], ...] = setting(
        ("permission", "question", "finished"), "The waits that raise that alert."
    )


@dataclass(frozen=True)
class HeadlessSettings:
    on_hold: Literal["exit", "wait"] = setting("exit", "On a hold with no screen: end the run, or wait for a release.")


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
    url: str = setting("", "Where a phone reaches `supervise web`, if through a proxy such as Tailscale's.")

    @property
    def address(self) -> str:
        """Of the page, as far as the settings say."""
        return self.url.rstrip("/") or f"http://127.0.0.1:{self.port}"


@dataclass(frozen=True)
class Settings(Limits):
    persist: bool = setting(False, "Losing the terminal detaches the session, and does not end the agent.")
    ui: UiSettings = field(default_factory=UiSettings)
    alerts: AlertSettings = field(default_factory=AlertSettings)
    headless: HeadlessSettings = field(default_factory=HeadlessSettings)
    journal: JournalSettings = field(default_factory=JournalSettings)
    snapshots: SnapshotSettings = field(default_factory=SnapshotSettings)
    web: WebSettings = field(default_factory=WebSettings)
