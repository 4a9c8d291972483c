"""What a session does with a flag, whichever rule raised it."""

import json
import sys
from dataclasses import replace

import pytest

from supervisor.core.engine import Engine
from supervisor.core.events import KeepGoing, Prose, UserMessage
from supervisor.core.limits import Limits
from supervisor.core.verdicts import Flag
from supervisor.host.headless import Unattended
from supervisor.journal.postmortem import postmortems
from supervisor.journal.replay import open_replay
from supervisor.settings.schema import Settings
from tests.session.live import journal_of, live_session, play
from tests.support.scenario import GOAL, read, useless_edits

FLAG = Flag("weakened-check", "an assertion was loosened", ("== 5 became > 0",))
RAISE, CLEAR = Prose("raise the flag"), Prose("clear the flag")


class FlaggingEngine(Engine):
    true_flags = ()

    def feed(self, event):
        if (text := getattr(event, "text", "")) not in (RAISE.text, CLEAR.text):
            return super().feed(event)
        self.true_flags = (FLAG,) if text == RAISE.text else ()
        return list(self.true_flags)

    def status(self):
        return replace(super().status(), flags=self.true_flags)


@pytest.fixture(autouse=True)
def _flagging(monkeypatch):
    monkeypatch.setattr("supervisor.session.session.Engine", FlaggingEngine)


async def test_a_flag_is_in_the_feed_and_alerts_while_it_is_true(tmp_path, capfd):
    async with live_session(tmp_path) as session:
        session.add_output("standard error", Unattended(session))
        play(session, RAISE, read("a.py"))
        snapshot = session.snapshot()
        assert (snapshot.feed[0].summary, snapshot.feed[0].evidence) == (f"flag: {FLAG.summary}", FLAG.evidence)
        assert (snapshot.alert.kind, snapshot.alert.body, snapshot.status.hold) == ("flag", FLAG.summary, None)
        play(session, CLEAR)
        assert session.snapshot().alert is None
    assert capfd.readouterr().err == f"supervise: flag (weakened-check): {FLAG.summary}\n"


async def test_a_flag_does_not_hide_a_holds_alert(tmp_path):
    received = tmp_path / "alerts.jsonl"
    command = (sys.executable, "-c", "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())", str(received))
    async with live_session(tmp_path, alerts=replace(Settings().alerts, command=command)) as session:
        play(session, UserMessage(GOAL), RAISE, *useless_edits(4), RAISE, CLEAR)
        assert session.snapshot().alert.kind == "hold"
    kinds = [json.loads(line)["kind"] for line in received.read_text().splitlines()]
    assert (kinds.count("flag"), kinds.count("hold")) == (2, 1)


async def test_flags_are_in_the_replay_and_the_postmortems(tmp_path):
    async with live_session(tmp_path) as session:
        play(session, UserMessage(GOAL), RAISE, *useless_edits(4), KeepGoing(), RAISE)
    journal = journal_of(session)
    held, later = postmortems(journal, is_live=False)
    assert FLAG.summary in held.partition("## Flags")[2]
    assert FLAG.summary in later
    assert postmortems(journal, is_live=False, only_last=True) == [held]
    replay = open_replay(journal.path, Limits())
    replay.seek_finding(1)
    assert replay.snapshot().feed[-1].summary == f"flag: {FLAG.summary}"
