"""Shows and takes back what the agent changed since the restore point. Works from any process, on any session.

A file is put back only if the agent's changes to it form an unbroken chain that ends in what is there now. Whatever
is replaced is saved first, and each file is replaced in one step, so a kill at any moment loses nothing.
"""

import json
import os
import re
import stat
import tempfile
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from itertools import groupby
from pathlib import Path

from supervisor.files import locked, replace_file
from supervisor.workspace import restoring
from supervisor.workspace.repository import head_of
from supervisor.workspace.snapshots import Row, SnapshotError, Store
from supervisor.workspace.walking import IGNORED, Version

CHANGED_SINCE = "someone else has changed it since"
CHANGED_BETWEEN = "someone else changed it between the agent's changes"
MOVED_IN = "it was moved here from a place that is not covered"
ONLY_COPY = "it took over the content of a file that is not put back"
NOT_WRITTEN = "it could not be written"
NO_ROOM = "the snapshots were full"
LONGEST_REWIND_NS = 60_000_000_000
EMPTY_DIGEST = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"

# The place before "diff --git a/app.py b/app.py"
START_OF_FILE = re.compile(r"^(?=diff --git )", re.MULTILINE)


class Action(StrEnum):
    RESTORE = "restore"
    REMOVE = "remove"
    LEAVE = "leave"
    """It is not the agent's alone."""
    NOT_COVERED = "not_covered"


@dataclass(frozen=True)
class ChangedFile:
    name: str
    """Relative to the session's folder, or absolute outside it. It may hold any character."""
    root: str
    path: str
    before: Version | None
    after: Version | None
    action: Action
    reason: str = ""
    """Why it stays as it is."""
    new_folder: str = ""
    moved_from: tuple[str, ...] = ()
    """The files whose earlier content it took over. It stays unless they are put back, as it may be the only copy."""

    @property
    def kind(self) -> str:
        if self.before and self.after:
            return "modified"
        return "created" if self.after else "deleted"

    @property
    def can_rewind(self) -> bool:
        return self.action in (Action.RESTORE, Action.REMOVE)


@dataclass(frozen=True)
class RewindPlan:
    since: float
    """The time of the restore point, in seconds since the epoch."""
    cause: str
    """What made it one: "start", "progress" or "message"."""
    summary: str
    """What the progress was."""
    files: tuple[ChangedFile, ...]
    head_moved: bool
    """There were commits or checkouts since. A rewind leaves them as they are."""


