"""A ChangeTracker on a real folder, where the test plays the agent's calls and the user's edits."""

import itertools
import os
import stat
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace

from supervisor.core.events import MAIN, Call, CallKind, Outcome, Step, Turn
from supervisor.settings.schema import SnapshotSettings
from supervisor.workspace.changes.tracker import ChangeTracker
from supervisor.workspace.undo.rewind import History

SESSION = "0badcafe"
CODEMOD = "python -c \"open(name, 'w')\""


def tick():
    """File times move in ticks of up to 10 ms."""
    time.sleep(0.011)


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.test")
    done = subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)
    return os.fsdecode(done.stdout)


def make_repository(root):
    """Commits all that the folder holds, on the branch main."""
    git(root, "init", "-q", "-b", "main")
    git(root, "config", "user.name", "Test")
    git(root, "config", "user.email", "test@example.test")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start", "--allow-empty")


def files_in(root):
    """Gives every file and link outside `.git`, with its mode and its bytes."""
    return {name: file for name, file in contents(root).items() if ".git" not in name.split("/")}


def contents(root):
    """Every file and link, with its mode and its bytes."""
    found = {}
    for parent, folders, files in os.walk(root):
        for path in (os.path.join(parent, name) for name in (*folders, *files)):
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                found[os.path.relpath(path, root)] = mode, os.fsencode(os.readlink(path))
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    found[os.path.relpath(path, root)] = mode, file.read()
    return found


class TrackedProject:
    def __init__(self, root, session=SESSION):
        self.root = root
        self.session = session
        self.tracker = None
        self._ids = itertools.count()
        root.mkdir(exist_ok=True)

    @property
    def history(self):
        return History(self.session)

    def start(self, **settings):
        tick()
        self.tracker = ChangeTracker(self.root, self.session, replace(SnapshotSettings(), **settings))
        while self.tracker.work():
            pass
        return self

    def close(self):
        if self.tracker:
            self.tracker.close()
        self.tracker = None

    def write(self, name, content="x"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.root / name).read_text()

    def begin(self, command=CODEMOD, actor=MAIN, *, edits=""):
        call_id = f"call{next(self._ids)}"
        call = Call(call_id, "Edit", CallKind.EDIT, path=edits) if edits else Call(call_id, "Bash", CallKind.SHELL)
        call = replace(call, command="" if edits else command)
        print(self.session, edits or command)  # A failing test then shows what led up to it.
        tick()
        self.tracker.begin_call(call, actor)
        tick()
        return call

    def end(self, call, actor=MAIN, outcome=Outcome.OK, seconds=0.0):
        """Gives the paths that the turn is credited with."""
        now = time.time_ns()
        self.tracker.end_call(call.id, now)
        turn = Turn((Step(call, "", outcome, seconds),), actor=actor)
        changes = self.tracker.end_turn(turn, time.time_ns(), wait=True)
        tick()
        return [change.path for change in changes]

    @contextmanager
    def agent(self, command=CODEMOD):
        """What is done inside happens while this command of the agent's runs."""
        call = self.begin(command)
        yield call
        self.end(call)

    def run(self, command, actor=MAIN, cwd=None, check=True):
        call = self.begin(command, actor)
        subprocess.run(["bash", "-c", command], cwd=cwd or self.root, check=check, capture_output=True)
        return self.end(call, actor)

    def say(self, text="Go on"):
        self.tracker.mark_message(time.time_ns(), text)
        tick()

    def settle(self):
        if self.tracker:
            assert self.tracker.settle(time.time_ns()) == ""

    def plan(self, since="progress"):
        """Each file's action, once the snapshots are complete."""
        self.settle()
        return {file.name: file.action.value for file in self.history.plan(since).files}

    def rewind(self, *arguments, **options):
        self.settle()
        return self.history.rewind(*arguments, **options)
