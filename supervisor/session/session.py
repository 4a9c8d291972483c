"""A live session: each event goes to the core, and its verdicts go to the agent and to the outputs.

`Session.judge` is that loop. The session makes its parts and hands each what it needs, which is never the session.
"""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from supervisor.agents.base import Agent
from supervisor.choices import Choice, remember
from supervisor.core.engine import Engine
from supervisor.core.events import (
    DEFAULT_POINT,
    Abilities,
    AskAgent,
    Command,
    Direction,
    Event,
    GuardFailed,
    NeverHoldRules,
    OpinionSwitch,
    SecondOpinion,
    Turn,
)
from supervisor.core.status import ImpasseScore
from supervisor.core.verdicts import CommandRejected, Fault, Hold, Look, Nudge, Question, Release, TurnVerdict, Verdict
from supervisor.errors import UserError
from supervisor.journal.store import log_path
from supervisor.processes import end_process
from supervisor.session.agent_host import AgentHost
from supervisor.session.alerts import Alerts, HungCalls, WaitingWatch
from supervisor.session.enforcer import Enforcer
from supervisor.session.env_calls import learn_secrets_from
from supervisor.session.file_lines import without_file_lines
from supervisor.session.jobs import Jobs
from supervisor.session.meter import COST_CEILING, Meter
from supervisor.session.never_hold import NeverHoldKeeper
from supervisor.session.outputs import Problems, Stream
from supervisor.session.plan import Plan
from supervisor.session.project import Project
from supervisor.session.replies import Replies
from supervisor.session.reporter import Reporter
from supervisor.session.rewinding import UNDER_WAY, Rewinder, notice_of
from supervisor.session.state import AgentProcess, SessionState
from supervisor.view.events import End, Output, SessionEvent
from supervisor.view.feed import Feed
from supervisor.view.snapshot import Brief, Changes, RewindRequest, RewindResult, Role, Snapshot

if TYPE_CHECKING:
    from supervisor.core.analysis.tracker import TrackedFailure
    from supervisor.journal.format import Row
    from supervisor.session.afresh import FreshStarter
    from supervisor.session.opinions import LiveOpinions

READING_THE_SCREEN = "reading the screen"
SECOND_OPINION = "the second opinion"