class History:
    """The agent's changes in one session. Every method raises SnapshotError, with a message for the user."""

    def __init__(self, session_id: str) -> None:
        self._store = Store(session_id)

    def plan(self) -> RewindPlan:
        """The files that the agent has changed since the restore point, and what a rewind would do with each."""
        with _explained():
            rows = self._rows()
            point = [row for row in rows if row["type"] == "point"][-1]
            changes = [row for row in rows if row["type"] == "change" and row["at"] > point["at"]]
            files = [_against_disk(file) for file in self._files(changes, rows[0]["folder"])]
            heads = {**_first_heads(rows), **point["heads"]}
            moved = any(head_of(Path(root)) != head for root, head in heads.items() if Path(root).is_dir())
            planned = _with_obstacles([file for file in files if file])
            return RewindPlan(point["at"] / 1e9, point["cause"], point["summary"], planned, moved)

    def diff(self, files: Sequence[ChangedFile] | None = None) -> str:
        """A unified diff of these files, or of the plan's. It is the files' own text: clean it before showing it."""
        with _explained():
            trees = self._trees(self.plan().files if files is None else files)
            return self._store.git("diff-tree", "-r", "-p", "-M", *trees).decode(errors="replace")

    def patch(self, files: Sequence[ChangedFile]) -> bytes:
        """Like `diff`, but exact, to be applied: with binary files, and with no renames, which `patch` can misread."""
        with _explained():
            return self._store.git("diff-tree", "-r", "-p", "--binary", *self._trees(files))

    def diffs(self, files: Sequence[ChangedFile]) -> dict[str, str]:
        """Each file's own diff, by its name. A rename is a deletion and a creation here."""
        with _explained():
            trees = self._trees(files)
            listing = self._store.git("diff-tree", "-r", "-z", "--name-only", *trees)
            text = self._store.git("diff-tree", "-r", "-p", *trees).decode(errors="replace")
        # A file that became a link has two parts with one heading.
        parts = groupby(START_OF_FILE.split(text)[1:], key=lambda part: part.partition("\n")[0])
        names = {os.fsencode(file.name.lstrip("/")): file.name for file in files}
        paths = listing.split(b"\0")
        return {names[path]: "".join(same) for path, (_, same) in zip(paths, parts, strict=False)}

    def abandoned_diff(self) -> str:
        """All that the agent changed since the restore point, whether it is still there or was rewound."""
        with _explained():
            rows = self._rows()
            since = max(row["at"] for row in rows if row["type"] == "point")
            changes = [row for row in rows if row["type"] == "change" and row["at"] > since]
            return self.diff([file for file in self._files(changes, rows[0]["folder"]) if file.before != file.after])

    def files_of_calls(self, call_ids: Collection[str]) -> list[ChangedFile]:
        """What these calls changed, for `diff`. The ids of a turn's steps give that turn's changes."""
        with _explained():
            rows = self._rows()
            changes = [row for row in rows if row["type"] == "change" and row["call"] in call_ids]
            return [file for file in self._files(changes, rows[0]["folder"]) if file.before != file.after]

    def rewind(self, names: Collection[str] | None = None) -> list[ChangedFile]:
        """Puts back the named files of the plan, or all. Gives each with what was done, or why nothing was."""
        with _explained(), self._locked():
            files = self.plan().files
            unpicked = {file.path for file in files if names is not None and file.name not in names}
            picked = _with_obstacles([file for file in files if file.path not in unpicked], unpicked)
            moves = [file for file in picked if file.can_rewind]
            done = self._carry_out(moves, undoes=None) if moves else []
            return sorted([*done, *(file for file in picked if not file.can_rewind)], key=lambda file: file.name)

    def can_undo(self) -> bool:
        with _explained():
            return bool(self._undoable())

    def undo_plan(self) -> tuple[ChangedFile, ...]:
        """What `undo` would do with each file."""
        with _explained():
            files = {file.path: _reversed(file) for record in self._undoable() for file in _files_in(record)}
            return _with_obstacles([each for file in files.values() if (each := _against_disk(file))])

    def undo(self) -> list[ChangedFile]:
        """Takes back the last rewind that is not yet undone, but for files that were changed again since."""
        with _explained(), self._locked():
            if not (records := self._undoable()):
                raise SnapshotError("there is no rewind to undo")
            for file in (file for record in records if not record["ended"] for file in _files_in(record)):
                restoring.remove_draft(file.root, file.path)
            checked = self.undo_plan()
            moves = [file for file in checked if file.can_rewind]
            done = self._carry_out(moves, undoes=[record["at"] for record in records])
            return sorted([*done, *(file for file in checked if not file.can_rewind)], key=lambda file: file.name)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if not self._store.folder.is_dir():
            self._rows()  # Raises, with the likely causes.
        with locked(self._store.folder):
            yield

    def _rows(self) -> list[Row]:
        if (off := self._store.folder / "off").exists():
            raise SnapshotError(f"undo is off for this session: {off.read_text(errors='replace')}")
        rows = self._store.rows() if self._store.log.exists() else []
        if not rows or rows[0].get("type") != "point":
            raise SnapshotError("this session has no snapshots: it changed no file, they were off, or they were pruned")
        return rows

    def _files(self, changes: list[Row], folder: str) -> list[ChangedFile]:
        chains: dict[str, list[Row]] = defaultdict(list)
        for change in sorted(changes, key=lambda change: change["at"]):
            chains[change["path"]].append(change)
        saved = self._store.saved_among(row["before"][1] for row in changes if row["before"] and not row["before"][2])
        sources: dict[str, set[str]] = defaultdict(set)
        for change in changes:
            if change["before"] and change["before"][1] in saved:
                sources[change["before"][1]].add(change["path"])
        files = []
        for path, chain in sorted(chains.items()):
            taken = {row["after"][1] for row in chain if row["after"]} - {EMPTY_DIGEST}
            origins = {each for digest in taken for each in sources[digest] if chains[each][0]["before"]} - {path}
            files.append(replace(_judge_chain(chain, folder, sources), moved_from=tuple(origins)))
        return files

    def _trees(self, files: Sequence[ChangedFile]) -> tuple[str, str]:
        """These files before and after, but for those whose contents were not saved."""
        shown = [file for file in files if file.action is not Action.NOT_COVERED]
        saved = self._store.saved_among(file.after.digest for file in shown if file.after)
        shown = [file for file in shown if not file.after or file.after.digest in saved]
        before = self._tree({file.name: file.before for file in shown})
        return before, self._tree({file.name: file.after for file in shown})

    def _tree(self, versions: dict[str, Version | None]) -> str:
        entries = b"".join(
            b"%o %b\t%b\0" % (_git_mode(version.mode), version.digest.encode(), os.fsencode(name.lstrip("/")))
            for name, version in versions.items()
            if version
        )
        with tempfile.TemporaryDirectory() as folder:
            index = Path(folder, "index")
            self._store.git("update-index", "-z", "--index-info", feed=entries, index=index)
            return self._store.git("write-tree", index=index).decode().strip()

    def _undoable(self) -> list[Row]:
        """The last rewind that is not undone, with those before it that were cut short."""
        records = [json.loads(path.read_bytes()) for path in self._store.rewinds()]
        undone = {at for record in records if record["ended"] for at in record["undoes"] or ()}
        rewinds = [record for record in records if record["undoes"] is None and record["at"] not in undone]
        start = len(rewinds) - 1
        while start > 0 and not rewinds[start - 1]["ended"]:
            start -= 1
        return rewinds[start:]

    def _carry_out(self, files: list[ChangedFile], undoes: list[int] | None) -> list[ChangedFile]:
        """Takes each file from `after` to `before`."""
        present = (restoring.read(file.root, file.path)[1] for file in files)
        self._store.save((content for content in present if content is not None), durable=True)
        saved = self._store.saved_among(file.after.digest for file in files if file.after)
        contents = self._store.load(file.before.digest for file in files if file.before)
        recorded = [asdict(replace(file, new_folder=restoring.missing_folder(file.root, file.path))) for file in files]
        record = {"at": time.time_ns(), "ended": 0, "undoes": undoes, "files": recorded}
        self._keep(record)
        done: list[ChangedFile] = []
        staying: set[str] = set()
        for file in _in_order(files):
            is_free = staying.isdisjoint(file.moved_from)
            done.append(_move(file, contents, saved) if is_free else _left(file, ONLY_COPY))
            if not done[-1].can_rewind:
                staying.add(file.path)
        if undoes and any(file.reason.startswith(NOT_WRITTEN) for file in done):
            record["undoes"] = []  # So that the undo can be tried again.
        with suppress(OSError):  # The files have changed, so say so. A record with no end is undone like any other.
            self._keep({**record, "ended": time.time_ns()})
        return done

    def _keep(self, record: Row) -> None:
        replace_file(self._store.folder / "rewinds" / f"{record['at']}.json", json.dumps(record), durable=True)


