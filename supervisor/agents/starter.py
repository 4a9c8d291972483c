"""The part of an adapter that runs before its agent does. The agent's start waits for this, so it imports little."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

SESSION_VARIABLE = "SUPERVISE_SESSION"
"""Gives the session's id to the agent and whatever it starts."""


class Launch(NamedTuple):
    """The command that starts an agent."""

    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path


class Starter:
    """Reads an agent's arguments and prepares one launch. The adapter is made from it once the agent is running."""

    launch: Launch
    """As the user asked for it. It is set by `prepare`."""

    def __init__(self, name: str, program: str, adapter: str, install_hint: str = "") -> None:
        """`adapter` names its class, as "module:name"."""
        self.name = name
        self.program = program
        self.adapter = adapter
        self.install_hint = install_hint

    def is_headless(self, args: Sequence[str]) -> bool:
        """Whether these arguments make it print and exit, with no interface of its own."""
        return bool({"-h", "--help", "--version"}.intersection(args))

    def only_prints_about_itself(self, args: Sequence[str]) -> bool:
        """There is nothing to supervise, so it runs bare."""
        return len(args) == 1 and self.is_headless(args)

    def prepare(self, launch: Launch, folder: Path) -> Launch:
        """Adds our hooks to the launch, if it takes any. `folder` is private, and is removed when the session ends."""
        self.launch = launch
        return launch


class ProgramStarter(Starter):
    """Starts any other program, whose arguments mean nothing to us."""

    def is_headless(self, args: Sequence[str]) -> bool:
        return False

    def prepare(self, launch: Launch, folder: Path) -> Launch:
        self.name = Path(launch.argv[0]).name
        return super().prepare(launch, folder)
