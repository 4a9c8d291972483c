"""Follows a program that has no hooks: judges what it prints, and holds it by stopping its processes."""

from __future__ import annotations

import contextlib
import time
from functools import cached_property
from typing import TYPE_CHECKING

import psutil

from supervisor.agents.base import Activity, Agent
from supervisor.agents.freezer import Freezer, ProcessTree, command_line
from supervisor.agents.keyboard import as_plain_words, paste
from supervisor.agents.processes import STOPPED_FILE
from supervisor.agents.screen.output import LineBatcher
from supervisor.agents.starter import SESSION_VARIABLE, Starter

if TYPE_CHECKING:
    from supervisor.agents.screen.follower import Follower
    from supervisor.terminal.terminal import Terminal

SEES_LESS = "screen only: sees less"
SEES_NOTHING = "full screen: not judged"
BRACKETED_PASTE = 2004
ONLY_PASTED = "A direction is only pasted: someone must press Enter at the program's terminal."
PRESS_ENTER = "The direction was pasted. Press Enter to send it"
"""This is short enough for the feed to show all of it."""
NO_TYPING = "A headless program takes no typing, so it cannot be given a direction."


class ScreenAgent(Agent):
    """Also stands in for an agent whose hooks are silent, and then has no starter."""

    mode = SEES_LESS
    reads_output = True
    sees_calls = False
    takes_nudges = False

    def __init__(self, starter: Starter | None = None) -> None:
        self.name = starter.name if starter else "run"
        self.is_held = False
        self._launch = starter.launch if starter else None
        self._follower: Follower | None = None

    async def follow(self) -> None:
        if self._launch:
            self.host.set_activity(Activity.UNKNOWN)
        if not (terminal := self.host.terminal) or not (follower := self.new_follower(terminal)):
            return
        self._follower = follower
        follower.set_held(self.is_held)
        with contextlib.closing(LineBatcher(terminal)) as output:
            while True:
                await output.wait(follower.reader.due_at)
                began = time.thread_time()
                found = follower.read(output.take())
                output.charge(time.thread_time() - began)
                await follower.judge(found)
                self.look_at(terminal)

    def new_follower(self, terminal: Terminal) -> Follower | None:
        """None if the program is gone already."""
        from supervisor.agents.screen.follower import CommandFollower

        if self._tree is None:
            return None
        argv = self._launch.argv if self._launch else command_line(self._tree.root)
        return CommandFollower(self.host, terminal, self._tree.root, argv or ["the agent"])

    def look_at(self, terminal: Terminal) -> None:
        """Called after each batch of output."""
        mode = SEES_NOTHING if terminal.alternate_screen else SEES_LESS
        if mode != self.mode:
            self.mode = mode
            self.host.warn("screen", None)  # Has the header drawn again.

    def nudge(self, message: str, actor: str) -> None:
        self.host.alert("seems to be looping", "The same failure keeps coming. The program has not been told.")

    def hold(self) -> None:
        if self._freezer:
            self._freezer.freeze()
        self._set_held(True)

    def takes_directions(self) -> bool:
        return not self.host.headless

    def direction_caveat(self) -> str:
        return ONLY_PASTED if self.takes_directions() else NO_TYPING

    async def deliver(self, words: str, actor: str) -> None:
        """Presses no Enter, which could run the words as a shell command or answer a question of the program's."""
        terminal = self.host.terminal
        assert terminal
        # One line, even in a paste: by the time it is read, the program may have stopped asking for pastes.
        line = " ".join(as_plain_words(words).split())
        terminal.write(paste(line) if terminal.mode(BRACKETED_PASTE) else line.encode())
        self.host.note(PRESS_ENTER)

    def release(self, *, runs_pending_calls: bool = False) -> None:
        self._set_held(False)
        if self._freezer:
            self._freezer.thaw()

    def hold_notes(self) -> tuple[str, ...]:
        running = [command_line(process) for process in self._freezer.out_of_reach] if self._freezer else []
        return tuple(f"Another user's process is still running: {' '.join(argv)[:120]}" for argv in running if argv)

    def let_end(self) -> None:
        if self._freezer:
            self._freezer.thaw_to_end()

    def _set_held(self, held: bool) -> None:
        self.is_held = held
        if self._follower:
            self._follower.set_held(held)

    @cached_property
    def _tree(self) -> ProcessTree | None:
        try:
            return ProcessTree(self.host.pid, self._launch.env.get(SESSION_VARIABLE) if self._launch else None)
        except psutil.Error:
            return None

    @cached_property
    def _freezer(self) -> Freezer | None:
        return Freezer(self._tree, self.host.folder / STOPPED_FILE) if self._tree else None
