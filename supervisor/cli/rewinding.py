"""`supervise diff` and `supervise rewind`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from supervisor.cli.options import CommandError, plain_errors
from supervisor.core.text import counted
from supervisor.session import rewinding
from supervisor.session.printing import moment
from supervisor.session.view import Changes, FileDiff, RewindRequest, RewindResult, Snapshot, State
from supervisor.text import printable, printable_line

if TYPE_CHECKING:
    from supervisor.session.ipc.protocol import Address

SOURCE = "supervise rewind"
DIFF_EXAMPLES = """\b
Examples:
  supervise diff
  supervise diff 5e1a > loop.patch"""
REWIND_EXAMPLES = """\b
Examples:
  supervise rewind
  supervise rewind 5e1a --yes
  supervise rewind --undo"""
LINE_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command(epilog=DIFF_EXAMPLES)
@click.argument("session_id", metavar="[ID]", required=False)
def diff(session_id: str | None) -> None:
    """Print what the agent changed since its last progress.

    Your last message counts instead, if it came later. Piped, the diff is exact, and `git apply -R` accepts it.
    ID may be shortened, or left out for this project's live session, or else its latest.
    """
    from supervisor.session.journal.store import project_root
    from supervisor.workspace.rewind import History
    from supervisor.workspace.snapshots import SnapshotError

    session, _, changes = _chosen(session_id)
    # As in git's own diffs, paths start at the root of the repository.
    root = project_root(Path(session.cwd)) if session.cwd else None
    try:
        history = History(session.id)
        files = [
            replace(file, name=file.path.removeprefix(f"{root}/")) if root else file for file in history.plan().files
        ]
        text = _coloured(history.diff(files)) if sys.stdout.isatty() else history.patch(files)
    except SnapshotError as error:
        raise CommandError(printable_line(f"{_name(session)}: {error}.")) from None
    _print(_heading(session, changes), err=True)
    click.echo(text, nl=False)
    for file in changes.files:
        if not file.can_rewind:
            what = "Not covered" if file.action == "not_covered" else "A rewind would leave alone"
            _print(f"{what}: {file.name} ({file.reason})", err=True)


@click.command(epilog=REWIND_EXAMPLES)
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--undo", is_flag=True, help="Take back the last rewind.")
def rewind(session_id: str | None, yes: bool, undo: bool) -> None:
    """Take back what the agent changed since its last progress.

    It lists the files first, and leaves alone any that someone else has changed. Commits stay. The session must be
    held, idle or ended, and the agent's own processes are refused.
    ID may be shortened, or left out for this project's live session, or else its latest.
    """
    session, address, changes = _chosen(session_id, undo=undo)
    if obstacle := changes.obstacle if address else _obstacle_after_the_end(session):
        raise CommandError(printable_line(f"{_name(session)}: {obstacle}"))
    if undo and not changes.can_undo:
        raise CommandError(printable_line(f"{_name(session)}: There is no rewind to undo."))
    files = changes.undoable if undo else changes.files
    _print(f"{_name(session)}: the last rewind can be undone." if undo else _heading(session, changes))
    _list(files)
    names = tuple(file.name for file in files if file.can_rewind)
    if not names and not undo:
        _print("There is nothing to rewind.")
        return
    _print(rewinding.HEAD_MOVED if changes.head_moved else rewinding.COMMITS_STAY)
    if not yes:
        _confirm(f"{'Undo the rewind of' if undo else 'Rewind'} {counted(len(names), 'file')}?")
    hold = session.status.hold
    request = RewindRequest(() if undo else names, undo, hold.id if hold else 0, SOURCE)
    result = _carry_out(session, address, request)
    _print(rewinding.outcome_of(request, result) + ("" if undo else f" To undo: supervise rewind {session.id} --undo"))
    if failed := [file for file in result.files if not file.can_rewind and file.name in names]:
        _list(failed)
        sys.exit(1)


def _chosen(session_id: str | None, *, undo: bool = False) -> tuple[Snapshot, Address | None, Changes]:
    """The session, its address unless it has ended, and its changes without their diffs."""
    from supervisor.session.catalogue import choose_live_or_ended
    from supervisor.session.ipc.client import changes_of

    with plain_errors():
        session, address = choose_live_or_ended(session_id)
        changes = changes_of(address) if address else rewinding.changes_in(session.id)
    if changes.problem and not (undo and changes.can_undo):
        raise CommandError(printable_line(f"{_name(session)}: {changes.problem}"))
    return session, address, changes


def _obstacle_after_the_end(session: Snapshot) -> str:
    """Its conversation may have been resumed, and then another session's agent has the files."""
    from supervisor.session.catalogue import live_sessions
    from supervisor.session.ipc.client import own_address

    if own_address():
        return "Refused: this command was started by an agent. Only a person may rewind."
    for other in (live.snapshot for live in live_sessions()):
        outer, inner = sorted((Path(other.cwd), Path(session.cwd)))
        if inner.is_relative_to(outer) and other.state in (State.WORKING, State.UNSUPERVISED):
            return f"The agent of session {other.id} is at work in that folder. Hold it first."
    return ""


def _confirm(question: str) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise CommandError("Nothing was changed: there is no terminal to ask on. Add --yes to go ahead.")
    click.confirm(question, abort=True)


def _carry_out(session: Snapshot, address: Address | None, request: RewindRequest) -> RewindResult:
    from supervisor.session.ipc.client import send_rewind

    with plain_errors():
        result = send_rewind(address, request) if address else rewinding.rewind_ended(session.id, request)
    if result.problem:
        raise CommandError(printable_line(f"{_name(session)}: {result.problem}"))
    return result


def _name(session: Snapshot) -> str:
    return f"Session {session.id} in {session.cwd or 'an unknown folder'}"


def _heading(session: Snapshot, changes: Changes) -> str:
    changed = counted(len(changes.files), "file") if changes.files else "no file"
    since = f"{rewinding.restore_point(changes)}, at {moment(changes.since)}"
    return f"{_name(session)}: the agent changed {changed} since {since}."


def _list(files: Sequence[FileDiff]) -> None:
    for heading, file in rewinding.by_action(files):
        _print(f"  {heading:<12} {file.name}" + (f" ({file.reason})" if file.reason else ""))


def _coloured(text: str) -> str:
    """For a terminal, which a file's content must not steer."""
    lines, in_heading = [], False
    for line in printable(text).split("\n")[:-1]:
        in_heading = line.startswith("diff ") or (in_heading and not line.startswith("@@"))
        lines.append(click.style(line, bold=True) if in_heading else click.style(line, fg=LINE_COLOURS.get(line[:1])))
    return "".join(f"{line}\n" for line in lines)


def _print(line: str, *, err: bool = False) -> None:
    click.echo(printable_line(line), err=err)
