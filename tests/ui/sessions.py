"""Sessions that tests set by hand, and a way to read the screen."""

import time
from contextlib import asynccontextmanager
from dataclasses import replace

from supervisor.core.events import TaskState
from supervisor.core.receipt.facts import ChangedFile, CheckKind, CheckResult, CheckRun, Receipt
from supervisor.core.status import Gauge, Status, TaskStatus
from supervisor.core.verdicts import Candidate, Hold, HoldAction, LibraryQuestion, NeverHoldRule, Report, TurnKind
from supervisor.ui.app import SupervisorApp
from supervisor.ui.options import UiOptions
from supervisor.view.snapshot import FeedEntry, Role, Snapshot, State, Tone

REPORT = Report(
    title="STUCK REPORT — doom loop",
    goal="Make the token refresh work so that people stay signed in",
    attempts=(
        "Edited auth.py to add a grace period: test_token still fails",
        "Edited auth.py to round the expiry: test_token still fails",
        "Edited auth.py to refresh earlier: test_token still fails",
    ),
    failing="test_token, 4 times, always with AssertionError: assert 3600 == 60",
    options=(
        "Look at clock.py: the traceback points there, and every edit went to auth.py.",
        "Undo the edits to auth.py and explain the failure before changing anything.",
    ),
    causes=("The edits went to auth.py, while the traceback ends in clock.py.",),
    ignorable=True,
)
QUESTION = Report(
    title="LIBRARY NEEDED",
    goal="Read the settings file",
    library=LibraryQuestion(
        gap="The agent wants to install pyyaml, which the project does not declare.",
        manifests=("pyproject.toml",),
        candidates=(Candidate("pyyaml", "asked for by the agent", "pip install pyyaml"),),
    ),
)
STUCK_ACTIONS = tuple(map(HoldAction, ("direct", "keep_going", "ask", "ignore", "never_hold", "intern_off")))
LIBRARY_ACTIONS = tuple(map(HoldAction, ("direct", "approve", "do_without", "ask")))
STATUS = Status(
    since_progress=Gauge(6, 12, 8),
    same_failure=Gauge(2, 4, 3, "test_token"),
    impasse_score=35,
    turns=41,
    tokens=182_400,
    recent_turns=(TurnKind.NEUTRAL, TurnKind.PROGRESS, TurnKind.PROVISIONAL, *[TurnKind.STALLED] * 6),
)
RECEIPT = Receipt(
    request="Add TTL expiry, with tests",
    files=(ChangedFile("tests/test_ttl.py", 51, 0), ChangedFile("tinydb/ttl.py", 64, 14)),
    commits=("Add expire()",),
    checks=(
        CheckRun("ruff check .", CheckKind.LINT, CheckResult.FAILED, "3 errors", name="ruff"),
        CheckRun("pytest -q", CheckKind.TESTS, CheckResult.PASSED, "48 passed", edits_since=2, name="pytest"),
        CheckRun("mypy", CheckKind.TYPES, CheckResult.PASSED, name="mypy"),
    ),
    last_words="All tests pass.",
)
TASKS = (TaskStatus("Add login", TaskState.DONE), TaskStatus("Fix token refresh", TaskState.ACTIVE, selections=2))
FEED = (
    FeedEntry(1, 1e9, Tone.PROGRESS, "test_login passes now", ("1 failed, 7 passed",)),
    FeedEntry(2, 1e9, Tone.PROVISIONAL, "edited auth.py", ("+ grace = 5",)),
    FeedEntry(3, 1e9, Tone.FAILURE, "test_token fails again (2)", ("assert 3600 == 60",)),
)


def working(**changes):
    snapshot = Snapshot("a1b2", "claude-code", "/srv/api", State.WORKING, time.time() - 750, STATUS, FEED)
    return replace(snapshot, **changes)


class SetSession:
    """Shows what the test sets, and records what the screen asks for."""

    def __init__(self, role=Role.OWNER, terminal=None, **changes):
        self.role = role
        self.terminal = terminal
        self.shown = working(**changes)
        self.subscribers = []
        self.commands = []
        self.degraded = []
        self.rejection = None
        self.stopped = False

    def snapshot(self):
        return self.shown

    def subscribe(self, changed):
        self.subscribers.append(changed)

    def submit(self, command):
        self.commands.append(command)
        return self.rejection

    def stop_agent(self):
        self.stopped = True
        self.set(state=State.ENDED)

    def degrade(self, part, error):
        self.degraded.append((part, error))

    def set(self, **changes):
        self.shown = replace(self.shown, **changes)
        for changed in self.subscribers:
            changed()

    def set_status(self, **changes):
        self.set(status=replace(self.shown.status, **changes))

    def hold(self, report=REPORT, number=1, actions=None, loop="test_token"):
        actions = actions or (LIBRARY_ACTIONS if report.library else STUCK_ACTIONS)
        rule = NeverHoldRule("digest", f"{loop} failing again and again")
        hold = Hold("doom loop", "test_token failed 4 times", report, id=number, actions=actions, never_hold=rule)
        self.set_status(hold=hold)
        self.set(state=State.HELD)

    def release(self):
        self.set_status(hold=None)
        self.set(state=State.WORKING)


class SetReplay(SetSession):
    def __init__(self, positions, findings=()):
        super().__init__(Role.REPLAY)
        self.positions = positions
        self._findings = findings
        self.position = self.step = 0
        self.length = len(positions)

    def current(self):
        return self.positions[self.position]

    def findings(self):
        return ()

    def seek(self, position):
        self.position = position
        self.hold() if position in self._findings else self.release()

    def seek_finding(self, direction):
        if ahead := [found for found in self._findings[::direction] if (found - self.position) * direction > 0]:
            self.seek(ahead[0])


class Viewer:
    """Reads the topmost screen of an app that runs without a terminal."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.press = pilot.press

    def text(self):
        columns, rows = self.app.size
        lines = [" " * columns] * rows
        for widget in self.app.screen.walk_children():
            region = widget.region
            for y, strip in enumerate(widget.render_lines(region.reset_offset) if region.area else [], region.y):
                if 0 <= y < rows:
                    lines[y] = lines[y][: region.x] + strip.text + lines[y][region.right :]
        return "\n".join(lines)

    async def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, f"Timed out at this screen:\n{self.text()}"
            await self.pilot.pause(0.02)

    async def sees(self, text):
        await self.until(lambda: text in self.text())

    async def loses(self, text):
        await self.until(lambda: text not in self.text())

    async def click(self, text):
        await self.sees(text)
        y, line = next((y, line) for y, line in enumerate(self.text().split("\n")) if text in line)
        await self.pilot.click(offset=(line.index(text), y))


@asynccontextmanager
async def showing(session, size=(120, 36), **options):
    async with SupervisorApp(session, UiOptions(**options)).run_test(size=size) as pilot:
        yield Viewer(pilot)
