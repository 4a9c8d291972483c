"""Shows what the agent changed since the restore point, and takes it back when a person asks.

The dialog, the commands and the web page all come through here. `changes_in` and `rewind_in` work on the snapshots
alone, as for a session that has ended. A live session's `Rewinder` adds what only it can do: it keeps the agent still
meanwhile, and has the core and the agent told.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from supervisor.core.events import Rewound
from supervisor.core.hold import OLD_HOLD, STILL_ANSWERING
from supervisor.core.text import counted, listed, plain_name
from supervisor.masked_files import append_json
from supervisor.masking import Masker
from supervisor.session.journal.store import journal_path
from supervisor.session.printing import moment
from supervisor.session.view import DEFAULT_POINT, Changes, FileDiff, RestorePoint, RewindRequest, RewindResult, State
from supervisor.transcripts.errors import TranscriptError

if TYPE_CHECKING:
    from supervisor.session.session import Session
    from supervisor.workspace.undo.log import DroppedStash, Gap
    from supervisor.workspace.undo.points import NumberedPoint
    from supervisor.workspace.undo.steps import UndoStep

MOST_SHOWN = 1_000_000
"""Characters of diff in one answer."""
MOST_NAMED = 30
HEADINGS = {
    "restore": "Restore",
    "remove": "Remove",
    "move_back": "Move back",
    "unstage": "Unstage",
    "unsure": "Unsure",
    "leave": "Leave alone",
    "not_covered": "Not covered",
}
TOO_MUCH = "There is too much to show here. See: supervise diff"
AT_WORK = "The agent is at work. Hold it first, or wait until it has finished."
UNDER_WAY = "A rewind is under way. Try again once it is done."
COMMITS_STAY = "Commits stay: a rewind changes files only."
HEAD_MOVED = "HEAD has moved since the restore point. Commits stay: a rewind changes files only."


def changes_in(
    session_id: str,
    since: str = DEFAULT_POINT,
    calls: Collection[str] = (),
    clean: Callable[[str], str] | None = None,
) -> Changes:
    """Gives what changed since a restore point, or during these calls. Diffs come only with a way to `clean` them."""
    from supervisor.workspace.undo.rewind import History
    from supervisor.workspace.undo.store import SnapshotError

    changes = Changes()
    try:
        history = History(session_id)
        # An undo needs no snapshots, so it is still on offer once they are gone.
        if undo := history.undo_plan():
            changes = Changes(can_undo=True, undoable=tuple(map(_described, undo.files)), kept_in=str(undo.kept_in))
        plan = history.plan(since)
        files = history.files_of_calls(calls) if calls else plan.files
        diffs = history.diffs(files) if clean else {}
    except SnapshotError as error:
        return replace(changes, problem=_sentence(error))
    shown, room = [], MOST_SHOWN
    for file in files:
        diff = "" if file.entries else diffs.get(file.name, "")
        hunks = diff.partition("\n@@")[2]
        text = clean(diff) if clean and room > 0 else diff and TOO_MUCH
        room -= len(text)
        shown.append(replace(_described(file), diff=text, added=hunks.count("\n+"), removed=hunks.count("\n-")))
    return replace(
        changes,
        files=tuple(shown),
        since=_restore_point(plan.since),
        points=tuple(map(_restore_point, plan.points)),
        head_moved=plan.head_moved,
        remarks=tuple(map(_remark, plan.remarks)),
        refusal=plan.refusal,
    )


def rewind_in(session_id: str, request: RewindRequest) -> RewindResult:
    """The caller has made sure that the agent is not at work."""
    from supervisor.workspace.undo.rewind import History
    from supervisor.workspace.undo.store import SnapshotError

    history, names, unsure = History(session_id), set(request.names), set(request.unsure)
    try:
        outcome = history.undo(names, unsure) if request.undo else history.rewind(names, unsure, request.since)
    except SnapshotError as error:
        return RewindResult(problem=_sentence(error))
    return RewindResult(tuple(map(_described, outcome.files)), kept_in=str(outcome.kept_in or ""))


def rewind_ended(session_id: str, request: RewindRequest) -> RewindResult:
    """Adds the rewind to the journal, so that the agent is told if its conversation is resumed."""
    from supervisor.session.journal.format import Journal, Row, row_json

    result = rewind_in(session_id, request)
    path = journal_path(session_id)
    with contextlib.suppress(OSError, TranscriptError):
        if (rewound := event_of(request, result)) and (last := Journal(path).last_row()):
            row = Row(replace(rewound, at=time.time()), (), last.counters)
            append_json(path, [row_json(row)], Masker(os.environ))
    return result


def event_of(request: RewindRequest, result: RewindResult) -> Rewound | None:
    """None if no file was touched."""
    done = [file for file in result.files if file.can_rewind and file.kind != "staged"]
    removed = tuple(file.name for file in done if file.kind in ("created", "renamed"))
    paths = (*(file.name for file in done), *(file.old_name for file in done if file.old_name))
    return Rewound(paths, removed, request.undo, request.source) if done else None


def notice_of(rewound: Rewound) -> str:
    """What the agent is told. It follows "While you were paused, "."""
    what = "undid a rewind, so your changes are back" if rewound.undo else "rewound changes that you had made"
    restored = [path for path in rewound.paths if path not in rewound.removed]
    lists = [
        f"{heading}: {_named(paths)}."
        for heading, paths in (("Restored", restored), ("Removed", rewound.removed))
        if paths
    ]
    return " ".join([f"the user {what}.", *lists, "Read a file again before you edit it."])


def since_words(changes: Changes) -> str:
    """Describes the chosen restore point after the word "since": "the last progress (test_add passes now)"."""
    point = changes.since
    is_latest = all(each.cause != point.cause for each in changes.points if each.number > point.number)
    if is_latest and point.cause == "progress":
        return f"the last progress ({point.summary})"
    if is_latest and point.cause == "message":
        return "your last message"
    return "the session began" if point.cause == "start" else f"restore point {point.number} ({point_words(point)})"


def point_words(point: RestorePoint) -> str:
    """Says what made a restore point, for a list of them."""
    if point.cause == "start":
        return "the session began"
    if point.cause == "message":
        return f"you: {point.summary}" if point.summary else "your message"
    if point.cause == "progress":
        return f"progress: {point.summary}"
    return f"on the branch {point.summary}" if point.summary else "on no branch"


def count_words(changes: Changes) -> str:
    """Counts the changed files: "the agent changed 2 files, and 1 more is unsure"."""
    unsure = len({file.name for file in changes.files if file.is_unsure})
    certain = len({file.name for file in changes.files if not file.is_unsure})
    words = f"the agent changed {counted(certain, 'file') if certain else 'no file'}"
    if unsure and not certain:
        return f"{counted(unsure, 'file')} changed, perhaps not by the agent,"
    return f"{words}, and perhaps {unsure} more," if unsure else words


def as_picked(file: FileDiff) -> FileDiff:
    """Gives a file with an unsure change as it is listed once the user has picked it."""
    if not file.is_unsure:
        return file
    action = {"created": "remove", "renamed": "move_back"}.get(file.kind, "restore")
    return replace(file, action=action, reason="picked, though it may not be the agent's change")


def file_words(file: FileDiff) -> str:
    """Names a file after its heading, with anything more that the user needs to know."""
    name = f"{file.name} to {file.old_name}" if file.old_name else file.name
    return f"{name} ({file.reason})" if file.reason else name


def what_a_rewind_does(file: FileDiff) -> str:
    """Gives a sentence to show above a file's diff, unless a rewind plainly takes that diff back."""
    if file.is_unsure:
        return f"This may not be the agent's change: {file.reason}. A rewind takes it back only if you pick it."
    if not file.can_rewind:
        return f"A rewind leaves it alone: {file.reason}."
    if file.old_name:
        return f"A rewind moves this folder back to {file.old_name}, with all that it holds."
    if file.kind == "staged":
        return "A rewind takes back the agent's `git add`, and leaves the file as it is."
    return f"A rewind restores it {file.reason}." if file.reason else ""


