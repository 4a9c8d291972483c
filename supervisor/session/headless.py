"""A run with no interface. The agent keeps our standard streams, and we only speak on standard error."""

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence

from supervisor.agents.base import LaunchError
from supervisor.core.events import Event, HoldRequest
from supervisor.core.verdicts import Hold, Verdict
from supervisor.session.events import Note
from supervisor.session.guardian import guarded
from supervisor.session.lifetime import new_session, run_to_the_end
from supervisor.session.plan import Plan
from supervisor.session.printing import say
from supervisor.session.report_text import printable, report_text
from supervisor.session.session import AgentProcess, Session
from supervisor.session.signals import EndingSignals
from supervisor.session.tee import Tee

HELD = os.EX_TEMPFAIL


def run_headless(plan: Plan) -> int:
    tee = Tee() if plan.agent.reads_output else None
    stdout, stderr = tee.agent_ends if tee else (None, None)
    launch, signals = plan.launch, EndingSignals()
    try:
        agent = subprocess.Popen(
            launch.argv, env=launch.env, cwd=launch.cwd, stdout=stdout, stderr=stderr, close_fds=False
        )
    except OSError as error:
        raise LaunchError(f"{launch.argv[0]} could not be started: {error.strerror}.") from None
    with guarded(agent.pid, plan.folder):
        return asyncio.run(_supervise(plan, agent, tee, signals))


async def _supervise(plan: Plan, agent: subprocess.Popen[bytes], tee: Tee | None, signals: EndingSignals) -> int:
    async def exited() -> int:
        status = await asyncio.to_thread(agent.wait)
        if tee:
            await tee.finish()
        return status if status >= 0 else 128 - status

    session = new_session(plan, AgentProcess(agent.pid, exited, tee.start() if tee else None, headless=True))
    signals.pass_to(lambda number: _on_signal(session, number))
    session.add_output("standard error", unattended := _Unattended(session))
    exit_status = await run_to_the_end(session)
    # An agent may answer Ctrl+C with status 0, which a script would take for work done.
    left_held = exit_status == 0 and session.snapshot().status.hold
    return HELD if unattended.gave_up or left_held else exit_status


def _on_signal(session: Session, number: signal.Signals) -> None:
    if number is not signal.SIGINT or session.snapshot().status.hold:
        session.stop_agent(number)
    elif not _in_the_foreground():  # There, Ctrl+C has reached the agent already.
        with contextlib.suppress(ProcessLookupError):
            os.kill(session.pid, signal.SIGINT)


def _in_the_foreground() -> bool:
    for stream in range(3):
        with contextlib.suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False


def _say(text: str) -> None:
    say(printable(text))


class _Unattended:
    def __init__(self, session: Session) -> None:
        self.gave_up = False
        self._session = session

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        if isinstance(event, Note) and event.warning:
            _say(f"supervise: {event.text}")
        for hold in (verdict for verdict in verdicts if isinstance(verdict, Hold)):
            self._on_hold(hold, by_hand=isinstance(event, HoldRequest))

    def _on_hold(self, hold: Hold, *, by_hand: bool) -> None:
        plan = self._session.plan
        if plan.settings.observe and not by_hand:
            _say(f"supervise: would have held: {hold.summary}")
            return
        _say(f"{report_text(hold.report)}\n")
        if by_hand or plan.settings.headless.on_hold == "wait":
            answer = "--approve (or --decline)" if hold.report.library else "--direction TEXT"
            _say(f"supervise: held. To go on: supervise release {plan.id} {answer}")
        else:
            _say("supervise: nobody is here to give direction, so the agent is ended.")
            self.gave_up = True
            self._session.stop_agent()
