"""`supervise ls`."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from supervisor.session.view import Snapshot

TITLES = ("ID", "STATE", "AGENT", "INTERN", "NO PROGRESS", "TURNS", "WATCHERS", "STARTED", "FOLDER")
COLOURS = {"held": "red", "working": "green", "unsupervised": "yellow"}


@click.command(epilog="\b\nExamples:\n  supervise ls\n  supervise ls --json | jq '.[] | select(.state == \"held\").id'")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.option("--all", "-a", "everything", is_flag=True, help="List every ended session, not only the last 20.")
def ls(as_json: bool, everything: bool) -> None:
    """List live sessions, held ones first, then recent ones."""
    from supervisor.session.catalogue import RECENT, ended_sessions, live_sessions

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
    return {
        "id": session.id,
        "agent": session.agent,
        "cwd": session.cwd,
        "state": session.state.value,
        "intern_mode": status.intern_mode,
        "turns_without_progress": status.since_progress.value,
        "watchers": session.watchers,
        "turns": status.turns,
        "tokens": status.tokens,
        "started_at": session.started_at,
        "held_for": status.hold.summary if status.hold else None,
    }


def _print_table(sessions: Sequence[Snapshot]) -> None:
    rows = [[_one_line(cell) for cell in _cells(session)] for session in sessions]
    widths = [max(map(len, column)) for column in zip(TITLES, *rows, strict=True)]
    click.secho("  ".join(map(str.ljust, TITLES, widths)).rstrip(), bold=True)
    for session, row in zip(sessions, rows, strict=True):
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        click.secho(line, fg=COLOURS.get(session.state), dim=session.ended_at is not None)
        if remark := _remark(session):
            click.echo(f"{'':{widths[0]}}  └ {_one_line(remark)}")


def _remark(session: Snapshot) -> str:
    from supervisor.session.catalogue import ENDED_HELD

    if hold := session.status.hold:
        return hold.summary
    return f"{ENDED_HELD}: supervise report {session.id}" if session.detail == ENDED_HELD else ""


def _cells(session: Snapshot) -> tuple[str, ...]:
    from supervisor.session.catalogue import NOT_ANSWERING
    from supervisor.session.wording import duration

    status, gauge = session.status, session.status.since_progress
    return (
        session.id,
        NOT_ANSWERING if session.detail == NOT_ANSWERING else session.state.value,
        session.agent,
        "on" if status.intern_mode else "off",
        f"{gauge.value}/{gauge.limit}" if gauge.limit and status.intern_mode else str(gauge.value),
        str(status.turns),
        str(session.watchers or "-"),
        f"{duration(time.time() - session.started_at)} ago" if session.started_at else "-",
        _from_home(session.cwd),
    )


def _from_home(folder: str) -> str:
    home = os.environ.get("HOME", "/")
    return str("~" / Path(folder).relative_to(home)) if home != "/" and Path(folder).is_relative_to(home) else folder


def _one_line(text: str) -> str:
    from supervisor.session.report_text import printable

    return printable(text).replace("\n", " ").replace("\t", " ")
