import codecs
import json
import os
from pathlib import Path

import pytest

from supervisor.core import events, verdicts
from supervisor.core.events import AgentAnswer, AskAgent, Direction, KeepGoing, Usage, UserMessage
from supervisor.core.limits import Limits, LoopLimits, WaitingLimits
from supervisor.journal import store
from supervisor.journal.format import Journal
from supervisor.settings.schema import AlertSettings, JournalSettings
from supervisor.terminal.terminal import Terminal
from supervisor.transcripts.errors import FormatError
from supervisor.view.events import EVENT_TYPES, TYPE_NAMES, VERDICT_TYPES, to_json
from tests.session.live import IdleAgent, journal_of, live_session, play, recorded_and_replayed
from tests.support.scenario import GOAL, read, run_tests, shell, useless_edits

SAMPLE = Path(__file__).with_name("samples") / "journal-1.jsonl"
SAMPLE_ROWS = list(Journal(SAMPLE).rows())
# The sample is what the first release wrote, which had none of these.
ADDED_TYPES = {
    "look",
    "second_opinion",
    "opinion_switch",
    "abilities",
    "earlier_hold",
    "gap",
    "service_error",
    "guard_failed",
    "fresh_start",
    "work_time",
    "earlier_rounds",
    "rewound",
    "flag",
    "never_hold",
    "lost_work",
    "never_hold_rules",
}


def is_kept(stored, read):
    """Fields may have been added since."""
    if isinstance(stored, dict):
        return all(key in read and is_kept(value, read[key]) for key, value in stored.items() if key != "type")
    if isinstance(stored, list):
        return len(stored) == len(read) and all(map(is_kept, stored, read))
    return stored == read


def test_version_1_opens_with_every_type_and_field():
    header, *lines = map(json.loads, SAMPLE.read_text().splitlines())
    assert is_kept(header, to_json(Journal(SAMPLE).header))
    assert is_kept(lines, to_json(SAMPLE_ROWS))
    assert {line["type"] for line in lines} == set(EVENT_TYPES) - ADDED_TYPES
    assert {verdict["type"] for line in lines for verdict in line["verdicts"]} == set(VERDICT_TYPES) - ADDED_TYPES


def test_every_event_and_verdict_has_a_stored_name():
    bases = (events.Event, verdicts.Verdict)
    kinds = [kind for kind in (vars(events) | vars(verdicts)).values() if isinstance(kind, type)]
    assert {kind for kind in kinds if issubclass(kind, bases)} - set(TYPE_NAMES) == {*bases, events.Command}


