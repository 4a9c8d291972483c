"""An audit for people to read. Every cell is `Text`, because file names and summaries are not ours."""

import io
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from supervisor.core.spend import dollars
from supervisor.core.text import counted, listed
from supervisor.text import printable_line
from supervisor.transcripts.audit import Audit
from supervisor.transcripts.open import PLAIN_TEXT

_MOST_FINDINGS = 10
_ACTION_STYLES = {"hold": "bold red", "nudge": "yellow", "flag": "magenta"}
_WIDTH_WHEN_PIPED = 160
_NARROW = 60
# In seconds. A log that counts in milliseconds would be dated thousands of years on.
_LATEST_DATE = 1e10


class _Row(NamedTuple):
    """A finding or a flag."""

    step: int
    action: str
    rule: str
    summary: str


def print_table(audits: Sequence[Audit], passed_over: int, options: Sequence[str]) -> None:
    """The costliest sessions come last, next to the totals. `options` go into each replay command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_WHEN_PIPED
    for audit in sorted((each for each in audits if each.findings or each.flags), key=_cost):
        console.print(Text(_title(audit), "bold"), no_wrap=True, overflow="ellipsis")
        console.print(Text(f"  {_overview(audit)}", "dim"))
        _print_indented(console, (_stacked if console.width < _NARROW else _findings)(_rows(audit)))
        console.print(Text(f"  {_replay_command(audit, options)}", "cyan"), soft_wrap=True)
        console.print()
    for note in (note for audit in audits for note in _notes(audit)):
        console.print(note, soft_wrap=True)
    for line in _totals([each for each in audits if not each.error], passed_over):
        console.print(Text(line))


def _title(audit: Audit) -> str:
    goal = printable_line(" ".join(audit.goal.split()) or audit.file.name)
    if not 0 < audit.started_at < _LATEST_DATE:
        return goal
    return f"{time.strftime('%Y-%m-%d %H:%M', time.localtime(audit.started_at))}  {goal}"


def _replay_command(audit: Audit, options: Sequence[str]) -> str:
    """It opens at the first hold, or else at the first finding or flag."""
    rows = _rows(audit)
    first = next((row for row in rows if row.action == "hold"), rows[0])
    file = str(audit.file)
    if file.startswith("-"):
        file = f"./{file}"
    return printable_line(shlex.join(["supervise", *options, "replay", "--step", str(first.step), file]))


def _rows(audit: Audit) -> list[_Row]:
    rows = [_Row(each.step, each.action, each.rule, each.summary) for each in audit.findings]
    rows += [_Row(each.step, "flag", each.rule, each.summary) for each in audit.flags]
    return sorted(rows, key=lambda row: row.step)


def _print_indented(console: Console, table: Table) -> None:
    """Without the spaces that pad each line, which would wrap if the window narrowed."""
    for segments in console.render_lines(table, console.options.update_width(max(console.width - 2, 1)), pad=False):
        line = Text.assemble("  ", *((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def _cost(audit: Audit) -> tuple[bool, int, int]:
    return audit.count("hold") > 0, audit.after_hold.turns, len(audit.findings)


def _overview(audit: Audit) -> str:
    overview = f"{audit.format}, {counted(audit.steps, 'step')}"
    if audit.spent.cost_usd is not None:
        overview += f", {dollars(audit.spent.cost_usd, audit.cost_is_partial)}"
    if audit.loops_usd:
        overview += f" ({dollars(audit.loops_usd)} in loops)"
    return f"{overview}; {_spent([audit])} after the first hold" if audit.count("hold") else overview


def _findings(findings: Sequence[_Row]) -> Table:
    table = Table(
        Column("Step", justify="right", no_wrap=True),
        Column("Action", no_wrap=True),
        Column("Rule", no_wrap=True),
        Column("Why", overflow="fold"),
        box=None,
        pad_edge=False,
        header_style="underline",
    )
    shown = _most_telling(findings)
    for finding in shown:
        action = Text(finding.action, _ACTION_STYLES[finding.action])
        table.add_row(
            str(finding.step), action, Text(printable_line(finding.rule)), Text(printable_line(finding.summary))
        )
    if hidden := len(findings) - len(shown):
        table.add_row("", "", "", _more(hidden))
    return table


def _stacked(findings: Sequence[_Row]) -> Table:
    """Beside three columns, a reason would get a word a line."""
    table = Table.grid(Column(overflow="fold"))
    shown = _most_telling(findings)
    for finding in shown:
        action = (finding.action, _ACTION_STYLES[finding.action])
        table.add_row(Text.assemble(f"Step {finding.step}: ", action, f", {printable_line(finding.rule)}"))
        table.add_row(Text(printable_line(finding.summary)))
    if hidden := len(findings) - len(shown):
        table.add_row(_more(hidden))
    return table


def _more(hidden: int) -> Text:
    return Text(f"and {hidden} more; --json lists them all", "dim")


def _most_telling(findings: Sequence[_Row]) -> list[_Row]:
    """The first few, and the first hold wherever it is."""
    holds = [position for position, finding in enumerate(findings) if finding.action == "hold"]
    return [each for position, each in enumerate(findings) if position < _MOST_FINDINGS or position in holds[:1]]


def _notes(audit: Audit) -> Iterator[Text]:
    name = _name(audit.file)
    if audit.error:
        yield Text(f"Could not read {name}: {printable_line(str(audit.error))}", "red")
    if audit.format == PLAIN_TEXT:
        yield Text(f"{name}: no steps, as it is empty or plain text. `supervise check` judges wording.", "dim")
    if audit.lacks_results:
        yield Text(f"{name}: the log has no results of its calls, so a failure would not show", "yellow")
    if audit.skipped_lines:
        yield Text(f"{name}: skipped {counted(audit.skipped_lines, 'line')} that did not parse", "dim")
    if audit.faulty_rules:
        yield Text(
            f"{name}: findings may be missing, as {', '.join(sorted(audit.faulty_rules))} raised an error", "red"
        )


def _totals(audits: Sequence[Audit], passed_over: int) -> Iterator[str]:
    steps = sum(audit.steps for audit in audits)
    others = f" Passed over {counted(passed_over, 'file')} of other JSON." if passed_over else ""
    yield f"Read {counted(len(audits), 'transcript')} with {counted(steps, 'step')}.{others}"
    holds, nudges = (sum(audit.count(action) for audit in audits) for action in ("hold", "nudge"))
    if holds or nudges:
        alone = sum(not audit.findings for audit in audits)
        counts = f"{counted(holds, 'hold')} and {counted(nudges, 'nudge')}"
        yield f"{counts}; {counted(alone, 'transcript')} left alone."
    elif steps and not any(audit.lacks_results for audit in audits):
        yield "It would not have stepped in."
    if flags := sum(len(audit.flags) for audit in audits):
        yield f"It would have raised {counted(flags, 'flag')}."
    if holds:
        yield f"{_spent(audits)} came after a first hold."
    yield from _costs(audits)


def _costs(audits: Sequence[Audit]) -> Iterator[str]:
    costs = [audit.spent.cost_usd for audit in audits if audit.spent.cost_usd is not None]
    unpriced = [audit for audit in audits if audit.unpriced_models]
    if costs:
        in_loops = sum(audit.loops_usd for audit in audits)
        loops = f" The loops cost {dollars(in_loops)} of that." if in_loops else ""
        yield f"Cost at list price: {dollars(sum(costs), any(audit.cost_is_partial for audit in audits))}.{loops}"
        if uncounted := sorted({what for audit in audits for what in audit.uncounted}):
            yield f"The logs do not show the whole cost of {listed(uncounted, len(uncounted))}."
    if unpriced:
        models = listed(sorted({model for audit in unpriced for model in audit.unpriced_models}), 3)
        yield f"No price is known for {models}, in {counted(len(unpriced), 'transcript')}."


def _spent(audits: Sequence[Audit]) -> str:
    turns = counted(sum(audit.after_hold.turns for audit in audits), "turn")
    tokens = sum(audit.after_hold.tokens for audit in audits)
    return f"{turns} and {counted(tokens, 'token')}" if tokens else turns


def _name(file: Path) -> str:
    home = Path.home()
    return printable_line(f"~/{file.relative_to(home)}" if file.is_relative_to(home) else str(file))