def by_action(files: Sequence[FileDiff]) -> list[tuple[str, FileDiff]]:
    """Each file with the words for what happens to it, those that change first."""
    return [(heading, file) for action, heading in HEADINGS.items() for file in files if file.action == action]


def outcome_of(request: RewindRequest, result: RewindResult) -> str:
    """Says in one line how it went."""
    if result.problem:
        return result.problem
    done = len({file.name for file in result.files if file.can_rewind})
    left = [file.name for file in result.files if not file.can_rewind]
    sentences = [f"{'Undid the rewind of' if request.undo else 'Rewound'} {counted(done, 'file')}."]
    if left:
        sentences.append(f"Left alone: {listed(left)}.")
    if result.kept_in:
        sentences.append(f"What it replaced is kept in {result.kept_in}")
    return " ".join(sentences)


class Rewinder:
    """A live session's changes and rewinds. The disk is read and written off the event loop."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._masker = session.plan.masker
        self._rewinding: asyncio.Task[RewindResult] | None = None

    @property
    def is_busy(self) -> bool:
        return self._rewinding is not None and not self._rewinding.done()

    async def finish(self) -> None:
        """Returns once no rewind is under way."""
        while self._rewinding and self.is_busy:
            await asyncio.wait([self._rewinding])

    async def changes(self, calls: Collection[str] = (), since: str = DEFAULT_POINT, *, diffs: bool = True) -> Changes:
        session = self._session
        if not session.plan.settings.snapshots.enabled:
            return Changes(problem="Undo is off: snapshots.enabled is false in your settings.")
        if problem := await session.flush_snapshots():
            return Changes(problem=f"{problem}.")
        clean = self._masker.clean if diffs else None
        changes = await asyncio.to_thread(changes_in, session.plan.id, since, calls, clean)
        return replace(changes, obstacle=self._obstacle(hold_id=0))

    async def rewind(self, request: RewindRequest) -> RewindResult:
        """It runs to its end even if whoever asked has gone, so that the agent is always told."""
        if obstacle := self._obstacle(request.hold_id):
            return RewindResult(problem=obstacle)
        self._rewinding = asyncio.create_task(self._carry_out(request))
        return await asyncio.shield(self._rewinding)

    async def _carry_out(self, request: RewindRequest) -> RewindResult:
        session = self._session
        with session.terminal.pause_input() if session.terminal else contextlib.nullcontext():
            if problem := await session.flush_snapshots():
                return RewindResult(problem=f"{problem}.")
            result = await asyncio.to_thread(rewind_in, session.plan.id, request)
            if rewound := event_of(request, result):
                session.tell(rewound)
                session.inform(notice_of(rewound))
        return result

    def _obstacle(self, hold_id: int) -> str:
        snapshot = self._session.snapshot()
        hold = snapshot.status.hold
        if self.is_busy:
            return UNDER_WAY
        if hold_id and not (hold and hold.id == hold_id):
            return OLD_HOLD.reason if hold else "That hold is over."
        if snapshot.status.asking:
            return STILL_ANSWERING.reason
        return "" if hold or snapshot.state is State.ENDED or self._session.is_idle else AT_WORK


def _described(file: UndoStep) -> FileDiff:
    return FileDiff(file.name, file.kind, file.action.value, file.reason, old_name=file.old_name)


def _restore_point(numbered: NumberedPoint) -> RestorePoint:
    point = numbered.point
    return RestorePoint(numbered.number, point.at / 1e9, point.cause.value, point.summary, numbered.files)


def _remark(row: Gap | DroppedStash) -> str:
    from supervisor.workspace.undo.log import Gap

    if isinstance(row, Gap):
        when = f"from {moment(row.since / 1e9)} to {moment(row.at / 1e9)}"
        return f"There is a gap in the snapshots {when} ({row.cause}). A file that it affects is listed as not covered."
    return f"The agent dropped a stash. To bring it back: git stash apply {row.commit}"


def _named(paths: Sequence[str]) -> str:
    """A file's name could hold an instruction, so only plain ones reach the agent."""
    return listed([plain_name(path, "a file with an unusual name") for path in paths], MOST_NAMED)


def _sentence(error: Exception) -> str:
    text = str(error)
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."