class Session:
    """Runs one launch of one agent. To the owner's screen it is the `SessionView`."""

    role = Role.OWNER

    def __init__(self, plan: Plan, process: AgentProcess, fallback: Callable[[], Agent] | None = None) -> None:
        """`fallback` makes the adapter that takes over while the agent's hooks are silent."""
        self.plan = plan
        self.pid = process.pid
        self.terminal = process.terminal
        self.was_stopped = False
        """It was ended from elsewhere: by `supervise stop`, or on the web page."""
        self._ended_by = ""
        self._fallback = fallback
        self._watchers = 0
        self._told_abilities: Abilities | None = None
        self._opinions: LiveOpinions | None = None

        self._engine = Engine(plan.settings)
        self._jobs = Jobs()
        self._stream = Stream(self.degrade)
        self._feed = Feed(observing=plan.settings.observe)
        self.problems = Problems(log_path(plan.id), plan.masker)
        self.state = state = SessionState(self._engine, process)
        judge_in_hook = partial(self.judge, in_hook=True)
        self.reporter = reporter = Reporter(self.judge, judge_in_hook, self._stream.changed, self.problems, state)

        self._project = project = Project(plan, reporter, self._engine.needs_changes)
        self._enforcer = Enforcer(plan.agent, state, reporter)
        self._alerts = Alerts(plan, state, reporter)
        self.meter = Meter(plan, state, reporter)
        self.rewinder = Rewinder(plan, state, reporter, project, self._enforcer.inform)
        self.replies = Replies(plan.agent, state, reporter, self.rewinder)
        self.never_hold = NeverHoldKeeper(plan.launch.cwd, plan.masker, reporter)
        hung_calls = HungCalls(plan.settings.alerts.hung_tool_seconds, state, reporter, self._alerts)
        self.host = plan.agent.host = AgentHost(
            plan, state, reporter, project, self.meter, self.rewinder, self._alerts, hung_calls, self._set_fallback
        )

        self.add_output("the feed", self._feed)
        self.add_output("alerts", self._alerts)
        self.add_output("following open calls", state.open_calls)
        self.add_output("the hung-tool watch", hung_calls)
        self.add_output("following the project", project)
        if plan.settings.budget.limits_cost:
            self.add_output(COST_CEILING, self.meter)

    async def supervise(self) -> int:
        """Runs until the agent is gone, and gives its exit status."""
        waiting = WaitingWatch(self.plan.settings.alerts, self.state, self.reporter, self._alerts, self.snapshot)
        self.subscribe(waiting.on_change)
        self.subscribe(self.meter.on_change)
        self.never_hold.refresh()
        if self.plan.settings.second_opinion.enabled:
            self._begin_with_second_opinion()
        self._jobs.start("the ceilings", self.meter.follow, self.reporter.fail_closed)
        self._jobs.start("following the agent", self.plan.agent.follow, self.reporter.fail_closed)
        self._jobs.start("alerts of waiting", waiting.follow, self.degrade)
        self._jobs.start("reading the project", self._project.follow, self.degrade)
        try:
            exit_status = await self.state.process.exited()
        finally:
            self._enforcer.cancel()
            self._enforcer.agent.let_end()
            await self._jobs.stop_all()
            if self._opinions:
                await self._opinions.stop()
        if self.was_stopped and exit_status == 0:
            exit_status = 128 + signal.SIGTERM  # An outer loop would take 0 for work done, and launch it again.
        await self.rewinder.finish()
        await self.meter.catch_up()
        self.state.ended_at = time.time()
        self.judge(End(exit_status, self._ended_by))
        await self._alerts.finish(unattended=self.state.process.headless)
        self._project.close()
        return exit_status

    def add_output(self, name: str, output: Output) -> None:
        self._stream.outputs[name] = output

    # The loop.

    def judge(self, event: Event, *, in_hook: bool = False) -> Sequence[Verdict]:
        """Has the core judge an event, carries out its verdicts, and hands both to the outputs."""
        self._stream.catch_up()  # The outputs read the core, which must still stand where that event left it.
        self._tell_abilities()
        is_for_the_core = not isinstance(event, SessionEvent)
        if is_for_the_core and not isinstance(event, Abilities | NeverHoldRules):
            self.never_hold.refresh()
        event = self._screened(event if event.at else replace(event, at=time.time()))
        verdicts = self._verdicts_on(event) if is_for_the_core else []
        for verdict in verdicts:
            self._carry_out(verdict)
        self._enforcer.set_paused(self.state.awaits_opinion)
        self._feed.agent_takes_nudges = self._enforcer.agent.takes_nudges
        if in_hook and all(isinstance(verdict, TurnVerdict) for verdict in verdicts):
            self._stream.record_soon(event, verdicts)
        else:
            self._stream.record(event, verdicts)
        for verdict in verdicts:
            self._follow_up(verdict)
        return verdicts

    def _tell_abilities(self) -> None:
        """Tells the core what can be done with the agent, whenever that has changed."""
        agent = self._enforcer.agent
        abilities = Abilities(
            sees_calls=agent.sees_calls,
            can_ask=agent.can_ask,
            can_rewind=self._project.has_changes,
            can_start_afresh=agent.can_start_afresh and not self.state.process.headless,
            can_get_opinion=not self._obstacle_to_opinion(),
        )
        if abilities != self._told_abilities:
            self._told_abilities = abilities
            self.judge(abilities)

    def _screened(self, event: Event) -> Event:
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

    def _verdicts_on(self, event: Event) -> list[Verdict]:
        try:
            return self._engine.feed(event)
        except Exception as error:
            if isinstance(event, GuardFailed):
                return [self._engine.hold_for_failed_guard(event)]
            self.reporter.fail_closed("the rules", error)
            return [CommandRejected("That went wrong, and changed nothing.")] if isinstance(event, Command) else []

    def _carry_out(self, verdict: Verdict) -> None:
        match verdict:
            case Hold() if self.state.hold:
                self.state.begin_hold(verdict)
                self._enforcer.hold(verdict)
            case Nudge() if not self.plan.settings.observe:
                self._enforcer.agent.nudge(verdict.message, verdict.actor)
            case Release():
                self.state.end_hold()
                self._enforcer.release(verdict)
            case Question():
                self._enforcer.ask(verdict)

    def _follow_up(self, verdict: Verdict) -> None:
        """Does what causes events of its own, which must be recorded after this verdict."""
        match verdict:
            case Release() if verdict.never_hold:
                self.never_hold.keep(verdict.never_hold)
            case Look():
                self._look(verdict)
            case Fault(may_miss_holds=True):
                self.reporter.fail_closed(f"the {verdict.rule} rule", verdict.traceback)
            case Fault():
                self.degrade(f"the {verdict.rule} rule", verdict.traceback)

    def _set_fallback(self, is_on: bool) -> None:
        if not self._fallback or is_on == (READING_THE_SCREEN in self._jobs):
            return
        if is_on:
            fallback = self._fallback()
            fallback.host = self.host
            self._enforcer.hand_over(fallback)
            self._jobs.start(READING_THE_SCREEN, fallback.follow, self.reporter.fail_closed)
        else:
            self._jobs.drop(READING_THE_SCREEN)
            self._enforcer.hand_over(self.plan.agent)
        self._tell_abilities()

    # The second opinion.

    def _obstacle_to_opinion(self) -> str:
        obstacle = "" if self.plan.settings.second_opinion.command else self.plan.agent.obstacle_to_opinion
        return obstacle and f"no second opinion: {obstacle}. Set second_opinion.command"

    def _begin_with_second_opinion(self) -> None:
        if obstacle := self._obstacle_to_opinion():
            self.reporter.warn(SECOND_OPINION, obstacle)
            self.note(obstacle, warning=True)
        else:
            self.judge(OpinionSwitch(True))

    def _remember(self, switch: OpinionSwitch) -> None:
        self.reporter.warn(SECOND_OPINION, None)
        try:
            if self.plan.agent.name != "demo":  # Its opinion is scripted, so the user has agreed to nothing.
                remember(Choice.SECOND_OPINION, switch.on)
        except UserError as error:
            self.note(str(error), warning=True)

    def _look(self, look: Look) -> None:
        if not self._opinions:
            try:
                from supervisor.session.opinions import Consultant, LiveOpinions  # Most sessions never need it.
            except Exception as error:  # The agent may be waiting, so the core must hear something.
                self.degrade(SECOND_OPINION, error)
                self.judge(SecondOpinion(problem="asking for it went wrong", actor=look.actor))
                return
            plan, launch = self.plan, self.plan.launch
            consultant = Consultant(plan.settings, plan.masker, plan.agent.name, launch.argv, launch.cwd)
            self._opinions = LiveOpinions(consultant, self._engine, self.meter, self.reporter)
        self._opinions.start(look)

    # A resumed conversation.

    def resume(self, conversation: str, write: Callable[[Row], None]) -> bool:
        """Brings back a conversation's counters, and says whether there were any. It may raise a TranscriptError."""
        from supervisor.session.resume import find_recall

        self._stream.catch_up()
        if not (recall := find_recall(self.plan, conversation, self.state)):
            return False
        self._project.open_now()  # With no manifests, the library rule would miss its earlier questions and answers.
        rows = recall.replay(self._feed_quietly)
        if hold := self.state.hold:
            self._enforcer.hold(hold)
            if self.state.process.is_detached():
                self._alerts.on_hold(hold)
        self._stream.changed()
        for row in rows:
            write(row)
        for rewound in recall.unheard_rewinds():
            self._enforcer.inform(notice_of(rewound))
        recall.announce(self.reporter)
        return True

    def _feed_quietly(self, event: Event) -> Event:
        """Has the core live through an earlier event, unknown to the agent and the outputs. Gives it as it was fed."""
        event = self._screened(event)  # An earlier release kept the text of files, which would not compare equal.
        self._engine.feed(event)
        if isinstance(event, NeverHoldRules):
            self.never_hold.told_keys = event.keys
        return event

    # What a view sees and asks for.

    def snapshot(self) -> Snapshot:
        agent = self._enforcer.agent
        status = self.state.status()
        state, detail = self.state.shown()
        needs, needs_since = self.state.need()
        return Snapshot(
            id=self.plan.id,
            agent=self.plan.agent.name,
            cwd=str(self.plan.launch.cwd),
            state=state,
            started_at=self.state.started_at,
            status=status,
            feed=self._feed.entries,
            detail=detail,
            mode=", ".join(filter(None, ["observing" if self.plan.settings.observe else "", agent.mode])),
            warnings=self.problems.warnings,
            hold_notes=tuple(filter(None, (self.state.hold_remark, *self._enforcer.notes))),
            can_ask=agent.can_ask,
            watchers=self._watchers,
            alert=self._alerts.current,
            ended_at=self.state.ended_at,
            needs=needs,
            needs_since=needs_since,
            goal=self.state.goal,
            suggestion=self.state.suggestion,
            undo_is_on=self._project.undo_is_on,
            detached=self.state.process.is_detached(),
            direction_caveat=agent.direction_caveat() if status.hold else "",
            wanted=self.state.wanted(),
            is_seen=self.state.is_seen,
            idle_since=self.replies.idle_since,
        )

    def subscribe(self, changed: Callable[[], None]) -> None:
        self._stream.subscribers.append(changed)

    def set_watchers(self, count: int) -> None:
        self._watchers = count
        self._stream.changed()

    def open_failures(self) -> Sequence[TrackedFailure]:
        return self._engine.open_failures()

    def impasse(self) -> ImpasseScore:
        return self._engine.impasse()

    def submit(self, command: Command) -> str | None:
        """Takes a person's command, and gives the reason if it changed nothing."""
        if obstacle := self._obstacle_to(command):
            return obstacle
        if isinstance(command, Direction) and command.fresh and (hold := self.state.hold):
            self._enforcer.fresh_start = partial(self._fresh_starter.start, hold, command)
        if isinstance(command, OpinionSwitch):
            self._remember(command)
        verdicts = self.judge(command)
        return next((verdict.reason for verdict in verdicts if isinstance(verdict, CommandRejected)), None)

    def _obstacle_to(self, command: Command) -> str | None:
        """Says what would keep a command from being carried out, if the core were to take it."""
        agent, hold = self._enforcer.agent, self.state.hold
        if self.state.is_over:
            return "The agent is ending."
        if hold and self.rewinder.is_busy:
            return UNDER_WAY
        match command:
            case OpinionSwitch(on=True) if obstacle := self._obstacle_to_opinion():
                return f"There is {obstacle}."
            case AskAgent() if not agent.can_ask:
                return "This agent cannot be asked while it is held."
            case Direction(fresh=True) if hold:
                return self._fresh_starter.obstacle(hold, agent)
            case Direction() if hold and not agent.takes_directions():
                return agent.direction_caveat()
        return None

    @cached_property
    def _fresh_starter(self) -> FreshStarter:
        from supervisor.session.afresh import FreshStarter  # Most sessions never need it.

        return FreshStarter(self.plan, self.state, self.reporter, self._project)

    async def brief(self) -> Brief:
        return await self._fresh_starter.preview(self._enforcer.agent)

    async def fresh_start_failure(self) -> str | None:
        """Waits for the fresh start that is under way, and gives what went wrong with it, if anything did."""
        await self._enforcer.finish_release()
        return self._fresh_starter.failure

    async def changes(self, calls: Sequence[str] = (), since: str = DEFAULT_POINT) -> Changes:
        return await self.rewinder.changes(calls, since)

    async def rewind(self, request: RewindRequest) -> RewindResult:
        return await self.rewinder.rewind(request)

    def stop_agent(self, first_signal: signal.Signals | None = None, *, by: str = "user") -> None:
        """Ends the agent. A signal is given only by a caller that passes one on, or has lost the terminal."""
        if self.state.is_over:
            return
        self._ended_by = "signal" if first_signal else by
        self.state.is_ending = True
        if self.terminal:
            self.terminal.resume_if_suspended()  # Or it would not hear the signal.
        self._enforcer.hold_for_good()
        end = partial(end_process, self.pid, first_signal or signal.SIGTERM, self._enforcer.agent.let_end)
        self._jobs.start("ending the agent", end, self.degrade)

    def degrade(self, part: str, error: BaseException | str) -> None:
        self.reporter.degrade(part, error)

    def note(self, text: str, *, warning: bool = False) -> None:
        self.reporter.note(text, warning=warning)
