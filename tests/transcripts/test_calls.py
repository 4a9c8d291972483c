import pytest

from supervisor.core.events import CallKind
from supervisor.transcripts.calls import make_call

PATCH = "*** Begin Patch\n*** Update File: app.py\n@@\n-a\n+b\n*** End Patch"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Bash", {"command": "make test", "description": "Try again", "timeout": 9000}),
        ("exec_command", {"cmd": "make test", "yield_time_ms": 100}),
        ("shell", {"command": ["bash", "-lc", "make test"]}),
        ("shell", {"command": ["make", "test"]}),
        ("exec", {"input": 'text(await tools.exec_command({"cmd": "make test"}));'}),
        ("exec", {"input": 'const r = await tools.exec_command({cmd: "make test", yield_time_ms: 5});'}),
        ("run_shell_command", {"command": "make test"}),
        ("bash_command", {"keystrokes": "make test\n", "duration": 1}),
    ],
)
def test_a_command_is_the_same_call_for_every_agent(tool, arguments):
    call = make_call("1", tool, arguments)
    assert (call.kind, call.command, call.arguments) == (CallKind.SHELL, "make test", '{"command":"make test"}')


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Edit", {"file_path": "app.py", "old_string": "a", "new_string": "b"}),
        ("MultiEdit", {"file_path": "app.py", "edits": [{"old_string": "a", "new_string": "b"}]}),
        ("edit", {"filePath": "app.py", "oldString": "a", "newString": "b"}),
        ("replace", {"file_path": "app.py", "old_string": "a", "new_string": "b", "instruction": "tweak"}),
        ("str_replace_editor", {"command": "str_replace", "path": "app.py", "old_str": "a", "new_str": "b"}),
    ],
)
def test_edits(tool, arguments):
    call = make_call("1", tool, arguments)
    assert (call.kind, call.path, call.old_text, call.new_text) == (CallKind.EDIT, "app.py", "a", "b")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("apply_patch", {"command": PATCH}),
        ("apply_patch", {"input": PATCH}),
        ("apply_patch", {"patchText": PATCH}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("exec", {"input": 'await tools.apply_patch("' + PATCH.replace("\n", "\\n") + '")'}),
    ],
)
def test_patches(tool, arguments):
    call = make_call("1", tool, arguments)
    assert (call.kind, call.path) == (CallKind.EDIT, "app.py")
    assert PATCH in call.new_text


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        ({}, None),
        ({"offset": 10, "limit": 5}, (10, 14)),
        ({"limit": "5"}, (1, 5)),
        ({"start_line": 3, "end_line": 9}, (3, 9)),
        ({"view_range": [40, -1]}, (40, 2039)),
    ],
)
def test_the_lines_of_a_read(arguments, lines):
    assert make_call("1", "Read", {"file_path": "a", **arguments}).lines == lines


def test_typing_nothing_is_waiting():
    assert make_call("1", "write_stdin", {"session_id": 4, "chars": ""}).kind is CallKind.WAIT


def test_an_unknown_tool_keeps_its_description():
    first, second = (make_call("1", "mcp__tracker__create", {"description": text}) for text in ("one", "two"))
    assert first.arguments != second.arguments


def test_a_script_of_several_calls_is_not_taken_for_its_first():
    script = 'await tools.exec_command({"cmd": "a"}); await tools.exec_command({"cmd": "b"})'
    assert make_call("1", "exec", {"input": script}).command == "a\nb"
    mixed = 'await tools.exec_command({"cmd": "a"}); await tools.view_image({"path": "b"})'
    assert make_call("1", "exec", {"input": mixed}).kind is CallKind.OTHER


def test_a_script_that_polls_or_patches_is_read_as_that_call():
    poll = make_call("1", "exec", {"input": 'text(await tools.write_stdin({session_id:7,chars:""}))'})
    assert poll.kind is CallKind.WAIT
    script = 'const patch = "*** Begin Patch\\n*** Update File: a.rs\\n*** End Patch"; tools.apply_patch(patch)'
    assert make_call("1", "exec", {"input": script}).path == "a.rs"
