"""`supervise report`."""

import click

from supervisor.cli.options import options_of, settings_of, working_folder
from supervisor.cli.output import warn
from supervisor.client.catalogue import chosen_file, is_live
from supervisor.errors import UserError
from supervisor.host.rounds import Rounds, summary
from supervisor.journal.format import Journal
from supervisor.journal.postmortem import postmortems, stuck_reports
from supervisor.transcripts.audit import holds_in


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

    There is one for each hold, and each impasse that led to none: the report, what was spent and
    how it ended. ID may be shortened; without it, this folder's held or latest session is meant. For any
    agent's transcript, it prints the stuck report at each hold that `audit` finds.
    """
    if task and (session_id or last):
        ctx.fail("--task sums up all of a task's rounds, and takes no ID and no --last.")
    if not (task or session_id or last):
        task = options_of(ctx).task
    if task:
        click.echo(_task_summary(task), nl=False)
        return
    with chosen_file(session_id) as path:
        if not (path.is_file() and (journal := Journal(path)).is_journal):
            click.echo("\n".join(stuck_reports(*holds_in(path, settings_of(ctx)), only_last=last)), nl=False)
            return
        pages = postmortems(journal, is_live(journal.header.id), only_last=last)
    if journal.damage:
        warn(journal.damage)
    click.echo("\n".join(pages), nl=False)


def _task_summary(task: str) -> str:
    stored = Rounds(task, working_folder())
    if not (rounds := stored.all()):
        raise UserError(f"No launch with --task {task!r} is on record in this project.")
    return summary(task, rounds, is_live(rounds[-1].session), stored.is_released)
