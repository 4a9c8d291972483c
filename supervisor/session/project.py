"""Adds to the agent's events what only a look at the project can tell.

The disk is read on one worker thread, in the order of the events. While the agent's hooks are quiet, as when it waits
for the model, that thread lists, scans and saves files in short slices.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from supervisor.agents.base import Activity
from supervisor.core import events
from supervisor.core.events import CallKind, CallRequest, Event, Turn
from supervisor.core.recent import Recent
from supervisor.core.text import one_line
from supervisor.core.verdicts import Hold, Release, TurnKind, TurnVerdict, Verdict
from supervisor.session.plan import Plan
from supervisor.session.reporter import Reporter
from supervisor.view.events import End

if TYPE_CHECKING:
    from supervisor.workspace.changes.tracker import ChangeTracker
    from supervisor.workspace.rigour import LiveGateState

T = TypeVar("T")

PART = "reading the project"
# Reading the project competes with the first paint, and nothing needs it before the first tool call.
DELAY_SECONDS = 0.5
POLL_SECONDS = 0.25
LONGEST_SUMMARY = 80
# Hooks come in bursts, and a busy thread slows each one by competing for the interpreter.
QUIET_SECONDS = 0.1
ONLY_LOOK = (CallKind.READ, CallKind.SEARCH, CallKind.PLAN)


class Project:
    """Tells the ChangeTracker what the agent and the user do, and the session what the disk shows."""

    def __init__(self, plan: Plan, reporter: Reporter, needs_changes: Callable[[Event], bool]) -> None:
        """`needs_changes` says whether an event's verdict may depend on changes that are not yet found."""
        self._session_id = plan.id
        self._root = plan.launch.cwd
        self._settings = plan.settings
        self._masker = plan.masker
        self._reporter = reporter
        self._needs_changes = needs_changes
        self._worker = ThreadPoolExecutor(1, "project")
        self._tracker: ChangeTracker | None = None
        self._gate_state: LiveGateState | None = None
        self._first_reading: Future[events.Manifests] | None = None
        self._opening: asyncio.Task[None] | None = None
        self._owes_first_reading = True
        self._quiet_timer: asyncio.TimerHandle | None = None
        self._failure: Exception | None = None
        self._problems: set[str] = set()
        self._problems_shown: set[str] = set()
        self._folders: Recent[str, str] = Recent()
        self._turn_ends: Recent[str, int] = Recent()
        self._activity = Activity.STARTING
        self._is_active = asyncio.Event()
        self._early_message: str | None = None

    @property
    def undo_is_on(self) -> bool:
        tracker = self._tracker
        return tracker.undo_is_on if tracker else self._settings.snapshots.enabled

    @property
    def has_changes(self) -> bool:
        return self._tracker is not None and self._tracker.has_changes

    async def follow(self) -> None:
        """Runs beside the agent, until cancelled."""
        await asyncio.sleep(DELAY_SECONDS)
        await self.open()
        while True:
            await asyncio.sleep(POLL_SECONDS)
            self._show_problems()
            await self._is_active.wait()
            # This is no hook, so it does not put off the work in the background.
            await asyncio.wrap_future(self._worker.submit(self._run, self._poll))

    async def open(self) -> None:
        """Returns once the core has the manifests that count as the launch's."""
        if self._owes_first_reading:
            with suppress(Exception):  # The next call reports it.
                await asyncio.shield(asyncio.wrap_future(self._start()))
            self.open_now()

    def open_now(self) -> None:
        """Does what `open` does, but blocks the event loop until the project has been read."""
        if not self._owes_first_reading:
            return
        self._owes_first_reading = False
        try:
            self._reporter.tell(self._start().result())
        except Exception as error:
            self._reporter.fail_closed(PART, error)  # With no manifests, the library question would never be asked.
        self._put_off_work()

    def enter_folder(self, actor: str, folder: str) -> None:
        known = self._folders.get(actor, str(self._root) if actor == events.MAIN else "")
        if folder.startswith("/") and "\0" not in folder and folder != known:
            self._folders[actor] = folder
            self._submit(lambda tracker: tracker.enter(actor, folder))

    def folders_of(self, actor: str) -> set[Path]:
        """Gives the folders that the actor's latest command may have begun in."""
        return {self._root, Path(self._folders.get(actor, str(self._root)))}

    async def with_context(self, request: CallRequest) -> CallRequest:
        call, actor = request.call, request.actor
        if call.kind in ONLY_LOOK:
            return request
        await self.open()
        wait = bool(call.script) and self._needs_changes(request)

        def begin(tracker: ChangeTracker) -> tuple[tuple[events.FileChange, ...], events.Manifests | None]:
            return tracker.begin_call(call, actor, wait=wait), tracker.manifests(actor) if call.script else None

        changes, manifests = await self._ask(begin) or ((), None)
        if manifests:
            self._reporter.tell(manifests)
        return replace(request, changes=changes) if call.script else request

    def postpone(self, request: CallRequest) -> None:
        """Takes note that the call will not start before a hold has ended."""
        self._submit(lambda tracker: tracker.postpone_call(request.call, request.actor))

    def set_activity(self, activity: Activity) -> None:
        self._activity = activity
        if activity in (Activity.WORKING, Activity.PERMISSION):
            self._is_active.set()
        else:
            self._is_active.clear()
        if activity is Activity.PERMISSION:
            self._submit(lambda tracker: tracker.poll(awaits_permission=True))

    def call_ended(self, call_id: str) -> None:
        now = time.time_ns()
        self._submit(lambda tracker: tracker.end_call(call_id, now))

    async def with_changes(self, turn: Turn) -> Turn:
        now = self._turn_ends[turn.actor] = time.time_ns()
        if all(step.call.kind in ONLY_LOOK for step in turn.steps):
            return replace(turn, changes=())  # Late changes wait for a turn that can be credited with them.
        await self.open()
        wait = self._needs_changes(turn)

        def end(tracker: ChangeTracker) -> tuple[tuple[events.FileChange, ...] | None, list[Event | None]]:
            changes = tracker.end_turn(turn, now, wait=wait)
            return changes, [*tracker.take_losses(), tracker.manifests(turn.actor) if changes else None]

        changes, news = await self._ask(end) or (None, [])
        for event in filter(None, news):
            self._reporter.tell(event)
        return replace(turn, changes=changes)

    async def with_contents(self, rewound: events.Rewound) -> events.Rewound:
        return replace(rewound, changes=await self._ask(lambda tracker: tracker.measure(rewound.paths)) or ())

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        now = time.time_ns()
        if isinstance(event, End):
            self._owes_first_reading = False  # It would come after the journal's last row.
        if isinstance(event, events.Stop | events.Interrupt | events.SubagentEnd):
            self._submit(lambda tracker: tracker.cut_short(event.actor, now))
        for verdict in verdicts:
            self._follow_verdict(verdict, now)
        # A fresh start that fails leaves the restore point where it was.
        is_released = any(isinstance(each, Release) and not each.fresh for each in verdicts)
        is_direction = isinstance(event, events.Direction) and is_released
        if is_direction or isinstance(event, events.UserMessage | events.FreshStart):
            text = event.request if isinstance(event, events.FreshStart) else getattr(event, "text", "")
            self._mark_message(now, text)
        if verdicts and self._gate_state:
            self._worker.submit(self._gate_state.record, verdicts)

    async def flush(self) -> str:
        """Returns once the snapshots show every call that has ended. Gives the reason if they cannot."""
        now = time.time_ns()
        return await self._ask(lambda tracker: tracker.settle(now)) or ""

    def close(self) -> None:
        self._worker.submit(self._close)
        self._worker.shutdown()

    def _mark_message(self, at: int, text: str) -> None:
        """Makes a restore point. That of a message at launch waits, since reading would delay the first paint."""
        if self._first_reading:
            self._submit(lambda tracker: tracker.mark_message(at, self._summary_of(text)))
        else:
            self._early_message = text

    def _follow_verdict(self, verdict: Verdict, now: int) -> None:
        match verdict:
            case TurnVerdict(kind=TurnKind.PROGRESS):
                at = self._turn_ends.get(verdict.actor, now)
                self._submit(lambda tracker: tracker.mark_progress(self._summary_of(verdict.summary), at))
            case Hold():
                self._submit(lambda tracker: tracker.settle(now))
            case Release():
                self._submit(lambda tracker: tracker.release(now))

    def _start(self) -> Future[events.Manifests]:
        if not self._first_reading:
            self._first_reading = self._worker.submit(self._create)
            self._opening = asyncio.create_task(self.open())
            if (text := self._early_message) is not None:
                self._submit(lambda tracker: tracker.mark_message(time.time_ns(), self._summary_of(text)))
        return self._first_reading

    async def _ask(self, job: Callable[[ChangeTracker], T]) -> T | None:
        future = self._submit(job)
        result = await asyncio.shield(asyncio.wrap_future(future)) if future else None
        self._show_problems()
        return result

    def _submit(self, job: Callable[[ChangeTracker], T]) -> Future[T | None] | None:
        with suppress(RuntimeError):  # The session has ended.
            self._start()
            self._put_off_work()
            return self._worker.submit(self._run, job)
        return None

    def _put_off_work(self) -> None:
        if self._quiet_timer:
            self._quiet_timer.cancel()
        self._quiet_timer = asyncio.get_running_loop().call_later(QUIET_SECONDS, self._resume_work)

    def _resume_work(self) -> None:
        self._quiet_timer = None
        self._queue_work()

    def _queue_work(self) -> None:
        with suppress(RuntimeError):  # The session has ended.
            self._worker.submit(self._work)

    def _show_problems(self) -> None:
        if failure := self._failure:
            self._failure = None
            self._reporter.degrade(PART, failure)
        for problem in sorted(self._problems - self._problems_shown):
            self._problems_shown.add(problem)
            self._reporter.note(problem, warning=True)

    # On the worker thread.

    def _create(self) -> events.Manifests:
        from supervisor.workspace.changes.tracker import ChangeTracker
        from supervisor.workspace.rigour import LiveGateState

        self._gate_state = LiveGateState.for_project(self._root, self._settings, self._masker)
        self._tracker = ChangeTracker(self._root, self._session_id, self._settings.snapshots)
        return self._run(lambda tracker: tracker.manifests(events.MAIN)) or events.Manifests()

    def _run(self, job: Callable[[ChangeTracker], T]) -> T | None:
        if not self._tracker:
            return None
        try:
            result = job(self._tracker)
            self._problems = {*self._tracker.problems(), *(self._gate_state.problems if self._gate_state else ())}
        except Exception as error:
            self._failure = error
            return None
        return result

    def _summary_of(self, text: str) -> str:
        return one_line(self._masker.clean(text), LONGEST_SUMMARY)

    def _poll(self, tracker: ChangeTracker) -> None:
        tracker.poll(awaits_permission=self._activity is Activity.PERMISSION)

    def _work(self) -> None:
        if not self._quiet_timer and self._run(lambda tracker: tracker.work()):
            self._queue_work()

    def _close(self) -> None:
        self._run(lambda tracker: tracker.close())
        self._tracker = None
