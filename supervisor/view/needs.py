"""Says which session needs a person most, and words what it needs."""

from supervisor.view.marks import SESSION_MARKS
from supervisor.view.snapshot import OUT_OF_REACH, STOPPED_ON_AN_ERROR, Need, Snapshot, State

REASONS: dict[str, str] = {need: SESSION_MARKS[need].words for need in Need if need is not Need.HOLD}
"""Each of these follows the agent's name."""


def urgency(session: Snapshot) -> tuple[int, float]:
    """Sorts the neediest first: by need and then by the longest wait, and the rest from the newest."""
    if session.needs and session.needs_you:
        return list(Need).index(session.needs), session.needs_since or session.started_at
    return len(Need), -session.started_at


def reason(session: Snapshot) -> str:
    """Says what the session needs, or else what it is doing: "needs permission", "held: test_add failed 4 times"."""
    if session.detail in (*OUT_OF_REACH, STOPPED_ON_AN_ERROR):
        return session.detail
    if hold := session.status.hold:
        return hold.summary if hold.summary.startswith("held") else f"held: {hold.summary}"
    if session.needs:
        return REASONS[session.needs]
    if session.state is State.UNSUPERVISED:
        return "not known: unsupervised"
    return f"{session.state} {session.detail}".strip()
