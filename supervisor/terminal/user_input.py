"""Decides which of the user's input reaches the agent, and when."""

import time
from collections.abc import Callable

from supervisor.terminal.tokens import is_ctrl_z, is_press


class UserInput:
    """Forwards the user's input. It is dropped while frozen, and queued inside a `with` block."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._pauses = 0
        self._queued = bytearray()
        self._pressed_ctrl_z = False
        self._frozen = False
        self._missed_focus = b""
        self.last_input_at = 0.0
        self.present_at = 0.0
        """By the clock, the user last pressed a key, clicked, scrolled or came back to the window then."""

    @property
    def frozen(self) -> bool:
        return self._frozen

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._frozen = frozen
        if not frozen and self._missed_focus:
            self.send_focus(self._missed_focus)

    def send_keys(self, keys: list[bytes]) -> bool:
        """Keys that came together go on together. False if they were refused."""
        if self.frozen:
            return False
        self._pass(b"".join(keys))
        self.last_input_at = time.monotonic()
        if is_press(keys[-1]):
            self._pressed_ctrl_z = is_ctrl_z(keys[-1])
        return True

    def send_report(self, data: bytes, *, scrolls: bool = False) -> None:
        """Mouse and scrolling, which do not count as typing."""
        if data and (scrolls or not self.frozen):
            self._pass(data)

    def send_focus(self, report: bytes) -> None:
        """The latest one waits out a hold: people come back to the window to answer it, and the agent must know."""
        self._missed_focus = report if self.frozen else b""
        self.send_report(report)

    @property
    def asked_to_suspend(self) -> bool:
        return self._pressed_ctrl_z and time.monotonic() - self.last_input_at < 5

    def _pass(self, data: bytes) -> None:
        if self._pauses:
            self._queued += data
        else:
            self._write(data)

    def __enter__(self) -> None:
        self._pauses += 1

    def __exit__(self, *_: object) -> None:
        self._pauses -= 1
        if self._pauses:
            return
        queued, self._queued = bytes(self._queued), bytearray()
        if queued and not self.frozen:
            self._write(queued)
