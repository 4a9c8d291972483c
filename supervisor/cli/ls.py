"""`supervise ls`."""

import json
import time
from collections.abc import Sequence

import click

from supervisor.client.catalogue import ENDED_HELD, RECENT, ended_sessions, live_sessions
from supervisor.core.receipt.facts import NO_RECEIPT
from supervisor.text import printable_line
from supervisor.view.printing import duration, from_home
from supervisor.view.receipt import receipt_line
from supervisor.view.snapshot import OTHER_RELEASE, OUT_OF_REACH, Need, Snapshot

TITLES = ("ID", "STATE", "NEEDS", "AGENT", "INTERN MODE", "TURNS", "COST", "WATCHERS", "STARTED", "FOLDER")
COLOURS = {"held": "red", "working": "green", "unsupervised": "yellow"}


@click.command(epilog="\b\nExamples:\n  supervise ls\n  supervise ls --json | jq '.[] | select(.state == \"held\").id'")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.option("--all", "-a", "everything", is_flag=True, help="List every ended session, not only the last 20.")
def ls(as_json: bool, everything: bool) -> None:
    """List live sessions, the neediest first, then recent ones."""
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
        "seen": session.is_seen,
        "wanted": session.wanted or None,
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
        "receipt": _receipt(session) or None,
        "flags": [{"step": flag.step, "rule": flag.rule, "summary": flag.summary} for flag in status.flags],
    }


def _receipt(session: Snapshot) -> str:
    receipt = session.status.receipt
    return session.last_receipt or ("" if receipt == NO_RECEIPT else receipt_line(receipt))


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
    if hold := session.status.hold:
        return f"hold {hold.id}: {hold.summary}"
    if session.detail == ENDED_HELD:
        return f"{ENDED_HELD}: supervise report {session.id}"
    if session.detail == OTHER_RELEASE:
        return "restart it to reach it from here"
    if session.status.turns and (session.ended_at or session.needs is Need.FINISHED):
        return _receipt(session)
    return ""


def _state(session: Snapshot) -> str:
    if session.detail in OUT_OF_REACH:
        return session.detail
    return f"{session.state}, detached" if session.detached else session.state.value


def _cells(session: Snapshot) -> tuple[str, ...]:
    status, gauge = session.status, session.status.since_progress
    count = f"{gauge.value}/{gauge.limit}" if gauge.limit else str(gauge.value)
    return (
        session.id,
        _state(session),
        _needs(session),
        session.agent,
        count if status.intern_mode else "off",
        str(status.turns),
        status.cost,
        str(session.watchers or "-"),
        f"{duration(time.time() - session.started_at)} ago" if session.started_at else "-",
        from_home(session.cwd),
    )


def _needs(session: Snapshot) -> str:
    if session.is_seen:
        return f"{session.needs}, seen"
    if session.needs and session.needs_since:
        return f"{session.needs}, {duration(time.time() - session.needs_since)}"
    return session.needs or "-"
