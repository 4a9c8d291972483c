"""Turns a trail of calls into approaches, each in a line, with how it ended."""

from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from supervisor.core.events import CallKind
from supervisor.core.reading.labels import label_of, short_error
from supervisor.core.reading.noise import fingerprint
from supervisor.core.reading.step import Activity
from supervisor.core.report.edits import change_in
from supervisor.core.report.trail import Deed
from supervisor.core.text import counted, file_name, listed, one_line

WIDTH = 76
SHORTEST_ACTION = 40
MOST_ATTEMPTS = 5


class Weight(IntEnum):
    """Where there are too many attempts for the report, the lightest go."""

    ASIDE = 0
    SETBACK = 1
    RETRY = 2
    APPROACH = 3


class Attempt(NamedTuple):
    action: str
    ending: str
    weight: Weight


def attempts_in(deeds: list[Deed], mark: str) -> tuple[str, ...]:
    """`mark` is the failure that the report spells out, so that here it needs few words."""
    times = Counter(_approaches([deed for deed in deeds if deed.activity is not Activity.PLAN] or deeds, mark))
    attempts = [*times, *_looks(deeds)]
    weights = [Weight.APPROACH if times[attempt] > 2 else attempt.weight for attempt in attempts]
    kept = sorted(range(len(attempts)), key=lambda index: (weights[index], index))[-MOST_ATTEMPTS:]
    return tuple(dict.fromkeys(_line(attempts[index], times[attempts[index]]) for index in sorted(kept)))


def _line(attempt: Attempt, times: int) -> str:
    tail = f" ({times} times): {attempt.ending}" if times > 1 else f": {attempt.ending}"
    action = one_line(attempt.action, max(WIDTH - len(tail) - 1, SHORTEST_ACTION))
    return one_line(action + "`" * (action.count("`") % 2) + tail, WIDTH)


def _approaches(deeds: list[Deed], mark: str) -> Iterator[Attempt]:
    """Edits and the check that follows them are one approach."""
    edits: list[Deed] = []
    previous_line: str | None = None
    for deed in deeds:
        is_the_failure = deed.failure is not None and mark in deed.failure.marks
        ending = _ending(deed, mark, previous_line)
        if deed.failure and is_the_failure:
            previous_line = deed.failure.line_of(mark)
        if deed.written and deed.failure and not deed.is_trial:
            yield Attempt(_edited([deed], "Tried to edit"), ending, Weight.APPROACH)
            continue
        edits += [deed] if deed.written else []
        if edits and deed.is_trial and any(other.failure and other.runner == deed.runner for other in deeds):
            yield Attempt(_edited(edits), ending, Weight.APPROACH)
            edits = []
        elif not deed.written and (deed.failure or deed.activity is not Activity.LOOK):
            weight = Weight.RETRY if is_the_failure else Weight.SETBACK if deed.failure else Weight.ASIDE
            yield Attempt(_did(deed), ending, weight)
    yield from (Attempt(_edited([edit]), "not checked", Weight.SETBACK) for edit in edits)


def _ending(deed: Deed, mark: str, previous_line: str | None) -> str:
    failure = deed.failure
    if deed.gain:
        return deed.gain
    if failure is None:
        output = one_line(short_error(deed.output), 40)
        return f'"{output}"' if output else "no output"
    if mark in failure.marks and previous_line is not None:
        line = failure.line_of(mark)
        return "same failure" if fingerprint(line) == fingerprint(previous_line) or not line else short_error(line)
    if not failure.tests:
        return short_error(failure.line)
    return f"{failure.name_of(failure.marks[0])} fails" if failure.size == 1 else f"{failure.size} tests fail"


def _did(deed: Deed) -> str:
    return f"{'Ran' if deed.call.kind is CallKind.SHELL else 'Called'} {label_of(deed.call, 70)}"


def _edited(edits: list[Deed], verb: str = "Edited") -> str:
    names = list(dict.fromkeys(file_name(path) for edit in edits for path in edit.written if path)) or ["files"]
    verb = "Wrote" if verb == "Edited" and edits[-1].call.kind is CallKind.WRITE else verb
    return f"{verb} {listed(names)}{change_in(edits[-1].call) if len(names) == 1 else ''}"


def _looks(deeds: list[Deed]) -> Iterator[Attempt]:
    looks = [deed for deed in deeds if deed.activity is Activity.LOOK and not deed.failure]
    if not looks:
        return
    names = [name for name, _ in Counter(map(_subject, looks)).most_common()]
    again = sum(not deed.is_new for deed in looks)
    ending = counted(len(looks), "look") + (f", {again} at nothing new" if again else "")
    weight = Weight.APPROACH if len(looks) * 2 > len(deeds) else Weight.SETBACK
    yield Attempt(f"Looked at {listed(names, 1 if len(''.join(names[:2])) > 30 else 2)}", ending, weight)


def _subject(look: Deed) -> str:
    return one_line(file_name(look.viewed), 30) if look.viewed else label_of(look.call, 30)
