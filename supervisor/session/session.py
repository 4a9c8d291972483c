"""A live session: the agent's events go to the core, and its verdicts go to the agent and the outputs."""

from __future__ import annotations

import signal
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from supervisor.agents.base import Activity, Agent
from supervisor.agents.processes import last_output_at
from supervisor.core.engine import Engine
from supervisor.core.events import (
    AskAgent,
    Call,
    CallRequest,
    Command,
    Direction,
    Event,
    GuardFailed,
    NeverHoldRules,
    Turn,
    Usage,
)
from supervisor.core.status import ImpasseScore, Status
from supervisor.core.text import one_line
from supervisor.core.verdicts import CommandRejected, Fault, Hold, NeverHoldRule, Nudge, Question, Release, Verdict
from supervisor.journal.store import log_path
from supervisor.processes import end_process
from supervisor.session.activity import NEEDS, STATES
from supervisor.session.alerts import Alerts, HungCalls, WaitingWatch
from supervisor.session.enforcer import Enforcer
from supervisor.session.env_calls import learn_secrets_from
from supervisor.session.file_lines import without_file_lines
from supervisor.session.jobs import Jobs
from supervisor.session.meter import Meter
from supervisor.session.never_hold import NeverHoldStore, RulesError
from supervisor.session.outputs import Problems, Stream
from supervisor.session.plan import Plan
from supervisor.session.project import Project
from supervisor.session.rewinding import UNDER_WAY, Rewinder
from supervisor.view.events import Conversation, End, Note, Output, SessionEvent
from supervisor.view.feed import Feed
from supervisor.view.snapshot import (
    DEFAULT_POINT,
    Brief,
    Changes,
    Need,
    RewindRequest,
    RewindResult,
    Role,
    Snapshot,
    State,
    Suggestion,
)

if TYPE_CHECKING:
    from supervisor.core.analysis.tracker import TrackedFailure
    from supervisor.host.attachments import Attachments
    from supervisor.terminal.terminal import Terminal

ENDING, READING_THE_SCREEN = "ending the agent", "reading the screen"
NEVER_HOLD = "never-hold rules"
RULES_UNREADABLE = "never-hold rules cannot be read: see supervise rules"


@dataclass(frozen=True, slots=True)
class AgentProcess:
    """The running agent, as a session needs to know it."""

    pid: int
    exited: Callable[[], Awaitable[int]]
    terminal: Terminal | None
    headless: bool = False
    attachments: Attachments | None = None


