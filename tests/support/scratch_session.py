"""The one way in which a test builds a real session in its own process."""

import asyncio
import os
import subprocess
from dataclasses import replace

from supervisor.session.plan import Plan
from supervisor.session.session import Session
from supervisor.session.state import AgentProcess
from supervisor.settings.schema import Settings


class ScratchSession:
    """Has a `cat` stand in for the agent's process, until `end` is called."""

    def __init__(self, agent, launch, folder, *, terminal=None, headless=False, task=None, record=False, **settings):
        self.agent = agent
        self.launch = launch
        self.process = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        plan = Plan(os.urandom(4).hex(), agent, launch, folder, replace(Settings(), **settings), (), task, record)
        self.session = Session(plan, AgentProcess(self.process.pid, self._exited, terminal, headless))
        self._supervising = None

    def start(self):
        """Starts the jobs that run beside the agent. Without them, the session hears only what the test tells it."""
        self._supervising = self._supervising or asyncio.create_task(self.session.supervise())

    async def end(self):
        self.start()
        self.process.stdin.close()
        await self._supervising

    async def _exited(self):
        return await asyncio.to_thread(self.process.wait)
