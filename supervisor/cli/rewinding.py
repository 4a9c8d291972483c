"""`supervise diff` and `supervise rewind`."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import click

from supervisor.cli.output import print_line
from supervisor.client.catalogue import choose_live_or_ended, live_sessions
from supervisor.client.connection import SessionClient, own_address
from supervisor.client.protocol import Address
from supervisor.core.events import DEFAULT_POINT
from supervisor.core.text import counted
from supervisor.errors import UserError
from supervisor.journal.store import project_root
from supervisor.session import rewinding
from supervisor.text import printable
from supervisor.view import changes as wording
from supervisor.view.printing import moment
from supervisor.view.snapshot import (
    OTHER_RELEASE,
    Changes,
    FileDiff,
    RewindRequest,
    RewindResult,
    Snapshot,
    State,
)
from supervisor.workspace.undo.rewind import History
from supervisor.workspace.undo.store import SnapshotError

SOURCE = "supervise rewind"
DIFF_EXAMPLES = """\b
Examples:
  supervise diff
  supervise diff --list
  supervise diff 5e1a --since start > session.patch"""
REWIND_EXAMPLES = """\b
Examples:
  supervise rewind
  supervise rewind 5e1a --yes
  supervise rewind --since 3 --only notes.md
  supervise rewind --undo"""
LINE_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
HOW_TO_PICK = "An unsure change stays. To take one back, name its file with --only PATH; for all, add --unsure."
MAY_LACK_CHANGES = "The session was killed or could write no more, so the agent's last changes may be missing here."

since_option = click.option(
    "--since",
    metavar="POINT",
    default=DEFAULT_POINT,
    help="progress (default), message, start, or a number from diff --list.",
)
only_option = click.option("--only", metavar="PATH", multiple=True, help="Only this file or folder. Can be repeated.")
unsure_option = click.option("--unsure", is_flag=True, help="Also the changes that may not be the agent's.")


@click.command(epilog=DIFF_EXAMPLES)
@click.argument("session_id", metavar="[ID]", required=False)
@since_option
@click.option("--list", "list_points", is_flag=True, help="List the restore points.")
@only_option
@unsure_option
def diff(session_id: str | None, since: str, list_points: bool, only: tuple[str, ...], unsure: bool) -> None:
    """Print what the agent changed since its last progress.

    Your last message counts instead, if it came later. Piped, the diff is exact, and `git apply -R` accepts it.
    ID may be shortened, or left out for this project's live session, or else its latest.
    """
    session, _, changes = _chosen(session_id, DEFAULT_POINT if list_points else since)
    if list_points:
        _list_points(changes)
        return
    files = _within(changes.files, only, session)
    left = [file for file in files if file.action == "leave" and not file.old_name]
    text = _diff_text(session, changes, [*_picked(files, only, session, unsure=unsure), *left], is_whole=not only)
    print_line(_heading(session, changes), err=True)
    click.echo(text, nl=False)
    for heading, file in wording.by_action(files):
        if not file.can_rewind or file.kind == "staged":
            what = "A rewind would leave alone" if file.action == "leave" else heading
            print_line(f"{what}: {wording.file_words(file)}", err=True)
    for remark in changes.remarks:
        print_line(remark, err=True)


@click.command(epilog=REWIND_EXAMPLES)
@click.argument("session_id", metavar="[ID]", required=False)
@since_option
@only_option
@unsure_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--undo", is_flag=True, help="Take back the last rewind.")
def rewind(session_id: str | None, since: str, only: tuple[str, ...], unsure: bool, yes: bool, undo: bool) -> None:
    """Take back what the agent changed since its last progress.

    It lists the files first, and leaves alone any change that may be someone else's. What it replaces is kept.
    Commits stay. The session must be held, idle or ended, and the agent's own processes are refused.
    ID may be shortened, or left out for this project's live session, or else its latest.
    """
    session, address, changes = _chosen(session_id, since, undo=undo)
    if refusal := _refusal(session, address, changes, undo=undo):
        raise UserError(f"{_name(session)}: {refusal}")
    files = _within(changes.undoable if undo else changes.files, only, session)
    picked = _picked(files, only, session, unsure=unsure)
    is_picked = set(picked).__contains__
    print_line(f"{_name(session)}: the last rewind can be undone." if undo else _heading(session, changes))
    _list([wording.as_picked(file) if is_picked(file) else file for file in files])
    for remark in () if undo else changes.remarks:
        print_line(remark)
    if any(file.is_unsure and not is_picked(file) for file in files):
        print_line(HOW_TO_PICK)
    if not picked and not undo:
        print_line("There is nothing to rewind.")
        return
    print_line(wording.HEAD_MOVED if changes.head_moved else wording.COMMITS_STAY)
    if not yes:
        count = counted(len({file.name for file in picked}), "file")
        _confirm(f"{'Undo the rewind of' if undo else 'Rewind'} {count}?")
    hold_id = session.status.hold.id if session.status.hold else 0
    request = replace(RewindRequest.of(picked, changes, undo=undo), hold_id=hold_id, source=SOURCE)
    result = _carry_out(session, address, request)
    print_line(wording.outcome_of(request, result))
    _end(session, request, result, changes.kept_in if undo and len(picked) < len(files) else "")


def _end(session: Snapshot, request: RewindRequest, result: RewindResult, left_in: str) -> None:
    """Exits with 1 if a file that was to be put back is not. `left_in` holds what an undo did not even try."""
    failed = [file for file in result.files if not file.can_rewind]
    _list(failed)
    if not request.undo:
        print_line(f"To undo: supervise rewind {session.id} --undo")
    elif failed or left_in:
        print_line(
            "The undo stays open for the files that it left." + (f" Their copies are in {left_in}" if left_in else "")
        )
    if failed or left_in:
        sys.exit(1)


def _chosen(session_id: str | None, since: str, *, undo: bool = False) -> tuple[Snapshot, Address | None, Changes]:
    """Gives the session, its address unless it has ended, and its changes without their diffs."""
    session, address = choose_live_or_ended(session_id)
    changes = SessionClient(address).changes(since) if address else rewinding.changes_in(session.id, since)
    if session.was_killed:  # The snapshots are written a moment after the changes.
        problem = changes.problem and f"{changes.problem} {MAY_LACK_CHANGES}"
        changes = replace(changes, problem=problem, remarks=(*changes.remarks, MAY_LACK_CHANGES))
    if changes.problem and not (undo and changes.can_undo):
        raise UserError(f"{_name(session)}: {changes.problem}")
    return session, address, changes


def _refusal(session: Snapshot, address: Address | None, changes: Changes, *, undo: bool) -> str:
    if obstacle := changes.obstacle if address else _obstacle_after_the_end(session):
        return obstacle
    if undo:
        return "" if changes.can_undo else "There is no rewind to undo."
    return changes.refusal


def _names_for(path: str, session: Snapshot) -> set[Path]:
    """A path may be given from the present folder, or as the list shows it."""
    folder = Path(session.cwd).resolve()
    full = Path(os.path.normpath(Path.cwd() / path))
    is_inside = full.is_relative_to(folder) or Path(path).is_absolute()
    return {full.parent.resolve() / full.name, full} if is_inside else {Path(os.path.normpath(folder / path))}


def _path_of(name: str, session: Snapshot) -> Path:
    return Path(session.cwd).resolve() / name


def _within(files: Sequence[FileDiff], only: Sequence[str], session: Snapshot) -> list[FileDiff]:
    """Gives the files that `--only` names or lies above. Refuses a path under which nothing has changed."""
    found: set[FileDiff] = set()
    for path in only:
        tops = _names_for(path, session)
        inside = [file for file in files if any(map(_is_under(file, session), tops))]
        if not inside:
            raise UserError(f"{_name(session)}: {path} is not among the changes since that point.")
        found.update(inside)
    return [file for file in files if file in found or not only]


def _is_under(file: FileDiff, session: Snapshot) -> Callable[[Path], bool]:
    paths = [_path_of(name, session) for name in (file.name, file.old_name) if name]
    return lambda top: any(path.is_relative_to(top) for path in paths)


def _picked(files: Sequence[FileDiff], only: Sequence[str], session: Snapshot, *, unsure: bool) -> list[FileDiff]:
    """An unsure change is picked by its file's own name, and not by a folder above it."""
    named = {each for path in only for each in _names_for(path, session)}
    return [
        file
        for file in files
        if file.can_rewind or (file.is_unsure and (unsure or _path_of(file.name, session) in named))
    ]


