"""Tells the teammates that Claude Code starts in panes of their own from the main agent."""

import contextlib
from itertools import pairwise, takewhile

import psutil

from supervisor.agents.hooks.server import Payload
from supervisor.core.recent import Recent
from supervisor.transcripts.fields import as_text


class Teammates:
    """Each is another `claude` with our plugins. Its hooks carry no agent id: only its command line says what it is."""

    def __init__(self) -> None:
        self._names: Recent[str, str] = Recent()
        """By the id of their conversation."""

    def notice(self, session_start: Payload, pid: int, main_pid: int) -> None:
        """`pid` ran that hook. It may be a wrapper around the hook's command."""
        with contextlib.suppress(psutil.Error):
            caller = psutil.Process(pid)
            for process in takewhile(lambda each: each.pid != main_pid, (caller, *caller.parents())):
                if name := dict(pairwise(process.cmdline())).get("--agent-name"):
                    self._names[as_text(session_start.get("session_id"))] = name
                    return

    def actor_of(self, payload: Payload) -> Payload:
        """The fields that a subagent's hook would have. Empty unless the hook is a teammate's own."""
        name = self._names.get(as_text(payload.get("session_id")))
        return {"agent_id": f"teammate-{name}", "agent_type": name} if name and not payload.get("agent_id") else {}
