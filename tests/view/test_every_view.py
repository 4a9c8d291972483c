"""One table of actions and one list of sections feed every view."""

import runpy
from dataclasses import replace

import pytest
from click.testing import CliRunner

from supervisor.core.events import Command
from supervisor.core.records import record
from supervisor.core.verdicts import HoldAction
from supervisor.journal.format import Counters, Header
from supervisor.journal.postmortem import Episode, postmortem
from supervisor.ui import pacing
from supervisor.ui.dialogs.menu import help_page
from supervisor.ui.keys import Keymap
from supervisor.view.actions import ACTIONS, ActionSpec, answer_to
from supervisor.view.report import report_text, sections
from supervisor.view.snapshot import Role
from supervisor.web.content import session_page
from tests.ui.sessions import QUESTION, REPORT, SetSession, showing

CEILING = replace(REPORT, ceiling="It has spent $5.00.", spent=("$5.00 in 9 turns", "No commit was made"))


@record
class SkipTask(Command):
    pass


@pytest.fixture
def session(monkeypatch):
    """Gives a session whose hold offers an answer that is known from one new row alone."""
    row = ActionSpec("Skip the task", "Go on to the next one", key="f7", command=SkipTask(), flag="--skip")
    monkeypatch.setitem(ACTIONS, "skip", row)
    monkeypatch.setattr(pacing, "PAUSE_SECONDS", 0.01)
    session = SetSession()
    session.hold(actions=(HoldAction.DIRECT, "skip"))
    return session


def test_every_answer_of_the_core_has_its_row():
    assert set(HoldAction) - set(ACTIONS) == {HoldAction.DIRECT}


async def test_a_new_row_is_a_button_and_a_key_of_the_dialog(session):
    async with showing(session, (80, 24)) as viewer:
        await viewer.sees("Enter sends")
        await viewer.click("F7 Skip the task")
        await viewer.press("f7")
        await viewer.until(lambda: session.commands == [SkipTask(hold_id=1)] * 2)


def test_a_new_row_is_in_the_help_and_can_be_rebound(session):
    rows = help_page(Role.OWNER, Keymap({"skip": "f8"}), frozenset(), 80)
    assert "F8 Skip the task Go on to the next one" in [" ".join(row.plain.split()) for row in rows]


def test_a_new_row_is_a_button_of_the_page(session):
    button = session_page(session.shown, str)["hold"]["in_front"][-1]
    assert button["label"] == "Skip the task"
    assert answer_to(session.shown.status.hold, button["id"]) == SkipTask(hold_id=1)


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_a_new_row_is_a_flag_of_release(session, monkeypatch):
    release = runpy.run_module("supervisor.cli.control")["release"]
    sent = []
    monkeypatch.setitem(
        release.callback.__wrapped__.__globals__, "_send", lambda _, commands, __: sent.extend(commands)
    )
    assert "Skip the task" in CliRunner().invoke(release, ["--help"]).output
    assert CliRunner().invoke(release, ["--skip"]).exit_code == 0
    assert sent == [SkipTask()]


@pytest.mark.parametrize("report", [REPORT, QUESTION, CEILING], ids=["stuck", "library", "ceiling"])
async def test_every_view_has_every_section(report):
    report = replace(report, agent_words="The clock is mocked.")
    session = SetSession()
    session.hold(report)
    async with showing(session, (100, 50)) as viewer:
        await viewer.sees("The clock is mocked.")
        dialog = " ".join(viewer.text().replace("│", " ").split())
    page = session_page(session.shown, str)["hold"]["sections"]
    episode = Episode(1, session.shown.status.hold, 0.0, Counters(), Counters(), [])
    views = [
        dialog,
        " ".join(text for each in page for text in (each["heading"], *(item["text"] for item in each["items"]))),
        report_text(report),
        postmortem(episode, Header("a1b2", "claude-code", "/srv/api", 0.0)),
    ]
    texts = [text for each in sections(report) for text in (each.heading, *(item.text for item in each.items))]
    assert report.goal in texts
    assert [[text for text in texts if text not in view] for view in views] == [[], [], [], []]
