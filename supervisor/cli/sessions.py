"""The commands that show sessions: `ls`, `report` and `replay`."""

from __future__ import annotations

import io
import json
import math
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from supervisor.cli.options import checked_ui_options, chosen_file, options_of, settings_of, working_folder
from supervisor.errors import UserError
from supervisor.text import printable, printable_line
from supervisor.view.printing import duration, moment
from supervisor.view.snapshot import OTHER_RELEASE, OUT_OF_REACH, Snapshot

if TYPE_CHECKING:
    from supervisor.journal.replay import Replay
    from supervisor.ui.options import UiOptions

TITLES = ("ID", "STATE", "NEEDS", "AGENT", "INTERN", "NO PROGRESS", "TURNS", "COST", "WATCHERS", "STARTED", "FOLDER")
COLOURS = {"held": "red", "working": "green", "unsupervised": "yellow"}


@click.command(epilog="\b\nExamples:\n  supervise ls\n  supervise ls --json | jq '.[] | select(.state == \"held\").id'")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.option("--all", "-a", "everything", is_flag=True, help="List every ended session, not only the last 20.")
def ls(as_json: bool, everything: bool) -> None:
    """List live sessions, the neediest first, then recent ones."""
    from supervisor.client.catalogue import RECENT, ended_sessions, live_sessions

    live = live_sessions()
    sessions = [*(session.snapshot for session in live), *ended_sessions(live, None if everything else RECENT)]
    if as_json:
        click.echo(json.dumps([_as_json(session) for session in sessions]))
    elif sessions:
        _print_table(sessions)
    else:
        click.echo("No sessions yet. Try: supervise demo")


def _as_json(session: Snapshot) -> dict[str, object]:
    status = session.status
    hold = status.hold
    return {
        "id": session.id,
        "agent": session.agent,
        "cwd": session.cwd,
        "state": session.state.value,
        "needs": session.needs,
        "needs_since": session.needs_since,
        "goal": session.goal or None,
        "intern_mode": status.intern_mode,
        "turns_without_progress": status.since_progress.value,
        "watchers": session.watchers,
        "detached": session.detached,
        "turns": status.turns,
        "tokens": status.tokens,
        "cost_usd": status.cost_usd,
        "unpriced_models": status.unpriced_models,
        "uncounted": status.uncounted,
        "context_tokens": status.context_tokens,
        "context_limit": status.context_limit,
        "started_at": session.started_at,
        "held_for": hold.summary if hold else None,
        "hold_id": hold.id if hold else None,
        "hold_kind": hold.kind.value if hold else None,
        "hold_actions": [action.value for action in hold.actions] if hold else [],
        "flags": [{"step": flag.step, "rule": flag.rule, "summary": flag.summary} for flag in status.flags],
    }


def _print_table(sessions: Sequence[Snapshot]) -> None:
    rows = [[printable_line(cell) for cell in _cells(session)] for session in sessions]
    widths = [max(map(len, column)) for column in zip(TITLES, *rows, strict=True)]
    click.secho("  ".join(map(str.ljust, TITLES, widths)).rstrip(), bold=True)
    for session, row in zip(sessions, rows, strict=True):
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        click.secho(line, fg=COLOURS.get(session.state), dim=session.ended_at is not None)
        for remark in filter(None, (_remark(session), session.goal and f"goal: {session.goal}")):
            click.echo(f"{'':{widths[0]}}  └ {printable_line(remark)}")


def _remark(session: Snapshot) -> str:
    from supervisor.client.catalogue import ENDED_HELD

    if hold := session.status.hold:
        return f"hold {hold.id}: {hold.summary}"
    if session.detail == ENDED_HELD:
        return f"{ENDED_HELD}: supervise report {session.id}"
    if session.detail == OTHER_RELEASE:
        return "restart it to reach it from here"
    return ""


def _state(session: Snapshot) -> str:
    if session.detail in OUT_OF_REACH:
        return session.detail
    return f"{session.state}, detached" if session.detached else session.state.value


def _cells(session: Snapshot) -> tuple[str, ...]:
    status, gauge = session.status, session.status.since_progress
    return (
        session.id,
        _state(session),
        _needs(session),
        session.agent,
        "on" if status.intern_mode else "off",
        f"{gauge.value}/{gauge.limit}" if gauge.limit and status.intern_mode else str(gauge.value),
        str(status.turns),
        status.cost,
        str(session.watchers or "-"),
        f"{duration(time.time() - session.started_at)} ago" if session.started_at else "-",
        _from_home(session.cwd),
    )


def _needs(session: Snapshot) -> str:
    if session.needs and session.needs_since:
        return f"{session.needs}, {duration(time.time() - session.needs_since)}"
    return session.needs or "-"


