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
from supervisor.errors import UserError
from supervisor.host.rounds import Rounds, summary
from supervisor.journal.format import Journal
from supervisor.journal.postmortem import postmortems, stuck_reports
from supervisor.journal.receipts import Receipts, receipt_json, receipt_markdown, receipts_of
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
        pages = [] if last else _receipt_pages(receipts_of(path, settings_of(ctx)))
        if path.is_file() and (journal := Journal(path)).is_journal:
            pages += postmortems(journal, is_live(journal.header.id), only_last=last)
            if journal.damage:
                warn(journal.damage)
        else:
            pages += stuck_reports(*holds_in(path, settings_of(ctx)), only_last=last)
    click.echo("\n".join(pages), nl=False)


@contextmanager
def _rereadable(path: Path) -> Iterator[Path]:
    """Gives a copy of what comes through a pipe, since the receipt and the reports each read all of it."""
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
