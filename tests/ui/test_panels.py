from dataclasses import replace
from functools import partial

import pytest

from supervisor.core.events import HoldRequest, InternSwitch, TaskState
from supervisor.core.receipt.facts import NO_RECEIPT, ChangedFile
from supervisor.core.status import Gauge, TaskStatus
from supervisor.core.verdicts import Candidate, LibraryQuestion, Report
from supervisor.ui.sizes import pane_size
from supervisor.view.snapshot import FeedEntry, Tone
from tests.ui.sessions import FEED, QUESTION, RECEIPT, TASKS, SetSession, showing

MENU = "ctrl+backslash"
HOSTILE = "[red]x[/] \x1b[2J\u202e"
SHOWN = "[red]x[/] ␛[2J<U+202E>"


@pytest.mark.parametrize("size", [(160, 48), (110, 30), (109, 30), (80, 24), (20, 5)])
async def test_the_pane_has_the_promised_size_whatever_the_session_says(size):
    session = SetSession()
    async with showing(session, size) as viewer:
        assert viewer.app.main.stage.size == pane_size(*size)
        session.set(warnings=("something is out of order " * 20,))
        session.hold()
        await viewer.until(lambda: viewer.app.screen is not viewer.app.main)
        assert viewer.app.main.stage.size == pane_size(*size)
        assert session.degraded == []


async def test_panels_fold_into_a_status_line_when_narrow_or_hidden():
    async with showing(SetSession(watchers=2)) as viewer:
        await viewer.sees("test_login passes now")
        assert "2 watching" in viewer.text()
        await viewer.pilot.resize_terminal(80, 24)
        await viewer.sees("intern mode 6/12")
        assert "test_login" not in viewer.text()
        await viewer.pilot.resize_terminal(120, 36)
        await viewer.sees("test_login passes now")
        await viewer.press(MENU, "p")
        await viewer.sees("intern mode 6/12")
        assert viewer.app.main.stage.size == (120, 34)


@pytest.mark.parametrize("size", [(160, 48), (110, 24)])
async def test_the_panel_has_the_goal_the_checks_and_the_changes(size):
    session = SetSession(goal="Add TTL expiry")
    session.set_status(receipt=RECEIPT, session_receipt=RECEIPT)
    async with showing(session, size) as viewer:
        await viewer.sees("│ Add TTL expiry")
        panel = [" ".join(line[-36:].split()) for line in viewer.text().split("\n")]
        for row in ("✗ ruff 3 errors", "~ pytest 48 passed, 2 edits since", "tinydb/ttl.py +64 −14", "1 commit"):
            assert row in panel
        assert "41 turns · 182k tokens · 12 min" in panel


async def test_what_cannot_be_seen_is_not_known_rather_than_none():
    session = SetSession()
    session.set_status(receipt=NO_RECEIPT, session_receipt=NO_RECEIPT)
    async with showing(session) as viewer:
        await viewer.until(lambda: viewer.text().count("│ not known") == 2)


async def test_a_check_opens_the_receipt_and_tab_widens_it_to_the_session():
    session = SetSession()
    session.set_status(receipt=RECEIPT, session_receipt=replace(RECEIPT, commits=("Start the project",)))
    async with showing(session) as viewer:
        await viewer.click("48 passed")
        await viewer.sees("│ All tests pass.")
        assert "Rewind" not in viewer.text()
        await viewer.press("tab")
        await viewer.sees("Start the project")


async def test_a_folded_turn_opens_to_its_evidence_and_tab_folds_the_list_again():
    routine = [FeedEntry(n, 1e9, Tone.NEUTRAL, f"Read {n}.py", (f"why {n}",), is_routine=True) for n in range(4, 34)]
    async with showing(SetSession(feed=(*FEED, *routine))) as viewer:
        await viewer.sees("30 routine turns")
        assert "Read" not in viewer.text()
        await viewer.click("30 routine turns")
        await viewer.sees("why 33")
        await viewer.press("up")
        await viewer.sees("why 32")
        await viewer.press("tab")
        await viewer.sees("test_login passes now")


async def test_the_task_panel_shows_only_when_it_has_something():
    session = SetSession()
    async with showing(session) as viewer:
        assert "Tasks" not in viewer.text()
        session.set_status(tasks=TASKS, task_alarms=("Build was selected 5 times",))
        await viewer.sees("▸ Fix token refresh")
        assert "▲ Build was selected 5 times" in viewer.text()


async def test_a_feed_entry_opens_to_its_evidence():
    async with showing(SetSession()) as viewer:
        await viewer.click("edited auth.py")
        await viewer.sees("+ grace = 5")
        await viewer.press("up")
        await viewer.sees("1 failed, 7 passed")


async def test_the_menu_works_by_key_by_cursor_and_by_mouse():
    session = SetSession()
    async with showing(session) as viewer:
        await viewer.press(MENU, "h", MENU, "down", "enter")
        await viewer.sees("Intern mode is off.")
        await viewer.click("menu")
        await viewer.click("Hold now")
        await viewer.until(lambda: len(session.commands) == 3)
        assert session.commands == [HoldRequest(), InternSwitch(on=False), HoldRequest()]


