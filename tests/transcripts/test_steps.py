import json

import pytest

from supervisor.core.events import CUT_MARK, MachinePrompt, Outcome, TaskItem, TaskState, UserMessage
from supervisor.transcripts.calls import make_call, task_update
from supervisor.transcripts.prompts import FRESH_START, prompt_event
from supervisor.transcripts.steps import make_step

SHELL = make_call("1", "Bash", {"command": "make"})


@pytest.mark.parametrize(
    "wrapped",
    [
        "Exit code 2\nboom",
        "Exit code 2\r\nboom\r\n\n<system-reminder>\nUse the to-do list.\n</system-reminder>",
        "<tool_use_error>boom</tool_use_error>",
        "Exit code: 2\nWall time: 0 seconds\nOutput:\nboom\n",
        'Script completed\nWall time 0.6 seconds\nOutput:\n\n{"chunk_id":"b3","exit_code":2,"output":"boom\\n"}',
        json.dumps({"output": "boom", "metadata": {"exit_code": 2}}),
        "<untrusted_context>\nOutput: boom\nExit Code: 2\nProcess Group PGID: 73\n</untrusted_context>",
        "Command: make\nDirectory: (root)\nOutput: boom\nError: (none)\nExit Code: 2\nSignal: (none)\n"
        "Background PIDs: (none)\nProcess Group PGID: 9",
        "boom\n\nExited with code 2",
        "<returncode>2</returncode>\n<output>\nboom\n</output>",
        "boom\n[The command completed with exit code 2.]\n[Current working directory: /app]",
    ],
)
def test_wrapping_comes_off_and_tells_the_outcome(wrapped):
    step = make_step(SHELL, wrapped, Outcome.UNKNOWN)
    assert (step.output, step.outcome) == ("boom", Outcome.ERROR)


@pytest.mark.parametrize("output", ["Exit code 2\nboom", "[supervise] is a prefix", '{"output": "a", "exit_code": 1}'])
def test_a_file_that_looks_like_wrapping_is_left_alone(output):
    step = make_step(make_call("1", "Read", {"file_path": "log"}), output, Outcome.OK)
    assert (step.output, step.outcome) == (output, Outcome.OK)


@pytest.mark.parametrize(
    "output", ["Exit code 2\nis what it printed", "The job ended.\nExit Code: 1", '{"output": "a", "exit_code": 1}']
)
def test_a_command_that_passed_may_print_an_exit_status(output):
    step = make_step(SHELL, output, Outcome.OK)
    assert (step.output, step.outcome) == (output, Outcome.OK)


@pytest.mark.parametrize(
    "output",
    [
        "[supervise] Held.",
        "PreToolUse:Bash hook error: [supervise] Held.",
        "The user doesn't want to proceed with this tool use.",
        "<tool_use_error>Sibling tool call errored</tool_use_error>",
        "<tool_use_error>Cancelled: parallel tool call Bash(ls) errored</tool_use_error>",
        "Permission to use Bash with command rm -r x has been denied.",
        "Exit code 137\n[Request interrupted by user for tool use]",
        "Script failed\nWall time 9.4 seconds\nOutput:\n\nScript error:\nCommand blocked by PreToolUse hook: no",
        "Tool execution blocked: no",
    ],
)
@pytest.mark.parametrize("outcome", [Outcome.ERROR, Outcome.UNKNOWN])
def test_refusals(output, outcome):
    assert make_step(SHELL, output, outcome).outcome is Outcome.REFUSED


def test_the_systems_own_denial_is_an_error():
    assert make_step(SHELL, "Exit code 1\nPermission denied", Outcome.ERROR).outcome is Outcome.ERROR


def test_long_output_keeps_whole_lines_at_both_ends():
    lines = make_step(SHELL, "\n".join(f"line {n}." for n in range(100_000)), Outcome.OK).output.split("\n")
    assert (lines[0], lines[-1]) == ("line 0.", "line 99999.")
    assert len(lines) < 2500
    assert [line for line in lines if not (line.startswith("line ") and line.endswith("."))] == ["[...]"]


def test_a_lone_surrogate_is_replaced():
    assert make_step(SHELL, "a\ud83db", Outcome.OK).output == "a?b"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Fix the login", "UserMessage"),
        ("<div> is not closed", "UserMessage"),
        ("<task-notification>done</task-notification>", "MachinePrompt"),
        ("[Request interrupted by user]", "Interrupt"),
        ("<command-name>/clear</command-name>", "NewConversation"),
        ("<command-name>/model</command-name>", "NoneType"),
        ("<system-reminder>Mind this.</system-reminder>", "NoneType"),
        ("[supervise] Stop retrying.", "NoneType"),
        ("Stop hook feedback:\n[supervise] Stop retrying.", "NoneType"),
    ],
)
def test_who_wrote_a_prompt(text, kind):
    assert type(prompt_event(text)).__name__ == kind


