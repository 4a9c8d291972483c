"""The contents that each file has had, from the disk where it is watched and from the calls where it is not."""

from typing import NamedTuple

from supervisor.core.events import CallKind, FileChange
from supervisor.core.reading.step import Activity, ReadStep
from supervisor.core.recent import Recent
from supervisor.core.text import same_file

ORIGINAL = 0


class Change(NamedTuple):
    path: str
    """Empty where a command does not show which file it wrote."""
    fresh: bool
    """The file has not had this content before."""
    returned: bool = False
    """It went back to a content that it had left."""
    crlf: bool = False


class FileHistory:
    def __init__(self) -> None:
        self._contents: Recent[str, list[int]] = Recent(500)
        self._edits: Recent[int, None] = Recent(500)

    def seen_on_disk(self, change: FileChange) -> Change:
        key = f"disk {change.path}"
        if key not in self._contents:
            self._contents[key] = [hash(change.previous_digest)]
        return Change(change.path, *self._move(key, hash(change.digest)), crlf=change.crlf)

    def implied_by(self, read: ReadStep, on_disk: tuple[FileChange, ...] | None) -> list[Change]:
        """What a call must have changed. Where the disk is watched, that leaves files outside the project."""
        if read.activity is not Activity.EDIT or (read.failure and (read.only_writes or not read.shell.written)):
            return []
        paths = read.shell.written or (read.call.path,)
        if on_disk is not None:
            paths = () if on_disk else tuple(path for path in paths if not read.shell.written or path.startswith("/"))
            paths = tuple(path for path in paths if not self._is_watched(path))
        repeated = read.key in self._edits
        self._edits[read.key] = None
        return [self._apply(read, path, repeated) for path in paths]

    def _is_watched(self, path: str) -> bool:
        return any(key.startswith("disk ") and same_file(key[5:], path) for key in self._contents)

    def _apply(self, read: ReadStep, path: str, repeated: bool) -> Change:
        call = read.call
        if not path:
            return Change(path, fresh=not repeated)
        if call.kind is CallKind.WRITE:
            content = hash(call.new_text)
        elif call.kind is CallKind.EDIT:
            # A sum, so that undoing an edit leads back to the number before it.
            now = self._contents.get(path, [ORIGINAL])[-1]
            content = now + (hash(call.new_text) - hash(call.old_text) if call.new_text or call.old_text else 1)
        else:
            content = ORIGINAL if read.shell.restores else hash(call.command)
        fresh, returned = self._move(path, content)
        return Change(path, fresh and not repeated, returned)

    def _move(self, key: str, content: int) -> tuple[bool, bool]:
        history = self._contents.get(key, [ORIGINAL])
        self._contents[key] = history if content == history[-1] else [*history[-31:], content]
        return content not in history, content in history and content != history[-1]
