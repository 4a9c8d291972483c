"""Holds the options that come before a command, and lays them over the settings files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from supervisor.settings.load import SettingsFiles
    from supervisor.settings.schema import Settings


class Options(NamedTuple):
    """Holds our own options, as they were given."""

    observe: bool = False
    strict: bool = False
    max_turns: int | None = None
    max_cost: float | None = None
    max_time: float | None = None
    """This is in seconds."""
    no_intern: bool = False
    second_opinion: bool = False
    headless: bool = False
    detach: bool = False
    persist: bool = False
    task: str | None = None
    record: bool = False
    theme: str | None = None
    config: Path | None = None

    def load_settings(self, project: Path) -> tuple[Settings, tuple[str, ...]]:
        """Gives the settings, and a line for each thing that the project's files loosen."""
        # Every command imports this module, and most read no settings.
        from supervisor.settings.load import read_settings_files

        return self.laid_over(read_settings_files(project, self.config))

    def laid_over(self, files: SettingsFiles) -> tuple[Settings, tuple[str, ...]]:
        """Does what `load_settings` does, with files that have been read already."""
        settings, loosened = files.combined()
        return self._over(settings), loosened

    def _over(self, settings: Settings) -> Settings:
        from dataclasses import replace  # It is slow to import, and an agent starts before this is needed.

        intern = replace(settings.intern, enabled=settings.intern.enabled and not self.no_intern)
        if self.max_turns:
            warn_at = max(1, self.max_turns * intern.warn_at // intern.max_turns)
            intern = replace(intern, max_turns=self.max_turns, warn_at=warn_at)
        budget = replace(
            settings.budget,
            max_cost=self.max_cost or settings.budget.max_cost,
            max_minutes=self.max_time / 60 if self.max_time else settings.budget.max_minutes,
        )
        opinion = settings.second_opinion
        return replace(
            settings,
            budget=budget,
            observe=settings.observe or self.observe,
            strict=settings.strict or self.strict,
            persist=settings.persist or self.persist,
            intern=intern,
            second_opinion=replace(opinion, enabled=opinion.enabled or self.second_opinion),
            ui=replace(settings.ui, theme=self.theme or settings.ui.theme),
        )