def _diff_text(session: Snapshot, changes: Changes, picked: Sequence[FileDiff], *, is_whole: bool) -> str | bytes:
    names = {name for file in picked for name in (file.name, file.old_name) if name}
    folders = tuple(name for name in names if name.endswith("/"))
    unsure = {file.name for file in picked if file.is_unsure}
    # As in git's own diffs, paths start at the root of the repository.
    root = f"{project_root(Path(session.cwd))}/" if session.cwd else ""
    history = History(session.id)
    try:
        steps = [
            replace(step, name=step.path.removeprefix(root)) if root else step
            for step in history.plan(str(changes.since.number), whole_folders=False).files
            if step.name in unsure
            or (step.action != "unsure" and (is_whole or step.name in names))
            or step.name.startswith(folders)
        ]
        return _coloured(history.diff(steps)) if sys.stdout.isatty() else history.patch(steps)
    except SnapshotError as error:
        raise UserError(f"{_name(session)}: {error}.") from None


def _list_points(changes: Changes) -> None:
    print_line(f"{'Point':>5}  {'Time':<16}  {'Files':>5}  What")
    for point in changes.points:
        default = " (default)" if point == changes.since else ""
        what = wording.point_words(point) + default
        print_line(f"{point.number:>5}  {moment(point.at):<16}  {point.files:>5}  {what}")


