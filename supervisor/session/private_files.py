"""Folders and files that only their owner can open."""

import os
from pathlib import Path


def make_folder(folder: Path) -> Path:
    """Unlike `mkdir(parents=True)`, this makes the missing parents private too."""
    if not folder.parent.is_dir():
        make_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def replace_file(path: Path, text: str) -> None:
    """A reader finds the old content or the new, never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with AppendOnlyFile(draft) as file:
            file.write(text)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class AppendOnlyFile:
    """Has no buffer, so whatever was written outlives a SIGKILL."""

    def __init__(self, path: Path) -> None:
        make_folder(path.parent)
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)

    def write(self, text: str) -> None:
        remaining = memoryview(text.encode(errors="replace"))
        while remaining:
            remaining = remaining[os.write(self._descriptor, remaining) :]

    def __enter__(self) -> "AppendOnlyFile":
        return self

    def __exit__(self, *_: object) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        os.close(descriptor)
