"""Whose change was it?"""

import time

import pytest

from supervisor.core.events import MAIN, Call, CallKind, Outcome, Step, Turn
from supervisor.workspace.changes import tree
from tests.support.tracked_project import git, tick

pytestmark = pytest.mark.usefixtures("with_and_without_notifications")


def test_a_scripts_edit_is_credited_and_the_users_edit_between_calls_is_not(project):
    project.start()
    project.write("mine.txt")
    call = project.begin()
    project.write("app.py", "two")
    assert project.end(call) == ["app.py"]


def test_a_request_hears_of_the_users_edit_since_it_makes_a_retry_worthwhile(project):
    project.start()
    project.write("app.py", "two")
    changes = project.tracker.begin_call(Call("1", "Bash", CallKind.SHELL, command="pytest"), MAIN)
    assert [change.path for change in changes] == ["app.py"]


@pytest.mark.parametrize("command", ["cat app.py", "sleep 5; git status 2>&1 | head", "grep -r x . >/dev/null"])
def test_a_command_that_cannot_write_is_not_credited(project, command):
    call = project.start().begin(command)
    project.write("app.py", "two")
    assert project.end(call) == []


@pytest.mark.parametrize("command", ["echo 2 > app.py", "echo 2 | tee app.py", "echo $(cp /dev/null app.py)"])
def test_a_viewer_can_write_too(project, command):
    assert project.start().run(command) == ["app.py"]


def test_an_edit_is_credited_with_its_own_file_alone(project):
    call = project.start().begin(edits="new/deep/a.py")
    project.write("new/deep/a.py")
    project.write("app.py", "two")
    assert project.end(call) == ["new/deep/a.py"]


def test_parallel_actors_get_the_files_that_they_name(project):
    project.start()
    calls = {name: project.begin(f"sed -i s/a/b/ {name}.py; pytest", name) for name in "abc"}
    for name in "abc":
        project.write(f"{name}.py")
    assert [project.end(calls[name], name) for name in "abc"] == [["a.py"], ["b.py"], ["c.py"]]


def test_a_change_is_not_credited_to_a_call_that_began_after_it(project):
    first = project.start().begin(actor="a")
    project.write("app.py", "two")
    second = project.begin(actor="b")
    assert (project.end(second, "b"), project.end(first, "a")) == ([], ["app.py"])


def test_where_either_could_have_done_it_neither_is_blamed_for_going_back(project):
    project.start()
    for content, credited in (("two\n", ["app.py"]), ("one\n", [])):
        calls = {actor: project.begin(actor=actor) for actor in "ab"}
        project.write("app.py", content)
        assert [project.end(calls[actor], actor) for actor in "ab"] == [credited] * 2


def test_a_file_that_changes_by_itself_is_nobodys_unless_a_call_names_it(project):
    project.start()
    credited = []
    for number in range(4):
        project.write("state.json", f"between {number}")
        call = project.begin("pytest")
        project.write("state.json", f"during {number}")
        credited.append(project.end(call))
    assert credited[1:] == [[], [], []]
    assert project.run("echo 1 > state.json") == ["state.json"]


def test_a_watcher_that_flips_a_file_during_every_call_is_not_blamed_on_new_work(project):
    project.start()

    def with_watcher(number):
        call = project.begin()
        project.write(f"module{number}.py")
        project.write("generated.js", str(number % 2))
        return project.end(call)

    assert [with_watcher(number) for number in range(4)][2:] == [["module2.py"], ["module3.py"]]
    assert project.run("echo 0 | tr -d '\\n' > generated.js; touch new.py") == ["generated.js", "new.py"]
    call = project.begin()
    project.write("generated.js", "1")
    assert project.end(call) == ["generated.js"]


def test_what_the_user_does_while_a_call_is_held_is_theirs(project):
    call = project.start().begin("pip install left-pad")
    project.tracker.postpone_call(call, MAIN)
    project.write("app.py", "the user's")
    project.tracker.release(time.time_ns())
    tick()
    project.write("requirements.txt")
    assert project.end(call) == ["requirements.txt"]


def test_what_the_user_does_at_a_permission_prompt_is_not_the_agents(project):
    call = project.start().begin()
    project.write("mine.txt")
    project.tracker.poll(awaits_permission=True)
    granted = time.time()
    tick()
    project.write("app.py", "two")
    ended = time.time_ns()
    project.tracker.end_call(call.id, ended)
    project.end(call, seconds=ended / 1e9 - granted)
    assert project.plan() == {"app.py": "restore", "mine.txt": "unsure"}


def test_a_refused_call_gets_nothing_and_an_interrupted_one_keeps_its_changes(project):
    refused = project.start().begin(edits="app.py")
    project.write("app.py", "the user's")
    assert project.end(refused, outcome=Outcome.REFUSED) == []
    project.begin()
    project.write("half.txt")
    project.tracker.cut_short(MAIN, time.time_ns())
    assert project.plan() == {"half.txt": "remove"}


def test_with_no_hooks_a_turn_gets_what_changed_since_the_last_but_that_is_unsure(project):
    project.start()
    tick()
    project.write("app.py", "two")
    assert project.end(Call("1", "shell", CallKind.SHELL, command="pytest")) == ["app.py"]
    assert project.plan() == {"app.py": "unsure"}


def test_a_change_that_is_found_late_goes_to_its_authors_next_turn(project, monkeypatch):
    project.start()
    monkeypatch.setattr(tree, "LOOK_SECONDS", 0)
    monkeypatch.setattr(tree, "QUICK_SCAN_SECONDS", 0)
    call = project.begin("make", actor="a")
    names = [f"{number}.py" for number in range(9)]
    for name in names:
        project.write(name)
    early = project.tracker.end_turn(Turn((Step(call, "", Outcome.OK),), actor="a"), time.time_ns()) or ()
    tick()
    assert len(early) < len(names)
    assert project.run("python -c pass", "b") == []
    assert sorted([*(change.path for change in early), *project.run("true", "a")]) == names


def test_each_actor_is_followed_into_its_own_worktree(project):
    project.write("requirements.txt", "old")
    git(project.root, "init")
    git(project.root, "add", ".")
    git(project.root, "commit", "-m", "Start")
    project.start()
    git(project.root, "worktree", "add", ".claude/worktrees/w")
    worktree = project.root / ".claude/worktrees/w"
    tick()
    project.tracker.enter("a", str(worktree))
    main_call = project.begin()
    call = project.begin(actor="a")
    (worktree / "requirements.txt").write_text("old\nnew")
    assert project.end(main_call) == []
    assert project.end(call, "a") == [".claude/worktrees/w/requirements.txt"]
    manifests = project.tracker.manifests("a")
    assert manifests.baseline == {"requirements.txt": ("old",)}
    assert manifests.declared == {"requirements.txt": ("old", "new")}
    assert project.plan() == {".claude/worktrees/w/requirements.txt": "restore"}
    project.history.rewind()
    assert (worktree / "requirements.txt").read_text() == "old"
