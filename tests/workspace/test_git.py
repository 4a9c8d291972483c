"""A rewind beside git: it never misleads git, and it brings back what git's commands destroyed."""

import pytest

from supervisor.workspace.undo.store import SnapshotError
from tests.support.tracked_project import contents, files_in, git, make_repository

pytestmark = pytest.mark.usefixtures("with_and_without_notifications")


@pytest.fixture
def project(project):
    """On main, beside a branch `theirs` that changes shared.py, as main does, and adds theirs.py."""
    root = project.root
    project.write("shared.py", "base\n")
    make_repository(root)
    git(root, "checkout", "-b", "theirs")
    project.write("shared.py", "theirs\n")
    project.write("theirs.py", "theirs\n")
    git(root, "add", ".")
    git(root, "commit", "-m", "Theirs")
    git(root, "checkout", "main")
    project.write("shared.py", "ours\n")
    git(root, "commit", "-am", "Ours")
    return project


def status(project):
    return git(project.root, "status", "--short").splitlines()


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_a_rewind_is_refused_at_a_conflict_and_says_the_way_on(project, operation):
    project.start().run(f"git {operation} theirs", check=False)
    project.run("echo attempt > shared.py")
    before = contents(project.root)
    with pytest.raises(SnapshotError, match=f"git {operation} --abort"):
        project.rewind()
    assert contents(project.root) == before


def test_a_finished_merge_stays_whole(project):
    project.start().run("echo junk > app.py")
    project.run("git merge theirs", check=False)
    project.run("echo resolved > shared.py; git add shared.py; git commit -m Merged")
    project.rewind(since="start")
    assert [project.read(name) for name in ("shared.py", "theirs.py", "app.py")] == ["resolved\n", "theirs\n", "one\n"]


@pytest.mark.parametrize("command", ["git pull", "git stash; git pull; git stash pop", "git pull; echo junk > app.py"])
def test_what_a_pull_brought_in_stays(project, tmp_path, command):
    git(tmp_path, "clone", project.root, "teammate")
    (tmp_path / "teammate/shared.py").write_text("fixed\n")
    git(tmp_path / "teammate", "commit", "-am", "Fix")
    git(project.root, "remote", "add", "origin", tmp_path / "teammate")
    git(project.root, "fetch")
    git(project.root, "branch", "--set-upstream-to", "origin/main")
    project.start().run("echo junk > app.py")
    project.run(command)
    project.rewind(unsure=["shared.py"])
    assert (project.read("shared.py"), status(project)) == ("fixed\n", [])


def test_the_users_pull_during_a_formatter_is_not_the_agents(project):
    with project.start().agent("black ."):
        git(project.root, "merge", "-X", "theirs", "theirs")
    assert project.plan() == {}


def test_the_users_work_that_a_stash_pop_brought_in_stays(project):
    project.write("app.py", "the user's\n")
    git(project.root, "stash")
    project.start().run("git stash pop")
    project.run("echo junk >> app.py")
    project.rewind()
    assert project.read("app.py") == "the user's\n"


def test_the_agents_own_work_is_rewound_across_a_stash_and_its_pop(project):
    project.start().run("echo junk > app.py")
    project.run("git stash")
    project.run("git stash pop")
    project.rewind()
    assert project.read("app.py") == "one\n"


