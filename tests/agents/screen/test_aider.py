"""`supervise aider`, on a recording of the real one."""

import sys
from pathlib import Path

import pytest

from supervisor.agents.screen.aider import AiderReader, OpenPrompt, open_prompt
from supervisor.agents.screen.runs import Batch, UserRequest
from tests.support.dialogs import STUCK, choose, direct, flat, wait_for_report
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import stays, wait_until

FAILURES = ["failure 1", "failure 2", "failure 3", "failure 4"]
SENT = "\x1b[200~Add, do not subtract\x1b[201~<enter>"
RULE = "─" * 80
REPLY = "Tokens: 2.5k sent, 25 received."
FAILING = ["FAILED test_calc.py::test_add - assert -1 == 5", "Added 1 line of output to the chat."]


def start(user, *steps):
    user.script(f'exec {sys.executable} {Path(__file__).with_name("recorded_aider.py")} "$@"', "aider")
    user.env["PATH"] = f"{user.project}:{user.env['PATH']}"
    return user.open_program(SUPERVISE, "aider", *steps)


def start_at_its_prompt(user, *steps):
    screen = start(user, "start", "enter", *steps)
    screen.wait_for("Aider v0.86.2")
    screen.wait_for("○ waiting   ")
    return screen


def wait_until_received(user, text):
    wait_until(lambda: user.read("received") == text, lambda: f"{text!r}, after {user.read('received')!r}")


def test_the_fourth_failure_is_held_and_a_direction_waits_out_a_question(user):
    screen = start_at_its_prompt(user, *FAILURES, "enter", "gives up", "enter", "passes")
    screen.send("\r")
    wait_for_report(screen)
    assert "Make the addition test pass" in flat(screen)
    assert "4 turns" in flat(screen)
    screen.wait_for("waits until someone answers")
    direct(screen, "Add, do not subtract")
    screen.wait_gone(STUCK)
    screen.wait_for("aider is asking")
    assert stays(lambda: user.read("received"), "<enter>", 0.3)
    screen.send("n\r")
    wait_until_received(user, f"<enter>n<enter>{SENT}")
    screen.wait_for("5 turns")


def test_at_its_prompt_a_direction_is_sent(user):
    screen = start_at_its_prompt(user)
    choose(screen, "h")
    wait_for_report(screen)
    direct(screen, "Add, do not subtract")
    wait_until_received(user, SENT)


def test_in_the_middle_of_its_work_it_is_interrupted_first(user):
    screen = start_at_its_prompt(user, "work", "start", "enter")
    screen.send("\r")
    screen.wait_for("Waiting for the model")
    choose(screen, "h")
    wait_for_report(screen)
    direct(screen, "Add, do not subtract")
    wait_until_received(user, f"<enter><interrupt>{SENT}")


def test_before_its_first_prompt_a_direction_is_refused_and_stays_in_the_field(user):
    screen = start(user, "enter")
    screen.wait_for("sees less")
    choose(screen, "h")
    wait_for_report(screen)
    direct(screen, "Add, do not subtract")
    screen.wait_for("» aider has shown no prompt")
    assert "Add, do not subtract" in flat(screen)


def test_a_prompt_that_nobody_typed_is_not_the_users(user):
    screen = start(user, *["start", "failure 1", "gives up"] * 4)
    wait_for_report(screen)
    assert "accomplish: Make the addition" not in flat(screen)


def read(*lines):
    return AiderReader().read(Batch(list(lines), 0, 0))


def test_only_output_that_follows_a_reply_is_judged():
    assert read(RULE, "> /test", *FAILING, RULE) == []
    assert read(RULE, "> fix it", "> a quotation", FAILING[0], REPLY, RULE) == [UserRequest("fix it")]
    assert [run.passed for run in read(REPLY, *FAILING, REPLY, "1 passed in 0.1s", RULE)] == [False, True]


@pytest.mark.parametrize(
    ("rows", "prompt"),
    [
        ([RULE, "calc.py", "diff>"], OpenPrompt(has_draft=False, multiline=False)),
        (["> hello", "Hello.", "", ">"], OpenPrompt(has_draft=False, multiline=False)),
        ([RULE, "ask multi>"], OpenPrompt(has_draft=False, multiline=True)),
        ([RULE, "> half a", "> thought"], OpenPrompt(has_draft=True, multiline=False)),
        ([RULE, "> /run node", "Welcome to Node.js", ">"], None),
        ([RULE, "Add file to the chat? (Y)es/(N)o [Yes]:"], None),
    ],
)
def test_its_prompt_is_recognised(rows, prompt):
    assert open_prompt(rows, len(rows) - 1) == prompt
