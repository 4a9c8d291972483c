"""`supervise report`."""

import click

from supervisor.cli.choosing import chosen_file


@click.command(epilog="\b\nExamples:\n  supervise report\n  supervise report 5e1a --last > postmortem.md")
@click.argument("session_id", metavar="[ID|JOURNAL]", required=False)
@click.option("--last", is_flag=True, help="Print only the latest postmortem.")
def report(session_id: str | None, last: bool) -> None:
    """Print a session's postmortems as Markdown.

    There is one for each hold and impasse: the goal, the attempts, the error, its likely causes, what was spent and
    how it ended. ID may be shortened; without it, this folder's held or latest session is meant.
    """
    from supervisor.session.catalogue import is_live
    from supervisor.session.journal.reader import Journal
    from supervisor.session.journal.retelling import postmortems

    with chosen_file(session_id) as path:
        journal = Journal(path)
        pages = postmortems(journal, is_live(journal.header.id))
    if journal.damage:
        click.echo(f"supervise: warning: {journal.damage}", err=True)
    click.echo("\n".join(pages[-1:] if last else pages), nl=False)
