"""A default rewind takes back the agent's changes, and nobody else's."""

import os
import shutil
import stat
import time

import pytest

from supervisor.workspace.changes import authorship, tree
from tests.support.tracked_project import TrackedProject, files_in, git, make_repository, tick

pytestmark = pytest.mark.usefixtures("with_and_without_notifications")

FORMAT_ALL = "find . -name '*.py' | xargs sed -i s/one/formatted/"


@pytest.fixture
def project(project):
    project.write("mine.py", "one\n")
    project.write(".gitignore", ".env\nnode_modules/\n")
    make_repository(project.root)
    return project


@pytest.mark.parametrize(
    ("command", "listed_as"),
    [
        *(
            (command, "unsure")
            for command in ("pytest mine.py", "npm test", "sh missing.sh", "ruff format . && pytest")
        ),
        ("sed -i s/a/b/ other.py; make", "unsure"),
        ("git stash && pytest", "unsure"),
        *((command, None) for command in ("find . -name x", "sed -n 1,5p mine.py", "git branch", "sleep 30")),
    ],
)
def test_what_the_user_saves_during_a_command_stays(project, command, listed_as):
    project.start().run("echo junk > app.py")
    with project.agent(command):
        project.write("mine.py", "saved")
        project.write("notes.md", "created")
    theirs = dict.fromkeys(["mine.py", "notes.md"] if listed_as else [], listed_as)
    assert project.plan() == {"app.py": "restore", **theirs}
    project.rewind()
    assert [project.read(name) for name in ("app.py", "mine.py", "notes.md")] == ["one\n", "saved", "created"]


def test_an_unsure_change_is_taken_back_once_it_is_picked_and_is_kept(project):
    with project.start().agent("make"):
        project.write("mine.py", "generated")
        project.write("other.txt")
    assert not any(file.can_rewind for file in project.rewind(["mine.py"]).files)
    place = project.rewind(unsure=["mine.py"]).kept_in
    assert (project.read("mine.py"), (place / "mine.py").read_text()) == ("one\n", "generated")
    assert project.plan() == {"other.txt": "unsure"}


def test_a_file_that_a_command_writes_and_the_user_then_saves_during_its_tests_stays(project):
    with project.start().agent("sed -i s/one/two/ app.py mine.py && pytest"):
        project.write("app.py", "two\n")
        project.write("mine.py", "two\n")
        project.tracker.poll()
        tick()
        project.write("mine.py", "two\nthe user's\n")
    assert project.plan() == {"app.py": "restore", "mine.py": "unsure"}


def test_a_formatter_that_runs_long_is_unsure(project, monkeypatch):
    monkeypatch.setattr(authorship, "BRIEF_NS", 1)
    project.start().run(FORMAT_ALL)
    assert project.plan() == {"app.py": "unsure", "mine.py": "unsure"}


@pytest.mark.parametrize("command", ["pytest", FORMAT_ALL])
def test_another_sessions_edit_is_not_this_ones(project, command):
    other = TrackedProject(project.root, "feedf00d").start()
    project.start().run("echo junk > app.py")
    with project.agent(command):
        other.run("echo theirs > mine.py")
    other.close()
    assert (project.plan(), other.plan()) == ({"app.py": "restore"}, {"mine.py": "restore"})


@pytest.mark.parametrize("edits", ["", "mine.py"])
def test_what_the_user_saves_at_a_permission_prompt_stays(project, edits):
    call = project.start().begin(FORMAT_ALL, edits=edits)
    project.write("mine.py", "one\nthe user's\n")
    project.tracker.poll(awaits_permission=True)
    tick()
    project.write("mine.py", "formatted\nthe user's\n")
    project.end(call)
    project.rewind()
    assert project.read("mine.py") == ("one\nthe user's\n" if edits else "formatted\nthe user's\n")


