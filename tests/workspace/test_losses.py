"""Uncommitted work that is not the agent's, and that one of its commands destroys, is reported with the way back."""

import shlex
import subprocess

import pytest

from tests.support.tracked_project import git, make_repository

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


def take_way_back(project, loss):
    for words in map(shlex.split, loss.way_back.split(" && ")):
        if words[0] == "git":
            subprocess.run(words, cwd=project.root, check=True, capture_output=True)
        else:
            project.rewind(words[6::2] or None, words[6::2], since=words[4])


@pytest.mark.parametrize(
    ("commands", "lost"),
    [
        (["git reset --hard"], ["app.py"]),
        (["git checkout -- . && git clean -fd && python3 -c pass"], ["app.py", "notes.md"]),
        (["echo junk >> app.py", "git restore app.py"], ["app.py"]),
        (["rm notes.md"], ["notes.md"]),
        (["cp app.py app.bak", "rm app.bak", "git reset --hard"], ["app.py"]),
        (["git branch side", "git checkout -f side"], ["app.py"]),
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
    take_way_back(project, loss)
    assert {name: project.read(name) for name in MINE} == MINE


@pytest.mark.parametrize(
    "commands",
    [
        ["git stash -u"],
        ["git stash -u", "git stash apply", "git stash drop"],
        ["git add -A; git commit -m Work; git reset --hard; rm notes.md"],
        ["git checkout -b wip && git add -A && git commit -m Work && git checkout - && git reset --hard"],
        ["git add -A; git commit -m Work; git branch backup; git reset --hard HEAD~1"],
        ["git stash -u", "git checkout -b wip && git stash pop && git add -A && git commit -m Work && git checkout -"],
        ["mv notes.md ideas.md"],
        ["mv notes.md ../outside.md"],
        ["git add -A; git mv app.py main.py && git stash"],
        ["cat notes.md >> clean.py", "rm notes.md"],
        ["cp app.py app.bak", "git reset --hard"],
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


def test_a_line_in_common_with_another_file_does_not_hide_a_loss(project):
    project.write("app.py", "the user's line\ncommitted\nand another\n")
    (loss,) = losses_after(project, ["echo junk >> clean.py", "git reset --hard"])
    assert loss.paths == ("app.py",)


@pytest.mark.parametrize("command", ["git clean -fd", "git clean -fd && python3 -c pass"])
def test_the_way_back_brings_back_each_of_many_files(project, command):
    notes = {f"note{number}.md": f"note {number}\n" for number in range(12)}
    for name, text in notes.items():
        project.write(name, text)
    (loss,) = losses_after(project, [command])
    take_way_back(project, loss)
    assert {name: project.read(name) for name in notes} == notes


@pytest.fixture
def inner_repository(project):
    project.write("inner/tool.py", "committed inside\n")
    make_repository(project.root / "inner")


@pytest.mark.usefixtures("inner_repository")
def test_a_file_that_an_inner_repository_has_committed_is_no_loss(project):
    assert losses_after(project, ["rm inner/tool.py"]) == []


@pytest.mark.usefixtures("inner_repository")
def test_a_stash_of_an_inner_repository_is_applied_there(project):
    project.write("inner/tool.py", "the user's change\n")
    (loss,) = losses_after(project, ["git -C inner stash", "git -C inner stash drop"])
    take_way_back(project, loss)
    assert project.read("inner/tool.py") == "the user's change\n"


def test_a_committed_file_that_git_keeps_in_another_form_is_no_loss(project):
    project.write(".gitattributes", "*.csv filter=capitals\n")
    project.write("data.csv", "some data\n")
    git(project.root, "config", "filter.capitals.clean", "tr a-z A-Z")
    git(project.root, "add", "data.csv")
    git(project.root, "commit", "-m", "Add the data")
    assert losses_after(project, ["rm data.csv"]) == []
