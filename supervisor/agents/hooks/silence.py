"""Notices when no hook has come by the time that one should have."""

import time

from supervisor.agents.base import Host

AFTER_PROMPT_SECONDS = 4.0
AFTER_LAUNCH_SECONDS = 20.0


class SilenceWatch:
    """Notices that an agent is up but its hooks do not reach us."""

    def __init__(self, host: Host, likely_cause: str) -> None:
        self._host = host
        self._likely_cause = likely_cause
        self._deadline: float | None = time.monotonic() + AFTER_LAUNCH_SECONDS
        self._reported = False

    @property
    def waiting(self) -> bool:
        return self._deadline is not None

    def heard(self) -> None:
        self._deadline = None
        if self._reported:
            self._reported = False
            self._host.set_unsupervised(None)

    def expect_soon(self) -> None:
        """The agent has reached a point by which a hook should have come."""
        soon = time.monotonic() + AFTER_PROMPT_SECONDS
        self._deadline = min(self._deadline or soon, soon)

    def postpone(self) -> None:
        """The agent is not up yet."""
        self._deadline = time.monotonic() + AFTER_LAUNCH_SECONDS

    def check(self, *, time_is_up: bool = False) -> None:
        if self._deadline is not None and not self._reported and (time_is_up or time.monotonic() > self._deadline):
            self._reported = True
            self._host.set_unsupervised(f"no hook has arrived ({self._likely_cause})")
