"""Uncommitted work that is not the agent's, and that one of its commands destroys, is reported with the way back."""

import shlex
import subprocess

import pytest

from tests.support.tracked_project import make_repository

pytestmark = pytest.mark.usefixtures("with_and_without_notifications")

MINE = {"app.py": "one\nthe user's line\n", "notes.md": "the user's notes\n"}


@pytest.fixture
def project(project):
    project.write("clean.py", "committed\n")
    make_repository(project.root)
    for name, text in MINE.items():
        project.write(name, text)
    return project.start()


def losses_after(project, commands):
    for command in commands:
        project.run(command)
    return project.tracker.take_losses()


@pytest.mark.parametrize(
    ("commands", "lost"),
    [
        (["git reset --hard"], ["app.py"]),
        (["git checkout -- . && git clean -fd && python3 -c pass"], ["app.py", "notes.md"]),
        (["echo junk >> app.py", "git restore app.py"], ["app.py"]),
        (["rm notes.md"], ["notes.md"]),
        (["cp clean.py notes.md"], ["notes.md"]),
        (["git stash -u; git stash drop"], ["app.py", "notes.md"]),
        (["git stash -u", "git stash drop"], ["app.py", "notes.md"]),
    ],
)
def test_a_loss_names_its_files_and_the_command_that_brings_them_back(project, commands, lost):
    project.say()
    (loss,) = losses_after(project, commands)
    assert sorted(loss.paths) == lost
    project.say("Where did my work go?")
    words = shlex.split(loss.way_back)
    if words[0] == "git":
        subprocess.run(words, cwd=project.root, check=True, capture_output=True)
    else:
        project.rewind(words[6::2], words[6::2], since=words[4])
    assert {name: project.read(name) for name in MINE} == MINE


@pytest.mark.parametrize(
    "commands",
    [
        ["git stash -u"],
        ["git stash -u", "git stash apply", "git stash drop"],
        ["git add -A; git commit -m Work; git reset --hard; rm notes.md"],
        ["mv notes.md ideas.md"],
        ["cp notes.md ideas.md", "git add -A; git commit -m Work", "rm ideas.md"],
        ["sed -i s/user/owner/ app.py notes.md"],
        ["echo more >> notes.md"],
        ["rm clean.py"],
        ["echo junk >> clean.py; echo junk > new.txt", "git checkout clean.py; rm new.txt"],
        ["echo junk > new.txt", "mv new.txt other.txt", "rm other.txt"],
        ["echo junk >> clean.py", "git stash push clean.py", "git stash drop"],
    ],
)
def test_work_that_is_kept_or_was_the_agents_own_is_no_loss(project, commands):
    assert losses_after(project, commands) == []
