"""A fresh start on each real agent: what the new conversation gets, and that the old one takes no further turn."""

import json
import re

import pytest

from tests.real_agents.bench import GOAL, RUN_TESTS, loop
from tests.real_agents.model import FINISHED, SUBAGENT_TASK, Slow, say, shell, tool
from tests.real_agents.test_particulars import SUBAGENT_CALLS
from tests.support.dialogs import FRESH, flat, hold_by_hand, wait_for_report
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(600)

AT_THE_FOURTH_FAILURE = 8
DIRECTION = "The bug is the minus sign in add"
THEORY = "The problem is probably a stale cache."
DRAFT = "half a thought"
READERS = {
    "claude-code": lambda path: tool("Read", file_path=path),
    "codex": lambda path: shell(f"cat {path}"),
    "gemini": lambda path: tool("read_file", file_path=path),
    "opencode": lambda path: tool("read", path=path),
}


def session_of(bench):
    return json.loads(bench.supervise("ls", "--json").stdout)[0]


def test_the_new_conversation_has_the_goal_the_error_and_the_diff_and_nothing_else(bench):
    def read_the_diff():
        return [READERS[bench.name](re.search(r"/[\w./-]+\.diff", bench.model.text(bench.count()))[0])]

    *opening, last = loop(4)
    last = Slow([say(THEORY), *last])
    bench.model.script = [*opening, last, read_the_diff]
    screen = bench.start()
    bench.wait_for_requests(AT_THE_FOURTH_FAILURE)
    screen.send(DRAFT)
    screen.wait_for(DRAFT)
    last.arrive()
    wait_for_report(screen)

    done = bench.supervise("release", session_of(bench)["id"], "--fresh", "--direction", DIRECTION)
    assert done.returncode == 0, done.stderr + screen.text()
    screen.wait_for(FINISHED, 60)

    first, second = (bench.model.text(AT_THE_FOURTH_FAILURE + number) for number in (1, 2))
    assert f"{GOAL}\n\n{DIRECTION}" in bench.model.user_words(AT_THE_FOURTH_FAILURE + 1)
    assert bench.model.dialect.own_turns(bench.model.requests[AT_THE_FOURTH_FAILURE]) == []
    for request in (first, second):
        assert (request.count("AssertionError: -1 != 5"), request.count(RUN_TESTS)) == (1, 1)
        assert "unverified" in request
        assert not [old for old in (THEORY, "Traceback", DRAFT) if old in request]
    assert "+# attempt 4" in second
    assert bench.count() == AT_THE_FOURTH_FAILURE + 2
    screen.wait_for(DRAFT)
    assert (session_of(bench)["goal"], session_of(bench)["turns_without_progress"]) == (GOAL, 0)

    screen.child.kill(15)
    screen.wait_exit()
    resuming = re.search(r"is kept: supervise \S+ (.+)", bench.supervise("replay").stdout)[1].split()
    bench.start((*resuming, *bench.args), prompt="Where were we")
    assert THEORY in bench.model.text(bench.count())


def test_a_reply_on_its_way_runs_no_call_and_a_long_request_arrives_whole(bench):
    rules = [f"Rule {number}: keep the function number {number} as short as it is." for number in range(60)]
    request = "\n".join([GOAL, *rules])
    slow = Slow([shell("touch ran")])
    bench.model.script = [[say("Tell me more.")], slow]
    screen = bench.start(prompt="Hello there")
    screen.wait_for("Tell me more.", 60)
    wait_until(lambda: session_of(bench)["needs"] == "finished", screen.text)
    screen.send(f"\x1b[200~{request}\x1b[201~")
    bench.assert_still(1)
    screen.send("\r")
    bench.wait_for_requests(2)
    hold_by_hand(screen)
    screen.send(f"{DIRECTION}{FRESH}")
    screen.wait_gone("STUCK REPORT")
    slow.arrive()
    bench.wait_for_requests(3)

    assert f"{request}\n" in bench.model.user_words(3)
    assert DIRECTION in bench.model.user_words(3)
    assert "Tell me more." not in bench.model.text(3)
    screen.wait_for(FINISHED, 60)
    assert (bench.count(), (bench.project / "ran").exists()) == (3, False)


def test_a_looping_subagent_is_left_behind_or_the_fresh_start_is_refused(bench):
    spawn = tool("Agent", description="Fix it", prompt=SUBAGENT_TASK, subagent_type="general-purpose")
    bench.model.script = [[SUBAGENT_CALLS.get(bench.name, spawn)]]
    bench.model.subagent_script = [*loop(4), [shell("touch ran")]]
    screen = bench.start()
    wait_for_report(screen)
    bench.assert_still()
    held_at = bench.count()
    screen.send(f"{DIRECTION}{FRESH}")
    if bench.name == "codex":
        wait_until(lambda: "cannot start afresh now: a subagent is at work" in flat(screen), screen.text)
        assert DIRECTION in flat(screen)
        return
    bench.wait_for_requests(held_at + 1)
    bench.assert_still(3)

    assert f"{GOAL}\n\n{DIRECTION}" in bench.model.user_words(held_at + 1)
    assert SUBAGENT_TASK not in bench.model.text(bench.count())
    assert (len(bench.model.subagent_script), bench.count()) == (1, held_at + 1)
