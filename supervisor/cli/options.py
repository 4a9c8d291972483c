"""What the commands share: the options that come before them, and the settings that those make."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from supervisor.errors import UserError

if TYPE_CHECKING:
    from supervisor.settings.schema import Settings
    from supervisor.ui.options import UiOptions


# "5", "$2.50", ".5"
AMOUNT = r"\$?(\d{1,6}(?:\.\d{0,9})?|\.\d{1,9})"
# "30m" and "1.5h" in "1.5h 30m"
DURATION_PART = r"(\d{1,6}(?:\.\d{1,9})?) ?(d|h|min|m|s) ?"
UNIT_SECONDS = {"d": 86_400, "h": 3_600, "min": 60, "m": 60, "s": 1}


def parse_dollars(text: str) -> float:
    if not (match := re.fullmatch(AMOUNT, text)) or not float(match[1]):
        raise ValueError(f"{text!r} is not an amount of dollars above 0, such as 5 or 0.50.")
    return float(match[1])


def parse_duration(text: str) -> float:
    """In seconds."""
    seconds = sum(float(number) * UNIT_SECONDS[unit] for number, unit in re.findall(DURATION_PART, text))
    if re.sub(DURATION_PART, "", text) or seconds < 1:
        raise ValueError(f"{text!r} is not a duration of a second or more with its unit, such as 90s, 45m or 1h30m.")
    return seconds


@dataclass(frozen=True)
class Options:
    observe: bool = False
    strict: bool = False
    max_turns: int | None = None
    max_cost: float | None = None
    max_time: float | None = None
    """In seconds."""
    no_intern: bool = False
    headless: bool = False
    detach: bool = False
    persist: bool = False
    task: str | None = None
    record: bool = False
    theme: str | None = None
    config: Path | None = None

    def load_settings(self, project: Path) -> tuple[Settings, tuple[str, ...]]:
        """Also gives a line for each thing that the project's files loosen."""
        from supervisor.settings.load import load_launch_settings

        settings, loosened = load_launch_settings(project, self.config)
        return self._over(settings), loosened

    def _over(self, settings: Settings) -> Settings:
        intern = replace(settings.intern, enabled=settings.intern.enabled and not self.no_intern)
        if self.max_turns:
            warn_at = max(1, self.max_turns * intern.warn_at // intern.max_turns)
            intern = replace(intern, max_turns=self.max_turns, warn_at=warn_at)
        budget = replace(
            settings.budget,
            max_cost=self.max_cost or settings.budget.max_cost,
            max_minutes=self.max_time / 60 if self.max_time else settings.budget.max_minutes,
        )
        return replace(
            settings,
            budget=budget,
            observe=settings.observe or self.observe,
            strict=settings.strict or self.strict,
            persist=settings.persist or self.persist,
            intern=intern,
            ui=replace(settings.ui, theme=self.theme or settings.ui.theme),
        )


def working_folder() -> Path:
    try:
        return Path.cwd()
    except OSError as error:
        raise UserError(f"The working directory cannot be used: {error.strerror}.") from None


def options_of(ctx: click.Context) -> Options:
    return ctx.find_object(Options) or Options()


def settings_of(ctx: click.Context) -> Settings:
    return options_of(ctx).load_settings(working_folder())[0]


def checked_ui_options(settings: Settings) -> UiOptions:
    from supervisor.places import config_folder
    from supervisor.ui.options import UiOptions, check_options

    options = UiOptions(settings.ui.theme, settings.ui.keys, config_folder() / "themes")
    check_options(options)
    return options


@contextmanager
def chosen_file(wanted: str | None) -> Iterator[Path]:
    """A session's journal, or the file that the user named. A failure to read it names it."""
    from supervisor.client.catalogue import choose_journal
    from supervisor.transcripts.errors import TranscriptError

    path = choose_journal(wanted)
    try:
        yield path
    except MemoryError:
        raise UserError(f"Could not read {path}: there is not enough memory.") from None
    except TranscriptError as error:
        raise UserError(f"Could not read {path}: {error}.") from None
