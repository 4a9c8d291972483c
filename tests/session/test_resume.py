import contextlib
from dataclasses import replace

import pytest

from supervisor.core.events import (
    Direction,
    EarlierRounds,
    HoldRequest,
    InternSwitch,
    KeepGoing,
    LibraryAnswer,
    LibraryChoice,
    Manifests,
    NewConversation,
    SubagentStart,
    Usage,
    UserMessage,
    WorkTime,
)
from supervisor.core.limits import BudgetLimits, InternLimits, LoopLimits
from supervisor.core.status import CeilingKind
from supervisor.core.verdicts import DenyCall
from supervisor.journal.replay import open_replay
from supervisor.session import resume
from supervisor.view.snapshot import State
from tests.session.live import journal_of, live_session, play, recorded_and_replayed
from tests.support.scenario import GOAL, read, request, shell, useless_edits


@contextlib.asynccontextmanager
async def resumed(folder, conversation="one", **options):
    async with live_session(folder, **options) as session:
        assert session.host.enter_conversation(conversation, resumed=True)
        yield session


async def first_session(folder, *items, **options):
    async with live_session(folder, **options) as session:
        session.host.enter_conversation("one", resumed=False)
        play(session, UserMessage(GOAL), *items)
    return session.snapshot().status


def carried_over(status):
    """The made-up edits never reach the disk, which is where a live receipt's files come from."""
    receipts = [(each.request, each.checks, each.flags) for each in (status.receipt, status.session_receipt)]
    return replace(status, receipt=None, session_receipt=None), receipts


async def test_a_chain_of_resumes_counts_on_and_each_journal_stands_alone(tmp_path):
    status = await first_session(tmp_path, Usage("a", 100), *useless_edits(1))
    for round_ in (1, 2, 3):
        async with resumed(tmp_path) as session:
            assert carried_over(session.snapshot().status) == carried_over(status)
            play(session, Usage(str(round_), 100), *useless_edits(1, start=round_))
            status = session.snapshot().status
        recorded, replayed = recorded_and_replayed(journal_of(session))
        assert recorded == replayed
    assert (status.turns, status.tokens, status.hold.report.goal) == (8, 400, GOAL)
    replay = open_replay(journal_of(session).path, session.plan.settings)
    replay.seek(replay.length)
    assert (replay.snapshot().status, replay.warnings) == (status, ())


async def test_a_long_conversation_keeps_its_goal_totals_and_mode_from_a_bounded_history(tmp_path, monkeypatch):
    monkeypatch.setattr(resume, "RECENT_TURNS", 10)
    work = [item for number in range(40) for item in (Usage(str(number), 10), read(f"{number}.py"))]
    await first_session(tmp_path, InternSwitch(False), *work, *useless_edits(3))
    async with resumed(tmp_path):
        pass
    async with resumed(tmp_path) as session:
        play(session, *useless_edits(1, start=3))
    status = session.snapshot().status
    assert (status.turns, status.tokens, status.intern_mode, status.hold.report.goal) == (48, 400, False, GOAL)
    assert len(list(journal_of(session).rows())) < 25


async def test_each_conversation_of_a_session_is_resumed_by_itself(tmp_path):
    async with live_session(tmp_path) as session:
        session.host.enter_conversation("one", resumed=False)
        play(session, *useless_edits(3), SubagentStart("helper", actor="a1"), NewConversation())
        session.host.enter_conversation("two", resumed=False)
        play(session, *useless_edits(2))
        assert not session.host.enter_conversation("never seen", resumed=True)
    async with resumed(tmp_path, "one") as session:
        status = session.snapshot().status
    assert (status.turns, status.same_failure.value, status.subagents) == (6, 3, 0)


async def test_going_back_to_a_conversation_does_not_count_its_totals_twice(tmp_path):
    await first_session(tmp_path, Usage("a", 100), *useless_edits(1))
    async with resumed(tmp_path) as session:
        for round_ in (1, 2):
            play(session, Usage(str(round_), 100), *useless_edits(1, start=round_), NewConversation())
            session.host.enter_conversation(f"other {round_}", resumed=False)
            play(session, Usage(f"other {round_}", 1), read(f"{round_}.py"), NewConversation())
            assert session.host.enter_conversation("one", resumed=True)
    status = session.snapshot().status
    assert (status.turns, status.tokens, status.same_failure.value) == (8, 302, 3)
    async with resumed(tmp_path) as session:
        status = session.snapshot().status
    assert (status.turns, status.tokens, status.same_failure.value) == (6, 300, 3)


async def test_a_hold_comes_back_for_a_person_and_not_for_a_script(tmp_path):
    await first_session(tmp_path, *useless_edits(4))
    async with resumed(tmp_path) as session:
        assert session.snapshot().state is State.HELD
    assert journal_of(session).path.with_name("postmortem-1.md").exists()
    async with resumed(tmp_path, headless=True) as session:
        play(session, *useless_edits(2, start=4))
        assert session.snapshot().state is not State.HELD
        play(session, *useless_edits(1, start=6))
        assert session.snapshot().state is State.HELD


async def test_a_ceilings_hold_ends_with_its_launch(tmp_path):
    budget = BudgetLimits(max_cost=1)
    status = await first_session(tmp_path, Usage("a", 100, cost_usd=2), read("a.py"), budget=budget)
    assert status.hold.rule == "budget"
    async with resumed(tmp_path, budget=budget) as session:
        assert session.snapshot().status.hold is None


