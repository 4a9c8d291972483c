import asyncio
import itertools
import tomllib

import psutil
import pytest

from supervisor.agents.codex import launch
from supervisor.agents.codex.prompt import TurnStopper
from supervisor.agents.registry import new_starter
from supervisor.core.events import Direction, HoldRequest, Interrupt, MachinePrompt, Turn, Usage, UserMessage
from tests.agents.hooked.played import Played, run_hook, stand_in
from tests.support.hooked_session import until

PATCH = "*** Begin Patch\n*** Update File: app.py\n@@\n-a\n+b\n*** End Patch\n"


@pytest.fixture
async def codex(tmp_path):
    async with Played(tmp_path, "codex", stand_in(tmp_path, "codex", "echo --no-daemon")) as played:
        yield played


def row(kind, **payload):
    return {"type": "response_item", "payload": {"type": kind, **payload}}


def script(call_id, *tools):
    return row("custom_tool_call", call_id=call_id, name="exec", input=";".join(f"tools.{name}(x)" for name in tools))


def result(call_id, text="Script completed\nWall time 0.1 seconds\nOutput:\n"):
    return row("custom_tool_call_output", call_id=call_id, output=text)


def ran(call_id, status="completed"):
    item = {"type": "CommandExecution", "id": call_id, "status": status, "aggregated_output": "out"}
    return row("item_completed", item=item)


def bash(call_id):
    return {"tool_name": "Bash", "tool_input": {"command": f"make {call_id}"}, "tool_use_id": call_id}


async def begin(codex):
    await codex.hook("SessionStart", source="startup")
    await codex.hook("UserPromptSubmit", prompt="Make it pass")


def hooks_in(args):
    settings = [value for flag, value in itertools.pairwise(args) if flag == "-c"]
    return {name: groups for text in settings for name, groups in tomllib.loads(text).get("hooks", {}).items()}


async def test_a_recorded_session_gives_its_turns_with_outcomes_from_the_rollout(codex):
    await codex.play("codex")
    await until(lambda: len(codex.told(Usage)) == 3)
    assert codex.turns == [[("shell", "ok")], [("edit", "ok")], [("shell", "error")]]
    assert codex.told(UserMessage)[0].text == "make check.py pass"
    assert (codex.snapshot.status.tokens, codex.snapshot.warnings) == (330, ())


async def test_the_calls_of_one_script_are_one_turn(codex):
    await begin(codex)
    codex.log(script("reply", "exec_command", "exec_command"))
    for call_id, status in (("first", "completed"), ("second", "failed")):
        await codex.hook("PreToolUse", **bash(call_id))
        codex.log(ran(call_id, status))
        await codex.hook("PostToolUse", **bash(call_id), tool_response="out")
    assert codex.turns == [[("shell", "ok"), ("shell", "error")]]


async def test_a_failed_patch_and_a_command_that_is_never_polled_come_from_the_rollout(codex):
    await begin(codex)
    codex.log(script("one", "exec_command"))
    await codex.hook("PreToolUse", **bash("slow"))
    codex.log(result("one"), script("two", "apply_patch"))
    await codex.hook("PreToolUse", tool_name="apply_patch", tool_input={"command": PATCH}, tool_use_id="patch")
    codex.log(ran("slow", "failed"), result("two", "Script failed\nOutput:\napply_patch verification failed"))
    await until(lambda: codex.turns)
    await codex.hook("PostToolUse", **bash("slow"), tool_response="out")
    assert codex.turns == [[("shell", "error"), ("edit", "error")]]


@pytest.mark.parametrize("in_a_script", [True, False])
async def test_a_call_that_the_users_hook_blocks_is_a_denied_step(codex, in_a_script):
    await begin(codex)
    blocked = "Command blocked by PreToolUse hook: locked"
    if in_a_script:
        codex.log(script("one", "exec_command"))
        ending = result("one", f"Script failed\nOutput:\nScript error:\n{blocked}")
    else:
        codex.log(row("function_call", call_id="blocked", name="exec_command", arguments="{}"))
        ending = row("function_call_output", call_id="blocked", output=blocked)
    await codex.hook("PreToolUse", **bash("blocked"))
    codex.log(ending)
    await until(lambda: codex.turns)
    assert [step.denied for step in codex.told(Turn)[0].steps] == [True]


async def test_a_goal_and_its_restarts_come_from_the_rollout(codex):
    await begin(codex)
    for source, text in (("user_goal", "<objective>Ship it</objective>"), ("goal", "Continue")):
        block = {"text": f'<codex_internal_context source="{source}">{text}</codex_internal_context>'}
        codex.log(row("message", role="user", content=[block]))
    await until(lambda: codex.told(MachinePrompt))
    assert codex.told(MachinePrompt)[0].sends_back
    assert [message.text for message in codex.told(UserMessage)] == ["Make it pass", "Ship it"]


