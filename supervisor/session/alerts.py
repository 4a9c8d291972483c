"""Calls a person back: once for each hold, library question, impasse, flag, hung tool and wait at a prompt."""

import asyncio
import base64
import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from supervisor.agents.base import Host
from supervisor.core.events import (
    MAIN,
    Call,
    CallKind,
    CallRequest,
    Event,
    Interrupt,
    Stop,
    SubagentEnd,
    Turn,
    UserMessage,
)
from supervisor.core.hold import BY_HAND, GUARD_FAILED
from supervisor.core.text import one_line
from supervisor.core.verdicts import Flag, Hold, Impasse, Release, TurnKind, TurnVerdict, Verdict
from supervisor.errors import UserError
from supervisor.masking import Masker
from supervisor.session.plan import Plan
from supervisor.session.push import REFUSED
from supervisor.settings.schema import AlertSettings
from supervisor.text import printable
from supervisor.view.needs import REASONS, reason
from supervisor.view.report import report_text
from supervisor.view.snapshot import Alert, SessionView, Snapshot

LAST_CALL_SECONDS = 3.0


class Alerts:
    """Decides which verdicts call a person, and keeps the alert that is showing."""

    def __init__(self, host: Host, plan: Plan, true_flags: Callable[[], Sequence[Flag]]) -> None:
        self.current: Alert | None = None
        self._host = host
        self._settings = plan.settings.alerts
        self._observing = plan.settings.observe
        self._plan = plan
        self._senders = senders(plan, plan.id)
        self._true_flags = true_flags
        self._flagged_rule = ""
        self._count = 0
        self._held = False
        self._sending: set[asyncio.Task[None]] = set()

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        if self._is_over(event, verdicts):
            self.current, self._held = None, False
        holds = [verdict for verdict in verdicts if isinstance(verdict, Hold)]
        impasses = [verdict for verdict in verdicts if isinstance(verdict, Impasse)]
        if holds and not self._held:
            self.on_hold(holds[0])
        elif impasses and not self._held:
            impasse = impasses[0]
            self.announce("impasse", "is at an impasse", "; ".join(impasse.reasons), report_text(impasse.report))
        for verdict in verdicts:
            if isinstance(verdict, Flag):
                self._on_flag(verdict)

    def announce(self, kind: str, what: str, body: str, report: str = "") -> None:
        self._count += 1
        title, wanted = _title(self._plan.agent.name, self._plan.launch.cwd, what), self._settings
        shown = printable(self._plan.masker.clean_whole(body))
        self.current = Alert(self._count, kind, title, shown, wanted.bell, wanted.title, wanted.desktop)
        self._send_out(kind, what, body, report)

    def withdraw(self, kind: str) -> None:
        if self.current and self.current.kind == kind:
            self.current = None

    async def finish(self, *, unattended: bool) -> None:
        """An unattended run ends right after its alert, which must still go out. A person wants the terminal back."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if unattended else LAST_CALL_SECONDS):
                await asyncio.gather(*self._sending)

    def _is_over(self, event: Event, verdicts: Sequence[Verdict]) -> bool:
        if self._held or not self.current:
            return any(isinstance(verdict, Release) for verdict in verdicts)
        if self.current.kind in REASONS:
            return False
        if self.current.kind == "flag":
            is_still_true = any(flag.rule == self._flagged_rule for flag in self._true_flags())
            return isinstance(event, UserMessage) or not is_still_true
        if self.current.kind == "hung" and isinstance(event, Turn) and event.actor == MAIN:
            return True
        progress = any(isinstance(verdict, TurnVerdict) and verdict.kind is TurnKind.PROGRESS for verdict in verdicts)
        return progress or isinstance(event, UserMessage)

    def on_hold(self, hold: Hold) -> None:
        by_hand = hold.rule == BY_HAND
        self._held = by_hand or not self._observing
        if by_hand:
            return
        kind, what = ("library", "needs a library") if hold.report.library else ("hold", "is stuck and held")
        what = "is held at a ceiling" if hold.report.ceiling else what
        what = "is held by a fault in supervise" if hold.rule == GUARD_FAILED else what
        self.announce(kind, "would be held" if self._observing else what, hold.summary, report_text(hold.report))

    def _on_flag(self, flag: Flag) -> None:
        """While a hold's alert shows, only the command and the phone hear of a flag."""
        what, evidence = "needs a look", "\n".join(flag.evidence)
        if self._held or (self.current and self.current.kind in ("hold", "library")):
            self._send_out("flag", what, flag.summary, evidence)
        else:
            self._flagged_rule = flag.rule
            self.announce("flag", what, flag.summary, evidence)

    def _send_out(self, kind: str, what: str, body: str, report: str) -> None:
        for name, send in self._senders.items():
            task = asyncio.create_task(self._run_sender(name, partial(send, kind, what, body, report)))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def _run_sender(self, name: str, send: Callable[[], Awaitable[None]]) -> None:
        try:
            await send()
        except Exception as error:
            self._host.degrade(name, error)


