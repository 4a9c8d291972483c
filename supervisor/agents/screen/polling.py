"""Tells a script that waits for a service to come up from one that is stuck on it."""

import math
import re

LONGEST_GAP_SECONDS = 10.0
PATIENCE_SECONDS = 60.0

# "curl: (7) Failed to connect to localhost", "Error: connect ECONNREFUSED", "returned error: 503"
NOT_UP_YET = re.compile(r"(?i)connection refused|ECONNREFUSED|failed to connect|(?:error:?|HTTP|status) 50[23]\b")


class Polling:
    def __init__(self) -> None:
        self._began_at = self._refused_at = -math.inf

    def excuses(self, errors: str, at: float) -> bool:
        """A hold would stop the service too. Refusals that are far apart are attempts, with work between them."""
        if not NOT_UP_YET.search(errors):
            return False
        previous, self._refused_at = self._refused_at, at
        if at - previous > LONGEST_GAP_SECONDS:
            self._began_at = at
            return False
        return at - self._began_at < PATIENCE_SECONDS
