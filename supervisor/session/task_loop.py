"""`--task NAME`: counts an outer loop's launches of one task, and refuses one in a task loop or at a ceiling."""

import asyncio
import contextlib
import json
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from supervisor.core.analysis.turn import COMMITTED
from supervisor.core.events import Event, Turn
from supervisor.core.limits import Limits
from supervisor.core.rules.budget import limits_of
from supervisor.core.status import Ceiling
from supervisor.core.text import counted
from supervisor.core.verdicts import TurnKind, TurnVerdict, Verdict
from supervisor.files import replace_file
from supervisor.places import project_folders
from supervisor.session.alerts import senders
from supervisor.session.events import to_json
from supervisor.session.journal.store import project_file
from supervisor.session.plan import Plan
from supervisor.session.printing import say
from supervisor.session.rounds import Rounds, ending_alike, used_by
from supervisor.text import printable

GIT_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Launches:
    task: str = ""
    without_progress: int = 0
    commit: str = ""
    """Where the repository stood at the last launch. An outer loop may commit the agent's work itself."""
    last_session: str = ""
    alerted: bool = False
    """A person has been called about the refusal of the next launch."""
    in_a_row: int = 0
    """Launches with no other task's between them."""
    version: int = 2
    """Version 1 had neither this nor `in_a_row`."""


class Refusal(NamedTuple):
    """Why a task is not started again."""

    title: str
    verdict: str
    """Follows "the task is"."""
    summary: str


class LaunchCount:
    """One project's stored count of launches in a row, and the task's earlier rounds."""

    def __init__(self, task: str, cwd: Path) -> None:
        self._path = _count_file(cwd)
        stored, commit = _read(self._path), _git(cwd, "HEAD")
        self.earlier = replace(stored, commit=commit) if stored.task == task else Launches(task, commit=commit)
        if self.earlier.without_progress and stored.commit != commit and _files_differ(stored.commit, commit, cwd):
            self.earlier = replace(self.earlier, without_progress=0)
        self._counted = self._stored = self.earlier
        self.rounds = Rounds(task, cwd)
        self.earlier_rounds = self.rounds.counting()

    def refusal(self, limits: Limits) -> Refusal | None:
        task, used = self.earlier.task, used_by(self.earlier_rounds)
        for kind, limit in limits_of(limits.budget).items():
            if (ceiling := Ceiling(kind, round(used[kind], 9), limit)).is_reached:
                summary = (
                    f"{task!r} has used {ceiling.amount(ceiling.used)}, and its ceiling is {ceiling.amount(limit)}"
                )
                return Refusal(f"BUDGET REPORT — {ceiling.name} ceiling", f"at its {ceiling.name} ceiling", summary)
        if (alike := min(ending_alike(self.earlier_rounds), self.earlier.in_a_row)) >= limits.tasks.hold_at:
            summary = (
                f"{task!r} ended {alike} rounds in a row with the same failure ({self.earlier_rounds[-1].failure})"
            )
        elif self.earlier.without_progress + 1 >= limits.tasks.hold_at:
            summary = f"{task!r} made no progress in {counted(self.earlier.without_progress, 'run')} in a row"
        else:
            return None
        return Refusal("STUCK REPORT — task loop", "a task loop", summary)

    def report(self, refusal: Refusal) -> str:
        task = shlex.quote(self.earlier.task)
        last_session = self.earlier_rounds[-1].session if self.earlier_rounds else self.earlier.last_session
        every_round = f"See every round: supervise report --task {task}\n" if self.earlier_rounds else ""
        return printable(
            f"{refusal.title}\n\n"
            f"The task {refusal.summary}, so it was not started again.\n{every_round}"
            f"See what the last launch did: supervise replay {last_session}\n"
            f"To clear the count, run this in the same project: supervise release --task {task}"
        )

    def mark_refused(self, refusal: Refusal) -> None:
        if self.earlier_rounds:
            self.rounds.save(replace(self.earlier_rounds[-1], refusal=refusal.summary))

    def mark_alerted(self) -> None:
        self._store(replace(self.earlier, alerted=True))

    def count(self, session_id: str) -> None:
        """Written before the agent works, so that a launch which is killed counts too."""
        self._counted = replace(
            self.earlier,
            without_progress=self.earlier.without_progress + 1,
            in_a_row=self.earlier.in_a_row + 1,
            last_session=session_id,
            alerted=False,
        )
        self._store(self._counted)
        self.rounds.drop_released()

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        """The prompt comes from the loop, so only the agent's turns can be progress."""
        cleared = replace(self._counted, without_progress=0)
        for verdict in (each for each in verdicts if isinstance(each, TurnVerdict) and isinstance(event, Turn)):
            if verdict.summary == COMMITTED:
                continue  # The next launch sees whether it changed any file.
            if verdict.kind is TurnKind.PROGRESS:
                self._counted = cleared
            if verdict.kind in (TurnKind.PROGRESS, TurnKind.PROVISIONAL):
                self._store(cleared)
            elif verdict.failed:
                self._store(self._counted)

    def _store(self, launches: Launches) -> None:
        if launches != self._stored:
            replace_file(self._path, json.dumps(to_json(launches)) + "\n")
            self._stored = launches