Sender = Callable[[str, str, str, str], Coroutine[None, None, None]]
"""Takes an alert's kind, what the agent does, the summary and the report. Raises if it fails."""


def senders(plan: Plan, session_id: str) -> dict[str, Sender]:
    """The ways out of the terminal that the user has set up, by name."""
    wanted, agent, cwd = plan.settings.alerts, plan.agent.name, plan.launch.cwd
    found: dict[str, Sender] = {}
    if wanted.command:
        found["the alert command"] = AlertCommand(wanted.command, session_id, agent, cwd).run
    if wanted.ntfy:
        link = f"{plan.settings.web.address}/s/{session_id}"
        found["the ntfy push"] = NtfyPush(wanted.ntfy, link, agent, cwd).send
    return {name: partial(_send_masked, send, plan.masker) for name, send in found.items()}


async def _send_masked(send: Sender, masker: Masker, kind: str, *texts: str) -> None:
    """No sender ever has a text that is not masked."""
    await send(kind, *masker.clean_json(texts))


def _title(agent: str, cwd: Path, what: str) -> str:
    return printable(f"{agent} in {cwd.name} {what}")


PUSH_PROGRAM = (sys.executable, "-Pm", "supervisor.session.push")
PUSH_SECONDS = 15.0
RETRY_PAUSES = (2.0, 10.0)
"""A laptop that has just woken, or changed networks, is offline for a few seconds."""
LONGEST_PUSH = 500
URGENT_KINDS = ("hold", "library", "task", "permission", "question")
"""The agent does nothing until a person comes."""


@dataclass(frozen=True, slots=True)
class NtfyPush:
    """The user's `alerts.ntfy`. It gets the title and the summary, masked, and a link that holds no secret."""

    topic_url: str
    link: str
    agent: str
    cwd: Path

    async def send(self, kind: str, what: str, summary: str, report: str) -> None:
        title = _title(self.agent, self.cwd, what)
        headers = {
            "Title": f"=?UTF-8?B?{base64.b64encode(title.encode()).decode()}?=",  # RFC 2047, as a header is ASCII
            "Click": self.link,
            "Priority": "high" if kind in URGENT_KINDS else "default",
        }
        body = one_line(summary, LONGEST_PUSH) or title
        message = json.dumps({"url": self.topic_url, "headers": headers, "body": body})
        problem = await _try_push(message)
        for pause in RETRY_PAUSES:
            if problem and not problem.startswith(REFUSED):
                await asyncio.sleep(pause)
                problem = await _try_push(message)
        if problem:
            raise UserError(problem)  # It does not quote the topic's URL, which is its password.


async def _try_push(message: str) -> str:
    """Gives what went wrong, if anything did."""
    try:
        return await run_program(PUSH_PROGRAM, message, PUSH_SECONDS, output=subprocess.PIPE)
    except subprocess.TimeoutExpired:
        return f"no answer within {PUSH_SECONDS:g} seconds"


COMMAND_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class AlertCommand:
    """The user's `alerts.command`: what it is told, and how it is run."""

    argv: Sequence[str]
    session_id: str
    agent: str
    cwd: Path

    async def run(self, kind: str, what: str, summary: str, report: str) -> None:
        """Raises if the command fails."""
        title = _title(self.agent, self.cwd, what)
        summary = printable(summary)
        report = printable(report)
        message = {"kind": kind, "title": title, "text": f"{title}: {summary}", "summary": summary, "report": report}
        about = {"session": self.session_id, "agent": self.agent, "cwd": str(self.cwd)}
        await run_program(self.argv, json.dumps({**message, **about}) + "\n", COMMAND_SECONDS)


