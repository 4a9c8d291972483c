import os
import shutil
import time

import pytest

from supervisor.workspace import versions
from supervisor.workspace.changes import ignoring, notifications, tree
from supervisor.workspace.changes.tree import Tree
from tests.support.tracked_project import git

pytestmark = pytest.mark.usefixtures("with_and_without_notifications")


class Watcher(Tree):
    def __init__(self, root):
        time.sleep(0.011)  # File times move in ticks.
        super().__init__(root, max_bytes=1000)
        self.work(60)

    def changes(self, named=()):
        self.look([os.path.join(self.root, path) for path in named], wait=True)
        changes = [each for each in self.take_changes() if not versions.is_folder(each.path)]
        return sorted(changes, key=lambda change: change.path)


def write(path, content="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())


def paths(changes):
    return [os.path.relpath(change.path, change.root) for change in changes]


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "repo/src/app.py", "one")
    git(tmp_path / "repo", "init")
    write(tmp_path / "repo/.git/info/exclude", "private.txt")
    write(tmp_path / "repo/.gitignore", "*.gen\n!keep.gen\n/output/\n[z-a]\n\\\n")
    return tmp_path / "repo"


@pytest.fixture
def watcher(root):
    return Watcher(root)


def test_a_write_that_overtakes_a_reading_leaves_both_versions_known(root, watcher, monkeypatch):
    read = versions.read_version

    def overtaken(*arguments):
        monkeypatch.setattr(versions, "read_version", read)
        write(root / "src/app.py", "the whole")
        return read(*arguments)

    write(root / "src/app.py", "")
    monkeypatch.setattr(versions, "read_version", overtaken)
    (edit,) = watcher.changes()
    assert [edit.before.digest, edit.after.digest] == [versions.digest_of(b"one"), versions.digest_of(b"the whole")]


def test_an_edit_and_its_revert_show_in_the_versions(root, watcher):
    write(root / "src/app.py", "two")
    (edit,) = watcher.changes()
    write(root / "src/app.py", "one")
    (revert,) = watcher.changes()
    assert paths([edit, revert]) == ["src/app.py"] * 2
    assert (revert.after, revert.before) == (edit.before, edit.after)
    assert edit.after != edit.before
    assert watcher.changes() == []
    assert watcher.complete


def test_writing_the_same_content_is_no_change(root, watcher):
    write(root / "src/app.py", "one")
    assert watcher.changes() == []


def test_new_moved_and_deleted_files(root, watcher):
    write(root / "docs/deep/new.md", "a\r\n")
    (created,) = watcher.changes()
    assert (created.before, created.crlf) == (None, True)
    (root / "src").rename(root / "lib")
    shutil.rmtree(root / "docs")
    changes = watcher.changes()
    assert paths(changes) == ["docs/deep/new.md", "lib/app.py", "src/app.py"]
    assert [bool(change.after) for change in changes] == [False, True, False]
    write(root / "lib/app.py", "two")
    assert paths(watcher.changes()) == ["lib/app.py"]


def test_in_a_repository_git_alone_says_what_is_ignored(root, watcher):
    for name in ("src/a.gen", "output/a.txt", "private.txt", "src/keep.gen", "vendor/a.go", ".config/a", "run.log"):
        write(root / name)
    assert paths(watcher.changes()) == [".config/a", "run.log", "src/keep.gen", "vendor/a.go"]


def test_a_tracked_file_is_followed_though_a_pattern_matches_it(root):
    for name in ("output/deep/first.txt", "output/later.txt", "output/never.txt"):
        write(root / name)
    git(root, "add", "-f", "output/deep/first.txt")
    watcher = Watcher(root)
    git(root, "add", "-f", "output/later.txt")
    assert watcher.changes() == []
    for name in ("output/deep/first.txt", "output/later.txt", "output/never.txt"):
        write(root / name, "two")
    assert paths(watcher.changes()) == ["output/deep/first.txt", "output/later.txt"]


def test_a_repository_that_is_made_meanwhile_takes_over(root):
    shutil.rmtree(root / ".git")
    write(root / "vendor/a.go")
    watcher = Watcher(root)
    git(root, "init")
    assert watcher.changes() == []
    write(root / "vendor/a.go", "two")
    assert paths(watcher.changes()) == ["vendor/a.go"]


def test_with_no_repository_a_test_runs_droppings_and_ignored_files_are_no_change(root):
    shutil.rmtree(root / ".git")
    watcher = Watcher(root)
    for name in (
        *(".pytest_cache/v/x", "src/__pycache__/a.pyc", ".coverage", "run.log", "node_modules/a/i.js"),
        *("myenv/pyvenv.cfg", "myenv/lib/a.py", "src/a.gen", "output/a.txt", "src/keep.gen"),
    ):
        write(root / name)
    assert paths(watcher.changes()) == ["src/keep.gen"]