async def test_a_command_with_no_hook_before_it_is_shown_and_an_interrupt_is_told(codex):
    await begin(codex)
    codex.log(script("one", "exec_command"), ran("unhooked"), row("turn_aborted"))
    await until(lambda: codex.told(Interrupt))
    assert "no hook before it" in codex.snapshot.warnings[0]


@pytest.mark.parametrize(("hook", "fields"), [("PreToolUse", bash("late")), ("UserPromptSubmit", {"prompt": "Late"})])
async def test_a_hook_that_is_read_after_its_turn_was_interrupted_leaves_codex_at_rest(codex, hook, fields):
    await begin(codex)
    codex.log(row("turn_aborted", turn_id="first"))
    await codex.hook(hook, turn_id="first", **fields)
    assert not codex.agent.busy
    await codex.hook(hook, turn_id="second", **fields)
    assert codex.agent.busy


async def test_with_no_terminal_a_hold_stops_the_process_and_the_direction_goes_by_hook(codex):
    await begin(codex)
    process = psutil.Process(codex.process.pid)
    codex.session.submit(HoldRequest())
    waiting = asyncio.create_task(codex.hook("PreToolUse", **bash("chosen")))
    await until(lambda: process.status() == psutil.STATUS_STOPPED)
    assert not waiting.done()

    codex.session.submit(Direction("Use the other parser"))
    answer = await waiting
    assert answer["permissionDecision"] == "deny"
    assert "Use the other parser" in answer["permissionDecisionReason"]
    assert process.status() != psutil.STATUS_STOPPED


async def test_escape_is_pressed_once_and_never_for_an_idle_agent():
    presses, working = [], False

    def press():
        nonlocal working
        presses.append(working)
        working = False
        return True

    stopper = TurnStopper(lambda: working, press, freezer=None)
    stopper.start()
    await asyncio.sleep(0)
    assert not stopper.pressed_escape
    working = True
    await stopper.allow_next_turn()
    assert (presses, stopper.pressed_escape, stopper.has_stopped_it) == ([True], True, False)


async def test_only_the_hooks_before_work_block_once_the_supervisor_is_gone(tmp_path):
    async with Played(tmp_path, "codex", stand_in(tmp_path, "codex", "true")) as codex:
        commands = {name: groups[0]["hooks"][0]["command"] for name, groups in hooks_in(codex.launch.argv).items()}
        assert await run_hook(commands["UserPromptSubmit"], codex.launch.env) == (0, b"")
    await asyncio.sleep(0)
    statuses = {name: (await run_hook(command, codex.launch.env))[0] for name, command in commands.items()}
    assert {name for name, status in statuses.items() if status} == {"UserPromptSubmit", "PreToolUse"}
    assert "--no-daemon" not in codex.launch.argv, "this version does not know the flag"
    assert str(tmp_path) not in " ".join(codex.launch.argv)


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ("", "--no-daemon"),
        ("-m resume fix", "--no-daemon -m resume fix"),
        ("-m big resume --last", "-m big resume --no-daemon --last"),
        ("--no-daemon", "--no-daemon"),
        ("exec resume --last", "exec resume --last"),
        ("-- exec", "--no-daemon -- exec"),
    ],
)
def test_no_daemon_goes_where_codex_takes_it(args, expected):
    ours = launch.with_hooks(args.split(), has_daemon=True)
    assert [word for word in ours if word != "-c" and not word.startswith("hooks.")] == expected.split()


@pytest.mark.parametrize("form", [["-c", "{}"], ["--config={}"], ["-c{}"]])
def test_a_hook_given_with_a_flag_is_kept_behind_ours(form):
    theirs = [part.format("hooks.Stop=[{hooks=[{type='command',command='theirs'}]}]") for part in form]
    args = launch.with_hooks(["exec", *theirs, "the prompt"], has_daemon=True)
    assert (args[: 1 + len(theirs)], args[-1]) == (["exec", *theirs], "the prompt")
    first, second = (group["hooks"][0]["command"] for group in hooks_in(args)["Stop"])
    assert (launch.SCRIPT_VARIABLE in first, second) == (True, "theirs")


@pytest.mark.parametrize(
    ("args", "headless", "bare"),
    [("fix", False, False), ("-p work e hi", True, False), ("login", False, True), ("resume -h", False, True)],
)
def test_the_kind_of_run(args, headless, bare):
    starter = new_starter("codex")
    assert (starter.is_headless(args.split()), starter.only_prints_about_itself(args.split())) == (headless, bare)


async def test_with_no_rollout_a_call_that_never_ends_does_not_hide_the_next(codex):
    await codex.hook("PreToolUse", transcript_path=None, **bash("never polled"))
    await codex.hook("PreToolUse", transcript_path=None, **bash("next"))
    await codex.hook("PostToolUse", transcript_path=None, **bash("next"), tool_response="out")
    assert codex.turns == [[("shell", "unknown")]]
