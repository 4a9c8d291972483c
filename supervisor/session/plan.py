"""Everything that is settled before the agent starts."""

from dataclasses import dataclass
from pathlib import Path

from supervisor.agents.base import Agent, Launch
from supervisor.settings.schema import Settings


@dataclass(frozen=True, slots=True)
class Plan:
    """The agent, its command line and the settings of one session."""

    id: str
    agent: Agent
    launch: Launch
    folder: Path
    """Private, and removed when the session ends."""
    settings: Settings
    loosened: tuple[str, ...] = ()
    """What the project's own settings files loosen."""
    task: str | None = None
    record: bool = False