class Session:
    """The owner's SessionView, and the adapter's Host."""

    role = Role.OWNER

    def __init__(self, plan: Plan, process: AgentProcess, fallback: Callable[[], Agent] | None = None) -> None:
        """`fallback` makes the adapter that takes over while the agent's hooks are silent."""
        settings, cwd = plan.settings, plan.launch.cwd
        self.plan = plan
        self.folder = plan.folder
        self._exited = process.exited
        self.pid = process.pid
        self.terminal = process.terminal
        self.headless = process.headless
        self.attachments = process.attachments
        self._hold_ids: set[int] = set()
        self.problems = Problems(log_path(plan.id), plan.masker)
        self.recall: Callable[[str], bool] = lambda conversation: False
        """Brings back the counters of a resumed conversation, and says whether it could."""
        self._engine = Engine(settings)
        self._feed = Feed(observing=settings.observe)
        self._project = Project(plan.id, cwd, settings, self, self._engine.needs_changes, plan.masker)
        self.rewinder = Rewinder(self)
        self._alerts = Alerts(self, plan, lambda: self._engine.status().flags)
        self._never_hold = NeverHoldStore(cwd)
        self._never_hold_keys: tuple[str, ...] = ()
        """Those that the engine was last told."""
        self.never_hold_problem: str | None = None
        """Why the last rule that the user asked for was not kept."""
        self._recalled_hold: Hold | None = None
        self._hung_calls = HungCalls(settings.alerts.hung_tool_seconds, self._last_sign_of_life, self._on_hung)
        outputs: dict[str, Output] = {
            "the feed": self._feed,
            "alerts": self._alerts,
            "the hung-tool watch": self._hung_calls,
            "following the project": self._project,
        }
        self._stream = Stream(outputs, self.degrade)
        self._enforcer = Enforcer(plan.agent, self, self._is_held, self._stream.changed)
        self.meter = Meter(self, self._take, self._is_at_work)
        self._jobs = Jobs()
        self._failed_guards: set[str] = set()
        """The parts that the agent has been held for."""
        self._waiting = WaitingWatch(self, self._alerts, settings.alerts, self._stream.changed)
        self._fallback = fallback
        self._activity = Activity.STARTING
        self._activity_since = self._held_since = time.time()
        self._suggestion: Suggestion | None = None
        self._unsupervised = False
        self._watchers = self._earlier_turns = 0
        self._started_at = self._attended_at = time.time()
        self._ended_at: float | None = None
        self.was_stopped = False
        """From elsewhere: by `supervise stop`, or on the web page."""

    async def supervise(self) -> int:
        """Runs until the agent is gone, and gives its exit status."""
        self._read_never_hold_rules()
        self._jobs.start("the ceilings", self.meter.follow, self.fail_closed)
        self._jobs.start("following the agent", self.plan.agent.follow, self.fail_closed)
        self._jobs.start("alerts of waiting", self._waiting.follow, self.degrade)
        self._jobs.start("reading the project", self._project.follow, self.degrade)
        try:
            exit_status = await self._exited()
        finally:
            self._enforcer.cancel()
            self._enforcer.agent.let_end()
            await self._jobs.stop_all()
        if self.was_stopped and exit_status == 0:
            exit_status = 128 + signal.SIGTERM  # An outer loop would take 0 for work done, and launch it again.
        await self.rewinder.finish()
        await self.meter.catch_up()
        self._ended_at = time.time()
        self.tell(End(exit_status))
        await self._alerts.finish(unattended=self.headless)
        self._project.close()
        return exit_status

    @property
    def holds(self) -> int:
        """How many there have been in this launch."""
        return len(self._hold_ids)

    @property
    def is_idle(self) -> bool:
        """The agent waits for a prompt, and no subagent is at work."""
        at_rest = self._activity in (Activity.STARTING, Activity.IDLE, Activity.FINISHED, Activity.FAILED)
        return at_rest and not self._unsupervised and not self._status().subagents

    def inform(self, notice: str) -> None:
        self._enforcer.inform(notice)

    def add_output(self, name: str, output: Output) -> None:
        self._stream.outputs[name] = output

    def restore(self, events: Iterable[Event], earlier_turns: int = 0) -> None:
        """Has the core live through earlier events again, with no word to the agent or the outputs.

        `earlier_turns` came before those events, and only add to the total.
        """
        self._earlier_turns += earlier_turns
        for event in events:
            self._engine.feed(event)
            if isinstance(event, NeverHoldRules):
                self._never_hold_keys = event.keys
        if hold := self._status().hold:
            self._enforcer.hold(hold)
            if self.snapshot().detached:
                self._alerts.on_hold(hold)
        self._stream.changed()

    def screened(self, event: Event) -> Event:
        """Gives the event as the core and the outputs get it: without the text of files that were only read."""
        try:
            learn_secrets_from(event, self.plan.masker)
            if isinstance(event, Turn):
                digest, folders = self.plan.masker.digest, self._project.folders_of(event.actor)
                turn = self._engine.without_file_bodies(event, digest)
                return replace(turn, steps=tuple(without_file_lines(step, folders, digest) for step in turn.steps))
        except Exception as error:
            self.degrade("leaving out what was read", error)
        return event

    def show_as(self, recorded: Hold) -> None:
        """The hold in force stands for one that an earlier session recorded, and shows that one's reason."""
        if hold := self._status().hold:
            self._recalled_hold = replace(recorded, id=hold.id)

    def open_failures(self) -> Sequence[TrackedFailure]:
        return self._engine.open_failures()

    def impasse(self) -> ImpasseScore:
        return self._engine.impasse()

    async def flush_snapshots(self) -> str:
        """Returns once the snapshots show every call that has ended. Gives the reason if they cannot."""
        return await self._project.flush()

    def set_watchers(self, count: int) -> None:
        self._watchers = count
        self._stream.changed()

    def suggest(self, suggestion: Suggestion) -> str | None:
        """Gives the reason if it was turned down."""
        hold = self._status().hold
        if not hold or hold.id != suggestion.hold_id:
            return "That hold is over."
        self._suggestion = suggestion
        self.note(f"{suggestion.source} suggests: {suggestion.text}")
        return None

    def _need(self) -> tuple[Need | None, float | None]:
        """What it needs a person for, and since when."""
        if self._ended_at:
            return None, None
        if self._is_held():
            return Need.HOLD, self._held_since
        need = None if self._unsupervised else NEEDS.get(self._activity)
        return need, self._activity_since if need else None

    # For the UI.

    def snapshot(self) -> Snapshot:
        state, detail = self._state()
        agent, status = self._enforcer.agent, self._status()
        needs, needs_since = self._need()
        return Snapshot(
            id=self.plan.id,
            agent=self.plan.agent.name,
            cwd=str(self.plan.launch.cwd),
            state=state,
            started_at=self._started_at,
            status=replace(status, turns=status.turns + self._earlier_turns),
            feed=self._feed.entries,
            detail=detail,
            mode=", ".join(filter(None, ["observing" if self.plan.settings.observe else "", agent.mode])),
            warnings=self.problems.warnings,
            hold_notes=tuple(filter(None, (self._enforcer.remark, *self._enforcer.notes))),
            can_ask=agent.can_ask,
            watchers=self._watchers,
            alert=self._alerts.current,
            ended_at=self._ended_at,
            needs=needs,
            needs_since=needs_since,
            goal=self._engine.goal,
            suggestion=self._suggestion,
            undo_is_on=self._project.undo_is_on,
            detached=self.attachments is not None and self.attachments.is_detached,
            direction_caveat=agent.direction_caveat() if status.hold else "",
        )

    def subscribe(self, changed: Callable[[], None]) -> None:
        self._stream.subscribers.append(changed)

    def submit(self, command: Command) -> str | None:
        if self._ended_at or ENDING in self._jobs:
            return "The agent is ending."
        if self.rewinder.is_busy and self._is_held():
            return UNDER_WAY
        if isinstance(command, AskAgent) and not self._enforcer.agent.can_ask:
            return "This agent cannot be asked while it is held."
        if isinstance(command, Direction) and command.fresh:
            return self._start_afresh(command)
        if isinstance(command, Direction) and self._is_held() and not self._enforcer.agent.takes_directions():
            return self._enforcer.agent.direction_caveat()
        return self._rejection_of(command)

    async def fresh_start_failure(self) -> str | None:
        """Waits for the fresh start that is under way, and gives what went wrong with it, if anything did."""
        return await self._enforcer.fresh_start_failure()

    def add_hold_note(self, text: str) -> None:
        """Shows it with the report, until the hold ends."""
        self._enforcer.remark = text
        self._stream.changed()

    async def brief(self) -> Brief:
        from supervisor.session.afresh import preview

        return await preview(self, self._enforcer.agent, self._enforcer.handover)

    def _start_afresh(self, direction: Direction) -> str | None:
        from supervisor.session.afresh import Handover, obstacle_to

        enforcer = self._enforcer
        if hold := self._status().hold:
            if obstacle := obstacle_to(hold, enforcer.agent, headless=self.headless):
                return obstacle
            enforcer.handover = Handover(self, hold, direction, enforcer.handover)
        return self._rejection_of(direction)

    def _rejection_of(self, command: Command) -> str | None:
        return next((verdict.reason for verdict in self._take(command) if isinstance(verdict, CommandRejected)), None)

    async def changes(self, calls: Sequence[str] = (), since: str = DEFAULT_POINT) -> Changes:
        return await self.rewinder.changes(calls, since)

    async def rewind(self, request: RewindRequest) -> RewindResult:
        return await self.rewinder.rewind(request)

    def stop_agent(self, first_signal: signal.Signals = signal.SIGTERM) -> None:
        if not self._ended_at and ENDING not in self._jobs:
            if self.terminal:
                self.terminal.resume_if_suspended()  # Or it would not hear the signal.
            self._enforcer.hold_for_good()
            let_end = self._enforcer.agent.let_end
            self._jobs.start(ENDING, lambda: end_process(self.pid, first_signal, let_end), self.degrade)

    def degrade(self, part: str, error: BaseException | str) -> None:
        if line := self.problems.degrade(part, error):
            self.note(line, warning=True)

    def fail_closed(self, part: str, error: BaseException | str) -> None:
        self.degrade(part, error)
        if part not in self._failed_guards and not (self._is_held() or self._ended_at or ENDING in self._jobs):
            self._failed_guards.add(part)
            self._take(GuardFailed(part, self.problems.causes[part]))

    # For the adapter.

    def tell(self, event: Event) -> None:
        if isinstance(event, Usage):
            self.meter.count(event)
        else:
            self._take(event)

    async def finish_turn(self, turn: Turn) -> None:
        if self.plan.agent.waits_for_usage:
            await self.meter.catch_up()
        self._take(await self._project.with_changes(turn))

    async def request_call(self, request: CallRequest) -> Sequence[Verdict] | None:
        await self.rewinder.finish()  # An idle agent can wake by itself.
        if self.plan.agent.waits_for_usage:
            await self.meter.catch_up()
        request = await self._project.with_context(request)
        verdicts = None if self._is_held() else self._take(request)
        if self._is_held():
            self._project.postpone(request)
        return verdicts

    def enter_folder(self, actor: str, folder: str) -> None:
        self._project.enter_folder(actor, folder)

    def call_ended(self, call_id: str) -> None:
        self._hung_calls.forget(call_id)
        self._project.call_ended(call_id)

    def enter_conversation(self, conversation: str, *, resumed: bool) -> bool:
        recalled = resumed and self.recall(conversation)
        self.tell(Conversation(conversation))
        return recalled

    def set_activity(self, activity: Activity) -> None:
        if activity is not self._activity:
            if activity is Activity.WORKING and self.plan.agent.reports_usage:
                self.meter.load_prices()
            self._activity = activity
            self._activity_since = self._attended_at = time.time()
            self._project.set_activity(activity)
            self._stream.changed()

    def set_unsupervised(self, reason: str | None) -> None:
        self._unsupervised = reason is not None
        self.warn("hooks", reason)
        self.note(f"Unsupervised: {reason}" if reason else "Hooks arrive now: supervised", warning=bool(reason))
        if reason and self._fallback and READING_THE_SCREEN not in self._jobs:
            self._enforcer.hand_over(fallback := self._fallback())
            self._jobs.start(READING_THE_SCREEN, fallback.follow, self.fail_closed)
        elif not reason and READING_THE_SCREEN in self._jobs:
            self._jobs.drop(READING_THE_SCREEN)
            self._enforcer.hand_over(self.plan.agent)

    def note(self, text: str, *, warning: bool = False) -> None:
        self.tell(Note(text, warning))

    def alert(self, what: str, body: str) -> None:
        self._alerts.announce("nudge", what, body)
        self._stream.changed()

    def warn(self, part: str, text: str | None) -> None:
        self.problems.warn(part, text)
        self._stream.changed()

    def _status(self) -> Status:
        self._engine.allow_asking(self._enforcer.agent.can_ask)
        self._engine.allow_rewinding(self._project.undo_is_on)
        status = self._engine.status()
        status = replace(status, hold=self._enforcer.with_fresh_start(status.hold))
        hold, recalled = status.hold, self._recalled_hold
        if not (hold and recalled and hold.id == recalled.id):
            return status
        agent_words = hold.report.agent_words or recalled.report.agent_words
        report = replace(recalled.report, agent_words=agent_words, ignorable=False, library=None)
        return replace(status, hold=replace(hold, rule=recalled.rule, summary=recalled.summary, report=report))

    def _read_never_hold_rules(self) -> None:
        """Runs before each verdict, so that a change made anywhere is in force for the very next one."""
        try:
            keys = tuple(rule.key for rule in self._never_hold.rules())
            self.problems.warn(NEVER_HOLD, None)
        except RulesError as error:
            keys = ()
            if RULES_UNREADABLE not in self.problems.warnings:
                self.warn(NEVER_HOLD, RULES_UNREADABLE)
                self.note(str(error), warning=True)
        if keys != self._never_hold_keys:
            self._never_hold_keys = keys
            self._take(NeverHoldRules(keys))

    def _keep_never_hold_rule(self, rule: NeverHoldRule) -> None:
        try:
            self._never_hold.add(rule.key, self.plan.masker.clean(rule.description))
        except RulesError as error:
            self.never_hold_problem = f"The rule was not kept. {error}"
            self.note(self.never_hold_problem, warning=True)
        else:
            self.never_hold_problem = None
            self.note(f"no more holds in this project for {rule.description} (undo: supervise rules)")

    def _take(self, event: Event) -> Sequence[Verdict]:
        if not isinstance(event, SessionEvent | NeverHoldRules):
            self._read_never_hold_rules()
        event = event if event.at else replace(event, at=time.time())
        event = self.screened(event)
        verdicts = [] if isinstance(event, SessionEvent) else self._judged(event)
        for verdict in verdicts:
            self._carry_out(verdict)
        self._feed.agent_takes_nudges = self._enforcer.agent.takes_nudges
        self._stream.record(event, verdicts)
        for verdict in verdicts:
            if isinstance(verdict, Release) and verdict.never_hold:
                self._keep_never_hold_rule(verdict.never_hold)
            elif isinstance(verdict, Fault):
                report = self.fail_closed if verdict.may_miss_holds else self.degrade
                report(f"the {verdict.rule} rule", verdict.traceback)
        return [] if self.plan.settings.observe and isinstance(event, CallRequest) else verdicts

    def _judged(self, event: Event) -> list[Verdict]:
        try:
            self._engine.allow_asking(self._enforcer.agent.can_ask)
            self._engine.allow_rewinding(self._project.undo_is_on)
            return self._engine.feed(event)
        except Exception as error:
            if isinstance(event, GuardFailed):
                return [self._engine.hold_for_failed_guard(event)]
            self.fail_closed("the rules", error)
            return [CommandRejected("That went wrong, and changed nothing.")] if isinstance(event, Command) else []

    def _carry_out(self, verdict: Verdict) -> None:
        match verdict:
            case Hold() if self._is_held():
                if verdict.id not in self._hold_ids:
                    self._held_since = time.time()
                self._hold_ids.add(verdict.id)
                self._enforcer.hold(verdict)
            case Nudge() if not self.plan.settings.observe:
                self._enforcer.agent.nudge(verdict.message, verdict.actor)
            case Release():
                self._attended_at = time.time()
                self._suggestion = None
                self._enforcer.release(verdict)
            case Question():
                self._enforcer.ask(verdict)

    def _is_held(self) -> bool:
        return self._engine.hold is not None

    def _is_at_work(self) -> bool:
        waits_for_a_person = self._activity in (Activity.PERMISSION, Activity.QUESTION) or self.is_idle
        return not (self._ended_at or self._is_held()) and (self.headless or not waits_for_a_person)

    def _state(self) -> tuple[State, str]:
        if self._ended_at:
            return State.ENDED, ""
        if self._is_held():
            return State.HELD, ""
        return (State.UNSUPERVISED, "") if self._unsupervised else STATES[self._activity]

    def _last_sign_of_life(self) -> float:
        waits_for_a_person = self._is_held() or self._activity in (Activity.PERMISSION, Activity.QUESTION)
        return time.time() if waits_for_a_person else max(self._attended_at, last_output_at(self.pid))

    def _on_hung(self, call: Call) -> None:
        what = one_line(call.command or call.tool, 120)
        text = f"No output for {self.plan.settings.alerts.hung_tool_seconds} seconds from: {what}"
        self._alerts.announce("hung", "may be hung", text)
        self.note(text, warning=True)
