"""The preview of a fresh start in the terminal."""

from contextlib import asynccontextmanager

from supervisor.core.events import Direction
from supervisor.core.verdicts import HoldAction
from supervisor.ui import pacing
from supervisor.view.snapshot import Brief
from tests.ui.sessions import STUCK_ACTIONS, SetSession, showing

BRIEF = Brief(
    "Implement the plan", "\n".join(f"Rule {number} [bold]holds" for number in range(60)), "Also sent: a diff."
)
ACTIONS = (*STUCK_ACTIONS, HoldAction.FRESH)
READY = "Enter starts"


class BriefedSession(SetSession):
    async def brief(self):
        return BRIEF


@asynccontextmanager
async def held():
    session = BriefedSession()
    session.hold(actions=ACTIONS)
    async with showing(session, (80, 24)) as viewer:
        await viewer.sees("Enter sends")
        yield session, viewer
    assert session.degraded == []


async def test_a_second_tap_confirms_nothing(monkeypatch):
    async with held() as (session, viewer):
        monkeypatch.setattr(pacing, "PAUSE_SECONDS", 600)
        await viewer.press("ctrl+s")
        await viewer.sees(BRIEF.message)
        await viewer.press("ctrl+s", "enter", "enter", "!")
        await viewer.sees(f"!{BRIEF.message}")
        assert session.commands == []


async def test_only_what_was_edited_is_replaced_and_a_refusal_loses_nothing():
    async with held() as (session, viewer):
        await viewer.press(*"Go", "ctrl+s")
        await viewer.sees(READY)
        for text in (BRIEF.message, "Rule 0 [bold]holds", "follows the message: Go", BRIEF.also):
            assert text in viewer.text()
        drafts = viewer.app.screen._drafts
        session.rejection = "One of its dialogs is open."
        await viewer.press("tab", *"No", "ctrl+j", "enter")
        await viewer.sees(session.rejection)
        assert "not sent: No\nRule 0" in drafts.farewell()
        session.rejection = None
        await viewer.press("enter")
        await viewer.loses(BRIEF.message)
        assert session.commands == [Direction("Go", True, None, f"No\n{BRIEF.background}", hold_id=1)] * 2
        assert drafts.farewell() == ""


async def test_edits_outlast_a_hold_that_is_answered_elsewhere():
    async with held() as (session, viewer):
        await viewer.press("ctrl+s")
        await viewer.sees(READY)
        await viewer.press(*"Do")
        session.release()
        await viewer.sees("This hold is over")
        await viewer.press(*"n't ", "enter", "escape")
        await viewer.loses("This hold is over")
        assert session.commands == []

        session.hold(number=2, actions=ACTIONS)
        await viewer.sees("Enter sends")
        await viewer.press("ctrl+s")
        await viewer.sees(f"Don't {BRIEF.message}")
        await viewer.press("ctrl+z")
        await viewer.loses("Don't")
        assert BRIEF.message in viewer.text()
