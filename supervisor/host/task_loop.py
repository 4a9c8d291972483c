"""`--task NAME`: refuses an outer loop's launch in a task loop or at a ceiling, by what the earlier rounds did."""

import asyncio
import contextlib
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from supervisor.core.limits import Limits
from supervisor.core.rules.budget import limits_of
from supervisor.core.status import Ceiling
from supervisor.core.text import counted
from supervisor.host.rounds import Rounds, ending_alike, used_by, without_progress
from supervisor.session.plan import Plan
from supervisor.session.senders import senders
from supervisor.text import printable
from supervisor.view.printing import say

GIT_SECONDS = 5


class Refusal(NamedTuple):
    """Says why a task is not started again."""

    title: str
    verdict: str
    """This follows the words "the task is"."""
    summary: str


class TaskLaunch:
    """One launch of a task, in the light of its earlier rounds."""

    def __init__(self, task: str, cwd: Path) -> None:
        self.task = task
        self.rounds = Rounds(task, cwd)
        self.earlier_rounds = self.rounds.counting()
        self.commit = _git(cwd, "HEAD")
        self._in_a_row = self.rounds.in_a_row()
        before = self._in_a_row[-1].commit if self._in_a_row else self.commit
        self.follows_a_commit = before != self.commit and _files_differ(before, self.commit, cwd)

    def refusal(self, limits: Limits) -> Refusal | None:
        if not self.earlier_rounds:
            return None
        task, used = self.task, used_by(self.earlier_rounds)
        idle = 0 if self.follows_a_commit else without_progress(self._in_a_row)
        for kind, limit in limits_of(limits.budget).items():
            if (ceiling := Ceiling(kind, round(used[kind], 9), limit)).is_reached:
                summary = (
                    f"{task!r} has used {ceiling.amount(ceiling.used)}, and its ceiling is {ceiling.amount(limit)}"
                )
                return Refusal(f"BUDGET REPORT — {ceiling.name} ceiling", f"at its {ceiling.name} ceiling", summary)
        if (alike := min(ending_alike(self.earlier_rounds), len(self._in_a_row))) >= limits.tasks.hold_at:
            summary = (
                f"{task!r} ended {alike} rounds in a row with the same failure ({self.earlier_rounds[-1].failure})"
            )
        elif idle and idle + 1 >= limits.tasks.hold_at:
            summary = f"{task!r} made no progress in {counted(idle, 'run')} in a row"
        else:
            return None
        return Refusal("STUCK REPORT — task loop", "a task loop", summary)

    def report(self, refusal: Refusal) -> str:
        task = shlex.quote(self.task)
        return printable(
            f"{refusal.title}\n\n"
            f"The task {refusal.summary}, so it was not started again.\n"
            f"See every round: supervise report --task {task}\n"
            f"See what the last launch did: supervise replay {self.earlier_rounds[-1].session}\n"
            f"To clear the count, run this in the same project: supervise release --task {task}"
        )


def _git(cwd: Path, revision: str) -> str:
    """Gives the id of a commit or a tree, which is empty if there is none."""
    command = ["git", "rev-parse", "--quiet", "--verify", revision]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=GIT_SECONDS)
        return done.stdout.decode(errors="replace").strip()
    return ""


def _files_differ(before: str, now: str, cwd: Path) -> bool:
    """An empty commit changes nothing."""
    return not (before.isalnum() and now) or _git(cwd, f"{before}^{{tree}}") != _git(cwd, f"{now}^{{tree}}")


def task_loop(plan: Plan) -> Refusal | None:
    """Says why this launch must be refused, if it must."""
    if not plan.task or plan.settings.observe:
        return None
    return TaskLaunch(plan.task, plan.launch.cwd).refusal(plan.settings)


def refuse_task_loop(plan: Plan) -> bool:
    """Reports a launch that must be refused, and says whether this is one."""
    if not plan.task or not (refusal := task_loop(plan)):
        return False
    launch = TaskLaunch(plan.task, plan.launch.cwd)
    last, report = launch.earlier_rounds[-1], launch.report(refusal)
    say(plan.masker.clean(report))
    # An outer loop that ignores our exit status is refused again and again, and one alert is enough.
    due = {} if last.alerted else senders(plan, last.session)
    with contextlib.suppress(OSError):
        launch.rounds.save(replace(last, refusal=refusal.summary, alerted=last.alerted or bool(due)), plan.masker)
    for name, send in due.items():
        try:
            asyncio.run(send("task", "was not started again", refusal.summary, report))
        except Exception as error:
            say(printable(f"supervise: {name} failed: {error}"))
    return True
