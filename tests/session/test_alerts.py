import asyncio
import json
import subprocess
import sys
from dataclasses import replace

import pytest

from supervisor.core.events import AgentAnswer, AskAgent, HoldRequest, KeepGoing
from supervisor.session.senders import run_program
from supervisor.settings.schema import Settings
from tests.support.endings import is_alive
from tests.support.hooked_session import HookedSession, until

COPY_INPUT = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"


def alerts(**changes):
    return replace(Settings().alerts, **changes)


async def test_a_hold_alerts_once_and_its_text_stays_text(tmp_path):
    received = tmp_path / "alerts.jsonl"
    hostile = "Exit code 1\nError: \x1b]0;title\x07 $(touch made) \x1b[201~ is wrong"
    async with HookedSession(
        tmp_path, alerts=alerts(command=(sys.executable, "-c", COPY_INPUT, str(received)))
    ) as live:
        waiting = await live.loop_until_held(hostile)
        assert live.snapshot.alert.kind == "hold"
        live.session.submit(AskAgent())
        live.session.host.tell(AgentAnswer("I am not sure."))
        live.session.submit(KeepGoing())
        await waiting
        assert live.snapshot.alert is None

    [alert] = [alert for alert in map(json.loads, received.read_text().splitlines()) if alert["kind"] == "hold"]
    assert (alert["session"], alert["agent"], alert["cwd"]) == (live.snapshot.id, "claude-code", str(live.project))
    assert "STUCK REPORT" in alert["report"]
    assert not any(control in text for text in alert.values() for control in "\x1b\x07")
    assert not (live.project / "made").exists()


async def test_a_hold_by_hand_calls_nobody(live):
    live.session.submit(HoldRequest())
    assert live.snapshot.alert is None


@pytest.mark.parametrize("program", ["no-such-program", "false", "null\0byte"])
async def test_a_failing_command_is_named_and_the_hold_stands(tmp_path, program):
    async with HookedSession(tmp_path, alerts=alerts(command=(program,))) as live:
        waiting = await live.loop_until_held()
        await until(lambda: live.snapshot.warnings == ("degraded: the alert command",))
        assert not waiting.done()
        waiting.cancel()


async def test_a_command_that_hangs_is_ended_with_its_children(tmp_path):
    child = tmp_path / "child"

    argv = ["sh", "-c", 'sleep 100 & echo $! > "$0"; wait', str(child)]
    running = asyncio.create_task(run_program(argv, "", 100))
    await until(lambda: child.exists() and child.read_text())
    running.cancel()
    await until(lambda: not is_alive(int(child.read_text())))
    with pytest.raises(subprocess.TimeoutExpired):
        await run_program(["sleep", "100"], "", 0.01)


@pytest.mark.parametrize("rounds", range(1, 5))
def test_a_loop_can_end_while_a_command_is_starting(rounds):
    async def start_and_leave():
        task = asyncio.create_task(run_program(["sleep", "1000"], "words", 1000))
        for _ in range(rounds):
            await asyncio.sleep(0)
        return task

    assert asyncio.run(start_and_leave()).cancelled()


async def test_a_silent_tool_alerts_and_is_not_held(tmp_path):
    async with HookedSession(tmp_path, alerts=alerts(hung_tool_seconds=0.05)) as live:
        call = live.call(command="npm run dev")
        await live.hook("PreToolUse", **call)
        await until(lambda: live.snapshot.alert)
        assert (live.snapshot.alert.kind, live.snapshot.status.hold) == ("hung", None)
        assert "npm run dev" in live.snapshot.alert.body
        await live.hook("PostToolBatch", tool_calls=[{**call, "tool_response": "ready"}])
        assert live.snapshot.alert is None


async def test_the_command_gets_no_secret(tmp_path):
    secret, received = "ghp_" + "Zq7" * 12, tmp_path / "alerts.jsonl"
    command = (sys.executable, "-c", COPY_INPUT, str(received))
    async with HookedSession(tmp_path, alerts=alerts(command=command)) as live:
        (await live.loop_until_held(f"Exit code 1\nError: {secret} was refused")).cancel()
    assert "MASKED_" in received.read_text()
    assert "Zq7" not in received.read_text()
