"""The agent's terminal: its screen, and the way in. It works with no UI, and with no child for a watcher."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from supervisor.terminal import reprint
from supervisor.terminal.ghostty.emulator import Emulator
from supervisor.terminal.ghostty.viewport import Viewport
from supervisor.terminal.link import ChildLink
from supervisor.terminal.outer import KITTY_KEYS_REPLY, VERSION_REPLY_START
from supervisor.terminal.passthrough import Passthrough
from supervisor.terminal.rows import plain_text
from supervisor.terminal.user_input import UserInput

if TYPE_CHECKING:
    from supervisor.terminal.child import Child
    from supervisor.terminal.outer import OuterTerminal

Size = tuple[int, int]
Unsubscribe = Callable[[], None]
Listener = TypeVar("Listener")

_FRAME_START, _FRAME_END = b"\x1b[?2026h", b"\x1b[?2026l"
_MAX_UNREAD_REPLIES = 1 << 20
_COLOUR_SCHEME_REPORTS = 2031


class Terminal:
    """Feeds the child's output to an emulator, tells listeners of it, and writes input to the child."""

    def __init__(self, size: Size, child: Child | None = None, outer: OuterTerminal | None = None) -> None:
        self.child = child
        self.outer = outer
        self.emulator = Emulator(_at_least_one_cell(size), self._reply)
        self.viewport = Viewport(self.emulator)
        self.passthrough = Passthrough()
        self.user_input = UserInput(self.write)
        self._is_suspended = False
        self._link = ChildLink(child, self.feed, self._child_stopped) if child else None
        self._change_listeners: list[Callable[[], None]] = []
        self._output_listeners: list[Callable[[bytes], None]] = []
        self._resize_listeners: list[Callable[[Size], None]] = []
        self._suspend_listeners: list[Callable[[], None]] = []

    def start(self) -> None:
        """Begins reading the child on the running loop."""
        if self.outer is not None:
            self.emulator.use_colours(self.outer.collect_answers())
        if self._link is not None:
            self._link.start()

    async def wait(self) -> int:
        """The child's exit status, or 128 plus its signal, once its output has been read."""
        if self._link is None:
            raise RuntimeError("this terminal has no child to wait for")
        return await self._link.wait()

    def write(self, data: bytes) -> None:
        """The supervisor's own bytes to the agent, which are never frozen or paused."""
        if self._link is not None:
            self._link.outbox.write(data)

    @property
    def frozen(self) -> bool:
        """While true, nothing that the user does reaches the agent but scrolling."""
        return self.user_input.frozen

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self.user_input.frozen = frozen
        self.resume_if_suspended()  # A release from another terminal may find it so.

    def pause_input(self) -> UserInput:
        """Inside `with`, the user's keys wait, and follow afterwards unless input is frozen by then."""
        return self.user_input

    @property
    def last_input_at(self) -> float:
        """When the user last typed to the agent, by `time.monotonic`; 0 if never."""
        return self.user_input.last_input_at

    @property
    def size(self) -> Size:
        return self.emulator.size

    @property
    def cursor(self) -> tuple[int, int]:
        return self.emulator.cursor

    @property
    def alternate_screen(self) -> bool:
        return self.emulator.alternate_screen

    @property
    def title(self) -> str:
        return self.emulator.title

    def mode(self, number: int) -> bool:
        return self.emulator.mode(number)

    def lines(self, without_faint: bool = False) -> list[str]:
        """The live screen's text, one string a row, wherever the user has scrolled to. Faint text can be blanked."""
        return [plain_text(row, without_faint=without_faint) for row in self.viewport.live_rows()]

    def redraw(self) -> bytes:
        """Recreates this screen in another emulator of the same size, whatever state that is in.

        It ends with any sequence that is half read, so the output that follows can be appended as it comes. Call
        it between outputs or from an output listener, which runs after its bytes were fed.
        """
        return reprint.redraw(self.emulator, self.viewport)

    def last_words(self) -> str:
        """What to print in the user's shell after the exit: empty, or whole lines with their colours."""
        return reprint.last_words(self.emulator, self.viewport)

    def feed(self, data: bytes) -> None:
        # A read may end one frame and begin the next; the finished one is shown first.
        start = data.rfind(_FRAME_START)
        split = start > 0 and data.rfind(_FRAME_END, 0, start) >= 0 and data.find(_FRAME_END, start) < 0
        for part in (data[:start], data[start:]) if split else (data,):
            bells = self.emulator.bells
            self.emulator.feed(part)
            self._pass_on(self.passthrough.scan(part) + [b"\a"] * (self.emulator.bells > bells))
            _tell(self._change_listeners)
        _tell(self._output_listeners, data)

    def resize(self, columns: int, rows: int) -> None:
        if (size := _at_least_one_cell((columns, rows))) == self.size:
            return
        self.emulator.resize(size)
        if self.child is not None and self.child.fd >= 0:
            self.child.resize(*size)
        _tell(self._resize_listeners, size)
        _tell(self._change_listeners)

    def colours_changed(self) -> None:
        """Takes up the outer terminal's present colours, and tells an agent that asked to know."""
        if self.outer is None:
            return
        self.emulator.use_colours(self.outer.traits)
        if self.mode(_COLOUR_SCHEME_REPORTS) and self.outer.traits.is_dark is not None:
            self.write(b"\x1b[?997;1n" if self.outer.traits.is_dark else b"\x1b[?997;2n")

    def resume(self) -> None:
        """Continues an agent that suspended itself."""
        if self.child is not None and not self.frozen:
            self._is_suspended = False
            self.child.send_signal(signal.SIGCONT)

    def resume_if_suspended(self) -> None:
        if self._is_suspended:
            self.resume()

    def on_output(self, listener: Callable[[bytes], None]) -> Unsubscribe:
        return _subscribe(self._output_listeners, listener)

    def on_resize(self, listener: Callable[[Size], None]) -> Unsubscribe:
        return _subscribe(self._resize_listeners, listener)

    def on_change(self, listener: Callable[[], None]) -> Unsubscribe:
        """The screen may look different. These listeners run first, since the user is waiting."""
        return _subscribe(self._change_listeners, listener)

    def on_suspend(self, listener: Callable[[], None]) -> Unsubscribe:
        """The agent stopped for Ctrl+Z, and waits for `resume`."""
        return _subscribe(self._suspend_listeners, listener)

    def _pass_on(self, sequences: list[bytes]) -> None:
        if self.outer is not None:
            for sequence in sequences:
                self.outer.pass_on(sequence)

    def _child_stopped(self, number: int) -> None:
        # SIGSTOP is also how a hold stops an agent, so it counts only as the answer to Ctrl+Z.
        if self.frozen or not (number == signal.SIGTSTP or self.user_input.asked_to_suspend):
            return
        self._is_suspended = True
        if self._suspend_listeners:
            _tell(self._suspend_listeners)
        else:
            self.resume()

    def _reply(self, reply: bytes) -> None:
        """The emulator answers for itself; where the user's terminal matters, the answer is that terminal's."""
        if self._link is None or len(self._link.outbox.backlog) > _MAX_UNREAD_REPLIES:
            return
        if self.outer is not None and reply.startswith(VERSION_REPLY_START):
            reply = self.outer.traits.version_reply
        elif KITTY_KEYS_REPLY.fullmatch(reply) and not (self.outer and self.outer.traits.kitty_keys):
            return
        self.write(reply)


def _at_least_one_cell(size: Size) -> Size:
    return max(size[0], 1), max(size[1], 1)


def _subscribe(listeners: list[Listener], listener: Listener) -> Unsubscribe:
    listeners.append(listener)
    return lambda: listeners.remove(listener) if listener in listeners else None


def _tell(listeners: list[Any], *arguments: object) -> None:
    """One listener's failure must not keep the output from the others."""
    for listener in tuple(listeners):
        try:
            listener(*arguments)
        except Exception as error:
            asyncio.get_running_loop().call_exception_handler({"message": "A listener failed", "exception": error})
