import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from supervisor.cli.main import main
from supervisor.core.events import UserMessage
from supervisor.core.limits import Limits
from supervisor.core.verdicts import Flag
from supervisor.journal.replay import open_replay
from supervisor.transcripts.lines import zstd
from tests.transcripts import samples
from tests.transcripts.samples import claude_call, claude_result, json_lines

STUCK = json_lines(samples.claude_code())
HEALTHY = json_lines(
    row
    for name in "abcde"
    for row in (claude_call(name, name, "Read", {"file_path": name}), claude_result(name, f"text of {name}", False))
)
APOLOGIES = "I apologize for the mistake. Let me try again."


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def run(*arguments, input=None):
    return CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)


def check(*arguments, input=None):
    result = run("check", *arguments, input=input)
    return result.exit_code, json.loads(result.stdout)


def audit(*arguments):
    return [json.loads(line) for line in run("audit", "--json", *arguments).stdout.splitlines()]


@pytest.mark.parametrize("sample", samples.FORMATS)
def test_the_same_loop_gets_the_same_answer_in_every_format(sample):
    path = write("log", json_lines(sample()))
    status, answer = check(path)
    assert (status, answer["status"], answer["recommendation"]) == (1, "IMPASSE", "ESCALATE_TO_USER")
    (line,) = audit(path)
    assert (line["file"], line["format"], line["steps"]) == ("log", samples.FORMATS[sample], 6)
    assert [(each["step"], each["action"]) for each in line["findings"][:2]] == [(3, "nudge"), (4, "hold")]


def test_check_reads_a_file_standard_input_or_content():
    expected = check(write("log", STUCK))
    assert (
        check(input=STUCK) == check("-", input=gzip.compress(STUCK.encode())) == check("--content", STUCK) == expected
    )


def test_check_passes_healthy_work():
    status, answer = check("--content", HEALTHY)
    assert (status, answer["status"]) == (0, "CLEAR")


def test_check_scores_plain_text_on_its_wording():
    status, answer = check("--content", f"{APOLOGIES}\n\n" * 5)
    assert (status, answer["format"]) == (1, "text")


def test_check_looks_back_as_far_as_it_is_told():
    words = [APOLOGIES] * 5 + ["The parser is done.", "Dates are in UTC.", "Here is the changelog."]
    chat = json.dumps([{"role": "assistant", "content": text} for text in words])
    assert check("--content", chat)[1]["score"] > check("--content", chat, "--lookback", "3")[1]["score"]


@pytest.mark.parametrize(
    "content", [b"", b"\0\1\2", b'{"steps": [', b'{"name": 1}', b'[{"role": "user", "content": "hi"}]']
)
def test_check_does_not_know(content):
    status, answer = check(input=content)
    assert (status, answer["status"], answer["confidence"]) == (0, "UNKNOWN", 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["gone"], "gone: No such file"), (["."], "Is a directory"), (["a", "--content", "b"], "not both")],
)
def test_check_errors(arguments, cause):
    status, answer = check(*arguments)
    assert (status, answer["status"]) == (2, "ERROR")
    assert cause in answer["error"]


def test_check_reports_bad_settings_as_json():
    write(".supervise.toml", "not toml")
    status, answer = check("--content", STUCK)
    assert status == 2
    assert ".supervise.toml" in answer["error"]


def test_check_reads_a_harness_state():
    assert check("--content", json.dumps({"taskHistory": ["Play"] * 3}))[0] == 1
    assert check("--content", json.dumps({"taskHistory": ["Build", "Play", "Ship"]}))[0] == 0
    assert check("--content", json.dumps({"taskHistory": 3}))[0] == 2


def test_audit_counts_what_came_after_the_first_hold():
    (line,) = audit(write("log", STUCK + "{cut"))
    # The fourth call is held before it runs, once its reply has been paid for.
    assert (line["turns_after_hold"], line["tokens_after_hold"], line["skipped_lines"]) == (3, 200, 1)


def test_report_prints_the_stuck_report_at_each_hold_that_audit_finds():
    log = write("log", STUCK)
    (line,) = audit(log)
    steps = [finding["step"] for finding in line["findings"] if finding["action"] == "hold"]
    printed = run("report", log).stdout
    assert printed.startswith("# Receipt")
    assert f"\n# Hold 1, at step {steps[0]}: " in printed
    assert printed.count("STUCK REPORT") == len(steps)


