import os
import shutil

import pytest

from supervisor.workspace import walking
from supervisor.workspace.tree import TreeWatcher


def write(path, content="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())


def paths(changes):
    return [change.path for change in changes]


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "repo/src/app.py", "one")
    write(tmp_path / "repo/.git/info/exclude", "private.txt")
    write(tmp_path / "repo/.gitignore", "*.gen\n!keep.gen\n/output/\n[z-a]\n\\\n")
    return tmp_path / "repo"


@pytest.fixture
def watcher(root):
    watcher = TreeWatcher(root, scan_seconds=60)
    watcher.prime()
    return watcher


def test_an_edit_and_its_revert_show_in_the_digests(root, watcher):
    write(root / "src/app.py", "two")
    (edit,) = watcher.changes()
    write(root / "src/app.py", "one")
    (revert,) = watcher.changes()
    assert edit.path == revert.path == "src/app.py"
    assert (revert.digest, revert.previous_digest) == (edit.previous_digest, edit.digest)
    assert edit.digest != edit.previous_digest != ""
    assert watcher.changes() == ()
    assert watcher.complete


def test_writing_the_same_content_is_no_change(root, watcher):
    write(root / "src/app.py", "one")
    assert watcher.changes(["src/app.py"]) == ()


def test_new_moved_and_deleted_files(root, watcher):
    write(root / "docs/deep/new.md", "a\r\n")
    (created,) = watcher.changes()
    assert (created.path, created.previous_digest, created.crlf) == ("docs/deep/new.md", "", True)
    (root / "src").rename(root / "lib")
    shutil.rmtree(root / "docs")
    assert [(change.path, bool(change.digest)) for change in watcher.changes()] == [
        ("docs/deep/new.md", False),
        ("lib/app.py", True),
        ("src/app.py", False),
    ]


def test_a_test_runs_droppings_and_ignored_files_are_no_change(root, watcher):
    for name in (
        *(".pytest_cache/v/x", "src/__pycache__/a.pyc", ".coverage", "run.log", "node_modules/a/i.js", ".git/index"),
        *("myenv/pyvenv.cfg", "myenv/lib/a.py", "src/a.gen", "output/a.txt", "private.txt", "src/keep.gen"),
    ):
        write(root / name)
    assert paths(watcher.changes()) == ["src/keep.gen"]


def test_a_source_folder_may_have_an_output_folders_name(root, watcher):
    for name in ("internal/log/log.go", "packages/build/a.ts", "packages/ui/build/a.js", "log/dev.txt", "app.db-shm"):
        write(root / name)
    assert paths(watcher.changes()) == ["internal/log/log.go", "packages/build/a.ts"]


@pytest.mark.parametrize("pattern", ["*.c[sx]v", "/src/a.csv  ", "src/**", "**/a.csv", "a.[^b]sv", "a\\.csv", "src/"])
def test_each_form_of_ignore_pattern(root, pattern):
    write(root / ".gitignore", pattern)
    watcher = TreeWatcher(root, scan_seconds=60)
    watcher.prime()
    write(root / "src/a.csv")
    write(root / "b.txt")
    assert paths(watcher.changes()) == ["b.txt"]


def test_work_deep_inside_an_ignored_folder_counts(root):
    write(root / "output/deep/a.gen")
    watcher = TreeWatcher(root / "output/deep", scan_seconds=60)
    watcher.prime()
    write(root / "output/deep/a.gen", "two")
    assert paths(watcher.changes()) == ["a.gen"]


def test_a_new_ignore_file_takes_effect_and_deletes_nothing(root, watcher):
    write(root / "src/.gitignore", "app.py")
    write(root / "src/app.py", "two")
    assert paths(watcher.changes()) == ["src/.gitignore"]


def test_the_ignore_files_above_the_root_count(root):
    watcher = TreeWatcher(root / "src", scan_seconds=60)
    watcher.prime()
    write(root / "src/a.gen")
    write(root / "src/b.py")
    assert paths(watcher.changes()) == ["b.py"]


def test_hints_reach_ignored_files_and_files_outside(root, watcher, tmp_path):
    outside = tmp_path / "notes.txt"
    write(outside, "before")
    watcher.note([str(outside)])
    assert watcher.changes([str(outside)]) == ()
    write(outside, "after")
    write(root / "a.gen")
    changes = watcher.changes([str(outside), str(root / "a.gen"), "missing", "src", "bad\0name"])
    assert {change.path: bool(change.previous_digest) for change in changes} == {str(outside): True, "a.gen": False}


def test_fifos_huge_files_and_link_cycles_do_not_hang_it(root, watcher):
    os.mkfifo(root / "pipe")
    (root / "cycle").symlink_to(root)
    with (root / "huge.bin").open("wb") as file:
        file.truncate(50 * 2**30)
    assert paths(watcher.changes()) == ["huge.bin"]
    assert set(paths(watcher.changes(["pipe"]))) <= {"pipe"}


def test_out_of_time_it_says_so_and_still_follows_hints(root):
    watcher = TreeWatcher(root, scan_seconds=0)
    watcher.prime()
    write(root / "src/app.py", "two")
    assert paths(watcher.changes(["src/app.py"])) == ["src/app.py"]
    assert not watcher.complete


def test_a_tree_too_large_to_remember_is_incomplete(root, monkeypatch):
    monkeypatch.setattr(walking, "MAX_ENTRIES", 10)
    for number in range(30):
        write(root / f"src/{number}.py")
    watcher = TreeWatcher(root, scan_seconds=60)
    watcher.prime()
    assert watcher.changes() == ()
    assert not watcher.complete
