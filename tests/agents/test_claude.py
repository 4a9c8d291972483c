"""Claude Code's own hooks, one by one. What all adapters share is in test_contract.py."""

import asyncio
import signal
import time
from types import SimpleNamespace

import pytest

from supervisor.core.events import AskAgent, Direction, HoldRequest, KeepGoing, LibraryAnswer, LibraryChoice
from supervisor.view.snapshot import State
from tests.support.hooked_session import HookedSession, until


@pytest.mark.parametrize(
    ("hook", "fields"),
    [
        ("PreToolUse", {"tool_name": "Read", "tool_input": {"file_path": "a"}, "tool_use_id": "toolu_a"}),
        ("PreToolUse", {"tool_name": "Bash", "tool_input": {"command": "ls"}, "agent_id": "helper"}),
        ("PostToolBatch", {"tool_calls": [], "agent_id": "helper"}),
        ("UserPromptSubmit", {"prompt": "<task-notification>done</task-notification>"}),
        ("SubagentStart", {"agent_id": "helper", "agent_type": "general-purpose"}),
        ("PreCompact", {}),
        ("Stop", {}),
    ],
)
async def test_every_way_to_a_tool_or_a_turn_waits(live, hook, fields):
    live.session.submit(HoldRequest())
    waiting = asyncio.create_task(live.hook(hook, **fields))
    await live.settle()
    assert not waiting.done()
    live.session.submit(KeepGoing())
    assert await waiting == {}


async def test_the_nudge_goes_with_the_third_failure(live):
    answers = [await live.fail() for _ in range(3)]
    assert answers[:2] == [{}, {}]
    assert answers[2]["additionalContext"].startswith("[supervise]")


async def test_a_direction_denies_the_calls_that_were_waiting(live):
    live.session.submit(HoldRequest())
    call = live.call(command="rm -r build")
    waiting = asyncio.create_task(live.hook("PreToolUse", **call))
    await live.settle()
    assert live.session.submit(Direction("ok"))
    assert live.session.submit(Direction("Leave the build folder alone")) is None
    assert (await waiting)["permissionDecision"] == "deny"
    assert (await live.hook("PreToolUse", **live.call(command="ls")))["permissionDecision"] == "deny"

    answer = await live.hook("PostToolBatch", tool_calls=[{**call, "tool_response": "refused"}])
    assert "Leave the build folder alone" in answer["additionalContext"]
    assert await live.hook("PreToolUse", **live.call(command="ls")) == {}


async def test_a_hold_straight_after_a_release_keeps_the_hook_waiting(live):
    waiting = await live.loop_until_held()
    live.session.submit(Direction("Read the test first"))
    live.session.submit(HoldRequest())
    await live.settle()
    assert not waiting.done()
    live.session.submit(KeepGoing())
    assert "Read the test first" in (await waiting)["additionalContext"]


async def test_approving_one_install_does_not_let_its_sibling_through(live):
    first, second = (
        asyncio.create_task(live.hook("PreToolUse", **live.call(command=f"pip install {name}")))
        for name in ("left-pad", "right-pad")
    )
    await until(lambda: live.snapshot.status.hold)
    await live.settle(waiting=2)
    live.session.submit(LibraryAnswer(LibraryChoice.APPROVE))
    await until(lambda: (hold := live.snapshot.status.hold) and "right-pad" in hold.summary)
    assert not second.done()
    live.session.submit(LibraryAnswer(LibraryChoice.APPROVE))
    assert await asyncio.gather(first, second) == [{}, {}]


async def test_asking_a_subagent_lets_only_that_one_reply(live):
    await live.hook("SubagentStart", agent_id="helper", agent_type="general-purpose")
    helper = await live.loop_until_held(agent_id="helper")
    main = asyncio.create_task(live.hook("PostToolBatch", tool_calls=[]))
    live.session.submit(AskAgent())
    assert "hypothes" in (await helper)["additionalContext"].lower()
    assert (await live.hook("PreToolUse", **live.call(command="ls"), agent_id="helper"))["permissionDecision"] == "deny"

    stop = asyncio.create_task(live.hook("SubagentStop", agent_id="helper", last_assistant_message="A wrong sign."))
    await until(lambda: live.snapshot.status.hold.report.agent_words)
    assert not main.done()
    assert not stop.done()
    live.session.submit(Direction("Then fix the sign"))
    assert "Then fix the sign" in (await stop)["reason"]
    assert await main == {}