@pytest.mark.parametrize("is_huge", [False, True])
def test_a_save_while_the_model_thinks_outlasts_a_formatter_and_its_rewind(project, monkeypatch, is_huge):
    monkeypatch.setattr(tree, "QUICK_SCAN_SECONDS", 0)
    monkeypatch.setattr(tree, "MAX_CHECKED_AT_ONCE", 0 if is_huge else 100)
    for number in range(5):
        project.write(f"part{number}/deep.py", "one\n")
    project.start().write("part4/deep.py", "one\nthe user's\n")
    project.run(FORMAT_ALL)
    project.rewind()
    assert "the user's" in project.read("part4/deep.py")
    assert is_huge or project.read("part4/deep.py") == "one\nthe user's\n"


def test_a_file_that_the_user_saved_twice_and_a_script_then_wrecked_comes_back(project):
    project.write("wreck.py", "import glob\nfor name in glob.glob('m*.py'):\n    open(name, 'w').close()\n")
    project.start()
    for text in ("first", "second"):
        project.write("mine.py", text)
        project.run("python3 -c pass")
    project.run("python3 wreck.py")
    project.rewind()
    assert project.read("mine.py") == "second"


@pytest.mark.parametrize(
    "commands",
    [
        ["mv .env config.txt && sed -i s/1/2/ config.txt"],
        ["mv ../Downloads/data.txt . && sed -i s/1/2/ data.txt"],
        ["mv ~/data.txt between", "mv between last; echo 2 >> last"],
        ["tar --remove-files -czf - .env > all.tgz"],
        ["tar --remove-files -czf all.tgz node_modules"],
        ["cp .env copy.txt", "rm .env"],
        ["tr 1 2 < .env > copy.txt; rm .env"],
        ["ls ../Downloads/* | xargs -I{} mv {} . && sed -i s/1/2/ data.txt"],
        ["python3 -c \"import os; os.rename('.env', 'config.txt'); open('config.txt', 'a').write('2')\""],
    ],
)
def test_the_only_copy_of_something_older_stays_even_if_it_is_picked(project, tmp_path, commands):
    for name in (".env", "node_modules/patched.js", "../Downloads/data.txt", os.path.expanduser("~/data.txt")):  # noqa: PTH111
        project.write(name, "only 1\n")
    project.start()
    for command in commands:
        project.run(command)
    before = files_in(project.root)
    project.rewind(unsure=list(before))
    assert files_in(project.root) == before


def test_a_copy_goes_while_its_original_is_still_there(project):
    project.write(".env", "only 1\n")
    project.start().run("cp .env copy.txt; cat app.py > copy.py; sed -i s/one/two/ app.py")
    assert project.plan() == {"app.py": "restore", "copy.py": "remove", "copy.txt": "remove"}


def test_what_git_tracks_is_covered_whatever_its_folder_is_called(project):
    folders = ("app/log", "tools/build", "vendor", ".config", "dist", "tmp", "node_modules/patched", "venv")
    for folder in folders:
        project.write(f"{folder}/a.py", "one\n")
    git(project.root, "add", "-f", ".")
    at_start = files_in(project.root)
    project.start().run("git ls-files | xargs sed -i s/one/two/")
    assert len(project.rewind().files) == len(folders) + 2
    assert files_in(project.root) == at_start


@pytest.mark.parametrize(
    "commands",
    [
        ["mv server backend"],
        ["git mv server backend && sed -i s/one/two/ backend/main.py && python3 -c pass"],
        ["echo two > server/main.py", "mkdir packages; mv server packages/", "rm packages/server/lib/a.py"],
        ["mv server between", "echo new > between/new.py", "mv between backend", "mv backend/lib backend/shared"],
        ["python3 -c \"import os; os.rename('server', 'backend')\""],
    ],
)
def test_a_renamed_folder_goes_back_whole(project, commands):
    for name in ("main.py", "lib/a.py", ".env", "node_modules/x/index.js"):
        project.write(f"server/{name}", "one\n")
    git(project.root, "add", ".")
    git(project.root, "commit", "-m", "Server")
    at_start, names = files_in(project.root), sorted(project.root.iterdir())
    project.start()
    for command in commands:
        project.run(command)
    renamed, status = files_in(project.root), git(project.root, "status", "--short")
    project.rewind()
    assert (files_in(project.root), sorted(project.root.iterdir())) == (at_start, names)
    assert (project.plan(), git(project.root, "status", "--short")) == ({}, "")
    project.history.undo()
    assert (files_in(project.root), git(project.root, "status", "--short")) == (renamed, status)


