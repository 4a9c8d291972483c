import json
import shlex

import pytest

from supervisor.core.events import KeepGoing, UserMessage
from supervisor.core.limits import Limits
from supervisor.journal.replay import STILL_READING, open_replay
from supervisor.transcripts.errors import FormatError
from supervisor.view.snapshot import State
from tests.session.live import journal_of, live_session, play
from tests.support.scenario import GOAL, run_tests, useless_edits
from tests.transcripts import samples


@pytest.fixture
async def recorded(tmp_path):
    """A journal, and the live session's snapshot after each of its events."""
    snapshots = []
    async with live_session(tmp_path) as session:
        for item in (UserMessage(GOAL), *useless_edits(4), KeepGoing(), run_tests()):
            play(session, item)
            snapshots.append(session.snapshot())
    return journal_of(session).path, snapshots


def test_each_position_shows_what_was_shown_live(recorded):
    path, snapshots = recorded
    replay = open_replay(path, Limits(strict=True))
    assert (replay.length, replay.warnings) == (len(snapshots), ())
    for position, live in reversed(list(enumerate(snapshots))):
        replay.seek(position)
        assert (replay.snapshot().status, replay.snapshot().feed) == (live.status, live.feed)


async def test_a_long_file_is_shown_before_all_of_it_is_read(recorded, monkeypatch):
    monkeypatch.setattr("supervisor.journal.replay.FIRST_PAINT_SECONDS", 0)
    path, snapshots = recorded
    replay, told = open_replay(path, Limits(), seconds=0), []
    replay.subscribe(lambda: told.append(replay.snapshot().warnings))
    replay.seek(len(snapshots))
    assert (replay.position, replay.snapshot().state) == (1, State.WORKING)
    await replay.read_the_rest()
    assert (replay.position, replay.length, told) == (1, len(snapshots), [(STILL_READING,), ()])


def test_jumps_go_from_finding_to_finding_and_stop_at_the_ends(recorded):
    replay, visited = open_replay(recorded[0], Limits()), []
    for direction in (-1, 1, 1, 1, -1):
        replay.seek_finding(direction)
        visited.append(replay.position)
    assert visited == [0, 6, 8, 8, 6]


def test_what_happened_is_shown_even_if_the_rules_now_judge_otherwise(recorded):
    path = recorded[0]
    path.write_text(path.read_text().replace('"hold_at":4', '"hold_at":9'))
    replay = open_replay(path, Limits())
    replay.seek(8)
    assert replay.snapshot().state is State.HELD
    assert "differently" in replay.warnings[0]


def test_a_transcript_shows_what_would_have_happened(tmp_path):
    messages = [{"role": "user", "content": GOAL}]
    for number in range(4):
        command = f"make restart && make -j{number + 1}"
        call = {"type": "tool_use", "id": str(number), "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": str(number), "content": "Error: no rule", "is_error": True}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    (path := tmp_path / "chat.json").write_text(json.dumps(messages))
    replay = open_replay(path, Limits())
    replay.seek_finding(1)
    replay.seek_finding(1)
    assert any(entry.summary.startswith("would have held") for entry in replay.snapshot().feed)
    assert replay.snapshot().status.turns == 4


def test_a_transcripts_files_are_named_from_its_folder(tmp_path):
    edit = {"file_path": "/home/ada/shop/src/cart.py", "old_string": "1", "new_string": "2"}
    rows = [{**samples.claude_row("user", GOAL, parentUuid=None), "cwd": "/home/ada/shop"}]
    rows += [samples.claude_call("a", "a", "Edit", edit), samples.claude_result("a", "Done", False)]
    (path := tmp_path / "one.jsonl").write_text(samples.json_lines(rows))
    replay = open_replay(path, Limits())
    replay.seek(1)
    assert replay.current()[-1].steps[0].call.path == "src/cart.py"
    assert [file.path for file in replay.snapshot().status.receipt.files] == ["src/cart.py"]


def test_the_command_that_audit_prints_opens_at_that_finding(user):
    (path := user.project / "it's stuck.jsonl").write_text(samples.json_lines(samples.pi()))
    [finding] = [each for each in json.loads(user.run("audit", "--json", path).stdout)["findings"] if each["step"] == 4]
    [command] = [line for line in user.run("audit", path).stdout.splitlines() if "supervise replay" in line]
    screen = user.open(*shlex.split(command)[1:], size=(100, 24))
    screen.wait_for("Step 4 ")
    screen.wait_for(f"Hold: {finding['summary']}")


def test_plain_text_has_nothing_to_replay(tmp_path):
    (path := tmp_path / "notes.txt").write_text("Just words.\n")
    with pytest.raises(FormatError, match="neither a journal nor a transcript"):
        open_replay(path, Limits())
