"""The task loop in an outer harness's state.json."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from supervisor.core.limits import Limits
from supervisor.core.status import ImpasseScore
from supervisor.core.tasks.board import shown, task_key
from supervisor.core.text import counted

NAME_KEYS = ("task", "title", "name")
# The mark before an item of a written list: "- [ ] ", "2. ".
LIST_MARK = re.compile(r"\s*+(?:[-*•]|\d{1,4}[.)])?\s*+(?:\[.\])?")


class Signal(NamedTuple):
    points: int
    reason: str


def check_harness_state(document: Mapping[str, Any], limits: Limits) -> ImpasseScore:
    """Raises ValueError, naming the key, for a document of another shape."""
    if document.get("taskHistory") is None:
        raise ValueError("taskHistory is required, and must be a list of tasks")
    history, completed, briefing = (_names(document, key) for key in ("taskHistory", "completedToday", "briefing"))
    if not history:
        return ImpasseScore(reasons=("taskHistory is empty",))
    done, planned = set(map(task_key, completed)) - {""}, set(map(task_key, briefing)) - {""}
    is_stale = bool(done and planned and done.isdisjoint(planned))
    # A warning alone stays under the limit, so that only repeats break a dev loop.
    warning_points = max(1, min(10, (limits.impasse.alert_at - 1) // 3))
    signals = [Signal(warning_points, warning) for warning in _warnings(history, is_stale)]
    named = [name for name in history if task_key(name)]
    excused = set() if is_stale else done
    signals += _earlier_repeats(named, excused, limits)
    signals += _repeats(named, excused, limits, signals)
    signals.sort(key=lambda signal: -signal.points)
    score = min(sum(signal.points for signal in signals), 100)
    return ImpasseScore.of(score, tuple(signal.reason for signal in signals), len(history), limits.impasse)


def _repeats(named: Sequence[str], done: set[str], limits: Limits, others: Sequence[Signal]) -> list[Signal]:
    key, run = next(groupby(reversed(named), task_key), ("", iter(())))
    repeats = len(list(run))
    if repeats < min(limits.tasks.hold_at, limits.tasks.alarm_at):
        return []
    reason = f'Task "{shown(named[-1])}" selected {repeats} times running'
    if key in done:
        return [Signal(1, f"{reason}, but it is completed")]
    if repeats >= limits.tasks.alarm_at:
        return [Signal(limits.impasse.escalate_at + repeats - limits.tasks.alarm_at, f"{reason} and not completed")]
    room = limits.impasse.escalate_at - 1 - sum(signal.points for signal in others)
    points = max(limits.impasse.alert_at, min(limits.impasse.alert_at + 5 * (repeats - limits.tasks.hold_at), room))
    return [Signal(points, f"{reason} and not completed")]


def _earlier_repeats(named: Sequence[str], done: set[str], limits: Limits) -> list[Signal]:
    """The last task that was selected to the point of alarm and then left unfinished.

    It is an impasse until `lookback` other selections have followed, and stays among the reasons after that.
    """
    runs = [list(run) for _, run in groupby(reversed(named), task_key)]
    selections_since = 0
    for run in runs:
        if selections_since and len(run) >= limits.tasks.alarm_at and task_key(run[0]) not in done:
            points = limits.impasse.alert_at if selections_since < limits.impasse.lookback else 1
            reason = f'Task "{shown(run[0])}" was selected {len(run)} times running, and left unfinished'
            return [Signal(points, reason)]
        selections_since += len(run)
    return []


def _warnings(history: Sequence[str], is_stale: bool) -> Iterator[str]:
    if empty := sum(not task_key(name) for name in history):
        yield f"{counted(empty, 'empty task name')} in taskHistory: the briefing may be broken"
    if is_stale:
        yield "No entry of completedToday is in the briefing: the completed list is stale"


def _names(document: Mapping[str, Any], key: str) -> list[str]:
    entries = document.get(key)
    if key == "briefing" and isinstance(entries, str):
        return [LIST_MARK.sub("", line, count=1) for line in entries.splitlines()]
    if key == "briefing" and isinstance(entries, Mapping):
        entries = entries.get("tasks", entries)
    if not isinstance(entries, list | None):
        raise ValueError(f"{key} must be a list of tasks")
    return [_name(entry, f"{key}[{index}]") for index, entry in enumerate(entries or [])]


def _name(entry: object, where: str) -> str:
    if isinstance(entry, Mapping) and any(key in entry for key in NAME_KEYS):
        entry = next((entry[key] for key in NAME_KEYS if entry.get(key)), "")
    if not isinstance(entry, str | int | None) or isinstance(entry, bool):
        raise ValueError(f"{where} must be a name, or an object with task, title or name")
    return "" if entry is None else str(entry)