@pytest.mark.parametrize(
    ("change", "lost", "damaged"),
    [
        (lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n\r\n"), 0, 0),
        (lambda data: data.replace(b'"at":', b'"added_later":[1],"at":') + b'{"type":"added_later"}\n', 0, 1),
        (lambda data: data.replace(b'"verdicts":[{', b'"verdicts":[{"type":"added_later"},{'), 0, 0),
        (lambda data: data[:-20], 1, 1),
        (lambda data: data + b"\0" * 4096, 0, 1),
        (lambda data: data + b'\xff\xfe\n[1]\n{"type":[]}\n{"type":"turn","event":7}\n' + b"[" * 100_000, 0, 5),
        (lambda data: data[40:], 0, 1),
    ],
    ids=["saved on Windows", "later fields", "later verdicts", "cut", "zeros", "junk", "no header"],
)
def test_a_changed_or_damaged_journal_loses_only_what_is_gone(tmp_path, change, lost, damaged):
    (path := tmp_path / "journal.jsonl").write_bytes(change(SAMPLE.read_bytes()))
    journal = Journal(path)
    assert journal.is_journal
    assert list(journal.rows()) == SAMPLE_ROWS[: len(SAMPLE_ROWS) - lost]
    assert journal.last_row() == SAMPLE_ROWS[-1 - lost]
    assert journal.skipped_lines == damaged


def test_the_limits_that_0_2_0_stored_apart_are_read(tmp_path):
    limits = {"loop": {"hold_at": 7}, "rule_settings": {"loop.target_hold_at": 9, "waiting.flag_minutes": 10}}
    path = tmp_path / "journal.jsonl"
    path.write_text(json.dumps({"type": "supervise_journal", "version": 1, "limits": limits}))
    expected = Limits(loop=LoopLimits(hold_at=7, target_hold_at=9), waiting=WaitingLimits(flag_minutes=10))
    assert Journal(path).header.limits == expected


def test_a_later_version_is_named_and_not_misread(tmp_path):
    (path := tmp_path / "journal.jsonl").write_text(SAMPLE.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(FormatError, match="version 2"):
        Journal(path)


@pytest.mark.parametrize("headless", [False, True])
async def test_a_hold_is_recorded_with_the_actions_that_it_offered(tmp_path, monkeypatch, headless):
    monkeypatch.setattr(IdleAgent, "can_start_afresh", True)
    async with live_session(tmp_path, headless=headless) as session:
        play(session, UserMessage(GOAL), *useless_edits(4))
        offered = session.snapshot().status.hold.actions
    assert (verdicts.HoldAction.FRESH in offered) != headless
    for given in recorded_and_replayed(journal_of(session)):
        assert [each.actions for each in given if isinstance(each, verdicts.Hold)] == [offered]


async def test_no_secret_or_private_setting_is_stored_and_replay_still_agrees(tmp_path):
    key, other_key = "sk-live0123456789abcdefgh", "sk-live9876543210abcdefgh"
    settings = {"alerts": AlertSettings(command=("true", "private-topic")), "loop": LoopLimits(2, 3)}
    async with live_session(tmp_path, **settings) as session:
        play(session, UserMessage(f"Deploy with {key}"), read("a.env", f"A={key}"), read("a.env", f"A={other_key}"))
        play(session, *(shell(f"deploy -n {n}", f"Error: bad key {key}", failed=True) for n in range(3)))
        session.note(f"saw {key}")
        play(session, Direction(f"Use {other_key}"), read("caf\udce9.txt", "not \udcff UTF-8"))
    folder = store.session_folder(session.plan.id)
    stored = "".join(path.read_text() for path in folder.iterdir())
    assert "bad key MASKED_" in (folder / "postmortem-1.md").read_text()
    assert "sk-live" not in stored
    assert "private-topic" not in stored
    recorded, replayed = recorded_and_replayed(journal := journal_of(session))
    assert [(type(each), getattr(each, "kind", "")) for each in recorded] == [
        (type(each), getattr(each, "kind", "")) for each in replayed
    ]
    assert journal.skipped_lines == 0


async def test_a_postmortem_follows_its_hold_to_the_end(tmp_path):
    async with live_session(tmp_path) as session:
        path = store.session_folder(session.plan.id) / "postmortem-1.md"
        play(session, UserMessage(f"{GOAL} ![x](http://example.com/x) <b>"), Usage("1", 500), run_tests("test_old"))
        play(session, run_tests(), Usage("2", 1200), *useless_edits(4))
        assert "Still held" in path.read_text()
        play(session, AskAgent(), AgentAnswer("```\n# I blame the compiler"), Direction("Read the test first"))
        play(session, *useless_edits(3, start=4), KeepGoing())
    text = path.read_text()
    for expected in (GOAL, "calc.py", "test_add", "8 turns, 1,200 tokens", "10 turns, 1,700 tokens"):
        assert expected in text
    assert r"![x\](http" in text
    assert "````text\n```\n# I blame the compiler\n````" in text
    assert "Released: direction" in text
    assert "Read the test first" in text
    assert "Released: keep going" in path.with_name("postmortem-2.md").read_text()


async def test_an_impasse_has_a_postmortem_too(tmp_path):
    async with live_session(tmp_path) as session:
        play(session, UserMessage(GOAL))
        for number in range(3):
            play(session, events.Prose("I apologize for the confusion. Let me try again."), read(f"{number}.py"))
    text = (store.session_folder(session.plan.id) / "postmortem-1.md").read_text()
    assert text.startswith("# Postmortem 1: impasse, score")
    assert text.count("Apology") == 1


async def test_an_impasse_and_the_hold_that_follows_it_share_one_postmortem(tmp_path):
    async with live_session(tmp_path) as session:
        play(session, UserMessage(GOAL))
        for number in range(3):
            play(session, events.Prose("I apologize for the confusion. Let me try again."), read(f"{number}.py"))
        assert any("impasse" in entry.summary for entry in session.snapshot().feed)
        play(session, *[run_tests("test_add")] * 4)
        hold = session.snapshot().status.hold
    [written] = store.session_folder(session.plan.id).glob("postmortem-*.md")
    assert written.read_text().startswith(f"# Postmortem 1: {hold.summary}")
    assert "while it was held" in written.read_text()


async def test_a_recording_is_asciicast_with_a_marker_at_the_hold(tmp_path):
    terminal = Terminal((80, 24))
    terminal.feed(b"early")
    async with live_session(tmp_path, terminal=terminal, record=True) as session:
        for byte in "é".encode():
            terminal.feed(bytes([byte]))
        terminal.resize(100, 30)
        play(session, UserMessage(GOAL), *useless_edits(4))
    lines = (store.session_folder(session.plan.id) / store.CAST_FILE).read_text().splitlines()
    header, first, *rest = map(json.loads, lines)
    assert (header["version"], header["width"], header["height"]) == (2, 80, 24)
    assert "early" in first[2]
    assert [line[1:] for line in rest] == [["o", "é"], ["r", "100x30"], ["m", "hold: doom-loop"]]


async def test_the_journal_can_be_switched_off(tmp_path):
    async with live_session(tmp_path, journal=JournalSettings(enabled=False)) as session:
        play(session, UserMessage(GOAL), *useless_edits(4))
    assert not store.session_folder(session.plan.id).exists()


async def test_only_old_journals_of_ended_sessions_are_deleted(tmp_path):
    async with live_session(tmp_path) as old:
        pass
    async with live_session(tmp_path) as idle:
        for session in (old, idle):
            os.utime(store.journal_path(session.plan.id), (1, 1))
        async with live_session(tmp_path, journal=JournalSettings(keep_days=30)) as new:
            pass
        assert set(store.recorded_sessions()) == {idle.plan.id, new.plan.id}


async def test_old_fault_logs_are_deleted_too(tmp_path):
    async with live_session(tmp_path) as old:
        old.degrade("a reader", "broken")
    async with live_session(tmp_path) as idle:
        idle.degrade("a reader", "broken")
        for session in (old, idle):
            os.utime(session.problems.log, (1, 1))
        async with live_session(tmp_path, journal=JournalSettings(keep_days=30)) as new:
            new.degrade("a reader", "broken")
        assert [session.problems.log.exists() for session in (old, idle, new)] == [False, True, True]
