"""A direction or a question arrives once, in the very next request, wherever the hold found the agent."""

import json

import pytest

from tests.real_agents.bench import command_hook
from tests.real_agents.claude.model import API_ERROR, FINISHED, Slow, bash, say, tool
from tests.support.dialogs import ASK, MENU, STUCK, direct, flat, header, hold_by_hand, wait_for_report
from tests.support.waiting import wait_until

DIRECTION = "Touch nothing at all"
BLOCKS_SECRETS = command_hook("UserPromptSubmit", "if grep -q hunter2; then echo No secrets >&2; exit 2; fi")


def start_with_a_reply_on_its_way(bench, reply, *later, **options):
    bench.model.scripts["main"] = [slow := Slow(reply), *later]
    screen = bench.start(**options)
    bench.wait_for_requests(1)
    return screen, slow


def times_sent(bench, words, script="main"):
    return json.dumps(bench.model.requests[script][-1]["messages"]).count(words)


def test_a_turn_that_began_with_a_queued_message_has_its_calls_denied_too(bench):
    screen, first = start_with_a_reply_on_its_way(bench, [say("Done.")], second := Slow([bash("touch ran")]))
    bench.submit(screen, "Also mind the docs")
    screen.wait_for("queued messages")
    first.arrive()
    bench.wait_for_requests(2)
    screen.wait_for("1 turn")
    wait_until(lambda: "working" in header(screen), screen.text)
    hold_by_hand(screen)
    direct(screen, DIRECTION)
    screen.wait_for("queued messages")
    second.arrive()
    screen.wait_for(FINISHED)
    assert not (bench.project / "ran").exists()


def test_a_direction_at_the_end_of_a_turn_is_never_repeated(bench):
    screen, reply = start_with_a_reply_on_its_way(bench, [say("Done.")], [say("Understood.")])
    hold_by_hand(screen)
    reply.arrive()
    direct(screen, DIRECTION)
    screen.wait_for("Understood.")
    wait_until(lambda: "waiting" in header(screen), screen.text)
    bench.submit(screen, "Now for something else")
    screen.wait_for(FINISHED)
    assert times_sent(bench, DIRECTION) == 1


@pytest.mark.parametrize(("key", "view"), [("\x0f", "detailed transcript"), ("!", "for shell mode")])
def test_a_direction_that_cannot_be_typed_outlives_the_last_reply(bench, key, view):
    screen, reply = start_with_a_reply_on_its_way(bench, [say("Done.")])
    screen.send(key)
    screen.wait_for(view)
    hold_by_hand(screen)
    direct(screen, DIRECTION)
    screen.wait_for("through the hook")
    reply.arrive()
    bench.wait_for_requests(2)
    assert times_sent(bench, DIRECTION) == 1


def test_a_long_direction_is_typed_in_a_small_window(bench):
    screen, reply = start_with_a_reply_on_its_way(bench, bench.read("calc.py"), size=(80, 24))
    screen.send(MENU + "h")
    wait_for_report(screen)
    reply.arrive()
    words = " ".join(f"héllo{number} 日本語" for number in range(150)) + " see @calc.py 👍🏽"
    screen.send(f"\x1b[200~{words}\x1b[201~")
    screen.wait_for("@calc.py")
    screen.send("\r")
    bench.wait_for_requests(2)
    assert words in bench.model.news(2)
    assert "paused you" not in bench.model.news(2)


def test_a_direction_gets_out_of_a_tiny_window_after_a_storm_of_resizes(bench):
    bench.model.scripts["main"] = bench.loop(4)
    screen = bench.start()
    wait_for_report(screen)
    for number in range(200):
        screen.resize(20 + number % 90, 5 + number % 30)
    screen.resize(20, 5)
    wait_until(lambda: STUCK[:3] in header(screen), screen.text)
    assert bench.model.count() == 9
    screen.send(f"{DIRECTION}\r")
    bench.wait_for_requests(10)
    assert times_sent(bench, DIRECTION) == 1


def test_a_direction_arrives_once_though_no_transcript_can_be_written(bench):
    (bench.config / "projects").write_text("a file where the folder should be")
    bench.model.scripts["main"] = bench.loop(4)
    screen = bench.start()
    wait_for_report(screen)
    direct(screen, DIRECTION)
    bench.wait_for_requests(10)
    assert times_sent(bench, DIRECTION) == 1


def test_while_it_answers_a_second_question_and_a_direction_are_refused(bench):
    bench.model.scripts["main"] = [*bench.loop(4), answer := Slow([say("A wrong sign.")])]
    screen = bench.start()
    wait_for_report(screen)
    screen.send(ASK + ASK)
    bench.wait_for_requests(10)
    direct(screen, DIRECTION)
    screen.wait_for("still answering")
    answer.arrive()
    screen.wait_for("agent's own words")
    bench.assert_still(1)
    assert (bench.model.count(), times_sent(bench, "Do not call any tool")) == (10, 1)
    screen.send("\r")
    bench.wait_for_requests(11)
    assert times_sent(bench, DIRECTION) == 1