def test_the_users_work_in_a_renamed_folder_moves_back_with_it(project):
    project.write("server/main.py", "one\n")
    project.start().run("mv server backend")
    project.write("backend/main.py", "the user's")
    project.write("backend/notes.md", "notes")
    project.rewind()
    assert (project.read("server/main.py"), project.read("server/notes.md")) == ("the user's", "notes")


def test_folders_get_their_modes_back_and_empty_ones_return(project):
    project.write("private/key.txt")
    (project.root / "private/empty").mkdir()
    (project.root / "open").mkdir(0o750)
    (project.root / "private").chmod(0o700)
    project.start().run("rm -r private; chmod 777 open; mkdir -p made/deep")
    project.rewind()
    modes = [stat.S_IMODE((project.root / name).stat().st_mode) for name in ("private", "open")]
    assert (modes, (project.root / "private/empty").is_dir()) == ([0o700, 0o750], True)
    assert not (project.root / "made").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write another user's files")
def test_as_root_a_users_files_stay_that_users(project):
    project.write("private/key.txt")
    for path in (project.root, *project.root.rglob("*")):
        shutil.chown(path, 1234, 4321)
    shutil.chown(project.root / "private/key.txt", 99, 98)
    project.start().run("rm -r private app.py; echo root > app.py; git -c safe.directory=* add -A")
    project.rewind()
    statuses = [(project.root / name).stat() for name in ("app.py", "private", ".git/index", "private/key.txt")]
    assert [(each.st_uid, each.st_gid) for each in statuses] == [*[(1234, 4321)] * 3, (99, 98)]
    assert git(project.root, "-c", "safe.directory=*", "status", "--short") == "?? private/\n"


def test_a_file_that_the_user_saves_after_an_edit_while_its_turn_goes_on_is_theirs(project):
    edit = project.start().begin(edits="app.py")
    project.write("app.py", "two\n")
    project.tracker.end_call(edit.id, time.time_ns())
    with project.agent("pytest"):
        project.write("app.py", "two\nthe user's\n")
    assert project.plan() == {"app.py": "unsure"}


def test_what_a_hook_formats_after_an_edit_is_part_of_that_edit(project):
    edit = project.start().begin(edits="app.py")
    project.write("app.py", "two  \n")
    project.tracker.end_call(edit.id, time.time_ns())
    tick()
    project.write("app.py", "two\n")
    project.end(edit)
    project.rewind()
    assert project.read("app.py") == "one\n"


@pytest.mark.parametrize("command", ["mkdir -p src && pytest", "pytest; touch src", "chmod 755 src; pytest"])
def test_a_command_that_names_only_a_folder_does_not_explain_the_files_in_it(project, command):
    project.write("src/mine.py", "one\n")
    with project.start().agent(command):
        project.write("src/mine.py", "saved")
        project.write("src/notes.md", "created")
    assert project.plan() == {"src/mine.py": "unsure", "src/notes.md": "unsure"}


@pytest.mark.parametrize(
    "command",
    [
        "(cd sub && ls); rm mine.py",
        "cd sub; cd -; rm mine.py",
        "rm {mine,other}.py",
        "source sub/wipe.sh",
        "ls missing 2> mine.py",
        "awk 'BEGIN { print 1 > \"mine.py\" }'",
        "sed -i~ s/one/two/ mine.py",
    ],
)
def test_a_write_that_a_command_does_not_plainly_show_can_still_be_picked(project, command):
    project.write("sub/wipe.sh", "rm mine.py\n")
    project.start().run(command, check=False)
    project.rewind(unsure=["mine.py"])
    assert project.read("mine.py") == "one\n"


