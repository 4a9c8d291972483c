"""What the commands that take a session's ID share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from supervisor.cli.options import CommandError


@contextmanager
def plain_errors() -> Iterator[None]:
    from supervisor.session.choice import ChoiceError
    from supervisor.session.remote.client import RemoteError
    from supervisor.session.report_text import printable

    try:
        yield
    except (ChoiceError, RemoteError) as error:
        raise CommandError(printable(str(error))) from None


@contextmanager
def chosen_file(wanted: str | None) -> Iterator[Path]:
    """A session's journal, or the file that the user named. A failure to read it names it."""
    from supervisor.session.choice import choose_journal
    from supervisor.session.report_text import printable
    from supervisor.transcripts.errors import TranscriptError

    with plain_errors():
        path = choose_journal(wanted)
    try:
        yield path
    except TranscriptError as error:
        raise CommandError(printable(f"Could not read {path}: {error}.")) from None