def test_a_submodule_that_was_filled_stays_filled(project, tmp_path):
    git(tmp_path, "clone", project.root, "library")
    git(project.root, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library", "library")
    git(project.root, "commit", "-m", "Library")
    git(project.root, "submodule", "deinit", "library")
    project.start().run("git -c protocol.file.allow=always submodule update --init")
    project.run("echo junk > library/app.py")
    assert project.plan() == {"library/app.py": "restore"}
    project.rewind()
    assert status(project) == []


def test_after_a_checkout_a_rewind_reaches_back_only_to_that_checkout(project):
    project.start().run("git checkout theirs")
    project.run("echo junk > shared.py")
    with pytest.raises(SnapshotError, match=r"`git checkout main`.*`--since 2`"):
        project.rewind()
    project.rewind(since="2")
    assert (project.read("shared.py"), status(project)) == ("theirs\n", [])


@pytest.mark.parametrize("command", ["git checkout -b fix", "git checkout -b fix main"])
def test_a_branch_that_the_agent_makes_carries_on_its_work(project, command):
    project.start().run("echo junk > app.py")
    project.run(f"{command} && echo junk > shared.py")
    project.rewind()
    assert status(project) == []


@pytest.mark.parametrize("command", ["git checkout theirs && git checkout -b next", "git switch -c next theirs"])
def test_a_branch_that_the_agent_makes_somewhere_else_is_another_branch(project, command):
    project.start().run("rm app.py; git commit -am Removed")
    project.run(command)
    with pytest.raises(SnapshotError, match="on the branch next now"):
        project.rewind()


def test_nothing_is_written_to_the_branch_that_the_user_went_to_afterwards(project):
    project.start().run("echo good > app.py")
    project.close()
    git(project.root, "commit", "-am", "Good")
    git(project.root, "checkout", "-b", "next")
    with pytest.raises(SnapshotError, match="on the branch next now"):
        project.rewind()
    git(project.root, "checkout", "main")
    project.rewind()
    git(project.root, "checkout", "next")
    with pytest.raises(SnapshotError, match="made on the branch main"):
        project.history.undo()


def test_what_the_agent_staged_is_unstaged_and_what_the_user_staged_is_staged_again(project):
    project.write("shared.py", "staged by the user\n")
    project.write("staged.txt")
    git(project.root, "add", ".")
    project.write("shared.py", "changed again by the user\n")
    project.write("draft.txt")
    at_start = status(project), git(project.root, "diff", "--cached")
    project.start().run("echo junk | tee app.py junk.txt gone.txt; git add -A; rm gone.txt")
    staged = status(project)
    place = project.rewind().kept_in
    assert (status(project), git(project.root, "diff", "--cached")) == at_start
    assert (place / ".staged/gone.txt").read_text() == "junk\n"
    project.history.undo()
    assert status(project) == staged


def test_junk_is_unstaged_whatever_staged_it(project):
    project.start().run("echo junk | tee app.py junk.txt")
    with project.agent("make stage"):
        git(project.root, "add", "-A")
    project.rewind()
    assert status(project) == []


def test_a_locked_index_is_reported(project):
    project.start().run("echo junk > junk.txt; git add -A; touch .git/index.lock")
    assert [(file.kind, file.can_rewind) for file in project.rewind().files] == [("created", True), ("staged", False)]


@pytest.mark.parametrize(
    "command",
    [
        "git reset --hard; git clean -fd",
        "git checkout -- . && git clean -fd",
        "git checkout . && git clean -fd",
        "git restore app.py; rm notes.md",
        "git stash -u && git stash drop",
        "git clean -fd; git reset --hard HEAD~1",
    ],
)
def test_the_users_work_that_git_destroyed_comes_back_a_message_later(project, command):
    project.write("app.py", "uncommitted\n")
    project.start().write("notes.md", "untracked\n")
    project.run(command)
    project.say("Where did my notes go?")
    assert (project.plan(), (project.root / "notes.md").exists()) == ({}, False)
    project.rewind(since="start")
    assert (project.read("app.py"), project.read("notes.md")) == ("uncommitted\n", "untracked\n")


def test_work_that_a_reset_destroyed_comes_back_though_tests_ran_in_the_same_command(project):
    project.write("app.py", "uncommitted\n")
    project.start().run("git reset --hard && python3 -c pass")
    assert project.plan() == {"app.py": "restore"}


def test_a_stash_from_before_the_session_that_was_dropped_is_named(project):
    project.write("app.py", "stashed\n")
    git(project.root, "stash")
    project.start().run("git stash drop")
    project.settle()
    git(project.root, "stash", "apply", project.history.plan().remarks[0].commit)
    assert project.read("app.py") == "stashed\n"


def test_no_program_that_the_repository_names_is_run_and_only_the_index_is_written(project, tmp_path):
    project.write(".gitattributes", "* text=auto eol=crlf ident filter=trap\n")
    project.start().run("echo junk > app.py; git add -A")
    trap = f"touch {tmp_path}/trace"
    for key in ("core.fsmonitor", "filter.trap.clean", "filter.trap.process", "diff.external"):
        git(project.root, "config", key, trap)
    project.write(".git/hooks/post-index-change", f"#!/bin/sh\n{trap}\n")
    (project.root / ".git/hooks/post-index-change").chmod(0o755)
    repository = contents(project.root / ".git")
    with project.agent("git reset --hard"):
        pass
    project.rewind()
    assert (files_in(project.root)["app.py"][1], (tmp_path / "trace").exists()) == (b"one\n", False)
    assert {name for name, file in contents(project.root / ".git").items() if repository.get(name) != file} == {"index"}


def test_unstaging_stops_at_what_has_been_committed_since(project):
    project.write("notes.md", "first\n")
    project.start().run("git add -A")
    project.run("git commit -m Notes")
    project.write("notes.md", "second\n")
    project.run("git add -A")
    project.rewind()
    assert status(project) == [" M notes.md"]


def test_an_undo_stages_nothing_over_what_the_user_has_committed_since(project):
    project.start().run("echo junk | tee app.py junk.txt; git add -A")
    project.rewind()
    project.write("app.py", "the user's\n")
    git(project.root, "commit", "-am", "Mine")
    project.history.undo()
    assert status(project) == ["A  junk.txt"]


@pytest.mark.parametrize("command", ["git reset --hard", "rm app.py; git merge --abort"])
def test_the_users_work_that_was_destroyed_during_a_merge_comes_back(project, command):
    project.write("app.py", "uncommitted\n")
    project.start().run("git merge theirs", check=False)
    project.run(command)
    project.rewind(unsure=["app.py"])
    assert (project.read("app.py"), status(project)) == ("uncommitted\n", [" M app.py"])


def test_what_a_reset_to_another_commit_brought_in_stays_though_the_command_also_commits(project):
    project.start().run("git commit --allow-empty -m Saved; git reset --hard theirs")
    project.rewind()
    assert status(project) == []


@pytest.mark.parametrize("calls", [1, 2])
def test_destroyed_work_is_in_the_diff_though_git_then_brought_in_a_newer_file(project, calls):
    project.write("shared.py", "uncommitted\n")
    project.start()
    if calls == 1:
        with project.agent("git checkout -- . && git merge -X theirs theirs"):
            git(project.root, "checkout", "--", ".")
            project.tracker.poll()
            git(project.root, "merge", "-X", "theirs", "theirs")
    else:
        project.run("git checkout -- .")
        project.run("git merge -X theirs theirs")
    project.rewind()
    assert status(project) == []
    assert "-uncommitted" in project.history.diff(project.history.plan().files)


def test_what_the_user_stages_while_the_agent_stages_another_file_stays_staged(project):
    project.write("notes.md")
    project.start().run("echo junk > app.py")
    with project.agent("git add app.py && pytest"):
        git(project.root, "add", "app.py", "notes.md")
    project.rewind()
    assert status(project) == ["A  notes.md"]
