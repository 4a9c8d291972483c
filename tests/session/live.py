"""A real session with its services, in the test's own process. The test tells it events."""

import contextlib

from supervisor.agents.base import Agent
from supervisor.agents.starter import Launch
from supervisor.core.engine import Engine
from supervisor.core.events import Event
from supervisor.host.services import services
from supervisor.journal import store
from supervisor.journal.format import Journal
from supervisor.journal.replay import judge_again
from supervisor.view.events import TYPE_NAMES
from tests.support.scenario import turn
from tests.support.scratch_session import ScratchSession


class IdleAgent(Agent):
    name = "idle-agent"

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
async def live_session(folder, *, env=None, **options):
    scratch = ScratchSession(IdleAgent(), Launch(["cat"], env or {}, folder), folder, **options)
    with scratch.process:
        async with services(scratch.session):
            yield scratch.session
            await scratch.end()


def play(session, *items):
    """A lone step is a turn."""
    for item in items:
        session.host.tell(item if isinstance(item, Event) else turn(item))


def journal_of(session):
    return Journal(store.journal_path(session.plan.id))


def recorded_and_replayed(journal):
    """The verdicts that were given live, and those that the core gives for the journal's events."""
    engine = Engine(journal.header.limits)
    pairs = [pair for pair in judge_again(journal.rows(), engine) if not pair[0].recalled]
    recorded = [verdict for row, _ in pairs for verdict in row.verdicts]
    return recorded, [verdict for _, verdicts in pairs for verdict in verdicts if type(verdict) in TYPE_NAMES]
