"""Keeping never-hold rules, and telling them to each session's engine."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from supervisor.core.events import NeverHold, NeverHoldRules, UserMessage
from supervisor.session.never_hold import NeverHoldStore
from supervisor.view.snapshot import State
from tests.session.live import journal_of, live_session, play
from tests.support.dialogs import wait_for_report
from tests.support.scenario import GOAL, read, run_tests, useless_edits
from tests.support.user import LOOP


def told(session):
    return [row.event.keys for row in journal_of(session).rows() if isinstance(row.event, NeverHoldRules)]


async def test_a_change_reaches_every_session_of_the_project_before_its_next_verdict(tmp_path):
    for folder in ("api/.git", "api/src", "web"):
        (tmp_path / folder).mkdir(parents=True)
    async with (
        live_session(tmp_path / "api") as first,
        live_session(tmp_path / "api/src") as second,
        live_session(tmp_path / "web") as elsewhere,
    ):
        play(first, UserMessage(GOAL), *useless_edits(4))
        key = first.snapshot().status.hold.never_hold.key
        assert first.submit(NeverHold()) is None
        for session in (first, second, elsewhere):
            play(session, read("a.py"), read("b.py"))
        async with live_session(tmp_path / "api") as later:
            pass
        NeverHoldStore(tmp_path / "api").remove([key])
        play(second, read("c.py"))
        assert [told(each) for each in (first, second, elsewhere, later)] == [[(key,)], [(key,), ()], [], [(key,)]]


async def test_a_rule_that_was_removed_does_not_come_back_with_a_resume(tmp_path):
    (store := NeverHoldStore(tmp_path)).add("key", "a loop")
    async with live_session(tmp_path) as session:
        session.host.enter_conversation("one", resumed=False)
        play(session, read("a.py"))
    store.remove(["key"])
    async with live_session(tmp_path) as session:
        assert session.host.enter_conversation("one", resumed=True)
        play(session, read("b.py"))
    assert told(session) == [("key",), ()]


def test_rules_added_at_once_are_all_kept(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: NeverHoldStore(tmp_path).add(str(number), "a loop"), range(24)))
    assert len(NeverHoldStore(tmp_path).rules()) == 24


@pytest.mark.parametrize("content", ["", "{", "[]", '{"version": 2, "rules": []}', '{"version": 1, "rules": [7]}'])
async def test_a_damaged_file_is_named_once_and_left_as_it_is(tmp_path, content):
    (store := NeverHoldStore(tmp_path)).add("key", "a loop")
    store.path.write_text(content)
    async with live_session(tmp_path) as session:
        play(session, UserMessage(GOAL), *useless_edits(4))
        assert sum(str(store.path) in entry.summary for entry in session.snapshot().feed) == 1
        assert session.submit(NeverHold()) is None
        assert session.snapshot().state is not State.HELD
        assert "not kept" in session.snapshot().feed[-1].summary
        assert store.path.read_text() == content
        store.path.unlink()
        play(session, read("a.py"))
        assert session.snapshot().warnings == ()


async def test_a_description_is_masked(tmp_path):
    async with live_session(tmp_path, env={"DEPLOY_TOKEN": "test_swordfish_open"}) as session:
        play(session, UserMessage(GOAL), *[run_tests("test_swordfish_open")] * 4)
        assert session.submit(NeverHold()) is None
    [rule] = NeverHoldStore(tmp_path).rules()
    assert "MASKED_" in rule.description
    assert "swordfish" not in rule.description


def test_a_rule_is_made_listed_and_removed_from_another_terminal(user):
    assert "has no never-hold rules" in user.run("rules").stdout
    screen = user.start(lines=LOOP)
    wait_for_report(screen)
    assert user.run("release", user.wait_until_held()["id"], "--never-hold").returncode == 0
    screen.wait_for("done 4.")
    [rule] = json.loads(user.run("rules", "--json").stdout)
    assert "test_add" in rule["description"]
    assert user.run("rules", "--remove", "nothing").returncode == 2
    assert rule["description"] in user.run("rules", "--remove", rule["id"][:4]).stdout
    assert user.run("rules", "--json").stdout == "[]\n"

    [file] = (user.state / "never-hold").iterdir()
    file.write_text("{")
    damaged = user.run("rules", "--clear")
    assert (damaged.returncode, file.read_text()) == (2, "{")
    assert str(file) in damaged.stderr
