"""What Claude Code, Codex, Gemini CLI and opencode all have to do."""

import json
import re

import pytest

from supervisor.view.report import AGENT_WORDS
from tests.real_agents.bench import FIXED, GOAL, RUN_TESTS, fix, loop
from tests.real_agents.model import FINISHED, Slow, edit, say, shell
from tests.support.dialogs import (
    APPROVE,
    ASK,
    DO_WITHOUT,
    KEEP_GOING,
    LIBRARY,
    STUCK,
    choose,
    direct,
    flat,
    header,
    hold_by_hand,
    wait_for_report,
)
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(600)

AT_THE_FOURTH_FAILURE = 8
DIRECTION = "The bug is the minus sign in add"
DRAFT = "half a thought"
# In code mode, Codex calls the model every 31 seconds while a hook waits.
STILL_SECONDS = {"codex": 41}


def test_a_loop_is_nudged_held_asked_and_released_by_a_direction(bench):
    *opening, last = loop(4)
    last = Slow(last)
    answer = [say("I suspect the operator."), shell("touch ran-while-asked")]
    bench.model.script = [*opening, last, answer, *fix()]
    screen = bench.start()
    bench.wait_for_requests(AT_THE_FOURTH_FAILURE)
    screen.send(DRAFT)
    screen.wait_for(DRAFT)
    last.arrive()
    wait_for_report(screen)

    bench.assert_still(STILL_SECONDS.get(bench.name, 3))
    assert bench.count() == AT_THE_FOURTH_FAILURE
    assert ["[supervise]" in bench.model.text(number) for number in (6, 7)] == [False, True]
    for expected in (GOAL, "calc.py", "test_add", "AssertionError: -1 != 5"):
        assert expected in flat(screen), screen.text()

    screen.send(ASK)
    wait_until(lambda: "I suspect the operator." in flat(screen).partition(AGENT_WORDS)[2], screen.text, 120)
    bench.assert_still()
    assert bench.count() == AT_THE_FOURTH_FAILURE + 1

    direct(screen, DIRECTION)
    screen.wait_for(FIXED, 120)
    after = AT_THE_FOURTH_FAILURE + 2
    assert DIRECTION in bench.model.user_words(after)
    assert GOAL in bench.model.user_words(after)
    assert bench.model.text(after).count("AssertionError: -1 != 5") >= 4
    assert DRAFT not in bench.model.text(bench.count())
    screen.wait_for(DRAFT)
    assert not (bench.project / "ran-while-asked").exists()
    assert RUN_TESTS in bench.own_hook_log.read_text()


def test_an_undeclared_install_waits_for_the_answer(bench):
    bench.write({"requirements.txt": "requests\n", "bin/pip": '#!/bin/sh\necho "$2" >> installed.log\n'})
    (bench.project / "bin" / "pip").chmod(0o755)
    log = bench.project / "installed.log"
    approved, declined = ([shell(f"bin/pip install {name}")] for name in ("arrow", "pendulum"))
    # Codex's hold ends the turn, so its model has to ask again.
    bench.model.script = [approved] * (2 if bench.name == "codex" else 1) + [declined]
    screen = bench.start()

    wait_for_report(screen, LIBRARY)
    bench.assert_still()
    assert (bench.count(), log.exists()) == (1, False)
    screen.send(APPROVE)
    screen.wait_for("pip install pendulum", 120)
    wait_until(lambda: "pendulum" in flat(screen).partition(LIBRARY)[2] and "HELD" in header(screen), screen.text)
    wait_for_report(screen, LIBRARY)
    screen.send(DO_WITHOUT)
    screen.wait_for(FINISHED, 120)

    assert log.read_text() == "arrow\n"
    assert "pendulum" in bench.model.user_words(bench.count())


def test_healthy_work_is_left_alone_and_a_hold_by_hand_holds(bench):
    slow = Slow([shell("touch ran")])
    bench.model.script = [[shell(RUN_TESTS), shell("cat calc.py")], *fix(), slow]
    screen = bench.start()
    screen.wait_for(FIXED, 120)
    wait_until(lambda: "waiting" in header(screen), screen.text)
    screen.wait_for("440 tokens")
    screen.wait_for("4 turns")
    screen.wait_for("passes")
    assert "[supervise]" not in bench.model.text(4)

    choose(screen, "h")
    wait_for_report(screen)
    direct(screen, "Now leave a marker file")
    bench.wait_for_requests(5)
    assert "Now leave a marker file" in bench.model.user_words(5)

    screen.wait_gone(STUCK)
    choose(screen, "h")
    wait_for_report(screen)
    slow.arrive()
    bench.assert_still(3)
    assert (bench.count(), (bench.project / "ran").exists()) == (5, False)
    screen.send(KEEP_GOING)
    screen.wait_for(FINISHED, 120)
    assert (bench.project / "ran").exists() == (bench.name != "codex")


