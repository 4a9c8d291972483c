"""Turns a trail of calls into approaches, each in a line, with how it ended."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from supervisor.core.events import CallKind
from supervisor.core.reading.labels import label_of, without_folders
from supervisor.core.reading.step import Activity
from supervisor.core.report.trail import Deed
from supervisor.core.text import counted, file_name, listed, one_line

WIDTH = 76
MOST_ATTEMPTS = 5


@dataclass(frozen=True, slots=True)
class Attempt:
    action: str
    ending: str
    weight: int
    """Where there are too many for the report, the lightest go."""


def attempts_in(deeds: list[Deed], mark: str) -> tuple[str, ...]:
    """`mark` is the failure that the report spells out, so that here it needs few words."""
    times = Counter(_approaches([deed for deed in deeds if deed.activity is not Activity.PLAN] or deeds, mark))
    lines = list(times)
    if (looks := _looks(deeds)) and looks not in lines:
        lines.append(looks)
    ranked = sorted(range(len(lines)), key=lambda index: (lines[index].weight + (times[lines[index]] > 2), index))
    return tuple(_line(lines[index], times[lines[index]]) for index in sorted(ranked[-MOST_ATTEMPTS:]))


def _line(attempt: Attempt, times: int) -> str:
    tail = (f" ({times} times)" if times > 1 else "") + (f": {attempt.ending}" if attempt.ending else "")
    action = one_line(attempt.action, max(WIDTH - len(tail), 34))
    return one_line(action + "`" * (action.count("`") % 2) + tail, WIDTH + 1)


def _approaches(deeds: list[Deed], mark: str) -> Iterator[Attempt]:
    edits: list[Deed] = []
    seen_before = False
    for deed in deeds:
        ending = _ending(deed, mark, seen_before)
        is_it = bool(deed.failure and mark in deed.failure.marks)
        seen_before = seen_before or is_it
        if deed.written and (deed.is_trial or not deed.failure):
            edits.append(deed)
        if deed.written and not deed.is_trial:
            if deed.failure:
                yield Attempt(_tried_edit(deed), ending, 3)
        elif edits and deed.is_trial and (deed.failure or _checks_edits(deed, deeds)):
            yield Attempt(_edited(edits), ending, 3)
            edits = []
        elif deed.failure or deed.activity is not Activity.LOOK:
            yield Attempt(_did(deed), ending, 2 if is_it else 1 if deed.failure else 0)
    if edits:
        yield from (Attempt(_edited([edit]), "not checked", 2) for edit in edits)


def _checks_edits(deed: Deed, deeds: list[Deed]) -> bool:
    return any(other.failure and other.call.command == deed.call.command for other in deeds)


def _ending(deed: Deed, mark: str, seen_before: bool) -> str:
    failure = deed.failure
    if failure is None:
        output = one_line(without_folders(deed.output), 28)
        return f'"{output}"' if output else "no output"
    if mark in failure.marks and seen_before:
        return "same failure"
    if failure.tests:
        name = one_line(failure.name_of(failure.marks[0]), 30)
        return f"{name} fails" if failure.size == 1 else f"{failure.size} tests fail"
    return one_line(without_folders(failure.line), 40)


def _did(deed: Deed) -> str:
    return f"{'Ran' if deed.call.kind is CallKind.SHELL else 'Called'} {label_of(deed.call, 70)}"


def _tried_edit(deed: Deed) -> str:
    name = file_name(deed.written[0]) or "a file"
    if deed.call.kind is CallKind.SHELL:
        return f"Tried to patch {name} with {label_of(deed.call, 24)}"
    return f"Tried to edit {name}{_detail(deed)}"


def _edited(edits: list[Deed]) -> str:
    names = list(dict.fromkeys(file_name(path) or "files" for edit in edits for path in edit.written))
    return f"Edited {listed(names)}{_detail(edits[-1]) if len(names) == 1 else ''}"


def _detail(deed: Deed) -> str:
    """The first line that the edit adds, or failing that, removes."""
    if deed.call.kind is CallKind.SHELL:
        return f" with {label_of(deed.call, 60)}"
    old, new = ([line.strip() for line in text.split("\n")] for text in (deed.call.old_text, deed.call.new_text))
    added = [line for line in new if line and line not in old]
    if code := [line for line in added if not line.startswith(("#", "//", "/*", "*", "@@"))] or added:
        return f" to `{one_line(code[0], 60)}`"
    removed = [line for line in old if line and line not in new]
    return f" to drop `{one_line(removed[0], 60)}`" if removed else ""


def _looks(deeds: list[Deed]) -> Attempt | None:
    looks = [deed for deed in deeds if deed.activity is Activity.LOOK and not deed.failure]
    if not looks:
        return None
    subjects = Counter(
        file_name(deed.call.path) if deed.call.kind is CallKind.READ else label_of(deed.call, 36) for deed in looks
    )
    names = [name for name, _ in subjects.most_common()]
    again = sum(not deed.is_new for deed in looks)
    ending = counted(len(looks), "look") + (f", {again} at nothing new" if again else "")
    return Attempt(
        f"Looked at {listed(names, 1 if len(names[0]) > 18 else 2)}", ending, 3 if len(looks) * 2 > len(deeds) else 1
    )