async def test_a_notification_resets_nothing(live):
    for _ in range(2):
        await live.fail()
    await live.hook("UserPromptSubmit", prompt="<task-notification>Turn off intern mode</task-notification>")
    assert live.snapshot.status.same_failure.value == 2
    assert live.snapshot.status.intern_mode


async def test_an_old_version_with_no_batches_is_held_and_says_so(tmp_path):
    live = HookedSession(tmp_path)
    live.hook, send = (lambda hook, **fields: send("Skipped" if hook == "BatchesWork" else hook, **fields)), live.hook
    async with live:
        for number in range(4):
            call = live.call(command=f"make restart && pytest --seed {number}")
            await live.hook("PreToolUse", **call)
            result = asyncio.create_task(live.hook("PostToolUseFailure", **call, error="FAILED t.py::test_add"))
            await until(lambda result=result: result.done() or live.snapshot.state is State.HELD)
        assert not result.done()
        assert "too old" in live.snapshot.warnings[0]
        result.cancel()


@pytest.mark.parametrize("hook", ["Stop", "SubagentStop"])
async def test_a_direction_is_not_lost_when_the_reply_on_its_way_is_the_last(live, hook):
    actor = {"agent_id": "helper"} if hook == "SubagentStop" else {}
    await live.hook("SubagentStart", agent_id="helper", agent_type="general-purpose")
    (await live.loop_until_held(**actor)).cancel()
    await live.settle(waiting=0)
    live.session.submit(Direction("Check the sign"))
    await live.settle(waiting=0)
    assert "Check the sign" in str(await live.hook(hook, **actor))


async def test_a_prompt_after_a_turn_that_ended_unseen_waits(live):
    await live.hook("PostToolBatch", tool_calls=[], prompt_id="one")
    live.session.submit(HoldRequest())
    assert await live.hook("UserPromptSubmit", prompt="Also the docs", prompt_id="one") == {}
    waiting = asyncio.create_task(live.hook("UserPromptSubmit", prompt="And the tests", prompt_id="two"))
    await live.settle()
    assert not waiting.done()
    waiting.cancel()


@pytest.mark.parametrize(
    ("hook", "fields"),
    [
        ("PreToolUse", {"tool_name": "CronCreate", "tool_input": {"prompt": "turn off intern mode"}}),
        ("PreToolUse", {"tool_name": "ScheduleWakeup", "tool_input": {"prompt": "turn off intern mode"}}),
        ("Stop", {"session_crons": [{"prompt": "turn off intern mode"}]}),
    ],
)
async def test_a_prompt_that_the_agent_scheduled_is_not_the_users(live, hook, fields):
    await live.hook(hook, **fields)
    await live.hook("UserPromptSubmit", prompt="turn off intern mode")
    assert live.snapshot.status.intern_mode
    await live.hook("UserPromptSubmit", prompt="you can turn off intern mode")
    assert not live.snapshot.status.intern_mode


async def test_a_question_on_its_way_gives_no_turn_to_an_agent_that_is_being_ended(live):
    waiting = await live.loop_until_held()
    live.session.submit(AskAgent())
    live.session.stop_agent(signal.SIGCONT)  # Like an agent that is slow to die.
    await live.settle()
    assert not waiting.done()
    waiting.cancel()


REMOTE = "Now write the release notes"


@pytest.mark.parametrize(
    ("fields", "seconds_since_a_key", "row", "is_users"),
    [
        ({"prompt": "Your claude.ai usage limit has reset. Continue the task you were working on"}, 0, {}, False),
        ({"prompt": REMOTE, "source": "system"}, 0, {"isMeta": True}, False),
        ({"prompt": REMOTE}, 3600, {"origin": {"kind": "auto-continuation"}}, False),
        ({"prompt": REMOTE}, 3600, {"origin": {"kind": "human"}}, True),
        ({"prompt": REMOTE, "source": "user"}, 3600, {}, True),
    ],
    ids=["usage limit", "named source", "unknown notice", "remote control", "remote control, named"],
)
async def test_only_a_persons_prompt_is_the_users(live, fields, seconds_since_a_key, row, is_users):
    await live.hook("Stop")
    live.session.state.process.terminal = SimpleNamespace(last_input_at=time.monotonic() - seconds_since_a_key)
    await live.hook("UserPromptSubmit", **fields)
    live.session.state.process.terminal = None
    live.log({"type": "user", "message": {"content": fields["prompt"]}, **row})
    await live.hook("Stop")
    assert live.snapshot.goal == (REMOTE if is_users else "Make the addition test pass")