@pytest.mark.parametrize("again", ["mv server backend", "mv server api", "echo two > server/main.py"])
def test_a_folder_that_was_moved_back_can_be_changed_and_rewound_again(project, again):
    project.write("server/main.py", "one\n")
    project.write("server/.env")
    at_start = files_in(project.root)
    project.start().run("mv server backend")
    project.run("echo junk > backend/main.py")
    project.rewind()
    project.run(again)
    changed = files_in(project.root)
    assert [file.can_rewind for file in project.rewind().files] == [True]
    assert (files_in(project.root), project.plan()) == (at_start, {})
    project.history.undo()
    assert files_in(project.root) == changed


def test_a_folder_that_the_agent_renamed_and_renamed_back_is_no_change(project):
    project.write("server/main.py", "one\n")
    project.start().run("mv server aside")
    project.run("mv aside server")
    assert project.plan() == {}


def test_the_users_save_in_a_folder_that_was_once_moved_back_is_named(project):
    project.write("server/main.py", "one\n")
    project.start().run("mv server backend")
    project.rewind()
    project.say()
    project.run("echo junk > server/main.py")
    project.write("server/main.py", "the user's")
    assert project.plan() == {"server/main.py": "leave"}


@pytest.mark.parametrize(
    "commands",
    [
        ["mv server backup", "mkdir server; echo new > server/main.py"],
        ["mv server backup && cp -r backup server", "echo junk > server/main.py"],
        ["mv server backend", "git add -A", "git reset --hard"],
        ["rm -r server", "mv docs server"],
        ["mv server old", "mv docs server"],
        ["mv server between; mv docs server; mv between docs"],
        ["mv server between", "mv docs server", "mv between docs"],
        ["mv server between; mkdir server; mv between server/inner"],
        ["mkdir made; echo new > made/new.py", "mv made renamed"],
    ],
)
def test_two_folders_that_have_had_one_name_both_go_back(project, commands):
    for name in ("server/main.py", "server/lib/a.py", "docs/guide.md"):
        project.write(name, name)
    git(project.root, "add", ".")
    git(project.root, "commit", "-m", "Folders")
    at_start = files_in(project.root)
    project.start()
    for command in commands:
        project.run(command)
    changed = files_in(project.root)
    project.rewind()
    assert (files_in(project.root), project.plan()) == (at_start, {})
    if changed != at_start:
        project.history.undo()
        assert files_in(project.root) == changed
        project.rewind()
        assert files_in(project.root) == at_start


def test_a_renamed_folder_that_cannot_go_back_whole_is_named_if_something_stays_in_it(project):
    project.write("server/main.py", "one\n")
    project.write("server/other.py")
    project.write("server/.env", "only")
    project.start().run("mv server backup; mkdir server; echo new > server/main.py")
    project.rewind()
    assert (project.read("server/main.py"), project.read("backup/.env")) == ("one\n", "only")
    assert project.plan() == {"backup/": "leave"}


def test_a_file_that_was_ignored_only_under_the_old_name_goes_back_with_its_folder(project):
    project.write(".gitignore", "/server/dist/\n")
    project.write("server/main.py")
    project.write("server/dist/out.js", "built")
    project.start().run("mv server backend")
    assert project.plan() == {"backend/": "move_back"}
    project.rewind()
    assert (project.read("server/dist/out.js"), project.plan()) == ("built", {})


def test_a_word_that_is_echoed_into_a_file_is_not_that_files_source(project):
    project.start().run("echo .env >> app.py; echo mine.py > list.txt; touch .env")
    project.run("echo .env >> app.py; rm .env")
    assert project.plan()["app.py"] == "restore"


def test_a_file_with_the_longest_name_is_kept(project):
    project.start().run(f"echo junk > {'n' * 255}")
    assert (project.rewind().kept_in / ("n" * 255)).read_text() == "junk\n"