def _obstacle_after_the_end(session: Snapshot) -> str:
    """Its conversation may have been resumed, and then another session's agent has the files."""
    if own_address():
        return "Refused: this command was started by an agent. Only a person may rewind."
    for other in (live.snapshot for live in live_sessions()):
        outer, inner = sorted((Path(other.cwd), Path(session.cwd)))
        if not inner.is_relative_to(outer):
            continue
        if other.detail == OTHER_RELEASE:
            return f"Session {other.id} is run by another release, and may be at work in that folder. Restart it first."
        if other.state in (State.WORKING, State.UNSUPERVISED):
            return f"The agent of session {other.id} is at work in that folder. Hold it first."
    return ""


def _confirm(question: str) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise UserError("Nothing was changed: there is no terminal to ask on. Add --yes to go ahead.")
    click.confirm(question, abort=True)


def _carry_out(session: Snapshot, address: Address | None, request: RewindRequest) -> RewindResult:
    result = SessionClient(address).rewind(request) if address else rewinding.rewind_ended(session.id, request)
    if result.problem:
        raise UserError(f"{_name(session)}: {result.problem}")
    return result


def _name(session: Snapshot) -> str:
    gone = " (that folder is gone)" if session.cwd and not os.path.isdir(session.cwd) else ""  # noqa: PTH112 (never raises)
    return f"Session {session.id} in {session.cwd or 'an unknown folder'}{gone}"


def _heading(session: Snapshot, changes: Changes) -> str:
    since = f"{wording.since_words(changes)}, at {moment(changes.since.at)}"
    return f"{_name(session)}: {wording.count_words(changes)} since {since}."


def _list(files: Sequence[FileDiff]) -> None:
    for heading, file in wording.by_action(files):
        print_line(f"  {heading:<12} {wording.file_words(file)}")


def _coloured(text: str) -> str:
    """Colours a diff for a terminal, which a file's content must not steer."""
    lines, in_heading = [], False
    for line in printable(text).split("\n")[:-1]:
        in_heading = line.startswith("diff ") or (in_heading and not line.startswith("@@"))
        lines.append(click.style(line, bold=True) if in_heading else click.style(line, fg=LINE_COLOURS.get(line[:1])))
    return "".join(f"{line}\n" for line in lines)
