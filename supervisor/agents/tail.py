"""Follows a JSON Lines log that another program is writing."""

import os
from collections.abc import Iterator
from pathlib import Path

from supervisor.text import decode
from supervisor.transcripts.fields import Row, embedded_object

MAX_LINE_BYTES = 32 << 20
CHUNK_BYTES = 1 << 20
GOAL_HISTORY_BYTES = 2 << 20
"""How far back to look for the user's request in a resumed conversation."""


class Tail:
    """Gives each complete row once. The file may be missing, cut short or replaced at any time."""

    def __init__(self, path: Path, history_bytes: int = 0) -> None:
        """Of what the file holds already, only the last `history_bytes` are read. An empty path has no rows."""
        self.path = path
        self._partial = bytearray()
        self._offset, self._inode = 0, 0
        if status := self._stat():
            self._offset, self._inode = max(0, status.st_size - history_bytes), status.st_ino

    def rows(self) -> Iterator[Row]:
        while chunk := self._read():
            end = chunk.rfind(b"\n") + 1
            if end:
                lines, self._partial = (self._partial + chunk[:end]).split(b"\n"), bytearray()
                yield from filter(None, (embedded_object(decode(line)) for line in lines))
            self._partial += chunk[end:]
            if len(self._partial) > MAX_LINE_BYTES:
                self._partial.clear()

    def _stat(self) -> os.stat_result | None:
        try:
            return self.path.stat() if self.path.name else None
        except OSError:
            return None

    def _read(self) -> bytes:
        if not (status := self._stat()):
            return b""
        if status.st_ino != self._inode or status.st_size < self._offset:
            self._offset, self._inode = 0, status.st_ino
            self._partial.clear()
        if status.st_size == self._offset:
            return b""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            chunk = file.read(CHUNK_BYTES)
        self._offset += len(chunk)
        return chunk
