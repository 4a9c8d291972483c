"""What each agent is shown to need, at each of its prompts."""

import contextlib
import json
import time

import pytest

from supervisor.client.catalogue import live_sessions
from supervisor.view.needs import reason
from tests.real_agents.bench import ALLOWED, GOAL
from tests.real_agents.model import REFUSED, Slow, say, shell, tool
from tests.real_agents.test_questions import ask, choose_first_option
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import stays, wait_until

SHIFT_TAB = "\x1b[Z"


@pytest.fixture
def shows(bench, monkeypatch):
    """Waits until the one session has one of these reasons, and keeps it for a moment."""
    monkeypatch.setenv("HOME", str(bench.home))

    def shown():
        return "".join(reason(session.snapshot) for session in live_sessions())

    def wait(*reasons):
        wait_until(lambda: any(stays(shown, each, 1) for each in reasons), lambda: f"{reasons}, not {shown()!r}", 20)

    return wait


def test_a_permission_a_question_the_end_an_interrupt_and_an_error(bench, shows):
    slow = Slow([say("Too late.")])
    command = "touch begun; until test -e go; do sleep 0.2; done"
    bench.model.script = [[bench.call_that_needs_permission(command)], [say("All done.")]]
    screen = bench.start(bench.asking_args, prompt=None)
    shows("waiting")
    bench.submit(screen, GOAL)
    screen.wait_for(bench.permission_dialog, 120)
    shows("needs permission")
    bench.press_enter(screen)
    wait_until((bench.project / "begun").exists, screen.text)
    shows("working")
    bench.write({"go": ""})
    screen.wait_for("All done.")
    shows("has finished")

    bench.model.script = [slow]
    bench.submit(screen, "Now the subtraction")
    shows("working")
    for key in bench.interrupt_keys:
        screen.send(key)
        time.sleep(0.3)  # Two presses of Escape that arrive together are read as one.
    shows("waiting")
    slow.arrive()

    if bench.name == "codex":
        screen.send(SHIFT_TAB)  # It asks only in plan mode.
        screen.wait_for("Plan mode")
    bench.model.script = [ask(bench, "pendulum", "Yes", "No")]
    bench.submit(screen, "Pick a package")
    shows("has a question")
    choose_first_option(bench, screen, "Yes to pendulum")
    shows("has finished")

    bench.model.is_failing = True
    bench.submit(screen, "One more thing")
    screen.wait_for(REFUSED)
    shows("stopped on an error")


def test_a_refused_permission_is_neither_work_nor_a_wait_for_permission(bench, shows):
    bench.model.script = [[bench.call_that_needs_permission("touch begun")]]
    screen = bench.start(bench.asking_args)
    screen.wait_for(bench.permission_dialog, 120)
    shows("needs permission")
    screen.send(bench.interrupt_keys[0])
    screen.wait_gone(bench.permission_dialog)
    shows("waiting")


@pytest.mark.parametrize("bench", ["claude-code", "codex", "gemini"], indirect=True)
def test_a_trust_dialog_needs_permission(bench, shows):
    if bench.name == "claude-code":
        bench.skip_first_run_dialogs(trusted=False)
    bench.env.pop("GEMINI_CLI_TRUST_WORKSPACE", None)
    bench.open(SUPERVISE, bench.name, *bench.asking_args).wait_for("rust", 120)
    shows("needs permission")


@pytest.mark.parametrize("bench", ["claude-code"], indirect=True)
def test_a_plan_needs_permission(bench, shows):
    bench.model.script = [[say("I would change the minus sign."), tool("ExitPlanMode")]]
    bench.start(("--permission-mode", "plan")).wait_for("1. Yes")
    shows("needs permission")


@pytest.mark.parametrize("bench", ["claude-code"], indirect=True)
def test_three_sessions_show_on_the_board_and_alert_once_each(bench):
    received = bench.home / "alerts.jsonl"
    settings = f"[alerts]\nwaiting_seconds = 2\ncommand = ['sh', '-c', 'cat >> {received}']\n"
    bench.write({".config/supervise/config.toml": settings}, bench.home)
    replies = {
        "Write the file": ([shell("touch begun")], "Do you want to proceed?"),
        "Pick a package": (ask(bench, "pendulum", "Yes", "No"), "Yes to pendulum"),
        "Say that it is done": ([say("All done.")], "All done."),
    }
    owners = []
    for goal, (reply, shown) in replies.items():
        bench.model.script = [reply]
        owners.append(bench.start(ALLOWED[:2], goal))
        owners[-1].wait_for(shown)

    def alerts():
        with contextlib.suppress(FileNotFoundError):
            return sorted((row["kind"], row["summary"]) for row in map(json.loads, received.read_text().splitlines()))

    expected = list(zip(("permission", "question", "finished"), replies, strict=True))
    sent = sorted((kind, f"no files changed\n{goal}" if kind == "finished" else goal) for kind, goal in expected)
    wait_until(lambda: alerts() == sent, alerts)
    listed = json.loads(bench.supervise("ls", "--json").stdout)
    assert [(session["needs"], session["goal"]) for session in listed] == expected
    assert {session["state"] for session in listed} == {"waiting"}

    board = bench.open(SUPERVISE, "watch", size=(80, 24))
    board.wait_for("3 need you")
    rows = board.text().splitlines()[2:5]
    for row, wants in zip(rows, ("needs permission · touch begun", "has a question · ", "has finished"), strict=True):
        assert wants in row
    for (_, shown), owner in zip(replies.values(), owners, strict=True):
        board.wait_for(shown)
        board.send("\x1b[B")
        assert owner.received.count(b"777;notify;claude-code in project") == 1
    assert stays(alerts, sent, 3)
