"""The diff, the rewind and a feed entry's own changes, on the screen."""

from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from supervisor.core.events import Outcome, SubagentStart, Turn
from supervisor.core.verdicts import HoldAction, TurnKind, TurnVerdict
from supervisor.ui import pacing
from supervisor.ui.drawing.diff import diff_rows
from supervisor.ui.drawing.text import fit_words, styled
from supervisor.view.feed import Feed
from supervisor.view.snapshot import Changes, FileDiff, RestorePoint, RewindRequest, RewindResult, Role
from tests.support.scenario import shell
from tests.ui.sessions import FEED, STUCK_ACTIONS, SetSession, showing

DIFF = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -7,2 +7,2 @@ def f():\n same\n-ttl = 60\n+ttl = 3600\n"
FILES = (
    FileDiff("auth.py", "modified", "restore", diff=DIFF, added=1, removed=1),
    FileDiff("[red]junk\x1b.py", "created", "remove", diff=DIFF.replace("3600", "[b]\x1b[2J")),
    FileDiff("mine.py", "modified", "leave", "someone else has changed it since", DIFF),
)
UNSURE = FileDiff("lock.json", "modified", "unsure", "it changed during the tests", DIFF)
POINTS = (RestorePoint(1), RestorePoint(2, cause="progress", summary="test_login passes now"))
CHANGES = Changes(FILES, POINTS[1], POINTS)


class RewindableSession(SetSession):
    def __init__(self, role, changes):
        super().__init__(role, undo_is_on=True, feed=(replace(FEED[1], calls=("call_1",), output="$ make\nboom"),))
        self.shown_changes, self.asked_for, self.rewinds, self.problem = changes, [], [], ""

    async def changes(self, calls=(), since="progress"):
        self.asked_for.append(calls)
        return Changes((*FILES, UNSURE), POINTS[0], POINTS) if since in ("1", "message") else self.shown_changes

    async def rewind(self, request):
        self.rewinds.append(request)
        return RewindResult(tuple(file for file in FILES if file.name in request.names), self.problem)


@asynccontextmanager
async def opened(*keys, changes=CHANGES, role=Role.OWNER, held=True, size=(80, 24)):
    session = RewindableSession(role, changes)
    if held:
        session.hold(actions=(*STUCK_ACTIONS, HoldAction.REWIND, HoldAction.FRESH))
    async with showing(session, size) as viewer:
        await viewer.sees("^D Diff" if held else "working")
        await viewer.until(lambda: not viewer.app.flow.settling)
        await viewer.press(*keys)
        yield session, viewer
    assert session.degraded == []


async def test_the_receipt_leads_to_the_diff_and_the_rewind_of_all_since_the_last_message():
    async with opened("ctrl+backslash", "e", "ctrl+d", held=False) as (session, viewer):
        await viewer.sees("lock.json")
        await viewer.press("escape", "ctrl+r")
        await viewer.sees("Rewind 2 files…")
        await viewer.press("enter", "y")
        await viewer.until(lambda: viewer.app.screen is viewer.app.main)
    assert [request.since for request in session.rewinds] == ["1"]


@pytest.fixture(autouse=True)
def short_pause(monkeypatch):
    monkeypatch.setattr(pacing, "PAUSE_SECONDS", 0.01)


async def test_picked_files_are_rewound_only_after_a_yes_and_the_draft_stays():
    async with opened("h", "i", "ctrl+r") as (session, viewer):
        await viewer.sees("8 + ttl = 3600")
        await viewer.press("down")
        await viewer.sees("8 + ttl = [b]␛[2J")
        await viewer.press("space", "enter", "enter", "n", "enter")
        await viewer.sees("Rewind 1 file?")
        for line in ("Restore      auth.py", "[red]junk␛.py (not picked)", "mine.py (someone else", "Commits stay"):
            assert line in viewer.text()
        assert session.rewinds == []
        await viewer.click("y Rewind")
        await viewer.sees("Rewound 1 file.")
        assert "│ hi" in viewer.text()
        assert (session.rewinds, session.commands) == ([RewindRequest(("auth.py",), hold_id=1, since="2")], [])


