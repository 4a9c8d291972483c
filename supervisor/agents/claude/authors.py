"""Tells the user's prompts from those that the agent scheduled for itself. The prompt hook shows both alike."""

import time

from supervisor.agents.base import Host
from supervisor.agents.hooks.server import Payload
from supervisor.core.events import Event, MachinePrompt, UserMessage
from supervisor.core.recent import Recent
from supervisor.transcripts.fields import as_row, as_rows, as_text
from supervisor.transcripts.prompts import prompt_event

SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")
REMEMBERED_SCHEDULES = 500
HOOK_LAG_SECONDS = 1.0


class Authors:
    def __init__(self, host: Host) -> None:
        self._terminal = host.terminal
        self._scheduled: Recent[int, None] = Recent(REMEMBERED_SCHEDULES)
        self._last_prompt_at: float | None = None

    def note_schedules(self, payload: Payload) -> None:
        """A Stop hook lists them all, those from an earlier launch too."""
        called = [as_row(payload.get("tool_input"))] if payload.get("tool_name") in SCHEDULING_TOOLS else []
        for schedule in (*called, *as_rows(payload.get("session_crons"))):
            self._scheduled[_key(as_text(schedule.get("prompt")))] = None

    def event_for(self, prompt: str) -> Event | None:
        event = prompt_event(prompt)
        if isinstance(event, UserMessage) and (_key(prompt) in self._scheduled or not self._may_have_been_typed()):
            return MachinePrompt(event.text)
        return event

    def _may_have_been_typed(self) -> bool:
        """The first prompt may be an argument. A later one needs a key since the one before."""
        previous, self._last_prompt_at = self._last_prompt_at, time.monotonic()
        return previous is None or not self._terminal or self._terminal.last_input_at > previous - HOOK_LAG_SECONDS


def _key(prompt: str) -> int:
    return hash(prompt.strip())
