"""Tails one thread's rollout for what no hook reports."""

import time
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

from supervisor.agents.codex.replies import Entry, Replies
from supervisor.agents.tail import Tail
from supervisor.core.events import Compaction, Event, MachinePrompt, Prose, Usage, UserMessage
from supervisor.transcripts.codex import CodexReader
from supervisor.transcripts.fields import Row, as_row, as_rows, as_text, as_time, content_text
from supervisor.transcripts.prompts import prompt_event

GOAL_HISTORY_BYTES = 2 << 20


class Moment(Enum):
    TURN_BEGAN = auto()
    SENT_BACK = auto()
    CALL_CHOSEN = auto()
    REPLY_OVER = auto()
    TURN_OVER = auto()
    TURN_ABORTED = auto()
    HOOK_MISSED = auto()


News = Event | Entry | Moment


class Rollout:
    def __init__(self, path: Path, actor: str, *, wants_goal: bool = False) -> None:
        """With `wants_goal`, the user's last messages from before this launch come out too."""
        self.replies = Replies()
        self._actor = actor
        self._since = time.time() if wants_goal else 0.0
        self._tail = Tail(path, GOAL_HISTORY_BYTES if wants_goal else 0) if path.name else None
        self._reader = CodexReader()

    def news(self) -> Iterator[News]:
        for row in self._tail.rows() if self._tail else ():
            item = as_row(row.get("payload"))
            if as_time(row.get("timestamp")) < self._since:
                yield from (event for event in _prompts(item) if isinstance(event, UserMessage))
                continue
            for news in self._read(row, item):
                yield replace(news, actor=self._actor, at=0.0) if isinstance(news, Event) else news

    def _read(self, row: Row, item: Row) -> Iterator[News]:
        if row.get("type") == "compacted":
            yield Compaction()
        match item.get("type"):
            case "task_started":
                yield Moment.TURN_BEGAN
            case "task_complete":
                yield Moment.TURN_OVER
            case "turn_aborted":
                yield Moment.TURN_ABORTED
            case "token_count":
                yield from (event for event in self._reader.read(row) if isinstance(event, Usage))
            case "message":
                yield from _message(item)
            case "function_call" | "custom_tool_call":
                self.replies.called(item)
                yield Moment.CALL_CHOSEN
            case "function_call_output" | "custom_tool_call_output":
                yield from self.replies.answered(item)
                yield from [Moment.REPLY_OVER] if self.replies.is_over else []
            case "item_completed":
                yield from self._item_completed(as_row(item.get("item")))

    def _item_completed(self, item: Row) -> Iterator[Moment]:
        if item.get("type") == "CommandExecution" and self.replies.went_unhooked(item):
            yield Moment.HOOK_MISSED
        if item.get("type") in ("CommandExecution", "FileChange"):
            self.replies.item_completed(item)


def _message(item: Row) -> Iterator[News]:
    if item.get("role") == "assistant" and (text := content_text(item.get("content")).strip()):
        yield Prose(text)
    for event in _prompts(item):
        if isinstance(event, MachinePrompt) and event.sends_back:
            yield from (Moment.SENT_BACK, event)


def _prompts(item: Row) -> list[Event | None]:
    blocks = as_rows(item.get("content")) if item.get("role") == "user" else []
    return [prompt_event(as_text(block.get("text"))) for block in blocks]
