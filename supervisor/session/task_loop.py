"""Refuses the launch that would make `--task` a task loop, and calls a person."""

import asyncio
import contextlib

from supervisor.session.alert_command import AlertCommand
from supervisor.session.launch_count import LaunchCount
from supervisor.session.plan import Plan
from supervisor.session.printing import say
from supervisor.session.report_text import printable


def task_loop(plan: Plan) -> LaunchCount | None:
    """The count, if this launch must be refused."""
    if not plan.task or plan.settings.observe:
        return None
    launches = LaunchCount(plan.task, plan.launch.cwd)
    return launches if launches.is_a_loop(plan.settings.tasks.hold_at) else None


def refuse_task_loop(plan: Plan) -> bool:
    """Whether the launch was refused."""
    if not (launches := task_loop(plan)):
        return False
    say(launches.refusal())
    # An outer loop that ignores our exit status is refused again and again.
    if plan.settings.alerts.command and not launches.earlier.alerted:
        _alert(plan, launches)
    return True


def _alert(plan: Plan, launches: LaunchCount) -> None:
    with contextlib.suppress(OSError):
        launches.mark_alerted()
    command = AlertCommand(
        plan.settings.alerts.command, launches.earlier.last_session, plan.agent.name, plan.launch.cwd
    )
    try:
        asyncio.run(command.run("task", "was not started again", launches.summary(), launches.refusal()))
    except Exception as error:
        say(printable(f"supervise: the alert command failed: {error}"))
