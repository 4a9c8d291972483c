"""Keeps the net change to each file over a stretch of work, and what the edits did to tests."""

from dataclasses import dataclass, field

from supervisor.core.analysis.weakening import TEST_NAME
from supervisor.core.events import FileChange
from supervisor.core.patterns import CuedPattern, pattern
from supervisor.core.receipt.facts import ChangedFile
from supervisor.core.receipt.lines import Counts, Edit, Hunks
from supervisor.core.text import file_name, one_line

MOST_FILES = 2000
GO_HELPER = "func test"
"""Go runs only the functions whose names begin with a capital."""

# The last part of a path: "app.py" in "src/app.py"
FILE_NAME = pattern(r"(?<![\w.-])[\w.-]{1,100}\.[a-zA-Z]{1,5}\b")
# A file of tests, and not a fixture or a helper beside one: "test_sums.py", "sums_test.go", "sums.spec.ts"
FILE_OF_TESTS = pattern(r"(?:^|/)test_\w+\.py$|[_.](?:test|spec)\.\w+$|Tests?\.(?:java|kt|cs|swift|php)$")
# A mark that skips a test wherever it runs: "@pytest.mark.skip(", "it.skip('adds'", "#[ignore]"
SKIP_MARK = CuedPattern(
    r"(?m)^[ \t]*(?:@pytest\.mark\.(?:skip|xfail)\b|@unittest\.skip\(|#\[ignore|@Disabled\b|@Ignore\b"
    r"""|(?:(?:it|test|describe)\.skip|xit|xdescribe)\(['"`])""",
    ("skip", "xfail", "ignore", "disabled", "xit(", "xdescribe("),
)
# The name that follows such a mark: "def test_add", or the rest of "it.skip('adds'"
SKIPPED_NAME = pattern(r"""(?<=['"`])([^'"`\n]+)|(?s:.{0,400}?)\b(?:def|fn|void|fun|class) (\w+)""")


@dataclass
class _File:
    first: str | None = None
    """This is its digest before its first change, where the disk was watched. It is empty if there was no file."""
    latest: str | None = None
    base: str | None = None
    """The agent's latest run of changes began from this digest. Someone else's change ends such a run."""
    earlier_runs: Counts | None = (0, 0)
    this_run: Counts | None = (0, 0)
    is_the_agents: bool = False
    was_rewound: bool = False
    hunks: Hunks = field(default_factory=Hunks)
    tests: dict[str, str] = field(default_factory=dict)
    """It maps a test's name to "skipped" or "removed"."""