def test_with_no_repository_a_source_folder_may_have_an_output_folders_name(root):
    shutil.rmtree(root / ".git")
    watcher = Watcher(root)
    for name in ("internal/log/log.go", "packages/build/a.ts", "packages/ui/build/a.js", "log/dev.txt", "app.db-shm"):
        write(root / name)
    assert paths(watcher.changes()) == ["internal/log/log.go", "packages/build/a.ts"]


@pytest.mark.parametrize("pattern", ["*.c[sx]v", "/src/a.csv  ", "src/**", "**/a.csv", "a.[^b]sv", "a\\.csv", "src/"])
def test_each_form_of_ignore_pattern(root, pattern):
    write(root / ".gitignore", pattern)
    watcher = Watcher(root)
    write(root / "src/a.csv")
    write(root / "b.txt")
    assert paths(watcher.changes()) == ["b.txt"]


def test_work_deep_inside_an_ignored_folder_counts(root):
    write(root / "output/deep/a.gen")
    watcher = Watcher(root / "output/deep")
    write(root / "output/deep/a.gen", "two")
    assert paths(watcher.changes()) == ["a.gen"]


def test_a_new_ignore_file_takes_effect_and_deletes_nothing(root, watcher):
    write(root / "src/.gitignore", "app.py")
    write(root / "src/app.py", "two")
    assert paths(watcher.changes()) == ["src/.gitignore"]


def test_the_ignore_files_above_the_root_count(root):
    watcher = Watcher(root / "src")
    write(root / "src/a.gen")
    write(root / "src/b.py")
    assert paths(watcher.changes()) == ["b.py"]


def test_a_file_that_stops_being_ignored_is_not_new(root):
    write(root / "a.gen")
    write(root / "output/deep/b.txt")
    watcher = Watcher(root)
    write(root / ".gitignore", "")
    assert paths(watcher.changes()) == [".gitignore"]
    write(root / "output/deep/b.txt", "two")
    (change,) = watcher.changes()
    assert change.before is not None


def test_named_files_are_followed_though_ignored_or_outside(root, watcher, tmp_path):
    named = [str(tmp_path / "notes.txt"), str(root / "a.gen"), str(root / "src"), str(root / "missing")]
    write(tmp_path / "notes.txt", "before")
    assert watcher.changes(named) == []
    write(tmp_path / "notes.txt", "after")
    write(root / "a.gen")
    assert {change.path: bool(change.before) for change in watcher.changes(named)} == {named[0]: True, named[1]: False}


def test_fifos_huge_files_and_link_cycles_do_not_hang_it(root, watcher):
    os.mkfifo(root / "pipe")
    (root / "cycle").symlink_to(root)
    with (root / "huge.bin").open("wb") as file:
        file.truncate(50 * 2**30)
    assert paths(watcher.changes(["pipe"])) == ["cycle", "huge.bin"]


def test_a_change_before_the_first_listing_is_found_with_no_earlier_content(root):
    unlisted = Tree(root, max_bytes=1000)
    time.sleep(0.011)
    write(root / "src/app.py", "two")
    assert not unlisted.complete
    unlisted.look(wait=True)
    (change,) = unlisted.take_changes()
    assert change.before.unread == versions.NOT_YET_READ


def test_data_is_listed_and_read_after_the_source_and_hides_nothing(root, monkeypatch):
    monkeypatch.setattr(ignoring, "MAX_ALIKE", 10)
    shutil.rmtree(root / ".git")
    for number in range(30):
        write(root / f"data/{number}/part.bin", "data")
        write(root / f"{number}.csv", "data")
    write(root / "src/a/b/deep.py", "deep")
    write(root / "main.py")
    time.sleep(0.011)
    found, read = [], []
    big = Tree(root, 1000, on_file=found.append, on_content=lambda digest, content: read.append(content))
    big.work(60)
    assert [path.rpartition("/")[2] for path in found[2:]] == ["app.py", "deep.py", *["part.bin"] * 30]
    assert read.index(b"deep") < read.index(b"data")


def test_a_backlog_is_found_later(root, watcher, monkeypatch):
    monkeypatch.setattr(tree, "LOOK_SECONDS", 0)
    monkeypatch.setattr(tree, "QUICK_SCAN_SECONDS", 0)
    for number in range(10):
        write(root / f"src/{number}.py")
    watcher.look()
    assert not watcher.complete
    watcher.work(60)
    assert len(watcher.take_changes()) == 10


def test_nothing_is_missed_when_the_kernels_queue_overflows(root, watcher):
    for number in range(20_000):
        os.utime(root / ("src/app.py", ".gitignore")[number % 2])
    write(root / "src/late.py")
    assert paths(watcher.changes()) == ["src/late.py"]


def test_nothing_is_missed_when_the_watches_run_out(root, monkeypatch):
    monkeypatch.setattr(notifications, "OUR_SHARE", 1e-9)
    watcher = Watcher(root)
    write(root / "src/app.py", "two")
    assert paths(watcher.changes()) == ["src/app.py"]