def writes_of_rewinds(store: Store, since: int) -> set[tuple[str, Version | None]]:
    """Each path that a rewind or an undo has written since then, with what it put there."""
    paths = [path for path in store.rewinds() if path.stat().st_mtime_ns >= since - LONGEST_REWIND_NS]
    records = [json.loads(path.read_bytes()) for path in paths]
    recent = [record for record in records if not 0 < record["ended"] < since]
    return {(file.path, file.before) for record in recent for file in _files_in(record)}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SnapshotError(f"the snapshots cannot be used: {error}") from error
    except UnicodeEncodeError as error:
        raise SnapshotError("a file's name cannot be spelled in this locale; use the session's own") from error
    except (ValueError, LookupError, TypeError) as error:
        raise SnapshotError("the snapshots are damaged") from error


def _version(value: list[object] | None) -> Version | None:
    return Version._make(value) if value else None


def _files_in(record: Row) -> list[ChangedFile]:
    return [
        ChangedFile(**{**file, "before": _version(file["before"]), "after": _version(file["after"])})
        for file in record["files"]
    ]


def _first_heads(rows: list[Row]) -> dict[str, str]:
    return {row["root"]: row["head"] for row in rows if row["type"] == "tree"}


def _action_for(target: Version | None) -> Action:
    return Action.RESTORE if target else Action.REMOVE


