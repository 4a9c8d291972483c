"""Turns what a program prints into turns for the session, unless it is a log viewer or a test watcher."""

from __future__ import annotations

import asyncio
import shlex
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from supervisor.agents.base import Host
from supervisor.agents.freezer import command_line, is_interactive_shell, is_shell
from supervisor.agents.keyboard import SentWords
from supervisor.agents.screen.runs import Batch, OutputReader, ProgramRun, RunReader, UserRequest
from supervisor.core.analysis.commands import use_of
from supervisor.core.analysis.step import StepAnalysis, analyse_step
from supervisor.core.events import Call, CallKind, Outcome, Step, Turn, UserMessage
from supervisor.core.patterns import pattern
from supervisor.core.shell.wrappers import program_of, unwrap
from supervisor.core.text import without_escapes

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal

MOST_RUNS_AT_ONCE = 8
ANSWER_TO_A_KEY_SECONDS = 1.0
ECHO_SECONDS = 5.0
TYPED = "Do what was typed in the terminal"

WATCHERS = frozenset({"watch", "watchexec", "entr", "nodemon", "ptw", "pytest-watch", "pytest-watcher", "cargo-watch"})
WATCH_FLAGS = frozenset({"--watch", "--watchAll", "--looponfail", "--continuous"})

# "-f", "-fu", "--follow=name"
FOLLOW_FLAG = pattern(r"-[a-zA-Z0-9]{0,8}[fF][a-zA-Z0-9]{0,8}$|--follow")


class Follower:
    """Judges the runs that a reader finds."""

    def __init__(self, host: Host, terminal: Terminal, reader: OutputReader, command: str) -> None:
        self.reader = reader
        self._host = host
        self._terminal = terminal
        self._prompted_at = 0.0
        self.sent_words = SentWords()
        self._command = command
        self._runs = 0
        self._held = False

    def set_held(self, held: bool) -> None:
        """What was printed before a hold is not held against the program after it."""
        self._held = held
        self.reader.start_over()

    def read(self, batch: Batch) -> list[ProgramRun | UserRequest]:
        return [] if self._held else self.reader.read(batch)

    async def judge(self, found: Sequence[ProgramRun | UserRequest]) -> None:
        for each in found:
            if isinstance(each, UserRequest):
                self._hear(each)
            elif not self._held and (step := self._step(each)):
                await self._finish_turn(step)

    def _hear(self, prompt: UserRequest) -> None:
        """A model can print what looks like a prompt, so only one that follows a key is the user's."""
        if self.sent_words.is_echo(prompt.text):
            return
        typed_at = self._terminal.last_input_at
        if typed_at > max(self._prompted_at, time.monotonic() - ECHO_SECONDS):
            self._prompted_at = typed_at
            self._host.tell(UserMessage(prompt.text))

    async def _finish_turn(self, step: Step) -> None:
        await self._host.finish_turn(Turn((step,)))

    def _step(self, run: ProgramRun) -> Step | None:
        """The core has the last word on whether the output as a whole is a failure."""
        self._runs += 1
        call = Call(f"output-{self._runs}", "output", CallKind.SHELL, command=self._command)
        step = Step(call, run.output, Outcome.OK if run.passed else Outcome.UNKNOWN)
        return step if run.passed or analyse_step(step, 0, use_of(call.command)).failure else None


class CommandFollower(Follower):
    """For an unknown program, where only what it repeats by itself counts."""

    def __init__(self, host: Host, terminal: Terminal, root: psutil.Process, argv: Sequence[str]) -> None:
        super().__init__(host, terminal, RunReader(), _command(argv))
        self._root = root
        self._typed_at = terminal.last_input_at
        self._was_typed_to = False
        self._has_explained = False
        host.tell(UserMessage(f"Run {shlex.join([Path(argv[0]).name, *argv[1:]])}"))

    def read(self, batch: Batch) -> list[ProgramRun | UserRequest]:
        if self._terminal.last_input_at > self._typed_at:
            self._typed_at = self._terminal.last_input_at
            self._was_typed_to = True
            self.reader.start_over()
        found = super().read(batch)
        # Several runs right after a key are a log being shown.
        follows_a_key = time.monotonic() - self._typed_at < ANSWER_TO_A_KEY_SECONDS
        return found[-1:] if follows_a_key else found[-MOST_RUNS_AT_ONCE:]

    async def _finish_turn(self, step: Step) -> None:
        if await asyncio.to_thread(is_viewer_or_watcher, self._root):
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


def final_run(terminal: Terminal) -> StepAnalysis | None:
    """The last run on the screen of a program that has ended, which may have been too quick to be judged."""
    reader = RunReader()
    runs: list[ProgramRun | UserRequest] = []
    for number, text in enumerate(without_escapes(terminal.last_words()).splitlines(), 1):
        runs += reader.read(Batch([text], number / 1000, number / 1000))
    run = next((each for each in reversed([*runs, *reader.finish()]) if isinstance(each, ProgramRun)), None)
    if run is None:
        return None
    call = Call("output", "output", CallKind.SHELL, command="sh")
    return analyse_step(Step(call, run.output, Outcome.OK if run.passed else Outcome.UNKNOWN), 0, use_of(call.command))


def _command(argv: Sequence[str]) -> str:
    """A script given to a shell is left out: the core would take `echo FAILED` for a look and `sleep` for waiting."""
    name = Path(argv[0]).name
    is_inline = is_shell(argv) and any(word.startswith("-") and word.endswith("c") for word in argv[1:3])
    return name if is_inline else shlex.join([name, *argv[1:]])


def is_viewer_or_watcher(root: psutil.Process) -> bool:
    """Whether the program shows one failure again and again without being stuck.

    It looks at what runs now, so it also sees what the user started in a supervised shell.
    """
    try:
        argv, below = command_line(root), root.children(recursive=True)
        jobs = [command_line(job) for job in root.children()] if is_interactive_shell(argv) else [argv]
        parents = {process.ppid() for process in below}
    except psutil.Error:
        return False
    leaves = [command_line(process) for process in (root, *below) if process.pid not in parents]
    return _only_shows(argv) or any(map(_watches, jobs)) or all(map(_follows_a_log, leaves))


def _only_shows(argv: Sequence[str]) -> bool:
    return bool(argv) and not is_shell(argv) and not use_of(shlex.join(argv)).checks


def _watches(argv: Sequence[str]) -> bool:
    """Such as `node /usr/bin/nodemon`, `cargo watch` or `npm run test:watch`, also under a wrapper like `uv run`."""
    words = (*" ".join(argv[:1]).split(), *argv[1:])  # npm rewrites its arguments as one string.
    while words:
        names = {Path(word).name.rpartition(":")[2] for word in words[:3]}
        if names & WATCHERS or WATCH_FLAGS.intersection(words):
            return True
        inner = unwrap(program_of(words[0]), words, None)
        words = inner.words if inner and inner.script is None else ()
    return False


def _follows_a_log(argv: Sequence[str]) -> bool:
    shows_logs = bool(argv) and (Path(argv[0]).name in ("tail", "journalctl") or "logs" in argv[1:4])
    return shows_logs and any(map(FOLLOW_FLAG.match, argv[1:]))
