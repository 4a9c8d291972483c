"""Asks the Linux kernel which files were touched.

The kernel queues a notification before the write returns, so reading the queue after a call misses nothing of that
call, and costs nothing for the files that it left alone.
"""

import errno
import sys
from collections.abc import Iterator
from pathlib import Path

WATCH_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")
# The user's editor and dev server draw on the same limit.
OUR_SHARE = 0.25


class Notifications:
    """Watches single folders. Raises OSError where the system cannot, or cannot any more."""

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise OSError(errno.ENOSYS, "no inotify here")
        import inotify_simple

        self._flags = flags = inotify_simple.flags
        writes = flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB
        names = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
        self._mask = writes | names | flags.ONLYDIR | flags.DONT_FOLLOW | flags.EXCL_UNLINK
        self._max_watches = int(WATCH_LIMIT.read_text()) * OUR_SHARE
        self._inotify = inotify_simple.INotify()
        self._folders: dict[int, str] = {}

    def watch(self, folder: str) -> None:
        if len(self._folders) >= self._max_watches:
            raise OSError(errno.ENOSPC, "too many folders to watch")
        self._folders[self._inotify.add_watch(folder, self._mask)] = folder

    def read(self) -> Iterator[tuple[str, str, bool] | None]:
        """Gives the folder, the name in it, and whether that names a folder; or None where some were lost."""
        for event in self._inotify.read(timeout=0):
            if event.mask & self._flags.Q_OVERFLOW:
                yield None
            elif event.mask & self._flags.IGNORED:
                self._folders.pop(event.wd, None)
            elif event.name and event.wd in self._folders:
                yield self._folders[event.wd], event.name, bool(event.mask & self._flags.ISDIR)

    def close(self) -> None:
        self._inotify.close()
