import json
from unittest.mock import ANY

import pytest

from supervisor.core.events import CallKind, MachinePrompt, Outcome, Prose, Turn, Usage, UserMessage
from supervisor.core.limits import Limits
from supervisor.transcripts.audit import audit_file
from supervisor.transcripts.claude_code import ClaudeCodeReader
from supervisor.transcripts.errors import UnknownCallsError
from tests.transcripts import samples
from tests.transcripts.samples import (
    claude_call,
    claude_result,
    claude_row,
    codex_item,
    events_of,
    json_lines,
    kinds_of,
    read,
    steps_of,
)


@pytest.mark.parametrize("sample", samples.FORMATS)
def test_every_format_tells_the_same_story(sample):
    format, events, skipped = read(json_lines(sample()))
    events = [event for event in events if not isinstance(event, Usage)]
    assert (format, skipped) == (samples.FORMATS[sample], 0)
    if format not in ("codex-stream", "opencode-stream"):
        assert events.pop(0) == UserMessage(samples.GOAL, at=ANY)
    assert kinds_of(events) == ["Prose", "Turn"] * 6
    assert events[0].text == samples.PROSE
    outcome = Outcome.UNKNOWN if format in ("swe-agent", "chat", "gemini-stream") else Outcome.ERROR
    seen = {(step.call.kind, step.call.command, step.output, step.outcome) for step in steps_of(events)}
    assert seen == {(CallKind.SHELL, samples.COMMAND, samples.OUTPUT, outcome)}


@pytest.mark.parametrize(
    ("sample", "call_type"),
    [
        (samples.pi, "toolCall"),
        (samples.opencode_v1, "tool"),
        (samples.copilot, "tool.execution_start"),
        (samples.gemini_stream, "tool_use"),
        (samples.codex_stream, "command_execution"),
    ],
)
def test_calls_that_a_later_release_renames_are_not_taken_for_none(sample, call_type):
    with pytest.raises(UnknownCallsError):
        read(json_lines(sample()).replace(f'"type": "{call_type}"', '"type": "action"'))


def test_claude_parallel_calls_are_one_turn_even_with_results_between():
    rows = [claude_call("a", "m"), claude_result("a"), claude_call("b", "m"), claude_call("c", "m"), claude_result("b")]
    (turn,) = events_of(rows)
    assert [step.outcome for step in turn.steps] == [Outcome.ERROR, Outcome.ERROR, Outcome.UNANSWERED]


def test_claude_copied_rows_count_once_but_reused_ids_are_new_calls():
    copied = [claude_call("toolu_1", "m1", uuid="1", timestamp=5), claude_result("toolu_1", uuid="2")]
    reused = [row for id in ("m2", "m3") for row in (claude_call("Bash:0", id), claude_result("Bash:0", id))]
    steps = steps_of(events_of([*copied, *copied, claude_call("toolu_1", "m1", uuid="3", timestamp=5), *reused]))
    assert [step.output for step in steps] == [samples.OUTPUT, "m2", "m3"]


def as_progress(row):
    return {"type": "progress", "parentToolUseID": "task", "data": {"type": "agent_progress", "message": row}}


@pytest.mark.parametrize(
    "inline",
    [
        lambda row: {**row, "isSidechain": True, "agentId": "task"},
        lambda row: {**row, "parent_tool_use_id": "task"},
        as_progress,
    ],
)
def test_claude_subagents_have_their_own_actor(inline):
    inner = [claude_row("user", "Look round"), claude_call("a", "m2"), claude_result("a")]
    events = events_of([claude_call("task", "m1", "Agent"), *map(inline, inner), claude_result("task", "ok", False)])
    assert kinds_of(events) == ["SubagentStart", "MachinePrompt", "Turn", "SubagentEnd", "Turn"]
    assert [step.call.tool for step in steps_of(events)] == ["Agent"]
    assert [step.call.tool for step in steps_of(events, "task")] == ["Bash"]


def test_claude_a_subagent_is_the_main_agent_of_its_own_log():
    assert len(steps_of(events_of(samples.claude_code(isSidechain=True, agentId="a1")))) == 6


def test_claude_prose_usage_and_interrupts_come_out_at_once():
    reader, (_, said, call, *_) = ClaudeCodeReader(), samples.claude_code()
    usage = Usage("msg_0", 100, input_tokens=90, output_tokens=10, cache_read_tokens=5000)
    assert reader.read(said) == [Prose(samples.PROSE), usage]
    assert reader.read(call) == []
    assert kinds_of(reader.read(claude_row("user", "[Request interrupted by user]"))) == ["Turn", "Interrupt"]
    assert reader.finish() == []


def test_claude_rows_that_no_person_wrote():
    rows = [
        claude_row("assistant", "Done.", "m"),
        claude_row("user", "# A skill's text", isMeta=True),
        claude_row("user", "Stop hook feedback:\nNot yet", isMeta=True),
        {"type": "system", "subtype": "compact_boundary"},
        claude_row("user", "A summary", isCompactSummary=True),
        claude_row("user", "Wake up", origin={"kind": "cron"}),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Use uv"}},
    ]
    events = events_of(rows)
    kinds = [kind for kind in kinds_of(events) if kind != "Usage"]
    assert kinds == ["Prose", "Stop", "MachinePrompt", "Compaction", "MachinePrompt", "UserMessage"]
    assert events[-1] == UserMessage("Use uv")


