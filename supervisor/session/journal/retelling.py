"""A journal's postmortems, written afresh. Unlike the stored ones, these can say that the journal was cut off."""

from supervisor.session.events import End
from supervisor.session.journal.episodes import Episode, Episodes
from supervisor.session.journal.postmortem import postmortem
from supervisor.session.journal.reader import Journal
from supervisor.session.report_text import printable
from supervisor.transcripts.errors import FormatError

WHY_CUT_OFF = "the supervisor was killed, or could write no more"


def postmortems(journal: Journal, is_live: bool) -> list[str]:
    """With none, one line that says so. Raises a TranscriptError."""
    if not journal.is_journal:
        raise FormatError("it is not a journal. For a transcript, use `supervise audit` or `supervise replay`")
    episodes, has_an_end = _episodes(journal)
    is_cut_off = not (has_an_end or is_live)
    if not episodes:
        return [_none_found(printable(journal.header.id), is_cut_off)]
    if is_cut_off and not episodes[-1].ending:
        episodes[-1].ending = f"Not known. The journal ends here: {WHY_CUT_OFF}"
    return [postmortem(episode, journal.header) for episode in episodes]


def _episodes(journal: Journal) -> tuple[list[Episode], bool]:
    finder, has_an_end = Episodes(), False
    found: dict[int, Episode] = {}
    for row in journal.rows():
        found.update((episode.number, episode) for episode in finder.follow(row))
        has_an_end |= isinstance(row.event, End)
    return list(found.values()), has_an_end


def _none_found(session_id: str, is_cut_off: bool) -> str:
    if is_cut_off:
        return f"The journal of session {session_id} has no hold and no impasse, but it ends early: {WHY_CUT_OFF}.\n"
    return f"Session {session_id} has no postmortem: it has had no hold and no impasse.\n"
