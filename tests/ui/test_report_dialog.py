import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import pytest
from textual.events import AppBlur, AppFocus, Paste

from supervisor.core.events import (
    AskAgent,
    Direction,
    IgnoreFailure,
    InternSwitch,
    KeepGoing,
    LibraryAnswer,
    LibraryChoice,
    NeverHold,
)
from supervisor.core.verdicts import HoldAction
from supervisor.ui import pacing
from supervisor.ui.keys import Keymap, Place
from tests.ui.sessions import LIBRARY_ACTIONS, QUESTION, REPORT, SetSession, showing

READY = "Enter sends"


@pytest.fixture(autouse=True)
def short_pause(monkeypatch):
    monkeypatch.setattr(pacing, "PAUSE_SECONDS", 0.01)


@asynccontextmanager
async def held(report=REPORT, size=(80, 24), actions=None, **changes):
    session = SetSession(**changes)
    session.hold(report, actions=actions)
    async with showing(session, size) as viewer:
        await viewer.sees(READY)
        yield session, viewer
    assert session.degraded == []


async def sent(session, viewer, *commands):
    await viewer.until(lambda: len(session.commands) >= len(commands))
    assert session.commands == [replace(command, hold_id=1) for command in commands]


async def test_the_whole_report_fits_80_by_24():
    async with held(hold_notes=("A background shell is still running.",)) as (_, viewer):
        words = " ".join(viewer.text().replace("│", " ").split())
        parts = [REPORT.title, REPORT.goal, *REPORT.attempts, REPORT.failing, *REPORT.options, *REPORT.causes]
        for part in [*parts, "Option A:", "background shell", "Waiting for direction.", "Stop the agent", "· api"]:
            assert part in words


async def test_a_rejection_is_explained_and_the_dialog_stays_until_the_hold_ends():
    async with held() as (session, viewer):
        session.rejection = "That is no direction."
        await viewer.press("o", "k", "enter")
        await viewer.sees("That is no direction.")
        assert session.commands == [Direction("ok", hold_id=1)]
        session.release()
        await viewer.loses("STUCK REPORT")


async def test_an_option_fills_the_field_by_key_or_click_and_sends_nothing_by_itself():
    async with held() as (session, viewer):
        await viewer.press("down")
        await viewer.sees("▸ Option A")
        await viewer.click("Option B")
        await viewer.sees("▸ Option B")
        assert session.commands == []
        await viewer.press("enter")
        await sent(session, viewer, Direction(REPORT.options[1]))


async def test_arrows_never_replace_what_the_user_typed():
    async with held() as (session, viewer):
        await viewer.press("h", "m", "down", "up", "enter")
        await sent(session, viewer, Direction("hm"))


async def test_a_paste_keeps_its_lines_and_loses_its_controls():
    async with held() as (session, viewer):
        viewer.app.post_message(Paste("first\r\tsecond\r\n\x1b[201~third"))
        await viewer.sees("third")
        await viewer.press("enter")
        await sent(session, viewer, Direction("first\n\tsecond\n␛[201~third"))


@pytest.mark.parametrize(
    ("report", "key", "label", "command"),
    [
        (REPORT, "ctrl+g", "Keep going", KeepGoing()),
        (REPORT, "ctrl+o", "Ignore this failure", IgnoreFailure()),
        (REPORT, "f4", "Never hold for this here: test_token failing again and again", NeverHold()),
        (REPORT, "ctrl+n", "Turn intern mode off", InternSwitch(on=False)),
        (REPORT, "ctrl+t", "Ask the agent", AskAgent()),
        (QUESTION, "ctrl+g", "Approve", LibraryAnswer(LibraryChoice.APPROVE)),
        (QUESTION, "ctrl+n", "Do without", LibraryAnswer(LibraryChoice.DECLINE)),
        (QUESTION, "ctrl+l", "Allow all installs", LibraryAnswer(LibraryChoice.APPROVE_ALL)),
    ],
)
async def test_each_button_works_by_key_and_by_mouse(report, key, label, command):
    actions = (*LIBRARY_ACTIONS, HoldAction.ALLOW_ALL) if report.library else None
    async with held(report, actions=actions) as (session, viewer):
        await viewer.press(key, "f2")
        await viewer.click(label)
        await sent(session, viewer, command, command)


