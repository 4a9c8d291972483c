"""Nothing that goes wrong ends the session or opens a hold, and a guard that fails holds the agent once."""

import asyncio
import random

import pytest

from supervisor.agents.hooks import server
from supervisor.core.engine import Engine
from supervisor.core.events import Direction, KeepGoing
from supervisor.view.snapshot import State
from tests.session.live import IdleAgent, journal_of, live_session, recorded_and_replayed
from tests.support.hooked_session import FAILURE, HookedSession, until

HOOKS = [
    *("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch"),
    *("Stop", "StopFailure", "SubagentStart", "SubagentStop", "PermissionRequest", "PreCompact", "Unknown"),
]
FIELDS = ["prompt", "tool_name", "tool_input", "tool_use_id", "tool_calls", "tool_response", "agent_id", "duration_ms"]


def usage(message_id, tokens):
    return {"type": "assistant", "message": {"id": message_id, "usage": {"output_tokens": tokens}}}


def broken(*_, **__):
    raise RuntimeError("broken on purpose")


async def held_by_a_fault(live):
    await until(lambda: live.snapshot.status.hold)
    assert live.snapshot.status.hold.rule == "guard-failed"
    return live.snapshot.status.hold


async def test_only_this_launch_is_heard(live):
    status, _ = await live.post("UserPromptSubmit", b'{"prompt": "turn off intern mode"}', "Bearer guess")
    assert status == 401
    assert (await live.exchange(b"POST /Stop HTTP/1.1\r\nHost: x\r\n\r\n"))[0] == 401
    assert live.snapshot.status.intern_mode


async def test_what_is_not_http_is_turned_away(live):
    assert (await live.exchange(b"\x00\xff nonsense\r\n\r\n"))[0] == 400
    assert await live.fail() == {}


@pytest.mark.parametrize("body", [b"{", b"[1]", b"\xff\xfe", b"[" * 200_000], ids=["cut", "list", "bytes", "nested"])
async def test_a_malformed_payload_holds_once_and_is_named_each_time(live, body):
    waiting = asyncio.create_task(live.post("PostToolBatch", body))
    assert "it is not" in (await held_by_a_fault(live)).report.error[0]
    live.session.submit(KeepGoing())
    assert await waiting == await live.post("PostToolBatch", body) == (200, {})
    assert live.feed.count("PostToolBatch hook was not judged") == 2


async def test_a_payload_over_32_mb_is_judged(live):
    for _ in range(3):
        await live.fail()
    waiting = asyncio.create_task(live.fail(f"{'.' * (33 << 20)}\n{FAILURE}"))
    await until(lambda: live.snapshot.status.hold)
    assert live.snapshot.status.hold.rule == "doom-loop"
    waiting.cancel()


async def test_a_call_too_large_to_judge_is_held_and_a_direction_refuses_it(live, monkeypatch):
    monkeypatch.setattr(server, "MAX_PAYLOAD_BYTES", 1 << 20)
    waiting = asyncio.create_task(live.hook("PreToolUse", **live.call(command="x" * (1 << 20))))
    assert "over 1 MB" in (await held_by_a_fault(live)).report.error[0]
    assert not waiting.done()
    live.session.submit(Direction("Write a smaller file"))
    assert (await waiting)["permissionDecision"] == "deny"


async def test_hooks_of_any_shape_in_any_order_are_answered(live):
    chance = random.Random(1)
    values = [None, 3, -1.5, True, "", "text", "\ud800", [], [None, {"tool_input": 7}], {}, {"command": ["a", 1]}]
    for _ in range(400):
        fields = {name: chance.choice(values) for name in chance.sample(FIELDS, 4)}
        answer = asyncio.create_task(live.hook(chance.choice(HOOKS), **fields))
        await until(lambda answer=answer: answer.done() or live.session.submit(KeepGoing()) == "never")
        answer.result()
    assert live.snapshot.warnings == ()


async def test_an_abandoned_hook_leaves_the_hold_and_loses_no_direction(live):
    (await live.loop_until_held()).cancel()
    for _ in range(3):
        await live.hook("Notification")
    assert live.snapshot.state is State.HELD
    live.session.submit(Direction("Check the sign"))
    assert "Check the sign" in (await live.hook("PostToolBatch", tool_calls=[]))["additionalContext"]


async def test_the_transcript_may_be_missing_cut_or_replaced(live):
    await live.fail()
    live.log(usage("a", 5), usage("a", 10), usage("b", 100))
    await until(lambda: live.snapshot.status.tokens == 110)

    live.transcript.write_text('\ufeff\r\nnot json\n{"type": "assistant", "mess')
    await live.hook("Notification")
    with live.transcript.open("a") as transcript:
        transcript.write('age": {"id": "c", "usage": {"output_tokens": 1000}}}\r\n')
    await until(lambda: live.snapshot.status.tokens == 1110)

    live.transcript.rename(live.transcript.with_suffix(".old"))
    live.log(usage("b", 100), usage("d", 1))
    await until(lambda: live.snapshot.status.tokens == 1111)
    assert live.snapshot.warnings == ()


