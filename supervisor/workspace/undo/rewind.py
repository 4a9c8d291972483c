"""Shows and takes back what the agent changed since a restore point. It works from any process, on any session.

log.py ─► points.py ─► plan.py ─► applying.py ─► the files
                                      └────────► kept.py ─► reversal.py, for an undo
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from supervisor.core.events import DEFAULT_POINT
from supervisor.files import locked, make_folder
from supervisor.workspace.repository import Repository
from supervisor.workspace.undo import diffs, plan
from supervisor.workspace.undo.applying import NOT_WRITTEN, carry_out
from supervisor.workspace.undo.kept import Kept, kept_folder, rewound_sessions
from supervisor.workspace.undo.log import DroppedStash, Gap, LoggedChange, Opening, Row, Staging
from supervisor.workspace.undo.points import NumberedPoint, Points
from supervisor.workspace.undo.renames import FollowedRenames, follow_renames
from supervisor.workspace.undo.reversal import Reversal
from supervisor.workspace.undo.staging import staging_steps
from supervisor.workspace.undo.steps import ANY_STEP, Action, UndoStep
from supervisor.workspace.undo.store import SnapshotError, Store, stored_sessions
from supervisor.workspace.versions import SECOND_NS

NO_SNAPSHOTS = "this session has no snapshots: it changed no file, they were off, or they were pruned"


@dataclass(frozen=True)
class RewindPlan:
    since: NumberedPoint
    points: Sequence[NumberedPoint]
    steps: Sequence[UndoStep]
    head_moved: bool
    refusal: str
    """This says why there can be no rewind to this point just now, and what to do about it."""
    remarks: Sequence[Gap | DroppedStash]

    @property
    def files(self) -> list[UndoStep]:
        """Lists the steps that the user chooses among."""
        return [step for step in self.steps if not step.goes_with]


class RewindOutcome(NamedTuple):
    files: list[UndoStep]
    """Each one says what was done, or why nothing was."""
    kept_in: Path | None = None


def sessions_with_history() -> list[str]:
    """Lists the sessions that have snapshots, or a rewind whose files are kept."""
    return [*stored_sessions(), *rewound_sessions()]


class History:
    """The changes of one session. Every method raises SnapshotError, with a message for the user."""

    def __init__(self, session_id: str) -> None:
        self._session_id = session_id
        self._kept = Kept(session_id)

    def plan(self, since: str = DEFAULT_POINT, *, whole_folders: bool = True) -> RewindPlan:
        """Says what a rewind would do. Without `whole_folders`, a renamed folder is listed file by file."""
        with _explained():
            rows, folder = self._rows()
            points = Points(rows)
            chosen = points.choose(since)
            recent = [row for row in rows if row.at > chosen.point.at]
            changes = self._own_changes(recent)
            rewinds = self._adopted().writes()
            followed = follow_renames(changes, rewinds.moves)
            if followed.renames and not whole_folders:
                followed = FollowedRenames([], [], changes)
            planner = plan.Planner(folder, followed.changes, self._store.saved_among)
            steps = plan.with_obstacles(planner.steps(rewinds, followed.renames))
            steps += planner.left_behind(followed.split)
            steps += staging_steps(folder, (row for row in recent if isinstance(row, Staging)), steps)
            touched = (step for step in steps if step.action is not Action.NOT_COVERED)
            repositories = [*filter(None, [Repository.around(folder)]), *plan.repositories_of(touched)]
            return RewindPlan(
                since=chosen,
                points=points.listed,
                steps=steps,
                head_moved=points.head_has_moved(chosen, repositories),
                refusal=points.refusal(chosen, repositories),
                remarks=[row for row in recent if isinstance(row, Gap | DroppedStash)],
            )

    def diff(self, steps: Sequence[UndoStep]) -> str:
        with _explained():
            return diffs.unified(self._store, steps)

    def patch(self, steps: Sequence[UndoStep]) -> bytes:
        with _explained():
            return diffs.patch(self._store, steps)

    def diffs(self, steps: Sequence[UndoStep]) -> dict[str, str]:
        with _explained():
            return diffs.by_name(self._store, steps)

    def abandoned_diff(self) -> str:
        """Gives all that the agent changed since the default point, whether it is still there or was rewound."""
        with _explained():
            rows, folder = self._rows()
            since = Points(rows).choose(DEFAULT_POINT).point.at
            changes = [each for each in self._own_changes(rows) if each.at > since and not each.doubt]
            return self.diff(plan.Planner(folder, changes, self._store.saved_among).net_steps())

    def files_of_calls(self, call_ids: Collection[str]) -> list[UndoStep]:
        """Gives what changed during these calls. The ids of a turn's steps give that turn's changes."""
        with _explained():
            rows, folder = self._rows()
            changes = [change for change in self._own_changes(rows) if change.call in call_ids]
            return plan.Planner(folder, changes, self._store.saved_among).net_steps()

    def rewind(
        self, names: Collection[str] | None = None, unsure: Collection[str] = (), since: str = DEFAULT_POINT
    ) -> RewindOutcome:
        """Takes back the agent's changes to the named files, or to all, and the unsure changes that are picked."""
        with _explained(), self._locked():
            planned = self.plan(since)
            if planned.refusal:
                raise SnapshotError(planned.refusal)
            steps = _chosen(planned.steps, names, unsure)
            wanted = (step.before for step in steps if step.can_rewind)
            contents = self._store.load(version.digest for version in wanted if version and version.has_content)
            outcome = self._carry_out(steps, contents, can_be_undone=True)
            return outcome._replace(files=_reported(outcome.files))

    def undo_plan(self) -> RewindOutcome | None:
        """Says what `undo` would do and where it finds the files, or gives None if there is no rewind to undo."""
        with _explained():
            reversal = self._undoable()
            return RewindOutcome(_reported(plan.with_obstacles(reversal.steps)), reversal.place) if reversal else None

    def undo(self, names: Collection[str] | None = None, unsure: Collection[str] = ()) -> RewindOutcome:
        """Takes back the last rewind that is still open. It stays open for as long as a file of it is left."""
        with _explained(), self._locked():
            if not (reversal := self._undoable()):
                raise SnapshotError("there is no rewind to undo")
            if refusal := reversal.refusal():
                raise SnapshotError(refusal)
            reversal.remove_drafts()
            steps = _chosen(reversal.steps, names, unsure)
            outcome = self._carry_out(steps, reversal.contents, can_be_undone=False)
            reversal.close(step for step in outcome.files if step.can_rewind)
            return outcome._replace(files=_reported(outcome.files))

    def _carry_out(self, steps: list[UndoStep], contents: Mapping[str, bytes], *, can_be_undone: bool) -> RewindOutcome:
        moves = [step for step in steps if step.can_rewind]
        if not moves:
            return RewindOutcome(steps)
        done, place = carry_out(moves, contents, self._kept, can_be_undone=can_be_undone)
        return RewindOutcome([*done, *(step for step in steps if not step.can_rewind)], place)

    @cached_property
    def _store(self) -> Store:
        if store := Store.of_session(self._session_id):
            return store
        raise SnapshotError(NO_SNAPSHOTS)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # All rewinds share one lock, since two sessions of a project may be rewound at once.
        with locked(make_folder(kept_folder())):
            yield

    def _adopted(self) -> Kept:
        if store := Store.of_session(self._session_id):
            self._kept.adopt(store)
        return self._kept

    def _rows(self) -> tuple[list[Row], str]:
        """Gives the log, and the session's folder."""
        rows = self._store.rows(self._store.log_of(self._session_id))
        if len(rows) < 2 or not isinstance(rows[0], Opening):
            raise SnapshotError(NO_SNAPSHOTS)
        return rows, rows[0].folder

    def _own_changes(self, rows: Sequence[Row]) -> list[LoggedChange]:
        changes = sorted((row for row in rows if isinstance(row, LoggedChange)), key=lambda change: change.at)
        theirs: list[Row] = []
        for log in self._store.logs() if changes else ():
            with suppress(FileNotFoundError):  # Its session has just ended with no change.
                if log != self._store.log_of(self._session_id) and log.stat().st_mtime_ns > changes[0].at - SECOND_NS:
                    theirs += self._store.rows(log)
        return plan.without_other_sessions(changes, (row for row in theirs if isinstance(row, LoggedChange)))

    def _undoable(self) -> Reversal | None:
        records = (record for record in reversed(self._adopted().records()) if record.open_steps)
        return next((Reversal(self._kept, record) for record in records), None)


def _chosen(steps: Sequence[UndoStep], names: Collection[str] | None, unsure: Collection[str]) -> list[UndoStep]:
    """Gives the steps that were asked for, with those that go along. An unsure one is done only if it was picked."""
    picked, along = [], []
    for step in steps:
        if step.goes_with:
            along.append(step)
        elif step.action is Action.UNSURE and step.name in unsure:
            picked.append(step.picked())
        elif names is None or step.name in names:
            picked.append(step)
    unpicked = {step.path for step in steps if not step.entries} - {step.path for step in picked}
    picked = plan.with_obstacles(picked, unpicked)
    moving = {step.path for step in picked if step.can_rewind and not step.entries}
    moving |= {ANY_STEP} if moving else set()
    return [*picked, *(step for step in along if not moving.isdisjoint(step.goes_with))]


def _reported(steps: Sequence[UndoStep]) -> list[UndoStep]:
    """A step that goes along with others is told only if it is an entry of the index that could not be written."""
    told = (step for step in steps if not step.goes_with or (step.entries and step.reason.startswith(NOT_WRITTEN)))
    return sorted(told, key=lambda step: step.name)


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
