"""What each agent's receipt says, in the alert, `ls`, `report` and the line at exit."""

import json
import re
import sys

from tests.real_agents.bench import GOAL, RUN_TESTS, only
from tests.real_agents.model import REFUSED, edit, say, shell, tool
from tests.support.outer_terminal import SUPERVISE
from tests.support.tracked_project import make_repository
from tests.support.waiting import wait_until

CLAIM = "All tests pass."
COPY_INPUT = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"
COMMIT = "git commit -am 'Fix add'"
LINE = "unittest: 1 passed, 2 edits since · 2 files, +3 −1 · 1 commit"


def receipt(bench):
    return json.loads(bench.supervise("report", "--json").stdout)


def wait_for_receipt(bench, field):
    wait_until(lambda: receipt(bench)[field], lambda: f"{field} in {receipt(bench)}", 120)
    return receipt(bench)


def test_a_claim_after_later_edits_shows_as_a_stale_check(bench):
    alerts = bench.home / "alerts.jsonl"
    command = json.dumps([sys.executable, "-c", COPY_INPUT, str(alerts)])
    bench.write({".config/supervise/config.toml": f"[alerts]\nwaiting_seconds = 1\ncommand = {command}\n"}, bench.home)
    make_repository(bench.project)
    bench.model.script = [
        [shell(RUN_TESTS)],
        [edit("    return a - b", "    return a + b")],
        [shell(f"{RUN_TESTS} && {COMMIT}")],
        [edit("    return a + b", "    return a * b")],
        [shell("printf 'one\\ntwo\\n' > notes.txt")],
        [say(CLAIM)],
    ]
    bench.start().wait_for(CLAIM, 120)
    wait_until(lambda: alerts.exists() and '"finished"' in alerts.read_text(), "the alert", 120)

    [alert] = [each for each in map(json.loads, alerts.read_text().splitlines()) if each["kind"] == "finished"]
    assert alert["summary"] == f"{LINE}\n{GOAL}"
    assert json.loads(bench.supervise("ls", "--json").stdout)[0]["receipt"] == LINE
    assert bench.supervise("report").stdout.startswith(f"# Receipt\n\n{LINE}\n")
    facts = receipt(bench)
    assert (facts["request"], facts["last_words"], facts["commits"]) == (GOAL, CLAIM, ["Fix add"])
    assert [(file["path"], file["added"], file["removed"]) for file in facts["files"]] == [
        ("calc.py", 1, 1),
        ("notes.txt", 2, 0),
    ]
    assert [(each["command"], each["result"], each["edits_since"]) for each in facts["checks"]] == [
        (RUN_TESTS, "passed", 2)
    ]


def test_a_silent_failure_and_an_error_of_the_service_are_in_the_receipt(bench):
    bench.write({"test_silent.py": "raise SystemExit(1)\n"})
    bench.model.script = [[shell("python test_silent.py")], [say("Shall I go on?")]]
    screen = bench.start()
    facts = wait_for_receipt(bench, "question")
    assert (facts["question"], facts["line"]) == ("Shall I go on?", "test_silent.py: failed · no files changed")

    bench.model.is_failing = True
    bench.submit(screen, "One more thing")
    screen.wait_for(REFUSED)
    assert wait_for_receipt(bench, "error")["checks"][0]["result"] == "failed"


@only("claude-code", "codex", "gemini")
def test_a_check_in_the_background_has_not_passed(bench):
    bench.write({"test_slow.py": "import time\ntime.sleep(100)\n"})
    command = "python test_slow.py"
    call = {
        "claude-code": tool("Bash", command=command, run_in_background=True),
        "codex": tool("exec_command", cmd=command, yield_time_ms=300),
        "gemini": tool("run_shell_command", command=command, is_background=True),
    }
    bench.model.script = [[call[bench.name]], [say(CLAIM)]]
    bench.start()
    facts = wait_for_receipt(bench, "last_words")
    assert (facts["checks"], facts["running"]) == ([], [command])


def test_the_exit_gives_the_receipt_and_how_to_resume(bench):
    bench.model.script = [[shell(RUN_TESTS)], [say(CLAIM)]]
    screen = bench.start()
    wait_for_receipt(bench, "last_words")
    # Gemini CLI refuses a slash command until its own screen has caught up with the end of the turn.
    screen.wait_for(CLAIM)
    screen.wait_gone("esc to cancel")
    screen.send("/exit")
    screen.wait_for("/exit")
    bench.press_enter(screen)
    screen.wait_for(f"To resume it under supervision: supervise {bench.name} ")
    screen.wait_exit()
    assert "Receipt: unittest: failed · no files changed" in screen.text()
    assert json.loads(bench.supervise("ls", "--json").stdout)[0]["receipt"] == "unittest: failed · no files changed"

    [resuming] = re.findall(rf"under supervision: supervise {bench.name} (.+)", screen.text())
    bench.start([*resuming.split(), *bench.args], prompt=None).wait_for(CLAIM, 120)


@only("claude-code")
def test_the_morning_report_has_the_receipt_the_commit_and_the_question(bench):
    make_repository(bench.project)
    fixed = edit("    return a - b", "    return a + b")
    bench.model.script = [[fixed], [shell(f"{RUN_TESTS} && {COMMIT}")], [say("Fixed. Shall I push?")]]
    bench.supervise("--task", "night", bench.name, *bench.args, "-p", GOAL)
    page = bench.supervise("report", "--task", "night").stdout
    assert "Last round: unittest: 1 passed · 1 file, +1 −1 · 1 commit" in page
    assert "## Commits\n\n- Round 1: Fix add" in page
    assert "## The agent asks\n\n- Round 1: Shall I push?" in page


@only("claude-code")
def test_our_option_after_the_agents_name_gets_a_hint(bench):
    bench.open(SUPERVISE, bench.name, "--persist").wait_for("put it first: supervise --persist claude-code", 120)
