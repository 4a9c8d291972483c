"""What is out of order: a line for the header, and the cause in a log."""

import contextlib
import os
import time
import traceback
from pathlib import Path

from supervisor.session.journal.masking import Masker
from supervisor.session.private_files import AppendOnlyFile

MAX_LOGGED_PER_PART = 5


class Problems:
    def __init__(self, log: Path) -> None:
        self.log = log
        self.logged = False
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
        details = Masker(os.environ).clean(details)
        self._write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {part}\n{details}\n")
        self.warn(part, f"degraded: {part}")
        where = f" (see {self.log})" if self.logged else ""
        return f"{part} failed: {details.strip().rpartition(chr(10))[2][:200]}{where}" if count == 1 else None

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError), AppendOnlyFile(self.log) as file:
            file.write(text)
            self.logged = True
