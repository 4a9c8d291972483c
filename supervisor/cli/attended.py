"""A run in the user's terminal, with the pane and the panels."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module

from supervisor.agents.base import LaunchError
from supervisor.session.plan import Plan
from supervisor.session.printing import say
from supervisor.session.processes import EndingSignals
from supervisor.terminal.child import Child
from supervisor.terminal.outer import RESET, STDIN, OuterTerminal
from supervisor.ui.options import UiOptions, pane_size

SLOW_MODULES = ("supervisor.session.services", "supervisor.ui.run")
TERMINAL_CHECK_SECONDS = 1.0


def run_attended(plan: Plan, ui_options: UiOptions) -> int:
    signals = EndingSignals()
    with OuterTerminal() as outer:
        size = pane_size(*outer.size)
        try:
            child = Child.spawn(plan.launch.argv, plan.launch.env, plan.launch.cwd, size)
        except OSError as error:
            raise LaunchError(f"{plan.launch.argv[0]} could not be started: {error.strerror}.") from None
        from supervisor.session.guardian import guarded

        with guarded(child.pid, plan.folder, RESET, outer.settings):
            exit_status, farewell = asyncio.run(_supervise(plan, ui_options, child, size, outer, signals))
    say(farewell, sys.stdout)
    return exit_status


def _import_the_rest() -> None:
    for name in SLOW_MODULES:
        import_module(name)
    # All of this lives as long as we do, so the collector need never look at it.
    gc.freeze()
    gc.enable()


async def _when_the_terminal_is_gone(stop: Callable[[], None]) -> None:
    """No SIGHUP comes if it is ignored, or if the shell that started us traps it and waits for us."""
    while os.isatty(STDIN):
        await asyncio.sleep(TERMINAL_CHECK_SECONDS)
    stop()


async def _supervise(
    plan: Plan, ui_options: UiOptions, child: Child, size: tuple[int, int], outer: OuterTerminal, signals: EndingSignals
) -> tuple[int, str]:
    gc.disable()
    from supervisor.terminal.terminal import Terminal

    # The agent asks its terminal about colours and keys at once, and does not wait long for the answers.
    terminal = Terminal(size, child, outer)
    terminal.start()
    await asyncio.to_thread(_import_the_rest)

    from supervisor.session.printing import printable
    from supervisor.session.services import closing_line, new_session, run_to_the_end
    from supervisor.session.session import AgentProcess
    from supervisor.ui.run import run_ui

    session = new_session(plan, AgentProcess(child.pid, terminal.wait, terminal))
    signals.pass_to(session.stop_agent)
    supervising = asyncio.create_task(run_to_the_end(session))
    watching = asyncio.create_task(_when_the_terminal_is_gone(session.stop_agent))
    try:
        await run_ui(session, ui_options)
    except Exception as error:
        session.degrade("the screen", error)
    watching.cancel()
    session.stop_agent(signal.SIGHUP)
    exit_status = await supervising
    last_words = terminal.last_words().rstrip("\r\n")
    return exit_status, "\n".join(filter(None, [last_words, printable(closing_line(session, exit_status))]))