def test_audit_goes_on_past_a_bad_file():
    result = run("audit", "--json", "gone", write("broken", '{"steps": ['), write("good", STUCK))
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [("error" in line, line["steps"]) for line in lines] == [(True, 0), (True, 0), (False, 6)]
    assert result.exit_code == 2


def test_audit_passes_over_other_files_in_a_folder():
    write("runs/deep/a.jsonl.gz", gzip.compress(STUCK.encode()))
    write("runs/package.json", '{"name": "app"}')
    write("runs/notes.md", "Notes")
    assert [line["file"] for line in audit("runs", "runs/deep")] == ["runs/deep/a.jsonl.gz"]


def test_audit_finds_the_users_history(monkeypatch):
    assert "No agent's history" in run("audit").stderr
    write("home/.claude/projects/app/a.jsonl", STUCK)
    write("elsewhere/sessions/2026/03/01/rollout.jsonl", json_lines(samples.codex()))
    monkeypatch.setenv("CODEX_HOME", "elsewhere")
    write("home/.gemini/tmp/app/chats/session.jsonl", json_lines(samples.gemini()))
    samples.opencode_database(Path(write("home/.local/share/opencode/opencode.db", b"")), version=2)
    assert [line["format"] for line in audit()] == ["claude-code", "codex", "gemini-cli", "opencode"]


def test_audit_takes_the_global_options():
    result = run("--strict", "--max-turns", "3", "--observe", "audit", "--json", write("log", HEALTHY))
    assert [(each["step"], each["action"]) for each in json.loads(result.stdout)["findings"]] == [(3, "hold")]


def test_the_table_shows_names_and_summaries_as_plain_text():
    stuck = write("[red]a\x1b[2J:smile:.jsonl", STUCK.replace("test_price", "test_price[bold]"))
    table = run("audit", stuck, write("b", HEALTHY)).stdout
    assert "[red]a\ufffd[2J:smile:.jsonl" in table
    assert "test_price[bold]" in table
    assert "\x1b" not in table
    assert "Read 2 transcripts with 11 steps." in table
    assert "3 turns and 200 tokens came after a first hold." in table


def test_check_takes_the_json_flag_as_audit_does():
    result = CliRunner().invoke(main, ["check", "--json", "--content", ""])
    assert (result.exit_code, json.loads(result.output)["status"]) == (0, "UNKNOWN")


def test_a_narrow_terminal_gets_each_reason_under_its_step():
    write("stuck.jsonl", STUCK)
    terminal = {"COLUMNS": "38", "TTY_COMPATIBLE": "1", "NO_COLOR": "1", "TERM": "xterm"}
    output = CliRunner().invoke(main, ["audit", "stuck.jsonl"], env=terminal).stdout
    assert ": nudge, doom-loop\n" in output
    assert "Action" not in output


def test_flags_are_listed_beside_the_findings(monkeypatch):
    def feed(engine, event):
        return [Flag("waiting", "It has waited an hour", step=2)] if isinstance(event, UserMessage) else []

    monkeypatch.setattr("supervisor.transcripts.audit.Engine.feed", feed)
    (line,) = audit(write("log", STUCK))
    assert (line["findings"], line["flags"]) == (
        [],
        [{"step": 2, "rule": "waiting", "summary": "It has waited an hour"}],
    )
    assert "2  flag    waiting  It has waited an hour" in run("audit", "log").stdout


@pytest.mark.parametrize("version", [1, 2])
def test_opencodes_database_is_read_and_left_as_it_was(version, tmp_path):
    samples.opencode_database(tmp_path / "opencode.db", version)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (line,) = audit("opencode.db")
    assert (line["file"], line["steps"]) == ("opencode.db#ses_1", 6)
    assert check("opencode.db")[0] == check(line["file"])[0] == 1
    assert "no such session" in check("opencode.db#other")[1]["error"]
    assert "test_price" in run("replay", line["file"]).stdout
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


def test_zstd_reads_like_a_plain_file_and_damage_is_named():
    packed = zstd.compress(STUCK.encode())
    assert check(input=packed) == check(input=STUCK)
    assert "damaged zstd" in check(input=packed[:4] + b"\xff" * 50)[1]["reasons"][0]


