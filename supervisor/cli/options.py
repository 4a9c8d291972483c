"""What the commands share: the options that come before them, the settings that those make, and plain errors."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from supervisor.ui.options import UiOptions
    from supervisor.workspace.settings import Settings


class CommandError(click.ClickException):
    """One line that names the cause. Exit 1 is left to mean a finding."""

    exit_code = 2


@dataclass(frozen=True)
class Options:
    observe: bool = False
    strict: bool = False
    max_turns: int | None = None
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
        from supervisor.workspace.settings import SettingsError, load_launch_settings

        try:
            settings, loosened = load_launch_settings(project, self.config)
        except SettingsError as error:
            raise CommandError(str(error)) from None
        return self._over(settings), loosened

    def _over(self, settings: Settings) -> Settings:
        intern = replace(settings.intern, enabled=settings.intern.enabled and not self.no_intern)
        if self.max_turns:
            warn_at = max(1, self.max_turns * intern.warn_at // intern.max_turns)
            intern = replace(intern, max_turns=self.max_turns, warn_at=warn_at)
        return replace(
            settings,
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
        raise CommandError(f"The working directory cannot be used: {error.strerror}.") from None


def options_of(ctx: click.Context) -> Options:
    return ctx.find_object(Options) or Options()


def settings_of(ctx: click.Context) -> Settings:
    return options_of(ctx).load_settings(working_folder())[0]


def checked_ui_options(settings: Settings) -> UiOptions:
    from supervisor.ui.options import UiOptions, check_options
    from supervisor.workspace.places import config_folder

    options = UiOptions(settings.ui.theme, settings.ui.keys, config_folder() / "themes")
    try:
        check_options(options)
    except ValueError as error:
        raise CommandError(str(error)) from None
    return options


@contextmanager
def plain_errors() -> Iterator[None]:
    from supervisor.session.catalogue import ChoiceError
    from supervisor.session.ipc.client import RemoteError
    from supervisor.session.never_hold import RulesError
    from supervisor.session.printing import printable

    try:
        yield
    except (ChoiceError, RemoteError, RulesError) as error:
        raise CommandError(printable(str(error))) from None


@contextmanager
def chosen_file(wanted: str | None) -> Iterator[Path]:
    """A session's journal, or the file that the user named. A failure to read it names it."""
    from supervisor.session.catalogue import choose_journal
    from supervisor.session.printing import printable
    from supervisor.transcripts.errors import TranscriptError

    with plain_errors():
        path = choose_journal(wanted)
    try:
        yield path
    except MemoryError:
        raise CommandError(printable(f"Could not read {path}: there is not enough memory.")) from None
    except TranscriptError as error:
        raise CommandError(printable(f"Could not read {path}: {error}.")) from None
