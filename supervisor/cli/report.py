"""`supervise report`."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click

from supervisor.cli.options import options_of, settings_of
from supervisor.cli.output import warn
from supervisor.client.catalogue import chosen_file, is_live
from supervisor.core.limits import Limits
from supervisor.errors import UserError
from supervisor.host.rounds import Rounds, summary
from supervisor.journal.format import Journal
from supervisor.journal.postmortem import Postmortems, postmortems, stuck_reports
from supervisor.journal.receipts import (
    Receipts,
    judge_transcript,
    receipt_json,
    receipt_markdown,
    receipts_of,
    receipts_of_journal,
)
from supervisor.places import working_folder
from supervisor.transcripts.audit import holds_in


@click.command(
    epilog="\b\nExamples:\n  supervise report\n  supervise report 5e1a --last > postmortem.md\n"
    "  supervise report --task nightly"
)
@click.argument("session_id", metavar="[ID|FILE]", required=False)
@click.option("--last", is_flag=True, help="Print only the latest postmortem.")
@click.option("--json", "as_json", is_flag=True, help="Print only the receipt, as one JSON object.")
@click.option("--task", metavar="NAME", help="Sum up this task's rounds in the current project instead.")
@click.pass_context
def report(ctx: click.Context, session_id: str | None, last: bool, as_json: bool, task: str | None) -> None:
    """Print a session's receipt and postmortems as Markdown.

    The receipt has the changes, the commits, and how each check ended. There is a postmortem for each hold, and for
    each impasse that led to none. ID may be shortened; without it, this folder's held or latest session is meant.
    For any agent's transcript, it prints the receipt, and the stuck report at each hold that `audit` finds.
    """
    if task and (session_id or last):
        ctx.fail("--task sums up all of a task's rounds, and takes no ID and no --last.")
    if as_json and (task or last):
        ctx.fail("--json prints one session's receipt, and takes no --task and no --last.")
    if not (task or session_id or last or as_json):
        task = options_of(ctx).task
    if task:
        click.echo(_task_summary(task), nl=False)
        return
    with chosen_file(session_id) as chosen, _rereadable(chosen) as path:
        if as_json:
            click.echo(json.dumps(receipt_json(receipts_of(path, settings_of(ctx)).session)))
            return
        if not last:
            settings_of(ctx)  # A wrong setting is refused even for a journal, as it is with --json.
        if path.is_file() and (journal := Journal(path)).is_journal:
            pages = _journal_pages(journal, only_last=last)
        else:
            pages = _transcript_pages(path, settings_of(ctx), only_last=last)
    click.echo("\n".join(pages), nl=False)


def _journal_pages(journal: Journal, *, only_last: bool) -> list[str]:
    # This is asked first, so that a session which ends during the reading does not seem cut off.
    was_live = is_live(journal.header.id)
    if only_last:
        pages = postmortems(journal, was_live, only_last=True)
    else:
        found = Postmortems(journal.header)
        pages = _receipt_pages(receipts_of_journal(journal, also=found.follow)) + found.pages(was_live)
    if journal.damage:
        warn(journal.damage)
    return pages


def _transcript_pages(path: Path, settings: Limits, *, only_last: bool) -> list[str]:
    if only_last:
        return stuck_reports(*holds_in(path, settings), only_last=True)
    receipts, holds, mask = judge_transcript(path, settings)
    if holds is None:
        holds, mask = holds_in(path, settings)
    return _receipt_pages(receipts) + stuck_reports(holds, mask)


@contextmanager
def _rereadable(path: Path) -> Iterator[Path]:
    """Gives a copy of what comes through a pipe, since telling a journal from a transcript takes a first reading."""
    if not path.is_fifo():
        yield path
        return
    with tempfile.NamedTemporaryFile() as copy, path.open("rb") as pipe:
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield Path(copy.name)


def _receipt_pages(receipts: Receipts) -> list[str]:
    pages = [receipt_markdown("Receipt", receipts.session)]
    if receipts.task.request != receipts.session.request:
        pages = [receipt_markdown("Receipt for the whole session", replace(receipts.session, last_words=""))]
        pages.append(receipt_markdown("Receipt since the last message", receipts.task))
    return pages


def _task_summary(task: str) -> str:
    stored = Rounds(task, working_folder())
    if not (rounds := stored.all()):
        raise UserError(f"No launch with --task {task!r} is on record in this project.")
    return summary(task, rounds, is_live(rounds[-1].session), stored.is_released)