def test_calls_that_were_not_understood_are_never_clear():
    rows = [{"role": "assistant", "parts": [{"text": name}, {"functionCall": {"name": name}}]} for name in "abcde"]
    assert check(write("log", json_lines(rows)))[1]["status"] == "UNKNOWN"
    assert "tool calls" in audit("log")[0]["error"]


def test_cursors_calls_count_but_without_results_are_never_clear():
    calls = [{"type": "tool_use", "name": "Read", "input": {"path": name}} for name in "abcde"]
    write("log", json_lines({"role": "assistant", "message": {"content": [call]}} for call in calls))
    (line,) = audit("log")
    assert (line["format"], line["steps"], line["lacks_results"]) == ("cursor", 5, True)
    assert check("log")[1]["status"] == "UNKNOWN"


@pytest.mark.parametrize("message_id", ["msg_same", None])
def test_one_call_id_used_again_hides_nothing(message_id):
    rows = [claude_call("toolu_same", message_id), claude_result("toolu_same")] * 6
    (line,) = audit(write("log", json_lines({**row, "timestamp": at} for at, row in enumerate(rows, 1))))
    assert (line["steps"], line["turns"]) == (6, 6)


def test_the_table_gives_the_goal_and_a_replay_that_opens_at_the_hold():
    table = run("--strict", "audit", write("a log", STUCK)).stdout
    assert table.startswith(samples.GOAL)
    assert "supervise --strict replay --step 4 'a log'" in table
    replay = open_replay(Path("a log"), Limits())
    assert replay.seek_step(4)
    assert replay.snapshot().status.hold
    assert not replay.seek_step(7)
    assert run("replay", "--step", "7", "a log").exit_code != 0


BROKEN_STATES = ['{"taskHistory": ["a", "a", "a",]}', '{\n "step": 1,\n "taskHistory": [\n  "a"', "{'taskHistory': []}"]


@pytest.mark.parametrize("content", [*BROKEN_STATES, "", '{"step": "revi', "\0\0\0", '{"task_history": []}'])
def test_a_state_file_that_cannot_be_read_breaks_the_loop_that_checks_it(content):
    status, answer = check(write("run/state.json", content))
    assert (status, answer["status"], answer["reasons"]) == (2, "UNKNOWN", [answer["error"]])
    assert "run/state.json" in answer["error"]


@pytest.mark.parametrize("content", BROKEN_STATES)
def test_a_broken_state_is_known_by_its_content_too(content):
    assert check(input=content)[0] == check(write("loop.json", content))[0] == 2


def test_a_cut_transcript_that_quotes_a_state_is_no_state():
    chat = json.dumps({"messages": [{"role": "user", "content": BROKEN_STATES[0]}]})
    assert check(input=chat[:-2])[0] == 0


def test_check_is_never_clear_when_a_rule_breaks(monkeypatch):
    monkeypatch.setattr("supervisor.core.rules.impasse.ImpasseRule.on_turn", lambda *_: 1 / 0)
    status, answer = check(input=STUCK)
    assert (status, answer["status"]) == (2, "ERROR")
    assert "the impasse rule failed: ZeroDivisionError" in answer["error"]


@pytest.mark.parametrize("command", ["audit", "audit --json", "check", "report", "replay"])
def test_no_secret_of_a_transcripts_project_is_printed(tmp_path_factory, command):
    secret, project = "Zq7Zq7Zq7", tmp_path_factory.mktemp("project")
    write(project / ".env", f"LOGIN={secret}")
    rows = [samples.claude_row("user", f"Log in with {secret}", parentUuid=None, cwd=str(project))]
    for name in "abcde":
        call = claude_call(name, name, arguments={"command": f"login {secret}"})
        rows += [call, claude_result(name, f"Exit code 1\nError: no entry with {secret}")]
    printed = run(*command.split(), write("log", json_lines(rows))).stdout
    assert "xxxxxxxx" in printed
    assert "Zq7" not in printed


def test_an_empty_state_file_with_a_longer_name_breaks_the_loop_too():
    assert check(write("loop-state.json", ""))[0] == 2