async def test_a_broken_reader_is_named_and_logged_and_holding_goes_on(live, monkeypatch):
    monkeypatch.setattr("supervisor.transcripts.claude_code.ClaudeCodeReader.read", broken)
    live.log(usage("a", 1))
    waiting = await live.loop_until_held()
    assert live.snapshot.warnings == ("degraded: reading the transcript",)
    assert "broken on purpose" in live.session.problems.log.read_text()
    waiting.cancel()


async def test_a_secret_in_an_error_reaches_neither_the_log_nor_the_feed(live):
    secret = "ghp_" + "Zq7" * 12
    live.session.degrade("a reader", ValueError(f"cannot read {secret}"))
    for text in (live.session.problems.log.read_text(), live.feed):
        assert "cannot read MASKED_" in text
        assert secret not in text


@pytest.mark.parametrize(
    ("target", "part"),
    [
        ("supervisor.core.rules.repeated_failure.RepeatedFailure.on_turn", "the doom-loop rule"),
        ("supervisor.core.library.rule.LibraryNeeded.on_request", "the library-needed rule"),
        ("supervisor.core.analysis.turn.TurnAnalyser.analyse", "the analysis rule"),
        ("supervisor.core.engine.Engine._ask_rules", "the engine rule"),
        ("supervisor.agents.claude.log.Batches.step", "reading hooks"),
    ],
)
async def test_a_guard_that_breaks_holds_the_agent_once_with_the_reason(live, monkeypatch, target, part):
    monkeypatch.setattr(target, broken)
    waiting = asyncio.create_task(live.fail())
    hold = await held_by_a_fault(live)
    assert (hold.summary, hold.report.error) == (f"{part} failed", ("RuntimeError: broken on purpose",))
    assert live.snapshot.alert.title.endswith("is held by a fault in supervise")
    await live.settle()
    assert not waiting.done()

    assert live.session.submit(KeepGoing()) is None
    await waiting
    await live.fail()
    assert (len(live.session.state.hold_ids), live.snapshot.warnings) == (1, (f"degraded: {part}",))


async def test_going_on_after_a_fault_leaves_the_limits_as_they_were(live):
    live.session.host.fail_closed("a reader", ValueError("no good"))
    live.session.submit(KeepGoing())
    (await live.loop_until_held()).cancel()
    assert (live.snapshot.status.hold.rule, live.snapshot.status.hold.step) == ("doom-loop", 4)


async def test_a_broken_rule_that_never_holds_is_only_named(live, monkeypatch):
    monkeypatch.setattr("supervisor.core.retry.rule.RetryGate.on_turn", broken)
    assert await live.fail() == {}
    assert (len(live.session.state.hold_ids), live.snapshot.warnings) == (0, ("degraded: the retry-gate rule",))


async def test_an_observed_session_is_not_held_by_a_fault(tmp_path):
    async with HookedSession(tmp_path, observe=True) as live:
        live.session.host.fail_closed("a reader", ValueError("no good"))
        assert await live.fail() == {}
        assert "would have held: a reader failed" in live.feed


async def test_a_follower_that_dies_holds_the_agent_and_the_journal_replays_that(tmp_path, monkeypatch):
    monkeypatch.setattr(IdleAgent, "follow", broken)
    async with live_session(tmp_path) as session:
        pass
    recorded, replayed = recorded_and_replayed(journal_of(session))
    assert [hold.summary for hold in recorded] == ["following the agent failed"]
    assert recorded == replayed


async def test_a_core_that_takes_no_event_at_all_holds_the_agent_for_good(live, monkeypatch):
    monkeypatch.setattr(Engine, "feed", broken)
    waiting = asyncio.create_task(live.fail())
    await held_by_a_fault(live)
    assert live.session.submit(KeepGoing())
    await live.hook("Notification")
    assert live.snapshot.state is State.HELD
    assert not waiting.done()
    waiting.cancel()


async def test_a_broken_output_is_dropped(live):
    class Output:
        record = broken

    live.session.add_output("the test's output", Output())
    assert await live.fail() == {}
    assert live.snapshot.warnings == ("degraded: the test's output",)
    assert live.feed.count("broken on purpose") == 1


async def test_a_broken_view_is_dropped_and_the_hold_stays(live):
    live.session.subscribe(broken)
    waiting = await live.loop_until_held()
    assert live.snapshot.warnings == ("degraded: a view of the session",)
    assert not waiting.done()
    waiting.cancel()


async def test_twenty_subagents_report_at_once(live):
    async def work(actor):
        await live.hook("SubagentStart", agent_id=actor, agent_type="explorer")
        for number in range(5):
            await live.turn(live.call("Read", file_path=f"{actor}/{number}"), f"{actor} {number}", agent_id=actor)

    await asyncio.gather(*(work(f"helper{number}") for number in range(20)))
    assert (live.snapshot.status.turns, live.snapshot.status.subagents) == (100, 20)
