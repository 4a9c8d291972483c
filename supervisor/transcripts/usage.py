"""Makes the `Usage` events that several readers and adapters have in common."""

from supervisor.core.events import MAIN, Usage, UsageKind

COMPACTIONS, WEB_SEARCHES, WEB_FETCHES = "compactions", "web searches", "web fetches"
LATE_REPLIES = "replies that are not in the agent's log"


def make_usage(
    message_id: str, model: str, prompt: int, cached: int, output: int, at: float = 0.0, written: int = 0
) -> Usage:
    """Makes a reply's usage for the formats whose count of the prompt includes the cache's reads and writes."""
    uncached = max(prompt - cached, 0)
    written = min(written, uncached)
    return Usage(message_id, uncached + output, model, uncached - written, output, cached, written, at=at)


def unlogged_request(what: str, id: str = "", at: float = 0.0) -> Usage:
    """Stands for a side request whose tokens the agent does not log."""
    return Usage(id, 0, kind=UsageKind.SIDE, missing=what, at=at)


def late_reply(actor: str = MAIN) -> Usage:
    """Stands for a reply that was asked for or given, until the log has its tokens."""
    return Usage("", 0, kind=UsageKind.LATE, missing=LATE_REPLIES, goes_on=True, actor=actor)
