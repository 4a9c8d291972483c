"""A fresh start on each real agent: what the new conversation gets, and that the old one takes no further turn."""

import base64
import json
import re
from pathlib import Path

import pytest

from tests.real_agents.bench import GOAL, RUN_TESTS, loop, only
from tests.real_agents.model import FINISHED, SUBAGENT_TASK, Slow, say, shell, tool
from tests.real_agents.test_particulars import SUBAGENT_CALLS
from tests.support.dialogs import ESC, FRESH, PREVIEW_IS_READY, flat, hold_by_hand, start_afresh, wait_for_report
from tests.support.waiting import stays, wait_until

pytestmark = pytest.mark.timeout(600)

AT_THE_FOURTH_FAILURE = 8
DIRECTION = "The bug is the minus sign in add"
THEORY = "The problem is probably a stale cache."
DRAFT = "half a thought"
PLAN = "Step one is to turn the minus into a plus."
COMMAND_TEXT = "Follow the house rules for fixing an issue."
COMMANDS = {
    "claude-code": {".claude/commands/fix-issue.md": COMMAND_TEXT},
    "codex": {".agents/skills/fix-issue/SKILL.md": f"---\nname: fix-issue\ndescription: Fixes\n---\n{COMMAND_TEXT}"},
    "gemini": {".gemini/commands/fix-issue.toml": f'prompt = "{COMMAND_TEXT}"'},
    "opencode": {".opencode/commands/fix-issue.md": COMMAND_TEXT},
}
IMAGE = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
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
    start_afresh(screen, DIRECTION)
    screen.wait_gone(PREVIEW_IS_READY)
    slow.arrive()
    bench.wait_for_requests(3)

    assert f"{request}\n" in bench.model.user_words(3)
    assert DIRECTION in bench.model.user_words(3)
    assert bench.model.dialect.own_turns(bench.model.requests[2]) == []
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
    if bench.name == "codex":
        screen.send(f"{DIRECTION}{FRESH}")
        wait_until(lambda: "cannot start afresh now: a subagent is at work" in flat(screen), screen.text)
        screen.send(ESC)
        screen.wait_for(DIRECTION)
        return
    start_afresh(screen, DIRECTION)
    bench.wait_for_requests(held_at + 1)
    bench.assert_still(3)

    assert f"{GOAL}\n\n{DIRECTION}" in bench.model.user_words(held_at + 1)
    assert SUBAGENT_TASK not in bench.model.text(bench.count())
    assert (len(bench.model.subagent_script), bench.count()) == (1, held_at + 1)


def send(bench, screen, *pastes):
    """Sends one more message once the last is answered."""
    wait_until_finished(bench, screen)
    before = bench.count()
    for paste in pastes:
        screen.send(f"\x1b[200~{paste}\x1b[201~")
        assert stays(bench.count, before, 1)
    # An Enter that the agent reads together with a paste is lost. Each agent sums up a paste of many lines.
    screen.wait_for("[Pasted" if "\n" in pastes[-1] else pastes[-1].strip(), 120)
    assert stays(bench.count, before, 1)
    screen.send("\r")
    bench.wait_for_requests(before + 1)


def wait_until_finished(bench, screen):
    wait_until(lambda: session_of(bench)["needs"] == "finished", screen.text)


def hold_and_start_afresh(bench, screen):
    """Gives the new conversation's first request."""
    wait_until_finished(bench, screen)
    before = bench.count()
    hold_by_hand(screen)
    start_afresh(screen)
    bench.wait_for_requests(before + 1)
    assert bench.model.dialect.own_turns(bench.model.requests[before]) == []
    return bench.model.text(before + 1)


def test_a_command_an_image_and_an_earlier_constraint_outlast_fresh_starts_and_a_resume(bench):
    rule = "NEVER touch the production database, whose DB_PASSWORD=hunter2hunter2"
    bench.write(COMMANDS[bench.name])
    (bench.project / "shot.png").write_bytes(base64.b64decode(IMAGE))
    screen = bench.start(prompt=rule)
    send(bench, screen, "$fix-issue 123" if bench.name == "codex" else "/fix-issue 123")
    text = hold_and_start_afresh(bench, screen)
    assert (text.count(rule), COMMAND_TEXT in text, "Direction:" in text) == (1, True, False)
    assert text.index("already dealt with") < text.index(rule)

    image = "@shot.png" if bench.name == "gemini" else str(bench.project / "shot.png")
    send(bench, screen, "Make it look like ", image, " please ")
    text = hold_and_start_afresh(bench, screen)
    attached = image if bench.name == "gemini" else "image/png"  # Gemini CLI leaves reading it to the model.
    assert ("Make it look like" in text, attached in text, text.count(rule)) == (True, True, 1)

    wait_until_finished(bench, screen)
    screen.child.kill(15)
    screen.wait_exit()
    screen = bench.start(bench.resume_args, prompt="Mind the margins too")
    text = hold_and_start_afresh(bench, screen)
    assert (text.count(rule), COMMAND_TEXT in text, "MASKED_" in text) == (1, True, False)
    if bench.name != "gemini":
        assert Path(re.search(r"/[\w./-]+/image-\w+\.png", text)[0]).read_bytes().startswith(b"\x89PNG")


@only("claude-code")
@pytest.mark.parametrize("clears", [False, True], ids=["same conversation", "cleared"])
def test_an_approved_plan_goes_along(bench, clears):
    def write_the_plan():
        path = re.search(r"/[\w./-]+/plans/[\w-]+\.md", bench.model.text(1))[0]
        return [tool("Write", file_path=path, content=PLAN)]

    bench.set_user_settings({"showClearContextOnPlanAccept": clears})
    bench.model.script = [write_the_plan, [tool("ExitPlanMode")]]
    screen = bench.start(("--permission-mode", "plan"))
    screen.wait_for("Would you like to proceed?", 60)
    bench.assert_still(1)
    screen.send("\r")
    bench.wait_for_requests(3)
    text = hold_and_start_afresh(bench, screen)
    assert (PLAN in text, GOAL in text) == (True, not clears)


def test_a_very_long_request_is_typed_whole_after_a_resume(bench):
    rules = [f"Rule {number}: keep the function number {number} as short as it is." for number in range(900)]
    screen = bench.start(prompt="Hello there")
    send(bench, screen, "\n".join(rules))
    wait_until_finished(bench, screen)
    if bench.name in ("claude-code", "gemini"):  # The others name a resumed conversation only with its next prompt.
        screen.child.kill(15)
        screen.wait_exit()
        screen = bench.start(bench.resume_args, prompt="")
        wait_until(lambda: session_of(bench)["goal"], screen.text)
    before = bench.count()
    hold_by_hand(screen)
    start_afresh(screen)
    bench.wait_for_requests(before + 1)
    assert "\n".join(rules) in bench.model.user_words(before + 1)
    assert "Hello there" in bench.model.text(before + 1)
