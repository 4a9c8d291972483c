"""Claude Code's queue of messages that came during a turn, as its transcript shows it."""

from collections import deque

from supervisor.transcripts.fields import Row, as_text, as_time

MAX_MESSAGES = 64


class MessageQueue:
    def __init__(self) -> None:
        self.waiting: deque[str] = deque(maxlen=MAX_MESSAGES)
        self.started_a_turn_at = 0.0
        """No hook marks a turn that begins with a queued message."""

    def follow(self, row: Row) -> None:
        operation, content = row.get("operation"), as_text(row.get("content")).strip()
        if operation == "enqueue":
            self.waiting.append(content)
        elif content in self.waiting:
            self.waiting.remove(content)
        elif self.waiting and not content:  # A row that names no message means the oldest.
            self.waiting.popleft()
        if operation == "dequeue":
            self.started_a_turn_at = as_time(row.get("timestamp"))
