"""Turns what a program prints into turns for the session."""

from __future__ import annotations

import asyncio
import shlex
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from supervisor.agents.base import Host
from supervisor.agents.screen.bystanders import is_bystander
from supervisor.agents.screen.process_tree import is_shell
from supervisor.agents.screen.runs import Batch, Prompt, Reader, Run, RunReader
from supervisor.core.events import Call, CallKind, Outcome, Step, Turn, UserMessage
from supervisor.core.reading.step import read_step

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal

MOST_RUNS_AT_ONCE = 8
ANSWER_TO_A_KEY_SECONDS = 1.0
ECHO_SECONDS = 5.0
TYPED = "Do what was typed in the terminal"


class Follower:
    """Judges the runs that a reader finds."""

    def __init__(self, host: Host, terminal: Terminal, reader: Reader, command: str) -> None:
        self.reader = reader
        self._host = host
        self._terminal = terminal
        self._prompted_at = 0.0
        self._command = command
        self._runs = 0
        self._held = False

    def set_held(self, held: bool) -> None:
        """What was printed before a hold is not held against the program after it."""
        self._held = held
        self.reader.start_over()

    def read(self, batch: Batch) -> list[Run | Prompt]:
        return [] if self._held else self.reader.read(batch)

    async def judge(self, found: Sequence[Run | Prompt]) -> None:
        for each in found:
            if isinstance(each, Prompt):
                self._hear(each)
            elif not self._held and (step := self._step(each)):
                await self._finish_turn(step)

    def _hear(self, prompt: Prompt) -> None:
        """A model can print what looks like a prompt, so only one that follows a key is the user's."""
        typed_at = self._terminal.last_input_at
        if typed_at > max(self._prompted_at, time.monotonic() - ECHO_SECONDS):
            self._prompted_at = typed_at
            self._host.tell(UserMessage(prompt.text))

    async def _finish_turn(self, step: Step) -> None:
        await self._host.finish_turn(Turn((step,)))

    def _step(self, run: Run) -> Step | None:
        """The core has the last word on whether the output as a whole is a failure."""
        self._runs += 1
        call = Call(f"output-{self._runs}", "output", CallKind.SHELL, command=self._command)
        step = Step(call, run.output, Outcome.OK if run.passed else Outcome.UNKNOWN)
        return step if run.passed or read_step(step, 0).failure else None


class CommandFollower(Follower):
    """For an unknown program, where only what it repeats by itself counts."""

    def __init__(self, host: Host, terminal: Terminal, root: psutil.Process, argv: Sequence[str]) -> None:
        super().__init__(host, terminal, RunReader(), _command(argv))
        self._root = root
        self._typed_at = terminal.last_input_at
        self._was_typed_to = False
        self._has_explained = False
        host.tell(UserMessage(f"Run {shlex.join([Path(argv[0]).name, *argv[1:]])}"))

    def read(self, batch: Batch) -> list[Run | Prompt]:
        if self._terminal.last_input_at > self._typed_at:
            self._typed_at, self._was_typed_to = self._terminal.last_input_at, True
            self.reader.start_over()
        found = super().read(batch)
        # Several runs right after a key are a log being shown.
        follows_a_key = time.monotonic() - self._typed_at < ANSWER_TO_A_KEY_SECONDS
        return found[-1:] if follows_a_key else found[-MOST_RUNS_AT_ONCE:]

    async def _finish_turn(self, step: Step) -> None:
        if await asyncio.to_thread(is_bystander, self._root):
            self._explain_once()
            return
        if self._was_typed_to and step.outcome is not Outcome.OK:
            self._was_typed_to = False
            self._host.tell(UserMessage(TYPED))
        await super()._finish_turn(step)

    def _explain_once(self) -> None:
        if not self._has_explained:
            self._has_explained = True
            self._host.note("A log viewer or test watcher: its failures are not counted")


def _command(argv: Sequence[str]) -> str:
    """A script given to a shell is left out: the core would take `echo FAILED` for a look and `sleep` for waiting."""
    name = Path(argv[0]).name
    is_inline = is_shell(argv) and any(word.startswith("-") and word.endswith("c") for word in argv[1:3])
    return name if is_inline else shlex.join([name, *argv[1:]])
