"""Tails Claude Code's transcripts for what no hook reports: tokens, prose, interrupts and the message queue."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from supervisor.agents.claude.message_queue import MessageQueue
from supervisor.agents.tail import Tail
from supervisor.core.events import MAIN, Event, Interrupt, MachinePrompt, Prose, Usage, UserMessage
from supervisor.transcripts.claude_code import ClaudeCodeReader
from supervisor.transcripts.fields import as_time

GOAL_HISTORY_BYTES = 2 << 20
MAX_SUBAGENT_LOGS = 100


class Logs:
    def __init__(self, transcript: Path, queue: MessageQueue, *, wants_goal: bool) -> None:
        """With `wants_goal`, the user's last messages from before this launch come out too."""
        self.transcript = transcript
        self._queue = queue
        self._since = time.time()
        self._wants_goal = wants_goal
        self._logs = {MAIN: (Tail(transcript, GOAL_HISTORY_BYTES if wants_goal else 0), ClaudeCodeReader())}

    def add_subagent(self, actor: str) -> None:
        path = self.transcript.with_suffix("") / "subagents" / f"agent-{actor}.jsonl"
        self._logs.setdefault(actor, (Tail(path, GOAL_HISTORY_BYTES), ClaudeCodeReader(subagent_log=True)))
        if len(self._logs) > MAX_SUBAGENT_LOGS:
            self.drop_subagent(next(filter(None, self._logs)))

    def drop_subagent(self, actor: str) -> None:
        self._logs.pop(actor, None)

    def news(self) -> Iterator[Event]:
        for actor, (tail, reader) in list(self._logs.items()):
            for row in tail.rows():
                # A resumed or forked conversation writes its history again.
                is_history = 0 < as_time(row.get("timestamp")) < self._since
                if row.get("type") == "queue-operation" and actor == MAIN and not is_history:
                    self._queue.follow(row)
                for event in reader.read(row):
                    if self._is_wanted(event, actor, is_history):
                        yield replace(event, actor=actor, at=0.0)
        self._wants_goal = False

    def _is_wanted(self, event: Event, actor: str, is_history: bool) -> bool:
        if is_history:
            return self._wants_goal and isinstance(event, UserMessage)
        if isinstance(event, Interrupt) or (isinstance(event, MachinePrompt) and event.sends_back):
            return actor == MAIN == event.actor
        return isinstance(event, Usage | Prose) and event.actor == MAIN