def test_only_some_machine_prompts_send_the_agent_back():
    assert prompt_event("Stop hook feedback:\nKeep at it").sends_back
    assert not prompt_event("<task-notification>done</task-notification>").sends_back


def test_a_slash_command_reads_as_it_was_typed():
    text = "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>12</command-args>"
    assert prompt_event(text, 5.0) == UserMessage("/fix 12", at=5.0)


def update(tool, arguments, output="", outcome=Outcome.OK):
    return task_update(make_step(make_call("1", tool, arguments), output, outcome), arguments)


@pytest.mark.parametrize(
    ("tool", "key", "name"),
    [("TodoWrite", "todos", "content"), ("update_plan", "plan", "step"), ("write_todos", "todos", "description")],
)
def test_whole_lists(tool, key, name):
    result = update(tool, {key: [{name: "Build", "status": "in_progress"}]})
    assert (result.items, result.whole_list) == ((TaskItem("Build", "Build", TaskState.ACTIVE),), True)


def test_single_tasks():
    created = update("TaskCreate", {"subject": "Build"}, "Task #7 created successfully: Build")
    assert created.items == (TaskItem("7", "Build", TaskState.PENDING),)
    assert update("TaskUpdate", {"taskId": 7, "status": "completed"}).items == (TaskItem("7", None, TaskState.DONE),)
    assert update("TaskUpdate", {"taskId": "7", "addBlockedBy": ["1"]}) is None
    assert update("TaskUpdate", {"taskId": "7", "status": "completed"}, "No such task", Outcome.ERROR) is None


@pytest.mark.parametrize(
    ("output", "denied"),
    [
        ("PreToolUse:Bash hook error: [./lock.sh]: the workspace is locked", True),
        ("Claude requested permissions to use Bash, but you haven't granted it yet.", True),
        ("Command blocked by PreToolUse hook: no", True),
        ("PreToolUse:Bash hook error: [supervise] Not run: you are held.", False),
        ("The user doesn't want to proceed with this tool use.", False),
    ],
)
def test_a_refusal_by_a_hook_or_a_rule_is_told_from_the_users_and_ours(output, denied):
    step = make_step(SHELL, output, Outcome.ERROR)
    assert (step.outcome, step.denied) == (Outcome.REFUSED, denied)


def test_a_poll_names_the_process_that_a_command_left_running():
    header = "Chunk ID: a1\nWall time: 1.0 seconds\nProcess {}\nOutput:\n"
    started = make_step(SHELL, header.format("running with session ID 41"), Outcome.UNKNOWN)
    poll = make_call("2", "write_stdin", {"session_id": 41, "chars": ""})
    ended = make_step(poll, header.format("exited with code 1") + "boom", Outcome.UNKNOWN)
    assert [(step.process, step.running) for step in (started, ended)] == [("41", True), ("41", False)]


@pytest.mark.parametrize("cut", ["\n\n... [90 characters truncated] ...\n\n", "…90 tokens truncated…"])
def test_the_part_lines_round_a_cut_are_dropped(cut):
    assert make_step(SHELL, f"first\nError: abc{cut}xyz\nlast", Outcome.OK).output == f"first{CUT_MARK}last"


@pytest.mark.parametrize(("folder", "end"), [("tool-results", "1 failed"), ("private", "")])
def test_the_end_of_a_saved_output_is_read_only_from_the_harnesss_folder(tmp_path, folder, end):
    saved = tmp_path / folder / "b1.txt"
    saved.parent.mkdir()
    saved.write_text("x" * 50_000 + "\n1 failed\n")
    notice = f"<persisted-output>\nOutput too large (50KB). Full output saved to: {saved}\n\nPreview (first 2KB):\n"
    step = make_step(SHELL, notice + "start\nhalf a li\n...\n</persisted-output>", Outcome.OK)
    assert (step.output, step.saved_to) == (f"start{CUT_MARK}{end}", str(saved))


def test_codexs_goal_restart_is_not_the_user_but_its_objective_is():
    restart = prompt_event('<codex_internal_context source="goal">\nContinue.\n</codex_internal_context>')
    assert isinstance(restart, MachinePrompt) and restart.sends_back
    objective = prompt_event('<codex_internal_context source="user_goal">\nShip it\n</codex_internal_context>')
    assert objective == UserMessage("Ship it")


@pytest.mark.parametrize("start", [f"\n\n[supervise] {FRESH_START}", "\n--- Content from referenced files ---"])
def test_what_is_appended_to_a_message_is_not_the_users(start):
    assert prompt_event(f"Fix @calc.py{start}\nuse pendulum").text == "Fix @calc.py"