async def test_an_earlier_point_can_be_chosen_and_an_unsure_file_goes_only_if_it_is_picked():
    async with opened("ctrl+r") as (session, viewer):
        await viewer.sees("Restore point 2 of 2")
        await viewer.press("left")
        await viewer.sees("The agent changed 3 files, and perhaps 1 more, since the session began.")
        await viewer.press("a", "a", "down", "down", "down")
        await viewer.sees("This may not be the agent's change")
        assert "[ ] modified lock.json" in viewer.text()
        await viewer.press("space", "enter", "y")
        await viewer.sees("Rewound")
        assert (session.rewinds[0].unsure, session.rewinds[0].since) == (("lock.json",), "1")


async def test_an_undo_lists_its_files_and_a_refusal_is_explained():
    changes = Changes(can_undo=True, undoable=FILES[:1])
    async with opened("ctrl+backslash", "c", changes=changes, held=False) as (session, viewer):
        session.problem = "The agent is at work."
        await viewer.click("Undo the rewind")
        await viewer.sees("Restore      auth.py")
        await viewer.press("y")
        await viewer.sees(session.problem)
        assert session.rewinds == [RewindRequest(("auth.py",), undo=True, since="0")]


@pytest.mark.parametrize(
    ("role", "changes", "shown"),
    [
        (Role.WATCHER, CHANGES, "ttl = 3600"),
        (Role.OWNER, replace(CHANGES, obstacle="Hold it first."), "Hold it first."),
        (Role.OWNER, replace(CHANGES, refusal="A git merge is under way."), "A git merge is under way."),
        (Role.OWNER, Changes(problem="Undo is off."), "Undo is off."),
    ],
)
async def test_no_rewind_is_offered_where_there_can_be_none(role, changes, shown):
    async with opened("ctrl+d", role=role, changes=changes) as (session, viewer):
        await viewer.sees(shown)
        await viewer.press("ctrl+r", "enter", "y")
        assert ("Rewind" in viewer.text(), session.rewinds) == (False, [])


async def test_the_common_actions_stay_in_front_and_a_tiny_window_does_no_harm():
    async with opened(size=(80, 20)) as (_, viewer):
        words = " ".join(viewer.text().replace("│", " ").split())
        assert "^G Keep going ^D Diff ^R Rewind ^S Start afresh ^T Ask the agent F2 More ╰" in words
        await viewer.press("ctrl+r")
        await viewer.sees("auth.py")
        await viewer.pilot.resize_terminal(10, 4)
        await viewer.press("enter", "escape")


async def test_a_feed_entry_opens_to_its_own_diff_and_output():
    async with opened("ctrl+backslash", "f", changes=Changes(FILES[:1]), held=False, size=(120, 36)) as (
        session,
        viewer,
    ):
        await viewer.sees("8 + ttl = 3600")
        assert ("│ boom" in viewer.text(), session.asked_for) == (True, [("call_1",)])


def test_a_subagents_entry_goes_by_its_task_and_keeps_both_ends_of_its_output():
    feed, step = Feed(), replace(shell("make", "first\n" + "x" * 9999 + "\nlast"), outcome=Outcome.ERROR)
    feed.record(SubagentStart("Find the leak in the connection pool", actor="a1"), [])
    feed.record(Turn((step,), actor="a1"), [TurnVerdict(TurnKind.NEUTRAL, "make fails", actor="a1")])
    entry = feed.entries[-1]
    assert (entry.summary, entry.calls) == ("Find the leak in the…: make fails", (step.call.id,))
    assert (entry.output[:12], entry.output[-4:], len(entry.output) < 4000) == ("$ make\nfirst", "last", True)


def test_the_part_of_a_line_that_differs_stands_out_and_a_long_line_is_folded():
    *_, removed, added = diff_rows(FILES[0], 40)
    marked = [
        row.plain[span.start : span.end] for row in (removed, added) for span in row.spans if "reverse" in span.style
    ]
    assert marked == ["6", "360"]
    assert [row.plain for row in diff_rows(FILES[0], 14)[-2:]] == ["   8 + ttl = 3", "     ↪ 600"]


def test_a_notice_is_cut_between_words():
    assert fit_words(styled("weakened check: a test was skipped"), 26).plain == "weakened check: a test…"
