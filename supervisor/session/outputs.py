"""Hands a session's events to its outputs, and logs the faults of its parts."""

import asyncio
import contextlib
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from supervisor.core.events import Event
from supervisor.core.verdicts import Verdict
from supervisor.masked_files import append_text
from supervisor.masking import Masker
from supervisor.view.events import Output


class Stream:
    """Passes events on. A reader that raises is dropped and named, and never keeps a hook from its answer."""

    def __init__(self, failed: Callable[[str, BaseException], None]) -> None:
        self.outputs: dict[str, Output] = {}
        self.subscribers: list[Callable[[], None]] = []
        self._failed = failed
        self._put_off: tuple[Event, Sequence[Verdict]] | None = None

    def record_soon(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        """Records it as soon as the caller has given way. `catch_up` must come before any other event."""
        self._put_off = event, verdicts
        asyncio.get_running_loop().call_soon(self.catch_up)

    def catch_up(self) -> None:
        put_off, self._put_off = self._put_off, None
        if put_off:
            self.record(*put_off)

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        for name, output in list(self.outputs.items()):
            try:
                output.record(event, verdicts)
            except Exception as error:
                self.outputs.pop(name, None)
                self._failed(name, error)
        self.changed()

    def changed(self) -> None:
        for subscriber in list(self.subscribers):
            try:
                subscriber()
            except Exception as error:
                self.subscribers = [other for other in self.subscribers if other is not subscriber]
                self._failed("a view of the session", error)


MAX_LOGGED_PER_PART = 5


class Problems:
    """Keeps a line for the header about each part that is out of order, and logs the cause."""

    def __init__(self, log: Path, masker: Masker) -> None:
        self.log = log
        self._masker = masker
        self.logged = False
        self.causes: dict[str, str] = {}
        """Maps each part to the last line of its error, masked."""
        self._warnings: dict[str, str] = {}
        self._counts: dict[str, int] = {}

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self._warnings.values())

    def warn(self, part: str, text: str | None) -> None:
        if text is None:
            self._warnings.pop(part, None)
        else:
            self._warnings[part] = text

    def degrade(self, part: str, cause: BaseException | str) -> str | None:
        """Gives a line for the feed the first time that a part fails."""
        self._counts[part] = count = self._counts.get(part, 0) + 1
        if count > MAX_LOGGED_PER_PART:
            return None
        details = cause if isinstance(cause, str) else "".join(traceback.format_exception(cause))
        details = self._masker.clean(details)
        self._write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {part}\n{details}\n")
        self.warn(part, f"degraded: {part}")
        where = f" (see {self.log})" if self.logged else ""
        self.causes[part] = details.strip().rpartition("\n")[2][:200]
        return f"{part} failed: {self.causes[part]}{where}" if count == 1 else None

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            append_text(self.log, text, self._masker)
            self.logged = True
