"""`--task NAME`: counts an outer loop's launches of one task, and refuses the one that would make it a task loop."""

import asyncio
import contextlib
import json
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from supervisor.core.events import Event, Turn
from supervisor.core.text import counted
from supervisor.core.verdicts import TurnKind, TurnVerdict, Verdict
from supervisor.files import replace_file
from supervisor.session.alerts import senders
from supervisor.session.events import to_json
from supervisor.session.journal.store import project_file
from supervisor.session.plan import Plan
from supervisor.session.printing import printable, say
from supervisor.workspace.places import project_folders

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


class LaunchCount:
    """One project's stored count of launches in a row with no progress."""

    def __init__(self, task: str, cwd: Path) -> None:
        self._path = _count_file(cwd)
        stored, commit = _read(self._path), _current_commit(cwd)
        self.earlier = stored if (stored.task, stored.commit) == (task, commit) else Launches(task, 0, commit)
        self._counted = self._stored = self.earlier

    def is_a_loop(self, hold_at: int) -> bool:
        return self.earlier.without_progress + 1 >= hold_at

    def summary(self) -> str:
        launches = counted(self.earlier.without_progress, "run")
        return f"{self.earlier.task!r} made no progress in {launches} in a row"

    def refusal(self) -> str:
        task = self.earlier.task
        return printable(
            "STUCK REPORT — task loop\n\n"
            f"The task {self.summary()}, so it was not started again.\n"
            f"See what the last launch did: supervise replay {self.earlier.last_session}\n"
            f"To clear the count, run this in the same project: supervise release --task {shlex.quote(task)}"
        )

    def mark_alerted(self) -> None:
        self._store(replace(self.earlier, alerted=True))

    def count(self, session_id: str) -> None:
        """Written before the agent works, so that a launch which is killed counts too."""
        launches = self.earlier.without_progress + 1
        self._counted = replace(self.earlier, without_progress=launches, last_session=session_id, alerted=False)
        self._store(self._counted)

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        """The prompt comes from the loop, so only the agent's turns can be progress."""
        cleared = replace(self._counted, without_progress=0)
        for verdict in (each for each in verdicts if isinstance(each, TurnVerdict) and isinstance(event, Turn)):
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
    if _read(path := _count_file(cwd)).task != task:
        return False
    path.unlink(missing_ok=True)
    return True


def _count_file(cwd: Path) -> Path:
    return project_file("tasks", project_folders(cwd)[-1])


def _read(path: Path) -> Launches:
    """A count that cannot be read starts again."""
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        stored = json.loads(path.read_bytes())
        count = int(stored["without_progress"])
        alerted = bool(stored.get("alerted"))
        return Launches(stored["task"], count, stored["commit"], stored["last_session"], alerted)
    return Launches()


def _current_commit(cwd: Path) -> str:
    command = ["git", "rev-parse", "--quiet", "--verify", "HEAD"]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=GIT_SECONDS)
        return done.stdout.decode(errors="replace").strip()
    return ""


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
    if (plan.settings.alerts.command or plan.settings.alerts.ntfy) and not launches.earlier.alerted:
        _alert(plan, launches)
    return True


def _alert(plan: Plan, launches: LaunchCount) -> None:
    with contextlib.suppress(OSError):
        launches.mark_alerted()
    for name, send in senders(plan, launches.earlier.last_session).items():
        try:
            asyncio.run(send("task", "was not started again", launches.summary(), launches.refusal()))
        except Exception as error:
            say(printable(f"supervise: {name} failed: {error}"))