async def test_a_report_that_opened_while_the_user_was_in_another_window_takes_their_words():
    session = SetSession()
    async with showing(session) as viewer:
        viewer.app.post_message(AppBlur())
        session.hold()
        await viewer.sees(READY)
        viewer.app.post_message(AppFocus())
        await viewer.press("g", "o", "enter")
        await sent(session, viewer, Direction("go"))


async def test_tab_reaches_the_buttons():
    async with held() as (session, viewer):
        await viewer.press("tab", "enter")
        await sent(session, viewer, KeepGoing())


async def test_what_does_not_apply_is_neither_shown_nor_sent():
    async with held(actions=(HoldAction.DIRECT, HoldAction.KEEP_GOING)) as (session, viewer):
        await viewer.press("ctrl+o", "ctrl+t", "f4")
        assert "Never hold" not in viewer.text()
        assert "Ignore" not in viewer.text()
        assert "Ask the agent" not in viewer.text()
        assert session.commands == []


async def test_escape_tucks_it_away_and_the_draft_comes_back():
    async with held() as (session, viewer):
        await viewer.press("h", "a", "l", "f", "escape")
        await viewer.sees("^\\ r shows the report")
        session.set_status(turns=50)
        await viewer.sees("50 turns")
        await viewer.click("shows the report")
        await viewer.sees("│ half")
        assert session.commands == []


async def test_a_draft_skips_a_hold_of_another_kind_and_is_then_offered_again():
    async with held() as (session, viewer):
        await viewer.press("z", "z", "ctrl+x")
        session.hold(QUESTION, number=2)
        await viewer.sees("LIBRARY NEEDED")
        assert "zz" not in viewer.text()
        assert len(viewer.app.screen_stack) == 2
        session.release()
        await viewer.sees("were not sent")
        await viewer.sees("│ zz")
        session.hold(number=3)
        await viewer.sees(READY)
        assert "│ zz" in viewer.text()


async def test_a_click_on_an_option_keeps_the_typed_words():
    async with held(size=(100, 36)) as (session, viewer):
        await viewer.press("h", "m")
        await viewer.click("Option A")
        await viewer.click("Option B")
        await viewer.press("enter")
        await sent(session, viewer, Direction(f"hm\n{REPORT.options[1]}"))


async def test_a_button_asks_before_it_releases_past_typed_words():
    async with held(QUESTION) as (session, viewer):
        await viewer.press("h", "m")
        await viewer.click("Approve")
        await viewer.sees("Discard your words?")
        assert session.commands == []
        await viewer.click("Discard them")
        await sent(session, viewer, LibraryAnswer(LibraryChoice.APPROVE))


async def test_an_answer_names_the_hold_on_the_screen_and_not_a_later_one():
    async with held(QUESTION) as (session, viewer):
        session.subscribers.clear()
        session.hold(QUESTION, number=2)
        await viewer.press("ctrl+g")
        await sent(session, viewer, LibraryAnswer(LibraryChoice.APPROVE))


async def test_the_actions_after_the_first_five_are_one_key_away_and_their_keys_work_meanwhile():
    async with held(size=(120, 50)) as (session, viewer):
        assert "Keep going" in viewer.text()
        assert "Turn intern mode off" not in viewer.text()
        await viewer.press("ctrl+n", "f2")
        await viewer.sees("Turn intern mode off")
        await viewer.sees("Never hold")
        await sent(session, viewer, InternSwitch(on=False))


async def test_all_actions_are_complete_at_80_by_24():
    async with held(actions=tuple(HoldAction)) as (_, viewer):
        await viewer.click("F2 More")
        for action in Keymap({}).in_places(Place.REPORT, Place.LIBRARY):
            await (viewer.loses if action.id in ("more", "take_suggestion") else viewer.sees)(action.label)
        assert READY in viewer.text()


