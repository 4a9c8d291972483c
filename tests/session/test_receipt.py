"""The receipt of a live session, whose changes come from the disk."""

import json
import subprocess

import pytest

from supervisor.cli.main import main
from supervisor.client.catalogue import ended_sessions
from supervisor.core.events import HoldRequest
from supervisor.host.services import OUR_OPTIONS, services
from supervisor.journal.receipts import receipts_of
from supervisor.journal.store import journal_path
from supervisor.session.rewinding import rewind_ended
from supervisor.settings.schema import Settings
from supervisor.view.receipt import receipt_line
from supervisor.view.snapshot import RewindRequest
from supervisor.workspace.changes import line_counts
from tests.support.hooked_session import HookedSession
from tests.support.tracked_project import tick
from tests.transcripts import samples


@pytest.fixture
async def live(tmp_path):
    session = HookedSession(tmp_path)
    (session.project / "calc.py").write_text("one\ntwo\n")
    tick()
    async with services(session.session), session:
        yield session


async def run(live, command, meanwhile=None):
    call = live.call(command=command)
    await live.hook("PreToolUse", **call)
    tick()
    subprocess.run(meanwhile or command, shell=True, cwd=live.project, check=True)
    await live.hook("PostToolUse", **call)
    await live.hook("PostToolBatch", tool_calls=[{**call, "tool_response": ""}])


def lines(live):
    """Gives each file's lines since the last message, and in the whole session."""
    status = live.snapshot.status
    both = (status.receipt, status.session_receipt)
    return [{file.path: (file.added, file.removed) for file in receipt.files} for receipt in both]


@pytest.mark.parametrize("kept_bytes", [line_counts.KEPT_BYTES, 0], ids=["from memory", "from the snapshots"])
async def test_lines_are_net_since_the_start_of_each_span(live, monkeypatch, kept_bytes):
    monkeypatch.setattr(line_counts, "KEPT_BYTES", kept_bytes)
    await run(live, "echo three >> calc.py")
    await live.hook("UserPromptSubmit", prompt="Now the rest")
    await run(live, "echo four >> calc.py")
    await run(live, "printf 'one\\ntwo\\n3\\n4\\n' > calc.py")
    assert lines(live) == [{"calc.py": (2, 1)}, {"calc.py": (2, 0)}]

    status = live.snapshot.status
    recorded = receipts_of(journal_path(live.snapshot.id), Settings())
    assert recorded == (status.receipt, status.session_receipt)


async def test_the_users_lines_and_files_are_not_the_agents(live):
    await run(live, "echo three >> calc.py")
    tick()
    (live.project / "calc.py").write_text("mine\nmine\none\ntwo\nthree\n")
    await run(live, "echo four >> calc.py")
    await run(live, "./serve", meanwhile="echo mine > notes.md")
    assert receipt_line(live.snapshot.status.receipt) == "no check seen · 1 file, +2 −0, and 1 unsure"


async def test_a_rewind_and_its_undo_are_reflected(live):
    await run(live, "pytest", meanwhile="true")
    await run(live, "echo three >> calc.py; echo junk > junk.txt")
    live.session.submit(HoldRequest())
    await live.session.rewind(RewindRequest(("calc.py", "junk.txt")))
    assert receipt_line(live.snapshot.status.receipt) == "pytest: passed · no files changed"
    await live.session.rewind(RewindRequest(("calc.py", "junk.txt"), undo=True))
    assert receipt_line(live.snapshot.status.receipt) == "pytest: passed, 2 edits since · 2 files, +2 −0"


async def test_a_rewind_after_the_end_is_reflected(tmp_path):
    live = HookedSession(tmp_path)
    (live.project / "calc.py").write_text("one\n")
    async with services(live.session), live:
        await run(live, "echo two >> calc.py; echo junk > junk.txt")
    rewind_ended(live.snapshot.id, RewindRequest(("calc.py", "junk.txt")))
    assert ended_sessions([])[0].last_receipt.endswith("· 1 file rewound")


def test_a_transcripts_receipt_includes_its_subagents_and_can_come_through_a_pipe(user, tmp_path):
    def log(name, tool, arguments, output):
        rows = [samples.claude_row("user", "Fix it", parentUuid=None)]
        rows += [samples.claude_call(name, name, tool, arguments), samples.claude_result(name, output, False)]
        return samples.json_lines(rows)

    main_log, helpers_log = tmp_path / "one.jsonl", tmp_path / "one/subagents/agent-a1.jsonl"
    main_log.write_text(log("a", "Bash", {"command": "pytest"}, "3 passed in 0.1s"))
    helpers_log.parent.mkdir(parents=True)
    helpers_log.write_text(log("b", "Edit", {"file_path": "a.py", "old_string": "1", "new_string": "2"}, "Done"))
    facts = json.loads(user.run("report", "--json", str(main_log)).stdout)
    assert (facts["request"], facts["files"][0]["path"], facts["checks"][0]["result"]) == ("Fix it", "a.py", "passed")
    piped = user.run("report", "/dev/stdin", input=main_log.read_text()).stdout
    assert "pytest: 3 passed" in piped
    assert "it would not have been held" in piped


def test_the_hint_about_order_knows_each_of_our_options():
    options = {name for parameter in main.params for name in parameter.opts}
    assert options - OUR_OPTIONS.keys() == {"--config", "--version"}  # The agents have these too.