async def test_quit_asks_first_and_other_quit_keys_do_nothing():
    session = SetSession()
    async with showing(session) as viewer:
        await viewer.press("ctrl+q", "ctrl+c", "q", MENU, "q", "enter", "n")
        assert not session.stopped
        await viewer.press(MENU, "q", "y")
        assert session.stopped
        await viewer.until(lambda: viewer.app.return_code == 0)


async def test_a_rebound_key_works_and_shows_in_the_help():
    async with showing(SetSession(), keys={"menu": "ctrl+b", "help": "f1"}) as viewer:
        await viewer.sees("^B menu")
        await viewer.press("ctrl+b", "f1")
        await viewer.sees("F1    Help")


async def test_a_theme_is_tried_under_the_cursor_and_kept_only_by_enter(tmp_path):
    (tmp_path / "a broken one.toml").write_text("accent = 1")
    async with showing(SetSession(), theme_folder=tmp_path) as viewer:
        sidebar = viewer.app.main.query_one("#sidebar")
        before = sidebar.styles.background
        await viewer.press(MENU, "t")
        await viewer.sees("cannot be read")
        await viewer.press("down", "enter", "down")
        await viewer.until(lambda: sidebar.styles.background.hex == "#1A1D26")
        await viewer.press("escape")
        await viewer.until(lambda: sidebar.styles.background == before)
        await viewer.press(MENU, "t")
        await viewer.click("light")
        await viewer.loses("Ink on paper")
        await viewer.until(lambda: {segment.style.bgcolor.name for segment in sidebar.render_line(1)} == {"#f1f2f5"})


async def test_a_panel_that_raises_is_reported_once_and_the_rest_goes_on():
    session = SetSession()
    async with showing(session) as viewer:
        session.set_status(tasks=(None,))
        await viewer.sees("task panel out of order")
        session.set_status(turns=42)
        await viewer.sees("42 turns")
        assert [part for part, _ in session.degraded] == ["task panel"]


async def test_markup_and_controls_show_as_text_in_every_panel_and_dialog():
    feed = (FeedEntry(1, 0, Tone.NOTE, HOSTILE, (HOSTILE,)),)
    session = SetSession(agent=HOSTILE, detail=HOSTILE, warnings=(HOSTILE,), hold_notes=(HOSTILE,), feed=feed)
    session.set_status(same_failure=Gauge(1, 4, 3, HOSTILE), tasks=(TaskStatus(HOSTILE, TaskState.ACTIVE),))
    report = Report(HOSTILE, HOSTILE, (HOSTILE,), HOSTILE, (HOSTILE,), (HOSTILE,), HOSTILE)
    library = LibraryQuestion(HOSTILE, (HOSTILE,), (Candidate(HOSTILE, HOSTILE, HOSTILE),))
    async with showing(session, (160, 48)) as viewer:

        async def shown(times):
            await viewer.until(lambda: viewer.text().count(SHOWN) == times)

        await shown(7)
        await viewer.press(MENU, "f")
        await shown(3)
        await viewer.press("escape", MENU, "d")
        await viewer.sees("Details")
        await shown(3)
        session.hold(report)
        await shown(8)
        session.hold(replace(QUESTION, library=library), number=2)
        await shown(5)
        assert session.degraded == []


async def test_markup_and_controls_show_as_text_in_the_receipt():
    check = replace(RECEIPT.checks[0], command=HOSTILE, name=HOSTILE)
    receipt = replace(RECEIPT, request=HOSTILE, files=(ChangedFile(HOSTILE),), checks=(check,), commits=(HOSTILE,))
    session = SetSession(goal=HOSTILE)
    session.set_status(receipt=replace(receipt, last_words=HOSTILE))
    async with showing(session, (160, 48)) as viewer:
        await viewer.until(lambda: viewer.text().count(SHOWN) == 3)
        await viewer.press(MENU, "e")
        await viewer.until(lambda: viewer.text().count(SHOWN) == 5)


async def test_a_resize_lands_though_textuals_timer_for_it_is_skipped():
    async with showing(SetSession()) as viewer:
        viewer.app.set_timer = partial(viewer.app.set_timer, pause=True)
        await viewer.pilot.resize_terminal(90, 20)
        await viewer.until(lambda: viewer.app.main.size == (90, 20))


async def test_every_dialog_opens_in_a_tiny_window():
    session = SetSession()
    async with showing(session, (20, 5)) as viewer:
        for key in "efdt?q":
            await viewer.press(MENU, key)
            assert viewer.app.screen is not viewer.app.main
            await viewer.press("escape")
        session.hold()
        await viewer.until(lambda: viewer.app.screen is not viewer.app.main and not viewer.app.flow.settling)
        await viewer.pilot.resize_terminal(3, 2)
        await viewer.press("g", "o", "enter")
        await viewer.until(lambda: session.commands)
        assert session.degraded == []
