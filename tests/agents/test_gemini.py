import asyncio
import os

import pytest

from supervisor.agents.gemini import launch
from supervisor.agents.hooks.prompt import text_at_cursor
from supervisor.core.events import (
    Compaction,
    Direction,
    HoldRequest,
    Interrupt,
    MachinePrompt,
    Prose,
    SubagentStart,
    Turn,
)
from supervisor.view.snapshot import State
from tests.agents.hooked.played import Played, link_gemini, run_hook, stand_in
from tests.support.hooked_session import until


@pytest.fixture
async def gemini(tmp_path):
    env = stand_in(tmp_path, "gemini", "exit 1")
    link_gemini(env)
    async with Played(tmp_path, "gemini", env, hook_suffix=f"/{os.getpid()}") as played:
        yield played


def shell(command):
    return {"tool_name": "run_shell_command", "tool_input": {"command": command}}


def reply(message_id, *calls, text=""):
    entries = [{"name": call["tool_name"], "args": call["tool_input"], **call.get("ending", {})} for call in calls]
    return {"id": message_id, "type": "gemini", "content": text, "toolCalls": entries}


async def begin(gemini):
    await gemini.hook("SessionStart", source="startup")
    await gemini.hook("BeforeAgent", prompt="Make it pass")


async def run(gemini, call):
    await gemini.hook("BeforeTool", **call)
    return await gemini.hook("AfterTool", **call, tool_response={"llmContent": "Output: ok\nProcess Group PGID: 7"})


async def test_a_recorded_session_gives_its_turns(gemini):
    await gemini.play("gemini")
    assert gemini.turns == [[("shell", "ok")], [("edit", "ok")], [("shell", "error")]]
    assert gemini.told(Turn)[2].steps[0].output.endswith("No module named 'frobnicate'")
    assert gemini.snapshot.status.tokens == 330


async def test_a_batch_is_one_turn_and_takes_in_the_calls_that_got_no_hook(gemini):
    await begin(gemini)
    error = [{"functionResponse": {"response": {"error": "params must have required property 'file_path'"}}}]
    invalid = {"tool_name": "replace", "tool_input": {}, "ending": {"status": "error", "result": error}}
    gemini.log(reply("one", shell("a"), shell("b"), text="Two at once."))
    await run(gemini, shell("a"))
    await run(gemini, shell("b"))
    gemini.log(reply("one", shell("a"), shell("b"), text="Two at once."), reply("two", invalid))
    await gemini.hook("BeforeModel")
    assert gemini.turns == [[("shell", "ok"), ("shell", "ok")], [("edit", "error")]]
    assert [prose.text for prose in gemini.told(Prose)] == ["Two at once."]


async def test_a_subagents_calls_are_its_own(gemini):
    await begin(gemini)
    spawn = {"tool_name": "invoke_agent", "tool_input": {"agent_name": "generalist"}}
    gemini.log(reply("one", spawn))
    await gemini.hook("BeforeTool", **spawn)
    await run(gemini, shell("a"))
    await gemini.hook("AfterTool", **spawn, tool_response={"llmContent": "Done"})
    assert [turn.actor for turn in gemini.told(Turn)] == [gemini.told(SubagentStart)[0].actor, ""]
    assert gemini.snapshot.status.subagents == 0


async def test_a_direction_that_cannot_be_typed_is_heard_before_any_call_runs(gemini):
    await begin(gemini)
    gemini.session.submit(HoldRequest())
    waiting = asyncio.create_task(gemini.hook("BeforeModel"))
    await gemini.settle()
    gemini.session.submit(Direction("Use the other parser"))
    assert await waiting == {}
    answer = await gemini.hook("BeforeTool", **shell("a"))
    assert (answer["decision"], "Use the other parser" in answer["reason"]) == ("deny", True)


async def test_a_retry_by_another_hook_is_not_the_user_and_an_interrupt_ends_the_turn(gemini):
    await begin(gemini)
    await gemini.hook("AfterAgent", prompt_response="Done.")
    await gemini.hook("BeforeAgent", prompt="Keep working")
    assert gemini.told(MachinePrompt)[0].sends_back
    gemini.log({"id": "note", "type": "info", "content": "Request cancelled."})
    await until(lambda: gemini.told(Interrupt))
    assert gemini.snapshot.state is State.WAITING


async def test_another_gemini_that_inherits_the_variable_is_not_ours(gemini):
    await begin(gemini)
    gemini.session.submit(HoldRequest())
    assert await gemini.hook(f"BeforeTool/{os.getppid()}", session_id="another", **shell("a")) == {}
    nested = {**gemini.launch.env, launch.NESTED_VARIABLE: "1"}
    assert await run_hook(launch.command("BeforeTool"), nested) == (0, b"")
    assert gemini.agent.conversation == "conversation"


async def test_the_hooks_do_nothing_outside_a_launch_and_those_before_work_block_when_the_supervisor_is_gone(tmp_path):
    gone = {launch.SCRIPT_VARIABLE: str(tmp_path / "hook.sh")}
    for hook in launch.HOOKS:
        assert await run_hook(launch.command(hook), {}) == (0, b"")
        assert await run_hook(launch.command(hook), gone) == (2 if hook.startswith("Before") else 0, b"")


async def test_with_no_link_and_no_terminal_nothing_is_linked_and_the_session_says_so(tmp_path):
    async with Played(tmp_path, "gemini", stand_in(tmp_path, "gemini", "exit 1")) as gemini:
        await until(lambda: gemini.snapshot.state is State.UNSUPERVISED)
        assert "supervise setup gemini" in gemini.snapshot.warnings[0]
    assert not (tmp_path / ".gemini").exists()


@pytest.mark.parametrize(
    ("args", "expected"),
    [("-y", "-y"), ("-e mine", "--extensions=supervise -e mine"), ("-e none", "-e none"), ("-- -e", "-- -e")],
)
def test_a_list_of_extensions_gains_ours(args, expected):
    assert launch.with_our_extension(args.split()) == expected.split()


@pytest.mark.parametrize(
    ("lines", "cursor_row", "expected"),
    [
        ([" > an old prompt", "─────", " > one", "   two", "▀▀▀▀▀"], 2, "one\ntwo"),
        ([" > one", "", "   three", "▀▀▀▀▀"], 2, "one\n\nthree"),
        ([" > an old prompt", "╭────", "   1. Allow once"], 2, None),
        ([" ! a shell command"], 0, None),
    ],
)
def test_the_prompt_is_only_where_the_cursor_is(lines, cursor_row, expected):
    assert text_at_cursor(lines, cursor_row, [" > "]) == expected


async def test_a_new_summary_is_a_compaction(gemini):
    await begin(gemini)
    for summary in ("one", "one", "two"):
        messages = [{"role": "user", "content": f"<state_snapshot>{summary}</state_snapshot>"}]
        await gemini.hook("BeforeModel", llm_request={"messages": messages})
    assert len(gemini.told(Compaction)) == 2


async def test_an_error_of_the_models_service_is_not_shown_as_finished(gemini):
    await begin(gemini)
    await gemini.hook("AfterAgent", prompt_response="I will run the tests.")
    gemini.log({"id": "one", "type": "error", "content": "[API Error: quota exceeded]"})
    await until(lambda: gemini.snapshot.detail == "stopped on an error")
    await gemini.hook("BeforeAgent", prompt="Try again")
    gemini.log({"id": "two", "type": "user", "content": "Try again"})
    await gemini.hook("AfterAgent", prompt_response="Done.")
    await until(lambda: gemini.snapshot.detail == "for your next prompt")