def test_it_is_held_asked_and_directed_behind_its_transcript_view(bench):
    screen, reply = start_with_a_reply_on_its_way(bench, *bench.loop(4), [say("A wrong sign.")])
    screen.send("\x0f")
    screen.wait_for("detailed transcript")
    reply.arrive()
    wait_for_report(screen)
    screen.send(ASK)
    screen.wait_for("agent's own words")
    bench.assert_still(1)
    assert bench.model.count() == 10
    direct(screen, DIRECTION)
    bench.wait_for_requests(11)
    assert times_sent(bench, DIRECTION) == 1


def test_a_direction_waits_for_the_users_slow_prompt_hook(bench):
    bench.set_user_settings(command_hook("UserPromptSubmit", "if grep -q Touch; then sleep 9; fi"))
    screen, reply = start_with_a_reply_on_its_way(bench, bench.read("calc.py"))
    hold_by_hand(screen)
    reply.arrive()
    direct(screen, DIRECTION)
    bench.wait_for_requests(2)
    assert times_sent(bench, DIRECTION) == 1
    assert "paused you" not in bench.model.news(2)


def test_a_direction_that_the_users_hook_blocks_leaves_it_held(bench):
    bench.set_user_settings(BLOCKS_SECRETS)
    screen, reply = start_with_a_reply_on_its_way(bench, bench.read("calc.py"))
    hold_by_hand(screen)
    reply.arrive()
    direct(screen, "The password is hunter2")
    screen.wait_for("One of your own hooks")
    wait_for_report(screen)
    assert bench.model.count() == 1
    direct(screen, DIRECTION)
    bench.wait_for_requests(2)
    assert (times_sent(bench, DIRECTION), times_sent(bench, "hunter2")) == (1, 0)


def test_a_prompt_that_the_users_hook_blocks_leaves_it_waiting(bench):
    bench.set_user_settings(BLOCKS_SECRETS)
    bench.model.scripts["main"] = [[bash("touch ran")]]
    screen = bench.start(prompt="The password is hunter2")
    screen.wait_for("No secrets")
    wait_until(lambda: "waiting" in header(screen), screen.text)
    hold_by_hand(screen)
    direct(screen, "Make the file")
    screen.wait_for(FINISHED)
    assert (bench.project / "ran").exists()
    assert times_sent(bench, "Make the file") == 1


def test_a_foreground_subagent_is_asked_and_directed_in_the_main_agents_place(bench):
    bench.env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    bench.model.scripts["main"] = [[tool("Agent", description="Fix it", prompt="SCRIPT:helper fix the test")]]
    bench.model.scripts["helper"] = [reply := Slow([bash("touch ran")]), [say("A wrong sign.")], [say("As you wish.")]]
    screen = bench.start()
    bench.wait_for_requests(1, "helper")
    hold_by_hand(screen)
    reply.arrive()
    screen.send(ASK)
    screen.wait_for("agent's own words")
    assert "A wrong sign." in flat(screen)
    direct(screen, DIRECTION)
    bench.wait_for_requests(2)
    assert DIRECTION in bench.model.news(3, "helper")
    assert DIRECTION in bench.model.news(2)
    assert not (bench.project / "ran").exists()


def test_a_question_at_the_end_of_a_turn_goes_ahead_of_a_notification(bench):
    background = bash("until [ -e go ]; do sleep 0.1; done; touch gone", run_in_background=True)
    bench.model.scripts["main"] = [[background], reply := Slow([say("Done.")]), [say("A wrong sign.")]]
    screen = bench.start()
    bench.wait_for_requests(2)
    hold_by_hand(screen)
    screen.wait_for("between two hooks")
    reply.arrive()
    (bench.project / "go").touch()
    wait_until((bench.project / "gone").exists)
    bench.assert_still(1)
    screen.send(ASK)
    screen.wait_for("agent's own words")
    bench.assert_still(1)
    assert (bench.model.count(), times_sent(bench, "Do not call any tool")) == (3, 1)
    direct(screen, DIRECTION)
    bench.wait_for_requests(4)
    assert DIRECTION in bench.model.news(4)


def test_a_question_that_meets_an_api_error_leaves_it_held_and_open_to_direction(bench):
    screen, reply = start_with_a_reply_on_its_way(bench, bench.read("calc.py"), *[API_ERROR] * 20)
    hold_by_hand(screen)
    reply.arrive()
    screen.send(ASK)
    screen.wait_for("agent's own words")
    assert STUCK in screen.text()
    bench.model.scripts["main"].clear()
    asked = bench.model.count()
    direct(screen, DIRECTION)
    screen.wait_for(FINISHED)
    assert (bench.model.count(), times_sent(bench, DIRECTION)) == (asked + 1, 1)
