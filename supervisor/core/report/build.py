"""Puts the stuck report together."""

from supervisor.core.reading.labels import short_command, without_folders
from supervisor.core.reading.open_failure import OpenFailure
from supervisor.core.report.attempts import attempts_in
from supervisor.core.report.causes import causes_of
from supervisor.core.report.trail import Deed, Trail
from supervisor.core.text import counted, file_name, one_line
from supervisor.core.verdicts import Report

RECENT_TURNS = 12
FAILING_WIDTH = 210
OPTION_WIDTH = 140
NO_GOAL = "(no request from the user was seen)"
TAKE_STOCK = "Stop and tell me what is done, what is left and what is in your way. Then wait for my answer."
COMMIT_TO_A_PLAN = "You have looked enough. Say what you found, pick the smallest change that follows, and make it."


def stuck_report(
    rule: str, goal: str, trail: Trail, entry: OpenFailure | None, failing: str, options: tuple[str, ...]
) -> Report:
    """`entry` is the failure that the report is about, if it is about one."""
    last_turn = trail.deeds[-1].turn if trail.deeds else 0
    deeds = trail.since(entry.first_turn - 1 if entry else max(last_turn - RECENT_TURNS + 1, trail.last_gain))
    causes = causes_of(entry, deeds, trail) if entry else []
    choices = [*options, *(cause.option for cause in causes)] or _without_a_cause(deeds)
    return Report(
        title=f"STUCK REPORT — {rule}",
        goal=goal or NO_GOAL,
        attempts=attempts_in(deeds, entry.mark if entry else ""),
        failing=one_line(failing or (_keeps_failing(entry) if entry else _nothing_fails(deeds)), FAILING_WIDTH),
        options=tuple(one_line(option, OPTION_WIDTH) for option in [*choices, TAKE_STOCK][:2]),
        causes=tuple(cause.evidence for cause in causes if cause.evidence)[:3],
        ignorable=entry is not None,
    )


def _keeps_failing(entry: OpenFailure) -> str:
    failure, times = entry.failure, counted(max(entry.count, 1), "time")
    line = one_line(without_folders(failure.line), 110)
    if failure.edited_file:
        return f"Edits to {file_name(failure.edited_file)} failed {times}: {line}"
    if not failure.tests:
        return f"{line} ({times}, last from `{short_command(entry.command, 50)}`)"
    others = f" (with {counted(failure.size - 1, 'other')})" if failure.size > 1 else ""
    how = "always with" if entry.same_line and entry.count > 1 else "last with"
    return f"{entry.name}{others} failed {times}" + (f", {how}: {line}" if line else ".")


def _nothing_fails(deeds: list[Deed]) -> str:
    if not deeds:
        return "Nothing has failed."
    edits, again = sum(bool(deed.written) for deed in deeds), sum(not deed.is_new for deed in deeds)
    changed = f"made {counted(edits, 'edit')}" if edits else "changed no file"
    repeats = f", and {again} showed nothing new" if again else ""
    return f"No one error keeps coming. The last {counted(len(deeds), 'call')} {changed}{repeats}."


def _without_a_cause(deeds: list[Deed]) -> list[str]:
    return [COMMIT_TO_A_PLAN] if deeds and not any(deed.written for deed in deeds) else []