async def test_holds_that_come_and_go_faster_than_a_dialog_opens_leave_one_report():
    session = SetSession()
    async with showing(session) as viewer:
        for step in range(6):
            for change in (partial(session.hold, number=step + 2), session.release):
                change()
                viewer.app.follow_session()
                await asyncio.sleep(0.002 * step)
        session.hold(QUESTION)
        await viewer.sees("LIBRARY NEEDED")
        assert (len(viewer.app.screen_stack), session.degraded) == (2, [])


async def test_keys_and_pastes_are_ignored_until_typing_pauses(monkeypatch):
    monkeypatch.setattr(pacing, "PAUSE_SECONDS", 1000)
    session = SetSession()
    session.hold()
    async with showing(session) as viewer:
        await viewer.sees("Keys are ignored until you pause typing")
        viewer.app.post_message(Paste("pasted"))
        await viewer.press("g", "o", "enter", "ctrl+g", "escape")
        monkeypatch.setattr(pacing, "PAUSE_SECONDS", 0.01)
        await viewer.press("x")
        await viewer.sees("Tell the agent what to do")
        assert session.commands == []


async def test_the_agents_answer_is_marked_as_its_words_and_scrolled_into_sight():
    async with held() as (session, viewer):
        session.set_status(asking=True)
        await viewer.sees("Waiting for the agent's one reply")
        await viewer.press("h", "m")
        session.set_status(asking=False)
        session.hold(replace(REPORT, agent_words="1. The clock is mocked.\n" + "more\n" * 30))
        await viewer.sees("│ 1. The clock is mocked.")
        assert "The agent's own words:" in viewer.text()
        assert "│ hm" in viewer.text()


async def test_the_library_question_shows_its_evidence_and_takes_other_names():
    async with held(replace(QUESTION, agent_words="strictyaml")) as (session, viewer):
        for part in (
            "The gap:",
            "checked: pyproject.toml",
            "To approve",
            "pyyaml — asked for",
            "(possibly incomplete)",
        ):
            assert part in viewer.text()
        assert "Allow all" not in viewer.text()
        await viewer.press(*"a, b", "enter")
        await sent(session, viewer, LibraryAnswer(LibraryChoice.OTHER, ("a,", "b")))


async def test_copy_puts_the_report_on_the_clipboard():
    async with held() as (_, viewer):
        await viewer.press("ctrl+y")
        await viewer.sees("Copied")
        assert viewer.app.clipboard.startswith("STUCK REPORT — doom loop\n\nWhat keeps failing")


async def test_stop_the_agent_asks_first():
    async with held() as (session, viewer):
        await viewer.click("Stop the agent")
        await viewer.click("Go back")
        await viewer.sees(READY)
        assert not session.stopped
        await viewer.press("ctrl+x", "y")
        assert session.stopped


async def test_a_report_that_cannot_be_drawn_can_still_be_answered():
    session = SetSession()
    session.hold(replace(REPORT, attempts=(7,)))
    async with showing(session) as viewer:
        await viewer.sees("report out of order")
        await viewer.sees(READY)
        await viewer.press("ctrl+g")
        await sent(session, viewer, KeepGoing())


@pytest.mark.parametrize(("columns", "beside"), [(140, 0), (160, 13)])
async def test_the_report_leaves_no_sliver_of_the_pane_beside_it(columns, beside):
    session = SetSession()
    async with showing(session, (columns, 40)) as viewer:
        session.hold()
        await viewer.sees("STUCK REPORT")
        assert viewer.app.screen.frame.region.x == beside


async def test_a_long_never_hold_rule_is_shown_whole_and_a_long_report_says_that_it_scrolls():
    async with held() as (session, viewer):
        assert "PgDn" not in viewer.text()
        loop = "tests/checkout/test_totals.py::test_rounding[two_items]"
        session.hold(replace(REPORT, causes=("The clock is read twice.",) * 30), number=2, loop=loop)
        await viewer.sees("PgDn reads on")
        await viewer.sees(READY)
        await viewer.click("F2 More")
        await viewer.sees(f"{loop} failing again")
        await viewer.sees("PgDn reads on")
        await viewer.sees(READY)