async def test_a_direction_at_a_ceiling_still_resets_the_counters_after_a_resume(tmp_path):
    work = (*useless_edits(3), WorkTime(60), Direction("Look at the minus sign"), *useless_edits(1, start=3))
    status = await first_session(tmp_path, *work, budget=BudgetLimits(max_minutes=1))
    async with resumed(tmp_path) as session:
        assert session.snapshot().status.same_failure == status.same_failure


async def test_rounds_that_resume_one_conversation_add_up_their_cost_without_progress(tmp_path):
    await first_session(tmp_path, Usage("a", 100, cost_usd=2), read("a.py"))
    async with live_session(tmp_path, headless=True, budget=BudgetLimits(max_cost_without_progress=3)) as session:
        play(session, EarlierRounds({CeilingKind.COST_WITHOUT_PROGRESS: 2}))
        assert session.host.enter_conversation("one", resumed=True)
        play(session, UserMessage(GOAL), Usage("b", 100, cost_usd=1), read("b.py"))
        assert session.snapshot().status.hold.rule == "budget"


async def test_a_headless_resume_does_not_approve_the_install_that_was_asked_about(tmp_path):
    install = request(shell("pip install left-pad"))
    assert (await first_session(tmp_path, Manifests(), install)).hold.report.library
    async with resumed(tmp_path, headless=True) as session:
        assert session.snapshot().status.hold is None
        play(session, Manifests(), install)
        assert session.snapshot().status.hold.report.library


@pytest.mark.parametrize("headless", [False, True])
@pytest.mark.parametrize(("choice", "verdicts"), [(LibraryChoice.APPROVE, []), (LibraryChoice.DECLINE, [DenyCall])])
async def test_the_answer_to_a_library_question_outlives_resumes(tmp_path, headless, choice, verdicts):
    install = request(shell("pip install left-pad"))
    await first_session(tmp_path, Manifests(), install, LibraryAnswer(choice), read("calc.py"))
    for _ in range(2):
        async with resumed(tmp_path, headless=headless) as session:
            assert [type(verdict) for verdict in await session.host.request_call(install)] == verdicts


async def test_a_resume_knows_the_manifests_in_every_folder_of_a_monorepo(tmp_path):
    (tmp_path / "packages/web").mkdir(parents=True)
    (tmp_path / "package.json").write_text('{"workspaces": ["packages/*"]}')
    (tmp_path / "packages/web/package.json").write_text('{"name": "web", "dependencies": {"react": "19"}}')
    await first_session(tmp_path, read("README.md"))
    async with resumed(tmp_path) as session:
        await session.host.request_call(request(shell("npm install")))
        assert session.snapshot().status.hold is None
        await session.host.request_call(request(shell("npm install left-pad")))
        assert session.snapshot().status.hold.summary == "library needed: left-pad"


async def test_an_open_library_question_comes_back_for_a_person(tmp_path):
    await first_session(tmp_path, Manifests(), request(shell("pip install left-pad")))
    async with resumed(tmp_path) as session:
        assert session.snapshot().status.hold.report.library


async def test_the_new_launchs_flags_win(tmp_path):
    await first_session(
        tmp_path, InternSwitch(False), InternSwitch(True), *useless_edits(4), Direction("Try again now")
    )
    async with resumed(tmp_path, intern=InternLimits(enabled=False), loop=LoopLimits(2, 3)) as session:
        status = session.snapshot().status
    assert (status.intern_mode, status.hold) == (False, None)


async def test_a_journal_that_cannot_be_read_costs_only_the_counters(tmp_path):
    async with live_session(tmp_path) as earlier:
        earlier.host.enter_conversation("one", resumed=False)
    journal_of(earlier).path.write_text('{"type":"supervise_journal","version":99}\n')
    async with live_session(tmp_path) as session:
        assert not session.host.enter_conversation("one", resumed=True)
        assert session.snapshot().warnings == ("degraded: bringing back the counters",)


async def test_a_hold_comes_back_though_todays_rules_would_not_raise_it(tmp_path):
    recorded = (await first_session(tmp_path, *useless_edits(4))).hold
    for _ in range(2):
        async with resumed(tmp_path, loop=LoopLimits(20, 30)) as session:
            hold = session.snapshot().status.hold
            assert (hold.rule, hold.summary, hold.report.attempts) == (
                recorded.rule,
                recorded.summary,
                recorded.report.attempts,
            )
        replay = open_replay(journal_of(session).path, session.plan.settings)
        replay.seek(replay.length)
        assert (replay.snapshot().status.hold.summary, replay.warnings) == (recorded.summary, ())
    async with resumed(tmp_path, loop=LoopLimits(20, 30)) as session:
        assert session.submit(Direction("Read the test first")) is None
        assert session.snapshot().state is not State.HELD


async def test_an_answer_counts_on_resume_though_the_holds_are_numbered_afresh(tmp_path):
    earlier = (HoldRequest(), KeepGoing(hold_id=1), NewConversation())
    async with live_session(tmp_path) as session:
        play(session, *earlier)
        session.host.enter_conversation("one", resumed=False)
        play(session, Manifests(), install := request(shell("pip install left-pad")))
        play(session, LibraryAnswer(LibraryChoice.APPROVE, hold_id=1), LibraryAnswer(LibraryChoice.DECLINE, hold_id=2))
    async with resumed(tmp_path) as session:
        assert [type(verdict) for verdict in await session.host.request_call(install)] == [DenyCall]
