"""Puts the stuck report together, in sizes that add up to an 80x24 screen."""

from collections.abc import Iterator

from supervisor.core.reading.labels import short_error
from supervisor.core.reading.open_failure import OpenFailure
from supervisor.core.report.attempts import attempts_in
from supervisor.core.report.causes import causes_of
from supervisor.core.report.trail import NO_CALL, Deed, Trail
from supervisor.core.text import counted, file_name, one_line
from supervisor.core.verdicts import Report

RECENT_TURNS = 12
FAILING_WIDTH = 205
OPTION_WIDTH = 135
NO_GOAL = "(no request from the user was seen)"
TAKE_STOCK = "Stop and tell me what is done, what is left and what is in your way. Then wait for my answer."


def stuck_report(
    rule: str, goal: str, trail: Trail, entry: OpenFailure | None, failing: str, options: tuple[str, ...]
) -> Report:
    """`entry` is the failure that the report is about, if it is about one."""
    last_turn = trail.deeds[-1].turn if trail.deeds else 0
    deeds = trail.since(entry.first_turn - 1 if entry else max(last_turn - RECENT_TURNS + 1, trail.last_gain))
    causes = causes_of(entry, deeds, trail, goal) if entry else []
    choices = dict.fromkeys(
        [*options, *(cause.option for cause in causes if cause.option), *_options_from(deeds), TAKE_STOCK]
    )
    return Report(
        title=f"STUCK REPORT — {rule}",
        goal=goal or NO_GOAL,
        attempts=attempts_in(deeds, entry.mark if entry else ""),
        failing=one_line(failing or (_keeps_failing(entry) if entry else _nothing_fails(deeds)), FAILING_WIDTH),
        options=tuple(one_line(option, OPTION_WIDTH) for option in choices)[:2],
        causes=tuple(cause.evidence for cause in causes if cause.evidence)[:3],
        ignorable=entry is not None,
    )


def _keeps_failing(entry: OpenFailure) -> str:
    failure, line = entry.failure, one_line(short_error(entry.line), 115)
    times = counted(max(entry.count, 1), "time")
    if not (failure.edited_file or failure.tests):
        where = f" (in {file_name(failure.source)})" if failure.source else ""
        return f"{line}{where}. It came {times}, last from {entry.label}."
    how = "always with" if entry.same_line and entry.count > 1 else "last with"
    if failure.edited_file:
        subject = f"Editing {file_name(failure.edited_file)}"
    else:
        subject = entry.name + (f" (with {counted(failure.size - 1, 'other')})" if failure.size > 1 else "")
    return f"{subject} failed {times}" + (f", {how}: {line}" if line else ".")


def _nothing_fails(deeds: list[Deed]) -> str:
    if not deeds:
        return "Nothing has failed."
    edits, again = sum(bool(deed.written) for deed in deeds), sum(not deed.is_new for deed in deeds)
    calls = sum(deed.call is not NO_CALL for deed in deeds)
    changed = f"made {counted(edits, 'edit')}" if edits else "changed no file"
    repeats = f", and {again} showed nothing new" if again else ""
    return f"No one error keeps coming. The last {counted(calls, 'call')} {changed}{repeats}."


def _options_from(deeds: list[Deed]) -> Iterator[str]:
    """For a report that has no one failure to go by."""
    reruns = sum(deed.is_trial and not (deed.is_new or deed.failure) for deed in deeds)
    telling = [deed for deed in deeds[-3:] if deed.failure or deed.is_trial]
    if telling and telling[-1].failure:
        yield "Stop varying the same attempt. Read the last error closely, and tell me what it means before you go on."
    elif reruns > 3:
        yield "Those checks will say nothing new. If the work is done, sum it up and stop; if not, do the next part."
    elif deeds and not any(deed.written for deed in deeds):
        yield "You have looked enough. Say what you found, pick the smallest step that follows from it, and take it."
    else:
        yield "Carry on, but first say in two lines what your next step is and how you will know that it worked."
