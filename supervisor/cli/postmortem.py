"""`supervise report`."""

from pathlib import Path

import click

from supervisor.cli.choosing import chosen_file

CUT_OFF = "The journal ends here: the supervisor was killed, or could write no more"


@click.command(epilog="\b\nExamples:\n  supervise report\n  supervise report 5e1a --last > postmortem.md")
@click.argument("session_id", metavar="[ID|JOURNAL]", required=False)
@click.option("--last", is_flag=True, help="Print only the latest postmortem.")
def report(session_id: str | None, last: bool) -> None:
    """Print a session's postmortems as Markdown.

    There is one for each hold and impasse: the goal, the attempts, the error, its likely causes, what was spent and
    how it ended. ID may be shortened; without it, this folder's latest session is meant, or else the latest of all.
    """
    with chosen_file(session_id) as path:
        click.echo(_report(path, last), nl=False)


def _report(path: Path, only_last: bool) -> str:
    from supervisor.session.catalogue import is_live
    from supervisor.session.journal.episodes import Episodes
    from supervisor.session.journal.postmortem import postmortem
    from supervisor.session.journal.reader import Journal
    from supervisor.session.report_text import printable
    from supervisor.session.wording import counted
    from supervisor.transcripts.errors import FormatError

    if not (journal := Journal(path)).is_journal:
        raise FormatError("it is not a journal. For a transcript, use `supervise audit` or `supervise replay`")
    finder = Episodes()
    episodes = list({each.number: each for row in journal.rows() for each in finder.follow(row)}.values())
    if journal.skipped_lines:
        click.echo(f"supervise: warning: {counted(journal.skipped_lines, 'damaged or unknown line')} skipped", err=True)
    if not episodes:
        return printable(f"Session {journal.header.id} had no hold and no impasse, so it has no postmortem.\n")
    if not episodes[-1].ending and not is_live(journal.header.id):
        episodes[-1].ending = CUT_OFF
    return "\n".join(postmortem(episode, journal.header) for episode in (episodes[-1:] if only_last else episodes))
