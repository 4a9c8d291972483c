"""A hook gets its answer before a routine event is written down, and the journal is the same for it."""

import asyncio

from supervisor.core.events import Turn, UserMessage
from tests.session.live import journal_of, live_session, play
from tests.support.scenario import read, turn


def turns_and_messages(session):
    rows = journal_of(session).rows()
    return [(type(row.event), row.counters.turns) for row in rows if isinstance(row.event, Turn | UserMessage)]


async def test_a_routine_turn_is_journalled_right_after_its_answer(tmp_path):
    async with live_session(tmp_path) as session:
        await session.host.finish_turn(turn(read("a.py")))
        assert (session.snapshot().status.turns, turns_and_messages(session)) == (1, [])
        await asyncio.sleep(0)
        assert turns_and_messages(session) == [(Turn, 1)]


async def test_events_that_follow_at_once_keep_their_order_and_their_own_counters(tmp_path):
    async with live_session(tmp_path) as session:
        await session.host.finish_turn(turn(read("a.py")))
        await session.host.finish_turn(turn(read("b.py")))
        play(session, UserMessage("Now the docs"))
        assert turns_and_messages(session) == [(Turn, 1), (Turn, 2), (UserMessage, 2)]
