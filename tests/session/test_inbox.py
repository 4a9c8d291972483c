"""What a session tells an inbox: what it wants, whether it was seen, and whether it takes a reply."""

import asyncio
import os
import time

import pytest

from supervisor.agents.base import Activity
from supervisor.client import protocol
from supervisor.client.connection import RemoteError, SessionClient
from supervisor.client.inbox import Inbox
from supervisor.client.remote_session import in_thread, mark_seen
from supervisor.core.events import HoldRequest, SubagentStart
from supervisor.host import server
from supervisor.journal import store
from supervisor.view.snapshot import Reply
from tests.session.live import live_session, play


async def request(live, call_id, tool, **arguments):
    await live.hook("PreToolUse", tool_name=tool, tool_input=arguments, tool_use_id=call_id)


async def test_a_wait_for_permission_names_its_call_and_never_guesses(live):
    await request(live, "spawn", "Agent", prompt="Tidy up")
    await request(live, "first", "Bash", command="cd /srv && rm -rf build")
    assert live.snapshot.wanted == ""
    await live.hook("PermissionRequest", tool_name="Bash")
    assert live.snapshot.wanted == "cd /srv && rm -rf build"
    await request(live, "second", "Write", file_path="/srv/a.py", content="")
    assert live.snapshot.wanted == "one of cd /srv && rm -rf build; Write /srv/a.py"
    await live.hook("PostToolUse", tool_name="Bash", tool_input={"command": "x"}, tool_use_id="first")
    await live.hook("PermissionRequest", tool_name="Write")
    assert live.snapshot.wanted == "Write /srv/a.py"


async def test_a_question_is_given_in_its_words(live):
    await request(live, "asks", "AskUserQuestion", questions=[{"question": "Which database?"}, {"question": "Why?"}])
    await live.hook("PermissionRequest", tool_name="AskUserQuestion")
    assert live.snapshot.wanted == "Which database? Why?"


async def test_only_the_finish_that_was_looked_at_is_seen(tmp_path):
    async with live_session(tmp_path) as session:
        [address] = protocol.home_addresses()
        session.host.set_activity(Activity.FINISHED)
        first = session.snapshot().needs_since
        await mark_seen(address, first)
        assert (session.snapshot().is_seen, session.snapshot().needs) == (True, "finished")

        for activity in (Activity.WORKING, Activity.FINISHED):
            session.host.set_activity(activity)
        await mark_seen(address, first)
        assert session.snapshot().needs_you

        session.host.set_activity(Activity.PERMISSION)
        await mark_seen(address, session.snapshot().needs_since)
        assert session.snapshot().needs_you


@pytest.fixture
async def idle(tmp_path):
    """A finished session, with the words that its agent has been given in `typed`."""
    async with live_session(tmp_path) as session:
        session.typed = []

        async def reply(words, is_idle):
            session.typed.append(words)
            session.host.set_activity(Activity.WORKING)

        session.plan.agent.can_reply, session.plan.agent.reply = True, reply
        session.host.set_activity(Activity.FINISHED)
        yield session


async def send(words, idle_since):
    [address] = protocol.home_addresses()
    await in_thread(lambda: SessionClient(address).reply(Reply(words, idle_since, "the board")))


@pytest.mark.parametrize(
    "change",
    [
        Activity.PERMISSION,
        Activity.QUESTION,
        Activity.WORKING,
        Activity.STARTING,
        HoldRequest(),
        SubagentStart("x", actor="a"),
    ],
    ids=["permission", "question", "working", "starting", "held", "subagent"],
)
async def test_only_an_idle_agent_takes_a_reply(idle, change):
    idle.host.set_activity(change) if isinstance(change, Activity) else play(idle, change)
    with pytest.raises(RemoteError, match="not idle"):
        await send("yes", idle.state.activity_since)
    assert (idle.typed, idle.snapshot().idle_since) == ([], None)


async def test_a_reply_reaches_only_the_hand_back_that_it_was_written_for_and_only_once(idle):
    since = idle.snapshot().idle_since
    await send("yes", since)
    assert idle.snapshot().feed[-1].summary == "your message came from the board"
    idle.host.set_activity(Activity.FINISHED)
    with pytest.raises(RemoteError, match="has worked since"):
        await send("yes", since)
    assert idle.typed == ["yes"]


@pytest.mark.parametrize("words", [" \n", "\x1b", "x" * 20_001], ids=["blank", "control", "long"])
async def test_a_reply_has_words_and_a_limit(idle, words):
    with pytest.raises(RemoteError, match="from 1 to 20,000"):
        await send(words, idle.snapshot().idle_since)


async def test_the_agent_can_neither_reply_to_itself_nor_mark_itself_seen(idle, monkeypatch):
    monkeypatch.setattr(server, "may_be_the_agents", lambda *_: True)
    with pytest.raises(RemoteError, match="Refused"):
        await send("Go on", idle.snapshot().idle_since)
    assert "Refused" in await mark_seen(protocol.home_addresses()[0], idle.snapshot().needs_since)
    assert (idle.typed, idle.snapshot().is_seen) == ([], False)


@pytest.mark.parametrize(("hours", "count"), [(23, 1), (25, 0)])
async def test_an_ended_session_stays_for_a_day(tmp_path, hours, count):
    async with live_session(tmp_path) as session:
        pass
    written_at = time.time() - hours * 3600
    await asyncio.to_thread(os.utime, store.journal_path(session.plan.id), (written_at, written_at))
    inbox = Inbox(lambda: None)
    await inbox.refresh()
    assert [(each.id, each.was_killed) for each in inbox.snapshots] == [(session.plan.id, False)] * count
