"""Random sessions, in which the agent, the user, a second session and git all change one repository.

REWIND_SEEDS sets how many. No rule is switched off, and no limit of time is changed.
"""

import os
import random
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from supervisor.workspace.undo.kept import kept_folder
from supervisor.workspace.undo.store import SnapshotError, stored_sessions
from tests.support.tracked_project import SESSION, TrackedProject, contents, files_in, git, make_repository, tick

pytestmark = pytest.mark.usefixtures("with_and_without_notifications")
seeds = pytest.mark.parametrize("seed", range(int(os.environ.get("REWIND_SEEDS", "8"))))

ODD_NAMES = ("a", "b", "c.py", "with space", "-n", 'q"\\', "line\nbreak", "é", "*", ":(top)")
if sys.platform == "linux":
    ODD_NAMES += (os.fsdecode(b"\xff"),)
ODD_CONTENTS = (b"", b"a\r\nb\r\n", b"no end", b"\0\xff", b"$Id$\n")

NAMES = ("a.py", "b.py", "c.py", "lib/d.py", "lib/e.py", "vendor/f.py", "docs/deep/g.md")
DISCARDS = (
    *("git stash", "git stash -u", "git stash && git stash drop"),
    *("git reset --hard", "git checkout -- .", "git clean -fd"),
)
GIT_COMMANDS = (
    *DISCARDS,
    *("git add -A", "git add -A && git commit -m Work", "git commit -am Work", "git stash pop"),
    *("git merge theirs", "git rebase theirs", "git cherry-pick theirs", "git merge --abort", "git rebase --abort"),
    *("git checkout theirs", "git checkout main", "git checkout -b new", "git pull --no-rebase . theirs"),
)
WAITS = ("pytest a.py", "npm test", "sleep 9", "find . -name x", "sed -n 1p b.py", "git branch", "black . && make")


@pytest.fixture
def _unhurried():
    """Leaves the real limits of time in force."""


class Play:
    """Every line that anyone writes is unique and starts with its author, so each can be traced."""

    def __init__(self, project, rng):
        self.project, self.rng, self.root = project, rng, project.root
        self.other = TrackedProject(self.root, "feedf00d")
        self.lines = 0
        self.written_by_discards = set()
        """Holds committed lines that came back in place of what the agent discarded. To undo that takes them out."""
        project.write(".gitignore", "*.env\n")
        for name in (*NAMES[:-1], "lib/only.env", "top.env"):
            self.write("user", name)
        make_repository(self.root)
        git(self.root, "checkout", "-b", "theirs")
        for name in rng.sample(NAMES, 2):
            self.write("teammate", name)
        git(self.root, "add", "-A")
        git(self.root, "commit", "-m", "Theirs")
        git(self.root, "checkout", "main")
        self.write("user")
        project.start()
        self.other.start()

    def line(self, author):
        self.lines += 1
        return f"{author} {self.lines}"

    def write(self, author, name=None):
        path = self.root / (name or self.rng.choice(NAMES))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(self.line(author) + "\n")

    def command(self, author):
        one, other = self.rng.sample(NAMES, 2)
        line = shlex.quote(self.line(author))
        return self.rng.choice(
            [
                *[f"mkdir -p {Path(one).parent}; echo {line} >> {one}"] * 3,
                f"echo {line} > {one}",
                f"rm {one}",
                f"mv {one} {other}",
                f"mv {one} {other} && echo {line} >> {other}",
                f"mv top.env {one} && echo {line} >> {one}",
                f"find . -name '*.py' | xargs sed -i '$a'{line}",
                "mv lib moved",
                "mv moved lib",
                "rm -r docs",
            ]
        )

    def step(self):
        project, kind = self.project, self.rng.choice("aaaeeuddwpsoggGm")
        if kind == "a":
            project.run(self.command("agent"), check=False)
        elif kind in "ep":
            name = self.rng.choice(NAMES)
            call = project.begin(edits=name)
            if kind == "p":
                self.write("user", self.rng.choice((name, None)))
                project.tracker.poll(awaits_permission=True)
                tick()
            self.write("agent", name)
            project.end(call)
        elif kind == "u":
            self.write("user")
        elif kind == "d":
            with project.agent(self.rng.choice(WAITS)):
                self.write("user")
        elif kind == "w":
            name = self.rng.choice(NAMES)
            with project.agent(f"echo more >> {name}; pytest"):
                self.write("agent", name)
                project.tracker.poll()
                tick()
                self.write("user", self.rng.choice((name, None)))
        elif kind == "s":
            with project.agent(self.rng.choice((*WAITS, "black ."))):
                name = self.rng.choice(NAMES)
                call = self.other.begin(edits=name)
                self.write("second", name)
                self.other.end(call)
        elif kind == "o":
            self.other.run(self.command("second"), check=False)
        elif kind == "g":
            command, earlier = self.rng.choice(GIT_COMMANDS), lines_in(files_in(self.root))
            project.run(command, check=False)
            if command in DISCARDS:
                self.written_by_discards |= lines_in(files_in(self.root)) - earlier
        elif kind == "G":
            subprocess.run(self.rng.choice(GIT_COMMANDS), shell=True, cwd=self.root, capture_output=True)
        else:
            project.say()
        tick()