async def run_program(argv: Sequence[str], message: str, seconds: float, output: int = subprocess.DEVNULL) -> str:
    """Gives it `message` on standard input. Raises if it fails or takes too long, and leaves nothing running.

    asyncio's own subprocesses can hang a loop that ends while one is starting, so this one has a thread.
    """
    process = subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL, start_new_session=True
    )
    thread = ThreadPoolExecutor(1)  # Programs that hang must not use up the loop's few threads.
    try:
        async with asyncio.timeout(seconds):
            printed, _ = await asyncio.wrap_future(thread.submit(process.communicate, message.encode()))
    except TimeoutError:
        raise subprocess.TimeoutExpired(argv[0], seconds) from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)  # What hangs is usually a child of its shell.
        thread.shutdown(wait=False)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, argv[0])
    return (printed or b"").decode(errors="replace")


LOOK_SECONDS = 0.25


class WaitingWatch:
    """Alerts once for each wait at a prompt, when nobody has touched the session for a while."""

    def __init__(self, view: SessionView, alerts: Alerts, wanted: AlertSettings, changed: Callable[[], None]) -> None:
        self._view = view
        self._alerts = alerts
        self._wanted = wanted
        self._changed = changed
        self._announced: Snapshot | None = None
        """The session as it was at the latest alert."""

    async def follow(self) -> None:
        """Runs until cancelled, and sleeps while nothing changes and no alert is due."""
        news = asyncio.Event()
        self._view.subscribe(news.set)
        while True:
            news.clear()
            due_in = self._look(self._view.snapshot())
            await asyncio.sleep(LOOK_SECONDS)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(due_in):
                    await news.wait()

    def _look(self, session: Snapshot) -> float | None:
        """Gives the seconds until an alert may be due."""
        if announced := self._announced:
            if announced.needs_since == session.needs_since:
                return None
            if session.alert and session.alert.kind == announced.needs:
                self._alerts.withdraw(session.alert.kind)
                self._changed()
        if not (session.needs and session.needs_since and session.needs in self._wanted.waiting_kinds):
            return None
        untouched_for = time.time() - session.needs_since
        if (terminal := self._view.terminal) and terminal.last_input_at:
            untouched_for = min(untouched_for, time.monotonic() - terminal.last_input_at)
        if untouched_for < self._wanted.waiting_seconds:
            return self._wanted.waiting_seconds - untouched_for
        self._announced = session
        self._alerts.announce(session.needs.value, reason(session), session.goal or session.cwd)
        self._changed()
        return None


# These wait for a subagent or a person by design.
WAITING_KINDS = (CallKind.SPAWN, CallKind.PLAN, CallKind.WAIT)
MAX_CALLS = 256


class HungCalls:
    """Notices a tool that has run for long without a sign of life."""

    def __init__(self, seconds: float, last_sign_of_life: Callable[[], float], hung: Callable[[Call], None]) -> None:
        self._seconds = seconds
        self._last_sign_of_life = last_sign_of_life
        self._hung = hung
        self._timers: dict[str, tuple[str, asyncio.TimerHandle]] = {}

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        if isinstance(event, CallRequest):
            if self._seconds and event.call.kind not in WAITING_KINDS and len(self._timers) < MAX_CALLS:
                self._check_in(self._seconds, event)
        elif isinstance(event, Turn | Stop | Interrupt | SubagentEnd):
            for call_id in [call_id for call_id, (actor, _) in self._timers.items() if actor == event.actor]:
                self.forget(call_id)

    def forget(self, call_id: str) -> None:
        if entry := self._timers.pop(call_id, None):
            entry[1].cancel()

    def _check_in(self, seconds: float, request: CallRequest) -> None:
        self.forget(request.call.id)
        timer = asyncio.get_running_loop().call_later(seconds, self._check, request)
        self._timers[request.call.id] = request.actor, timer

    def _check(self, request: CallRequest) -> None:
        remaining = self._last_sign_of_life() + self._seconds - time.time()
        if remaining > 0:
            self._check_in(remaining, request)
        else:
            self.forget(request.call.id)
            self._hung(request.call)
