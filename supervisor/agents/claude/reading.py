"""Passes on what the transcripts show, and keeps what the hooks will ask about."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from supervisor.agents.base import Host
from supervisor.agents.claude.doing import Doing
from supervisor.agents.claude.logs import Logs
from supervisor.agents.claude.message_queue import MessageQueue
from supervisor.agents.keyboard import eventually
from supervisor.core import events
from supervisor.core.events import MAIN

LAG_SECONDS = 1.0
LAG_REPLIES = 1


class Reading:
    def __init__(self, host: Host, doing: Doing) -> None:
        self.queue = MessageQueue()
        self.last_prose: dict[str, str] = {}
        self.sent_back = False
        """Another Stop hook has sent the agent back to work."""
        self.saw_a_reply = False
        self._replies_missing = 0
        self._host, self._doing = host, doing
        self._logs: Logs | None = None

    @property
    def transcript(self) -> Path | None:
        return self._logs.transcript if self._logs else None

    def turn_to(self, transcript: Path, *, wants_goal: bool) -> None:
        self._logs = Logs(transcript, self.queue, wants_goal=wants_goal) if transcript.name else None

    def add_subagent(self, actor: str) -> None:
        if self._logs:
            self._logs.add_subagent(actor)

    def drop_subagent(self, actor: str) -> None:
        asyncio.get_running_loop().call_later(LAG_SECONDS, self._forget, actor)

    def catch_up(self) -> None:
        try:
            for event in self._logs.news() if self._logs else ():
                self._take(event)
        except Exception as error:
            self._host.degrade("reading the transcript", error)
        self._doing.took_from_queue(self.queue.started_a_turn_at)

    async def wait_for(self, has_come: Callable[[], bool]) -> bool:
        def read_and_look() -> bool:
            self.catch_up()
            return has_come()

        return await eventually(read_and_look, LAG_SECONDS)

    def expect_a_reply(self) -> None:
        """A hook has shown a reply of the main agent's."""
        self._replies_missing += 1

    async def is_being_written(self) -> bool:
        """Not on a full disk, for one."""
        return await self.wait_for(lambda: self._replies_missing <= LAG_REPLIES)

    def _forget(self, actor: str) -> None:
        self.last_prose.pop(actor, None)
        if self._logs and actor not in self._doing.subagents:
            self._logs.drop_subagent(actor)

    def _take(self, event: events.Event) -> None:
        match event:
            case events.Usage():
                self.saw_a_reply, self._replies_missing = True, 0
            case events.Prose():
                self.last_prose[event.actor] = event.text
            case events.Interrupt():
                for actor in self._doing.subagents.in_the_foreground:
                    self._doing.subagent_ended(actor)
                self._doing.turn_ended()
            case events.MachinePrompt():
                self.sent_back = True
                self._doing.works(MAIN)
        self._host.tell(event)
