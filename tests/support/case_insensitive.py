"""Mounts a folder that ignores case, as a Mac's disk does: python case_insensitive.py BACKING MOUNT."""

import os
import sys
from pathlib import Path

from fuse import FUSE, Operations


class IgnoringCase(Operations):
    use_ns = True

    def __init__(self, backing):
        self._backing = Path(backing)

    def _real(self, path):
        real = self._backing
        for part in Path(path).parts[1:]:
            names = {each.name.casefold(): each.name for each in real.iterdir()} if real.is_dir() else {}
            real /= names.get(part.casefold(), part)
        return real

    def getattr(self, path, fh=None):
        status = self._real(path).lstat()
        plain = {name: getattr(status, f"st_{name}") for name in ("mode", "size", "nlink", "uid", "gid", "ino")}
        times = {name: getattr(status, f"st_{name}_ns") for name in ("atime", "mtime", "ctime")}
        return {f"st_{name}": value for name, value in (plain | times).items()}

    def readdir(self, path, fh):
        return [".", "..", *(each.name for each in self._real(path).iterdir())]

    def rename(self, old, new):
        """A file takes the new spelling, even where the two names are one."""
        is_respelling = old.casefold() == new.casefold()
        self._real(old).rename(self._real(old).with_name(Path(new).name) if is_respelling else self._real(new))

    def mkdir(self, path, mode):
        self._real(path).mkdir(mode)

    def rmdir(self, path):
        self._real(path).rmdir()

    def unlink(self, path):
        self._real(path).unlink()

    def chmod(self, path, mode):
        self._real(path).chmod(mode)

    def chown(self, path, uid, gid):
        os.chown(self._real(path), uid, gid)

    def truncate(self, path, length, fh=None):
        os.truncate(self._real(path), length)

    def open(self, path, flags):
        return os.open(self._real(path), flags)

    def create(self, path, mode, fi=None):
        return os.open(self._real(path), os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def release(self, path, fh):
        os.close(fh)


if __name__ == "__main__":
    no_caching = {"entry_timeout": 0, "attr_timeout": 0, "negative_timeout": 0}
    FUSE(IgnoringCase(sys.argv[1]), sys.argv[2], foreground=True, nothreads=True, use_ino=True, **no_caching)