def test_a_headless_loop_ends_with_the_report_and_goes_on_once_resumed(bench):
    if bench.name == "codex":
        bench.start(prompt=None).close()
    bench.model.script = loop(6)
    done = bench.supervise(bench.name, *bench.headless_args)

    assert done.returncode == 75, done.stderr
    assert STUCK in done.stderr
    assert bench.count() == AT_THE_FOURTH_FAILURE

    # The command that it prints brings the hold back. Two agents begin their conversation only with a prompt.
    bench.model.script = []
    resuming = re.search(r"To resume it: +supervise \S+ (.+)", done.stderr)[1].split()
    screen = bench.open(SUPERVISE, bench.name, *resuming, *bench.args)
    if bench.name in ("codex", "opencode"):
        bench.wait_until_ready(screen)
        screen.send("\x1b[200~continue\x1b[201~")
        screen.wait_for("continue")
        bench.assert_still(1)
        screen.send("\r")
    wait_for_report(screen)
    screen.send(KEEP_GOING)
    bench.wait_for_requests(AT_THE_FOURTH_FAILURE + 1)
    assert GOAL in bench.model.user_words(AT_THE_FOURTH_FAILURE + 1)


def test_an_error_of_the_models_service_is_no_answer_to_a_question(bench):
    screen = bench.start()
    screen.wait_for(FINISHED, 120)
    wait_until(lambda: "waiting" in header(screen), screen.text)
    hold_by_hand(screen)
    bench.model.is_failing = True
    screen.send(ASK)
    wait_until(lambda: "said nothing" in flat(screen).partition(AGENT_WORDS)[2], screen.text, 30)


def test_a_resumed_conversation_keeps_its_count_and_an_interrupt_is_seen(bench):
    slow = Slow([say("Too late.")])
    bench.model.script = [*loop(2), [say("Stopping for now.")]]
    screen = bench.start()
    screen.wait_for("Stopping for now.", 120)
    wait_until(lambda: "waiting" in header(screen), screen.text)
    screen.child.kill(15)
    screen.wait_exit()

    bench.model.script = [*loop(2, start=2), slow]
    screen = bench.start(bench.resume_args, prompt="continue")
    wait_for_report(screen)
    assert bench.count() == AT_THE_FOURTH_FAILURE + 1
    assert GOAL in flat(screen).partition(STUCK)[2]

    screen.send(KEEP_GOING)
    bench.wait_for_requests(AT_THE_FOURTH_FAILURE + 2)
    wait_until(lambda: "working" in header(screen), screen.text)
    for key in bench.interrupt_keys:
        screen.send(key)
        bench.assert_still(0.3)
    wait_until(lambda: "waiting" in header(screen), screen.text)
    slow.arrive()
    assert json.loads(bench.supervise("ls", "--json").stdout)[0]["state"] == "waiting"


def test_a_direction_never_answers_a_permission_dialog_and_failed_edits_count(bench):
    failed_edits = [[edit(f"no such line {number}", "a line")] for number in range(8)]
    bench.model.script = [[bench.call_that_needs_permission("touch allowed")], *failed_edits]
    screen = bench.start(bench.asking_args)
    screen.wait_for(bench.permission_dialog, 120)
    wait_until(lambda: "for permission" in header(screen), screen.text)
    choose(screen, "h")
    wait_for_report(screen)
    direct(screen, "1 yes, mind the tabs")
    screen.wait_gone(STUCK)
    bench.assert_still()
    assert bench.permission_dialog in screen.text()
    assert (bench.count(), (bench.project / "allowed").exists()) == (1, False)

    screen.send("\r")
    bench.wait_for_requests(2)
    assert (bench.project / "allowed").exists()
    assert "1 yes, mind the tabs" in bench.model.text(2)
    wait_for_report(screen)
    bench.assert_still()
    assert bench.count() < len(failed_edits)


def test_a_message_that_was_queued_does_not_slip_through_a_hold(bench):
    slow = Slow([say("That is all.")])
    bench.model.script = [slow]
    screen = bench.start()
    screen.send("\x1b[200~Also update the changelog\x1b[201~")
    screen.wait_for("Also update the changelog")
    bench.assert_still(1)
    screen.send("\r")
    bench.assert_still(1)
    choose(screen, "h")
    wait_for_report(screen)
    slow.arrive()
    bench.assert_still(5)
    assert bench.count() == 1

    direct(screen, DIRECTION)
    bench.wait_for_requests(2)
    assert DIRECTION in bench.model.text(2)
    wait_until(lambda: "Also update the changelog" in bench.model.text(bench.count()), screen.text)


def test_a_provider_that_gives_every_call_one_id_hides_none(bench):
    bench.model.dialect.repeated_call_id = "call_0"
    bench.model.script = loop(6)
    screen = bench.start()
    wait_for_report(screen)
    assert bench.count() == AT_THE_FOURTH_FAILURE
    assert "test_add" in flat(screen)