def lines_in(files):
    return {line for _, content in files.values() for line in content.splitlines()}


def repository_state(root):
    """Gives all of `.git` but the index, and the index's conflicts."""
    return {name: file for name, file in contents(root / ".git").items() if name != "index"}, git(
        root, "ls-files", "-u"
    )


def differing(one, other):
    return {name for name in one.keys() | other.keys() if one.get(name) != other.get(name)}


@seeds
def test_no_rewind_or_undo_takes_anyone_elses_work_out_of_the_tree(project, seed):
    rng, root = random.Random(seed), project.root
    play = Play(project, rng)
    for _ in range(3):
        for _ in range(rng.randint(3, 9)):
            play.step()
        play.other.settle()
        project.settle()
        before, repository, index = files_in(root), repository_state(root), git(root, "ls-files", "--stage")
        since = str(rng.randint(1, len(project.history.plan().points)))
        if refusal := project.history.plan(since).refusal:
            with pytest.raises(SnapshotError, match="`git "):
                project.rewind(since=since)
            assert (files_in(root), git(root, "ls-files", "--stage")) == (before, index), refusal
            continue
        outcome = project.rewind(since=since)
        rewound, kept = files_in(root), contents(kept_folder())
        lost = {line for line in lines_in(before) - lines_in(rewound) if not line.startswith(b"agent")}
        assert lost <= play.written_by_discards, outcome.files
        assert all(
            content in (each[1] for each in (*rewound.values(), *kept.values())) for _, content in before.values()
        )
        assert repository_state(root) == repository
        git(root, "fsck", "--no-dangling")
        if any(file.can_rewind for file in outcome.files) and rng.random() < 0.6:
            assert all(file.can_rewind for file in project.history.undo().files)
            assert (files_in(root), git(root, "ls-files", "--stage")) == (before, index)
        project.tracker.release(0)
        tick()
    play.other.close()


def change_something(rng, root, outside):
    path = root.joinpath(*(rng.choice(ODD_NAMES[: rng.choice((2, len(ODD_NAMES)))]) for _ in range(rng.randint(1, 3))))
    existing = sorted(files_in(root))
    if existing and rng.random() < 0.6:
        path = root / rng.choice(existing)
        path = path.parent if path.parent != root and rng.random() < 0.3 else path
    kind = rng.choice(("write", "write", "write", "delete", "rename", "mode", "link"))
    for parent in reversed(path.parents[: len(path.relative_to(root).parts) - 1]):
        if parent.is_symlink() or parent.is_file():
            parent.unlink()
        parent.mkdir(exist_ok=True)
    if kind == "rename":
        with suppress(OSError):
            path.rename(root / rng.choice(ODD_NAMES))
    elif kind == "mode":
        if path.is_file() and not path.is_symlink():
            path.chmod(rng.choice((0o600, 0o644, 0o755)))
    else:
        if path.is_symlink() or (path.is_file() and kind != "write"):
            path.unlink()
        shutil.rmtree(path, ignore_errors=True)
        if kind == "write":
            path.write_bytes(rng.choice(ODD_CONTENTS) + rng.randbytes(rng.choice((0, 8))))
        elif kind == "link":
            path.symlink_to(rng.choice((outside, outside / "a", "nowhere")))


@seeds
def test_a_codemods_changes_to_odd_files_links_and_folders_go_back_and_come_again(project, tmp_path, seed):
    rng, root, outside = random.Random(seed), project.root, tmp_path / "outside"
    (outside / "b").mkdir(parents=True)
    (outside / "a").write_text("not the project's")
    make_repository(root)
    for _ in range(15):
        change_something(rng, root, outside)
    untouchable, at_start = (contents(outside), contents(root / ".git")), files_in(root)
    project.start()
    for _ in range(10):
        with project.agent():
            for _ in range(rng.randint(1, 3)):
                change_something(rng, root, outside)
    project.close()
    changed, planned = files_in(root), project.history.plan() if SESSION in stored_sessions() else None
    assert planned
    project.history.patch(planned.files)
    names = [file.name for file in planned.files]
    outcome = project.rewind(names if seed % 2 == 0 else rng.sample(names, len(names) // 2), unsure=names)
    if len(outcome.files) == len(names):
        assert differing(files_in(root), at_start) == set(), outcome.files
    while project.history.undo_plan():
        assert all(file.can_rewind for file in project.history.undo().files)
    assert files_in(root) == changed
    assert (contents(outside), contents(root / ".git")) == untouchable
