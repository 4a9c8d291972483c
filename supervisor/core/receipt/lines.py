"""Counts the lines that were added to a file and removed from it, from its contents or from the edits made to it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from supervisor.core.events import Call, CallKind, Step
from supervisor.core.patterns import pattern

Counts = tuple[int, int]
"""Holds the lines added and the lines removed."""

MOST_COMPARISONS = 100_000_000
MOST_HUNKS = 200
SHORTEST_TELLING_LINE = 8

# "*** Update File: src/app.py"
PATCHED_FILE = pattern(r"(?m)^\*\*\* (Add|Update|Delete) File: (.+)\n?")
# "@@ def main():"
HUNK_START = pattern(r"(?m)^@@.*\n?")
# What stands for an edit whose text the log leaves out: "@@\n+change 7\n"
UNTOLD_EDIT = pattern(r"@@\n\+change \d+\n")
# "File created successfully at: a.py", "Successfully created and wrote to new file: a.py"
CREATED = pattern(r"File created|Successfully created|Created file")
# An editor's or a server's own tool for changing a file: "mcp__acp__Write", "mcp__files__edit_file"
EDITING_TOOL = pattern(r"(?i)__(?:multi)?(?:write|edit)(?:_file)?$")
# An argument by which one edit replaces many places: '"replace_all":true'
REPLACES_ALL = pattern(r'"(?:replace_all|replaceAll|allow_multiple)":"?[tT]rue|"expected_replacements":(?!1\b)')


def count_lines(old: Sequence[Hashable], new: Sequence[Hashable]) -> Counts | None:
    """Gives the counts of the shortest diff, or None if finding it would take long."""
    start, end, shorter = 0, 0, min(len(old), len(new))
    while start < shorter and old[start] == new[start]:
        start += 1
    while end < shorter - start and old[-1 - end] == new[-1 - end]:
        end += 1
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if len(old) * len(new) > MOST_COMPARISONS:
        return None
    common = _longest_common(old, new) if old and new else 0
    return len(new) - common, len(old) - common


def _longest_common(old: Sequence[Hashable], new: Sequence[Hashable]) -> int:
    """Gives the length of the longest common subsequence, which difflib does not find. Each old line is one bit."""
    places: dict[Hashable, int] = defaultdict(int)
    for index, line in enumerate(old):
        places[line] |= 1 << index
    row = every_bit = (1 << len(old)) - 1
    for line in new:
        if matches := row & places.get(line, 0):
            row = ((row + matches) | (row - matches)) & every_bit
    return len(old) - row.bit_count()


class Edit(NamedTuple):
    """Says that one piece of a file's text was replaced with another."""

    path: str
    old: str = ""
    new: str = ""
    creates: bool = False
    may_create: bool = False
    deletes: bool = False
    is_whole: bool = False
    """`new` is all that the file now holds."""
    is_exact: bool = True
    """It was made once, just as it is given here."""


def edits_by(step: Step) -> list[Edit]:
    """Lists what a call of an editing tool did, or a patch that was applied through the shell."""
    call = step.call
    patch = call.command if call.kind is CallKind.SHELL else call.new_text
    if "*** Begin Patch" in patch and call.kind is not CallKind.WRITE and not call.old_text:
        return list(_edits_in_patch(patch))
    if call.kind is CallKind.WRITE and call.path:
        return [Edit(call.path, "", call.new_text, creates=bool(CREATED.match(step.output)), is_whole=True)]
    if call.kind is CallKind.EDIT and call.path:
        return [Edit(call.path, call.old_text, call.new_text, is_exact=_is_exact(call))]
    if call.kind is CallKind.OTHER and call.path and EDITING_TOOL.search(call.tool):
        return [Edit(call.path, is_exact=False)]
    return []


def _is_exact(call: Call) -> bool:
    is_a_conflict = "<<<<<<< " in call.old_text  # A merge wrote those lines, and the file never had them before.
    return bool(call.old_text) and not is_a_conflict and not REPLACES_ALL.search(call.arguments)


def _edits_in_patch(patch: str) -> Iterator[Edit]:
    parts = PATCHED_FILE.split(patch.partition("*** End Patch")[0])
    for action, path, body in zip(parts[1::3], map(str.strip, parts[2::3]), parts[3::3], strict=True):
        if action == "Add":
            yield Edit(path, "", _side(body, "+"), creates=True, is_whole=True)
        elif action == "Delete":
            yield Edit(path, deletes=True)
        elif body.startswith("*** Move to: "):
            yield Edit(path, deletes=True)
            yield Edit(body.partition("\n")[0].removeprefix("*** Move to: ").strip(), is_exact=False)
        elif UNTOLD_EDIT.fullmatch(body):
            yield Edit(path, is_exact=False)
        else:
            yield from (Edit(path, _side(hunk, " -"), _side(hunk, " +")) for hunk in HUNK_START.split(body) if hunk)


def _side(hunk: str, marks: str) -> str:
    return "".join(f"{line[1:]}\n" for line in hunk.removesuffix("\n").split("\n") if line[:1] in marks)


class Hunks:
    """Joins the edits of one file, so that a line that was added and then changed counts once."""

    def __init__(self) -> None:
        self.is_new = self.may_be_new = False
        self._hunks: list[tuple[str, str]] | None = []

    def counts(self) -> Counts | None:
        if self._hunks is None:
            return None
        if self.is_new:
            return len(self._hunks[0][1].splitlines()), 0
        each = [count_lines(old.split("\n"), new.split("\n")) for old, new in self._hunks if old != new]
        known = [counts for counts in each if counts]
        if len(known) < len(each):
            return None
        return sum(added for added, _ in known), sum(removed for _, removed in known)

    def lose_track(self) -> None:
        self._hunks = None

    def add(self, edit: Edit) -> None:
        self.is_new |= edit.creates and self._hunks == []
        self.may_be_new |= self.is_new or (edit.may_create and self._hunks == [])
        if edit.is_whole and self.is_new:
            self._hunks = [("", edit.new)]
        elif edit.is_whole or edit.deletes or not edit.is_exact or not self._join(edit.old, edit.new):
            self.lose_track()

    def _join(self, old: str, new: str) -> bool:
        """Takes in an edit, unless it overlaps an earlier one in a way that cannot be followed."""
        if self._hunks is None or len(self._hunks) > MOST_HUNKS:
            return False
        for index, (first, latest) in enumerate(self._hunks):
            if old and old in latest:
                self._hunks[index] = first, latest.replace(old, new, 1)
                return True
        apart = []
        for first, latest in self._hunks:
            if latest.strip() and old.count(latest) == 1:
                old = old.replace(latest, first)
            elif _telling_lines(latest, first) & _telling_lines(old, new):
                return False
            else:
                apart.append((first, latest))
        self._hunks = [*apart, (old, new)]
        return not self.is_new


def _telling_lines(text: str, other: str) -> set[str]:
    """Gives the lines that only the first text has, without those like "}" that are everywhere."""
    lines = set(text.split("\n")) - set(other.split("\n"))
    return {line.strip() for line in lines if len(line.strip()) >= SHORTEST_TELLING_LINE}
