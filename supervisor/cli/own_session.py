"""What a tool that the agent runs may learn of the session around it."""

from typing import Any


def own_session_impasse() -> dict[str, Any] | None:
    """The impasse score as `supervise check` prints it, or None outside a live session."""
    from supervisor.session.remote.client import RemoteError, ask, own_address
    from supervisor.session.remote.protocol import request_line

    try:
        impasse = ask(address, request_line("impasse"))["impasse"] if (address := own_address()) else None
    except RemoteError:
        return None
    return impasse and {name: impasse[name] for name in ("status", "confidence", "score", "recommendation", "reasons")}