class ChangedFiles:
    """Follows the files from what the disk shows, or else from the edits in a transcript."""

    def __init__(self) -> None:
        self.is_partial = False
        self._files: dict[str, _File] = {}
        self._counted: dict[str, ChangedFile] = {}
        self._new_tests: set[str] = set()
        self._rewound: set[str] = set()
        self._written_by_commands: set[str] = set()
        """It has the names of the files that a command was given to write, whose lines no later edit can tell."""
        self._may_any_be_written = False

    def __contains__(self, path: str) -> bool:
        return path in self._counted and not self._counted[path].is_unsure

    @property
    def paths(self) -> list[str]:
        return list(self._counted)

    def listed(self) -> tuple[ChangedFile, ...]:
        return tuple(self._counted.values())

    def changed_tests(self) -> tuple[str, ...]:
        found = []
        # Every turn asks, and few files are deleted or have a test changed.
        suspects = [path for path, file in self._files.items() if file.tests or file.latest == ""]
        contents = {file.latest for file in self._files.values()} if suspects else set()
        for path in filter(self.__contains__, suspects):
            file = self._files[path]
            if file.first and file.latest == "" and file.first not in contents and FILE_OF_TESTS.search(path):
                found.append(f"{path} deleted")
            for name, what in file.tests.items():
                if what == "skipped":
                    found.append(f"{name} skipped in {file_name(path)}")
                elif name not in self._new_tests:
                    found.append(f"{name} removed from {file_name(path)}")
        return tuple(found)

    def note_on_disk(self, change: FileChange, by_an_edit: bool = False) -> None:
        if not (file := self._file(change.path)):
            return
        if not by_an_edit:
            file.hunks.lose_track()
        if file.first is None:
            file.first = change.previous_digest
        if file.latest != change.previous_digest or file.base is None:
            file.earlier_runs, file.this_run = _sum(file.earlier_runs, file.this_run), (0, 0)
            file.base = change.previous_digest
        file.latest = change.digest
        if change.is_unsure:
            file.base = None
        else:
            file.is_the_agents = True
            file.this_run = (0, 0) if change.digest == file.base else change.lines_since.get(file.base)
        if file.latest == file.first:
            self._forget(change.path)
        else:
            self._count(change.path, _sum(file.earlier_runs, file.this_run))

    def note_edit_on_disk(self, edit: Edit) -> None:
        """Counts a file's lines from its edits where the disk gave no count, as for a file that git ignores."""
        if file := self._files.get(edit.path):
            file.hunks.add(edit._replace(creates=file.first == ""))
            self._count(edit.path, _sum(file.earlier_runs, file.this_run) or file.hunks.counts())

    def note_edit(self, edit: Edit) -> None:
        """Takes an edit's word for what changed, where the disk is not watched."""
        if not (file := self._file(edit.path)):
            return
        is_written = self._may_any_be_written or file_name(edit.path) in self._written_by_commands
        if is_written and not file.is_the_agents and not edit.creates:
            edit = edit._replace(is_exact=False)
        file.is_the_agents = True
        file.hunks.add(edit)
        counts = file.hunks.counts()
        if (edit.deletes and file.hunks.may_be_new) or (counts == (0, 0) and not file.hunks.is_new):
            self._forget(edit.path)
        else:
            self._count(edit.path, counts)

    def note_command(self, words: str | None, deletes: bool) -> None:
        """Gives up the lines of the files that a writing command names in these words, or of all if it names none."""
        for path in self.paths:
            if words is None or file_name(path) in words:
                self.note_edit(Edit(path, deletes=deletes, is_exact=False))
        self._may_any_be_written |= words is None
        if words and len(self._written_by_commands) < MOST_FILES:
            self._written_by_commands.update(FILE_NAME.findall(words))

    def note_tests_in(self, edit: Edit) -> None:
        """Notes the tests that an edit skips or removes. One that gives way to another may only have been renamed."""
        old, new = _test_names(edit.old), _test_names(edit.new)
        self._new_tests |= new - old
        if not (file := self._files.get(edit.path)):
            return
        skipped_before, skipped = _skipped_names(edit.old), _skipped_names(edit.new)
        for name in skipped_before - skipped:
            file.tests.pop(name, None)
        if not new - old and FILE_OF_TESTS.search(edit.path):
            file.tests |= {name: "removed" for name in sorted(old - new) if name not in edit.new}
        if edit.old:
            file.tests |= {name: "skipped" for name in sorted(skipped - skipped_before) if name in edit.old}

    def note_rewind(self, change: FileChange, undo: bool) -> None:
        if change.path not in self._files and change.path not in self._rewound:
            return
        self._rewound.add(change.path)
        if file := self._files.get(change.path):
            file.was_rewound = not undo
            file.tests.clear()
        self.note_on_disk(change)

    def note_unmeasured_rewind(self, path: str, is_gone: bool) -> None:
        """Notes a rewind whose effect on the file's lines was not measured."""
        if not (file := self._files.get(path)):
            return
        if is_gone and file.first == "":
            self._forget(path)
            return
        file.was_rewound, file.this_run = True, None
        file.tests.clear()
        self._count(path, None)

    def _file(self, path: str) -> _File | None:
        if path not in self._files and len(self._files) >= MOST_FILES:
            self.is_partial = True
            return None
        return self._files.setdefault(path, _File())

    def _count(self, path: str, counts: Counts | None) -> None:
        file = self._files[path]
        added, removed = counts if counts and file.is_the_agents else (None, None)
        self._counted[path] = ChangedFile(path, added, removed, not file.is_the_agents, file.was_rewound)

    def _forget(self, path: str) -> None:
        del self._files[path]
        self._counted.pop(path, None)


def _sum(one: Counts | None, other: Counts | None) -> Counts | None:
    return (one[0] + other[0], one[1] + other[1]) if one and other else None


def _test_names(text: str) -> set[str]:
    found = TEST_NAME.finditer(text)
    return {one_line(match[1] or match[2], 80) for match in found if not match[0].startswith(GO_HELPER)}


def _skipped_names(text: str) -> set[str]:
    names = (SKIPPED_NAME.match(text, mark.end()) for mark in SKIP_MARK.finditer(text))
    return {one_line(name[1] or name[2], 80) for name in names if name}