def test_claude_task_updates_follow_their_turn_and_steps_are_timed():
    todos = {"todos": [{"content": "Build", "status": "pending"}]}
    call = claude_call("a", "m", "TodoWrite", todos, timestamp="2026-03-01T10:00:00Z")
    events = events_of([call, claude_result("a", "ok", False, timestamp="2026-03-01T10:00:30Z")])
    assert kinds_of(events) == ["Turn", "TaskUpdate"]
    assert steps_of(events)[0].seconds == 30


def codex_script(items, result):
    yield codex_item("custom_tool_call", name="exec", call_id="c", input="for (const c of all) await tools.x(c)")
    yield from (codex_item("item_completed", "event_msg", item=item) for item in items)
    yield codex_item(
        "custom_tool_call_output", call_id="c", output=[{"text": f"{result}\nWall time 1 seconds\nOutput:\n"}]
    )


def test_codex_the_calls_of_a_script_are_its_steps():
    change = {"type": "FileChange", "status": "completed", "changes": {"a.py": {"unified_diff": "@@\n-a\n+b\n"}}}
    run = {"type": "CommandExecution", "status": "failed", "command": ["sh", "-lc", "make"], "aggregated_output": "no"}
    (turn,) = events_of(codex_script([change, run], "Script completed"))
    assert [(step.call.path, step.call.command, step.outcome) for step in turn.steps] == [
        ("a.py", "", Outcome.OK),
        ("", "make", Outcome.ERROR),
    ]


def test_codex_a_script_that_fails_by_itself_is_a_failed_step():
    assert [step.outcome for step in steps_of(events_of(codex_script([], "Script failed")))] == [Outcome.ERROR]


def test_codex_usage_leaves_out_cache_reads():
    last = {"input_tokens": 100, "cached_input_tokens": 80, "output_tokens": 5}
    info = {"last_token_usage": last, "total_token_usage": {"total_tokens": 900}}
    (usage,) = events_of([codex_item("token_count", "event_msg", info=info)])
    assert (usage.tokens, usage.cache_read_tokens) == (25, 80)


def test_gemini_as_one_document():
    header, *rows = samples.gemini()
    messages = list({row["id"]: row for row in rows if "id" in row}.values())
    assert read(json.dumps({**header, "messages": messages}, indent=2)) == read(json_lines(samples.gemini()))


@pytest.mark.parametrize(
    ("action", "observation", "expected"),
    [
        ("str_replace_editor view a.py --view_range 1 9", "1 x", (CallKind.READ, Outcome.OK)),
        ("str_replace_editor create a.py --file_text 'x'", "File created", (CallKind.WRITE, Outcome.OK)),
        (
            "str_replace_editor str_replace a.py --old_str 'x",
            "No replacement was performed",
            (CallKind.EDIT, Outcome.ERROR),
        ),
        ("edit 1:2\nx\nend_of_edit", "Your proposed edit has introduced errors", (CallKind.EDIT, Outcome.ERROR)),
        ("open a.py 40", "[File: a.py]", (CallKind.READ, Outcome.OK)),
    ],
)
def test_swe_agent_tools(action, observation, expected):
    entry = {"action": action, "observation": observation, "state": '{"open_file": "a.py"}'}
    (step,) = steps_of(events_of([{"trajectory": [entry]}]))
    assert (step.call.kind, step.outcome, step.call.path) == (*expected, "a.py")


def test_mini_swe_agent_runs_nothing_for_two_commands():
    (run,) = samples.mini_swe_agent()
    run["messages"][1]["content"] += "\n```bash\nls\n```"
    run["messages"][2]["content"] = "Give exactly one action."
    events = events_of([run])
    assert len(steps_of(events)) == 5
    assert MachinePrompt("Give exactly one action.") in events


def test_mini_swe_agent_as_a_bare_list():
    (run,) = samples.mini_swe_agent()
    assert read(json.dumps(run["messages"]))[1] == events_of([run])


def test_atif_one_screen_answers_a_batch_of_keystrokes():
    keys = [{"tool_call_id": key, "function_name": "bash_command", "arguments": {"keystrokes": key}} for key in "ab"]
    entry = {
        "source": "agent",
        "tool_calls": keys,
        "observation": {"results": [{"content": "New Terminal Output:\n$ b"}]},
    }
    (turn,) = events_of([{"schema_version": "ATIF-v1.5", "steps": [entry]}])
    assert isinstance(turn, Turn)
    assert [step.output for step in turn.steps] == ["", "$ b"]
    assert turn.steps[-1].call.command == "a\nb"


@pytest.mark.parametrize("sample", [samples.openhands, samples.swe_agent])
def test_each_run_in_a_file_starts_afresh(sample):
    assert kinds_of(events_of([*sample(), *sample()])).count("NewConversation") == 1


@pytest.mark.parametrize("result", ["Script completed", "Script failed"])
def test_codex_a_script_is_numbered_as_one_call(result, tmp_path):
    runs = [{"type": "CommandExecution", "status": "completed", "command": ["ls", name]} for name in "abc"]
    (tmp_path / "rollout.jsonl").write_text(samples.json_lines(codex_script(runs, result)))
    assert audit_file(tmp_path / "rollout.jsonl", Limits()).steps == 1


def test_mini_swe_agent_is_known_by_its_results_where_it_does_not_name_itself():
    (run,) = samples.mini_swe_agent()
    assert len(steps_of(events_of([{"messages": run["messages"]}]))) == len(samples.STEPS)


def test_two_images_are_the_same_result_only_if_they_are_the_same():
    images = [[{"type": "image", "source": {"data": data}}] for data in ("AAAA", "BBBB", "AAAA")]
    rows = [row for image in images for row in (claude_call("a", None, "Read"), claude_result("a", image, False))]
    first, second, third = (step.output for step in steps_of(events_of(rows)))
    assert first == third != second
