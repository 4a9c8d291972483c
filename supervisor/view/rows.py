"""Builds a session's row of the inbox, once for the board and the web page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from supervisor.view.marks import SESSION_MARKS, Mark, finish_mark, standing
from supervisor.view.needs import reason
from supervisor.view.receipt import receipt_line
from supervisor.view.snapshot import Need, Snapshot, State

SHORT_ID = 4
KILLED = "was killed"


@dataclass(frozen=True, slots=True)
class InboxRow:
    """Says who a session is, and what it wants."""

    project: str
    short_id: str
    """This is empty unless another row has the same project."""
    mark: Mark
    reason: str
    """These few words give the state: "needs permission"."""
    detail: str
    """This is the command that awaits permission, the question, or the receipt in a line."""
    is_quiet: bool
    """The user has seen its finish, or it has ended."""
    since: float | None
    """Its wait began then, or it ended then."""

    @property
    def name(self) -> str:
        return f"{self.project} {self.short_id}".strip()


def rows_of(sessions: Sequence[Snapshot]) -> list[InboxRow]:
    projects = Counter(map(_project, sessions))
    return [row_of(session, has_twin=projects[_project(session)] > 1) for session in sessions]


def row_of(session: Snapshot, *, has_twin: bool = False) -> InboxRow:
    return InboxRow(
        project=_project(session),
        short_id=session.id[:SHORT_ID] if has_twin else "",
        mark=finish_mark(session) if has_finished(session) else SESSION_MARKS[standing(session)],
        reason=_reason(session),
        detail=_detail(session),
        is_quiet=session.is_seen or session.state is State.ENDED,
        since=session.ended_at or session.needs_since,
    )


def has_finished(session: Snapshot) -> bool:
    """Says whether it is live and has handed its work back, so that its receipt is what there is to see."""
    return standing(session) == Need.FINISHED


def tally(sessions: Sequence[Snapshot]) -> tuple[str, str]:
    """Says how many sessions need the user, and then how many there are: "2 need you", "5 live, 1 ended"."""
    needy = sum(session.needs_you for session in sessions)
    ended = sum(session.state is State.ENDED for session in sessions)
    live = f"{len(sessions) - ended} live"
    return f"{needy or 'none'} {'need' if needy > 1 else 'needs'} you", f"{live}, {ended} ended" if ended else live


def _project(session: Snapshot) -> str:
    return PurePath(session.cwd).name or session.id


def _reason(session: Snapshot) -> str:
    if session.state is State.ENDED:
        return KILLED if session.was_killed else session.detail or "ended"
    if session.status.hold and session.suggestion:
        return "held, with a suggestion"
    return reason(session)


def _detail(session: Snapshot) -> str:
    receipt = session.status.receipt
    if session.state is State.ENDED:
        return session.last_receipt
    if session.status.hold and session.suggestion:
        return session.suggestion.text
    if session.needs is Need.FINISHED:
        return " · ".join(filter(None, [receipt.question, receipt_line(receipt)]))
    return session.wanted