def _from_home(folder: str) -> str:
    home = os.environ.get("HOME", "/")
    return str("~" / Path(folder).relative_to(home)) if home != "/" and Path(folder).is_relative_to(home) else folder


@click.command(
    epilog="\b\nExamples:\n  supervise report\n  supervise report 5e1a --last > postmortem.md\n"
    "  supervise report --task nightly"
)
@click.argument("session_id", metavar="[ID|FILE]", required=False)
@click.option("--last", is_flag=True, help="Print only the latest postmortem.")
@click.option("--task", metavar="NAME", help="Sum up this task's rounds in the current project instead.")
@click.pass_context
def report(ctx: click.Context, session_id: str | None, last: bool, task: str | None) -> None:
    """Print a session's postmortems as Markdown.

    There is one for each hold and impasse: the goal, the attempts, the error, its likely causes, what was spent and
    how it ended. ID may be shortened; without it, this folder's held or latest session is meant. For any
    agent's transcript, it prints the stuck report at each hold that `audit` finds.
    """
    from supervisor.client.catalogue import is_live
    from supervisor.journal.format import Journal
    from supervisor.journal.postmortem import postmortems, stuck_reports
    from supervisor.transcripts.audit import holds_in

    if task and (session_id or last):
        ctx.fail("--task sums up all of a task's rounds, and takes no ID and no --last.")
    if task := task or (None if session_id or last else options_of(ctx).task):
        click.echo(_task_summary(task), nl=False)
        return
    with chosen_file(session_id) as path:
        if not (path.is_file() and (journal := Journal(path)).is_journal):
            click.echo("\n".join(stuck_reports(*holds_in(path, settings_of(ctx)), only_last=last)), nl=False)
            return
        pages = postmortems(journal, is_live(journal.header.id), only_last=last)
    if journal.damage:
        click.echo(f"supervise: warning: {journal.damage}", err=True)
    click.echo("\n".join(pages), nl=False)


def _task_summary(task: str) -> str:
    from supervisor.client.catalogue import is_live
    from supervisor.host.rounds import Rounds, summary

    stored = Rounds(task, working_folder())
    if not (rounds := stored.all()):
        raise UserError(f"No launch with --task {task!r} is on record in this project.")
    return summary(task, rounds, is_live(rounds[-1].session), stored.is_released)


SECONDS_BEFORE_THE_SCREEN = 0.5
REPLAY_EXAMPLES = """\b
Examples:
  supervise replay
  supervise --strict replay session.jsonl
  supervise replay 5e1a | grep hold"""


@click.command(epilog=REPLAY_EXAMPLES)
@click.argument("source", metavar="[ID|FILE]", required=False)
@click.option("--step", type=click.IntRange(min=0), metavar="N", help="Open at step N, as audit numbers it.")
@click.pass_context
def replay(ctx: click.Context, source: str | None, step: int | None) -> None:
    """Step through a session, or any agent's transcript.

    The arrow keys move by a step, n and b jump between findings, and q leaves. With no terminal, the progress feed is
    printed instead. ID may be shortened; without it, this folder's held or latest session is meant.
    """
    import asyncio

    from supervisor.journal.replay import open_replay

    settings = settings_of(ctx)
    has_a_screen = os.isatty(0) and os.isatty(1)
    with chosen_file(source) as path:
        view = open_replay(path, settings, SECONDS_BEFORE_THE_SCREEN if has_a_screen else math.inf)
    if step is not None and not view.seek_step(step):
        raise UserError(f"The session has no step {step}.")
    if has_a_screen:
        # Textual draws on standard error. As with a live session's screen, it does so in UTF-8 in every locale.
        if isinstance(sys.__stderr__, io.TextIOWrapper):
            sys.__stderr__.reconfigure(encoding="utf-8", errors="replace")
        asyncio.run(_show_replay(view, checked_ui_options(settings)))
    else:
        _print_feed(view)


async def _show_replay(view: Replay, options: UiOptions) -> None:
    import asyncio

    from supervisor.ui.run import run_ui

    reading = asyncio.create_task(view.read_the_rest())
    await run_ui(view, options)
    reading.cancel()


def _print_feed(view: Replay) -> None:
    from supervisor.transcripts.secrets import masked

    for warning in view.warnings:
        click.echo(f"supervise: warning: {warning}", err=True)
    for entry in view.entries:
        when = f"{moment(entry.at)}  " if entry.at else ""
        summary = masked(entry.summary, view.folder())
        click.echo(f"{when}{entry.tone.value:11}  {printable(' '.join(summary.split()))}")
