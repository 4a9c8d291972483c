"""A real session with its services, in the test's own process. The test tells it events."""

import asyncio
import contextlib
import os
import subprocess
from dataclasses import replace

from supervisor.agents.base import Agent, Launch
from supervisor.core.engine import Engine
from supervisor.core.events import Event
from supervisor.host.services import services
from supervisor.journal import store
from supervisor.journal.format import Journal
from supervisor.journal.replay import judge_again
from supervisor.session.plan import Plan
from supervisor.session.session import AgentProcess, Session
from supervisor.settings.schema import Settings
from supervisor.view.events import TYPE_NAMES
from tests.support.scenario import turn


class IdleAgent(Agent):
    name = program = "idle-agent"

    def prepare(self, launch, folder):
        return launch

    async def follow(self):
        pass

    async def deliver(self, words, actor):
        pass

    def nudge(self, message, actor):
        pass

    def hold(self):
        pass

    def release(self, runs_pending_calls=False):
        pass


@contextlib.asynccontextmanager
async def live_session(folder, *, terminal=None, headless=False, task=None, record=False, env=None, **settings):
    launch = Launch(["cat"], env or {}, folder)
    plan = Plan(os.urandom(4).hex(), IdleAgent(), launch, folder, replace(Settings(), **settings), (), task, record)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        session = Session(plan, AgentProcess(process.pid, lambda: asyncio.to_thread(process.wait), terminal, headless))
        async with services(session):
            yield session
            process.stdin.close()
            await session.supervise()


def play(session, *items):
    """A lone step is a turn."""
    for item in items:
        session.tell(item if isinstance(item, Event) else turn(item))


def journal_of(session):
    return Journal(store.journal_path(session.plan.id))


def recorded_and_replayed(journal):
    """The verdicts that were given live, and those that the core gives for the journal's events."""
    engine = Engine(journal.header.limits)
    engine.allow_asking(journal.header.can_ask)
    engine.allow_rewinding(journal.header.can_rewind)
    pairs = [pair for pair in judge_again(journal.rows(), engine) if not pair[0].recalled]
    recorded = [verdict for row, _ in pairs for verdict in row.verdicts]
    return recorded, [verdict for _, verdicts in pairs for verdict in verdicts if type(verdict) in TYPE_NAMES]