def _reversed(file: ChangedFile) -> ChangedFile:
    return replace(file, before=file.after, after=file.before, action=_action_for(file.after), moved_from=())


def _left(file: ChangedFile, reason: str) -> ChangedFile:
    return replace(file, action=Action.LEAVE, reason=reason)


def _judge_chain(chain: list[Row], folder: str, sources: dict[str, set[str]]) -> ChangedFile:
    """`sources` gives, for each earlier content that is saved, the paths that had it."""
    first, last = chain[0], chain[-1]
    before, after = _version(first["before"]), _version(last["after"])
    name = first["path"].removeprefix(folder.rstrip("/") + "/")
    file = ChangedFile(name, first["root"], first["path"], before, after, _action_for(before), "", first["new_folder"])
    unread = [version.unread for version in (before, after) if version and version.unread]
    if first["ignored"] or last["ignored"]:
        return replace(file, action=Action.NOT_COVERED, reason=IGNORED)
    if unread or (before and not sources[before.digest]):
        return replace(file, action=Action.NOT_COVERED, reason=unread[0] if unread else NO_ROOM)
    if _took_uncovered_content(chain, sources):
        return _left(file, MOVED_IN)
    return file if _is_unbroken(chain) else _left(file, CHANGED_BETWEEN)


def _took_uncovered_content(chain: list[Row], sources: dict[str, set[str]]) -> bool:
    """Whether something was moved here that neither this file nor another covered one had held."""
    held = set()
    for row in chain:
        if row["before"]:
            held.add(row["before"][1])
        if row["moved_in"] and row["after"][1] not in held and not sources[row["after"][1]] - {row["path"]}:
            return True
    return False


def _is_unbroken(chain: list[Row]) -> bool:
    """A change may also start from the first content again, as it does after a rewind."""
    ends = [chain[0]["before"], *(row["after"] for row in chain)]
    return all(row["before"] in (end, ends[0]) for row, end in zip(chain, ends, strict=False))


def _against_disk(file: ChangedFile) -> ChangedFile | None:
    """None if there is nothing to take back."""
    if file.before == file.after:
        return None
    if file.action is Action.NOT_COVERED:
        return file
    present = restoring.read(file.root, file.path)[0]
    if present == file.before:
        return None
    if file.can_rewind and present != file.after:
        return _left(file, CHANGED_SINCE)
    return file


def _with_obstacles(files: list[ChangedFile], unpicked: Collection[str] = ()) -> tuple[ChangedFile, ...]:
    """A file that stays can keep others from moving, so this repeats until no more do."""
    removed = {file.path for file in files if file.action is Action.REMOVE}
    staying = {*unpicked, *(file.path for file in files if not file.can_rewind)}
    checked = []
    for file in files:
        reason = restoring.obstacle(file.root, file.path, removed) if file.action is Action.RESTORE else ""
        if file.can_rewind and not staying.isdisjoint(file.moved_from):
            reason = ONLY_COPY
        checked.append(_left(file, reason) if reason else file)
    return tuple(checked) if checked == files else _with_obstacles(checked, unpicked)


def _in_order(files: list[ChangedFile]) -> list[ChangedFile]:
    """First the removals that make way where a file and a folder have swapped, and last the files that were moved."""
    written = {Path(file.path) for file in files if file.before}
    folders = {folder for path in written for folder in path.parents}

    def is_in_the_way(path: Path) -> bool:
        return path in folders or not written.isdisjoint(path.parents)

    return sorted(
        files, key=lambda file: (bool(file.before) or not is_in_the_way(Path(file.path)), len(file.moved_from))
    )


def _move(file: ChangedFile, contents: dict[str, bytes], saved: set[str]) -> ChangedFile:
    if restoring.read(file.root, file.path)[0] != file.after or (file.after and file.after.digest not in saved):
        return _left(file, CHANGED_SINCE)
    try:
        if file.before:
            restoring.write(file.root, file.path, file.before.mode, contents[file.before.digest])
        else:
            restoring.remove(file.root, file.path, file.new_folder)
    except OSError as error:
        return _left(file, f"{NOT_WRITTEN}: {error.strerror}")
    return file


def _git_mode(mode: int) -> int:
    if stat.S_ISLNK(mode):
        return stat.S_IFLNK
    return stat.S_IFREG | (0o755 if mode & stat.S_IXUSR else 0o644)
