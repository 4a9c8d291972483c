"""Everything that is settled before the agent starts."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from supervisor.agents.base import Agent
from supervisor.agents.starter import Launch
from supervisor.settings.schema import Settings

if TYPE_CHECKING:
    from supervisor.masking import Masker


@dataclass(frozen=True)
class Plan:
    """The agent, its command line and the settings of one session."""

    id: str
    agent: Agent
    launch: Launch
    folder: Path
    """It is private, and is removed when the session ends."""
    settings: Settings
    loosened: tuple[str, ...] = ()
    """These say what the project's own settings files loosen."""
    task: str | None = None
    record: bool = False

    @cached_property
    def masker(self) -> "Masker":
        """Gives the session's one masker. It is made on first use, so that the agent starts before it is imported."""
        from supervisor.masking import Masker, stored_salt

        return Masker(self.launch.env, self.launch.cwd, stored_salt() if self.settings.journal.enabled else b"")
