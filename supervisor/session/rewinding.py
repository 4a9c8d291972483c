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

from supervisor.core.events import DEFAULT_POINT, Rewound
from supervisor.core.hold import OLD_HOLD, STILL_ANSWERING
from supervisor.core.text import listed, plain_name
from supervisor.journal.store import journal_path
from supervisor.masked_files import append_json
from supervisor.masking import Masker
from supervisor.session.plan import Plan
from supervisor.session.project import Project
from supervisor.session.reporter import Reporter
from supervisor.session.state import SessionState
from supervisor.transcripts.errors import TranscriptError
from supervisor.view.printing import moment
from supervisor.view.receipt import receipt_line
from supervisor.view.snapshot import Changes, FileDiff, RestorePoint, RewindRequest, RewindResult

if TYPE_CHECKING:
    from supervisor.workspace.undo.log import DroppedStash, Gap
    from supervisor.workspace.undo.points import NumberedPoint
    from supervisor.workspace.undo.steps import UndoStep

MOST_SHOWN = 1_000_000
"""One answer has at most this many characters of diff."""
MOST_NAMED = 30
TOO_MUCH = "There is too much to show here. See: supervise diff"
AT_WORK = "The agent is at work. Hold it first, or wait until it has finished."
UNDER_WAY = "A rewind is under way. Try again once it is done."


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
        if clean and room > 0:
            text = clean(diff)
        elif diff:
            text = TOO_MUCH
        else:
            text = ""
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
    """Puts files back. The caller has made sure that the agent is not at work."""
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
    from supervisor.journal.format import Journal, Row, row_json
    from supervisor.journal.receipts import receipts_of_journal

    result = rewind_in(session_id, request)
    path = journal_path(session_id)
    with contextlib.suppress(OSError, TranscriptError):
        if (rewound := event_of(request, result)) and (last := Journal(path).last_row()):
            row = Row(replace(rewound, at=time.time()), (), last.counters)
            receipt = receipt_line(receipts_of_journal(Journal(path), row).session)
            row = replace(row, counters=replace(row.counters, receipt=receipt))
            append_json(path, [row_json(row)], Masker(os.environ))
    return result


def event_of(request: RewindRequest, result: RewindResult) -> Rewound | None:
    """Gives the event that tells of a rewind, or None if no file was touched."""
    done = [file for file in result.files if file.can_rewind and file.kind != "staged"]
    removed = tuple(file.name for file in done if file.kind in ("created", "renamed"))
    paths = (*(file.name for file in done), *(file.old_name for file in done if file.old_name))
    return Rewound(paths, removed, request.undo, request.source) if done else None


def notice_of(rewound: Rewound) -> str:
    """Gives what the agent is told. It follows "While you were paused, "."""
    what = "undid a rewind, so your changes are back" if rewound.undo else "rewound changes that you had made"
    restored = [path for path in rewound.paths if path not in rewound.removed]
    lists = [
        f"{heading}: {_named(paths)}."
        for heading, paths in (("Restored", restored), ("Removed", rewound.removed))
        if paths
    ]
    return " ".join([f"the user {what}.", *lists, "Read a file again before you edit it."])


class Rewinder:
    """Shows and takes back a live session's changes. The disk is read and written off the event loop."""

    def __init__(
        self,
        plan: Plan,
        state: SessionState,
        reporter: Reporter,
        project: Project,
        inform: Callable[[str], None],
    ) -> None:
        """`inform` has the agent told."""
        self._plan = plan
        self._state = state
        self._reporter = reporter
        self._project = project
        self._inform = inform
        self._rewinding: asyncio.Task[RewindResult] | None = None

    @property
    def is_busy(self) -> bool:
        return self._rewinding is not None and not self._rewinding.done()

    async def finish(self) -> None:
        """Returns once no rewind is under way."""
        while self._rewinding and self.is_busy:
            await asyncio.wait([self._rewinding])

    async def changes(self, calls: Collection[str] = (), since: str = DEFAULT_POINT, *, diffs: bool = True) -> Changes:
        if not self._plan.settings.snapshots.enabled:
            return Changes(problem="Undo is off: snapshots.enabled is false in your settings.")
        if problem := await self._project.flush():
            return Changes(problem=f"{problem}.")
        clean = self._plan.masker.clean if diffs else None
        changes = await asyncio.to_thread(changes_in, self._plan.id, since, calls, clean)
        return replace(changes, obstacle=self._obstacle(hold_id=0))

    async def rewind(self, request: RewindRequest) -> RewindResult:
        """Carries out a rewind to its end, even if whoever asked has gone, so that the agent is always told."""
        if obstacle := self._obstacle(request.hold_id):
            return RewindResult(problem=obstacle)
        self._rewinding = asyncio.create_task(self._carry_out(request))
        return await asyncio.shield(self._rewinding)

    async def _carry_out(self, request: RewindRequest) -> RewindResult:
        terminal = self._state.process.terminal
        with terminal.pause_input() if terminal else contextlib.nullcontext():
            if problem := await self._project.flush():
                return RewindResult(problem=f"{problem}.")
            result = await asyncio.to_thread(rewind_in, self._plan.id, request)
            if rewound := event_of(request, result):
                self._reporter.tell(await self._project.with_contents(rewound))
                self._inform(notice_of(rewound))
        return result

    def _obstacle(self, hold_id: int) -> str:
        hold = self._state.hold
        if self.is_busy:
            return UNDER_WAY
        if hold_id and not (hold and hold.id == hold_id):
            return OLD_HOLD.reason if hold else "That hold is over."
        if self._state.status().asking:
            return STILL_ANSWERING.reason
        if hold or self._state.ended_at or self._state.is_idle:
            return ""
        return AT_WORK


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