def clear_count(task: str, cwd: Path) -> bool:
    """Whether this task had a count here."""
    had_rounds = Rounds(task, cwd).release()
    if _read(path := _count_file(cwd)).task != task:
        return had_rounds
    path.unlink(missing_ok=True)
    return True


def _count_file(cwd: Path) -> Path:
    return project_file("tasks", project_folders(cwd)[-1])


def _read(path: Path) -> Launches:
    """A count that cannot be read starts again."""
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError, OverflowError):
        stored = json.loads(path.read_bytes())
        count = int(stored["without_progress"])
        alerted, in_a_row = bool(stored.get("alerted")), int(stored.get("in_a_row", 0))
        return Launches(stored["task"], count, str(stored["commit"]), stored["last_session"], alerted, in_a_row)
    return Launches()


def _git(cwd: Path, revision: str) -> str:
    """The id of a commit or a tree. Empty if there is none."""
    command = ["git", "rev-parse", "--quiet", "--verify", revision]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=GIT_SECONDS)
        return done.stdout.decode(errors="replace").strip()
    return ""


def _files_differ(before: str, now: str, cwd: Path) -> bool:
    """An empty commit changes nothing."""
    return not (before.isalnum() and now) or _git(cwd, f"{before}^{{tree}}") != _git(cwd, f"{now}^{{tree}}")


def task_loop(plan: Plan) -> Refusal | None:
    """Why this launch must be refused, if it must."""
    if not plan.task or plan.settings.observe:
        return None
    return LaunchCount(plan.task, plan.launch.cwd).refusal(plan.settings)


def refuse_task_loop(plan: Plan) -> bool:
    """Whether the launch was refused."""
    if not plan.task or not (refusal := task_loop(plan)):
        return False
    launches = LaunchCount(plan.task, plan.launch.cwd)
    say(launches.report(refusal))
    with contextlib.suppress(OSError):
        launches.mark_refused(refusal)
    # An outer loop that ignores our exit status is refused again and again.
    if (plan.settings.alerts.command or plan.settings.alerts.ntfy) and not launches.earlier.alerted:
        _alert(plan, launches, refusal)
    return True


def _alert(plan: Plan, launches: LaunchCount, refusal: Refusal) -> None:
    with contextlib.suppress(OSError):
        launches.mark_alerted()
    for name, send in senders(plan, launches.earlier.last_session).items():
        try:
            asyncio.run(send("task", "was not started again", refusal.summary, launches.report(refusal)))
        except Exception as error:
            say(printable(f"supervise: {name} failed: {error}"))
