"""What release 0.1.0 offered keeps working. The files in released/ were written by that release: never edit them."""

import hashlib
import json
from functools import reduce
from pathlib import Path

import click
import pytest

from supervisor.cli.main import main
from supervisor.cli.mcp_server import build_server
from supervisor.settings.options import Options
from tests.support.dialogs import wait_for_report

RELEASED = Path(__file__).with_name("released")
INTERFACE = json.loads((RELEASED / "interface.json").read_text())
HELD_FOR = "test_add failed 4 times"
LENIENT = "[loop]\nnudge_at = 20\nhold_at = 30\nstreak_nudge_at = 40\nstreak_hold_at = 50\n"


def options_of(command):
    options = [each for each in command.params if isinstance(each, click.Option)]
    return {name if option.is_flag else f"{name} VALUE" for option in options for name in option.opts}


def has_keys(value, names):
    return set(names.split()) <= value.keys()


def test_the_commands_and_their_options():
    assert set(INTERFACE["options"]) <= options_of(main)
    for name, options in INTERFACE["commands"].items():
        assert set(options) <= options_of(main.get_command(click.Context(main), name)), name


async def test_the_mcp_tools_and_their_arguments():
    schemas = {tool.name: tool.input_schema for tool in await build_server(Options()).list_tools()}
    for name, tool in INTERFACE["mcp_tools"].items():
        assert set(tool["arguments"]) <= schemas[name]["properties"].keys()
        assert set(schemas[name].get("required", [])) <= set(tool["required"])


def test_a_settings_file_with_every_key(tmp_path):
    lines = (f"{key} = {json.dumps(value)}" for key, value in INTERFACE["settings"].items())
    (config := tmp_path / "config.toml").write_text("\n".join(lines))
    settings, _ = Options(config=config).load_settings(tmp_path)
    read = {key: reduce(getattr, key.split("."), settings) for key in INTERFACE["settings"]}
    assert json.loads(json.dumps(read, default=dict)) == INTERFACE["settings"]


def test_the_json_of_audit_and_check(user):
    messages = [{"role": "user", "content": "Fix the build"}]
    for number in range(12):
        call = {"type": "tool_use", "id": str(number), "name": "Bash", "input": {"command": "make"}}
        result = {"type": "tool_result", "tool_use_id": str(number), "content": "Error: no rule", "is_error": True}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    (user.project / "chat.json").write_text(json.dumps(messages))
    audit = json.loads(user.run("audit", "--json", "chat.json").stdout)
    assert has_keys(audit, "file format steps findings turns tokens turns_after_hold tokens_after_hold skipped_lines")
    assert has_keys(audit["findings"][0], "step action rule summary")
    assert {finding["action"] for finding in audit["findings"]} <= {"nudge", "hold", "ask"}
    check = user.run("check", "chat.json")
    assert has_keys(json.loads(check.stdout), "status confidence score recommendation reasons format skipped_lines")
    assert (check.returncode, json.loads(check.stdout)["status"]) == (1, "IMPASSE")


def test_the_json_of_gate(user):
    runs = [user.run("gate", "--record", "connect ECONNREFUSED") for _ in range(3)]
    assert [run.returncode for run in runs] == [0, 0, 1]
    answer = json.loads(runs[-1].stdout)
    assert (answer["status"], answer["counts"]) == ("FAIL", {"network": 3})
    assert has_keys(answer["failures"][0], "id title details hint")


@pytest.fixture
def earlier(user):
    """Gives the user the state folder that the release left after a session that ended held. Returns its ID."""
    journal = (RELEASED / "held.jsonl").read_text()
    session_id = json.loads(journal.splitlines()[0])["id"]
    (folder := user.state / "sessions" / session_id).mkdir(parents=True)
    (folder / "journal.jsonl").write_text(journal)
    (user.state / "conversations").mkdir()
    (user.state / "conversations" / hashlib.sha256(b"first").hexdigest()[:32]).write_text(session_id)
    return session_id


@pytest.mark.parametrize("hold_at", [4, 30], ids=["as written", "judged differently"])
def test_its_journal_is_listed_reported_and_replayed(user, earlier, hold_at):
    user.journal().write_text(user.journal().read_text().replace('"hold_at":4', f'"hold_at":{hold_at}'))
    [listed] = user.sessions()
    assert has_keys(listed, "agent cwd intern_mode turns_without_progress watchers tokens started_at held_for")
    assert (listed["id"], listed["state"], listed["turns"]) == (earlier, "ended", 4)
    assert user.run("report", earlier).stdout.count(f"\n# Postmortem 1: {HELD_FOR}") == 1
    replay = user.run("replay", earlier)
    assert f"held: {HELD_FOR}" in replay.stdout
    assert "skipped" not in replay.stderr


@pytest.mark.parametrize("settings", ["", LENIENT], ids=["as written", "judged differently"])
def test_its_held_session_comes_back_held(user, earlier, settings):
    user.configure(settings)
    screen = user.open("claude-code", "--resume", "first")
    wait_for_report(screen)
    held = user.wait_until_held()
    assert "test_add" in held["held_for"]
    assert held["turns"] == 4
    assert user.run("release", held["id"], "--keep-going").returncode == 0
    screen.wait_for("stand-in ready")
