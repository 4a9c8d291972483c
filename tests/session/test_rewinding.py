"""Diff and rewind in a live session: who may ask, when, and who is told."""

import asyncio
import contextlib
import shutil
from dataclasses import replace

import pytest

from supervisor.client import protocol
from supervisor.client.remote_session import RemoteSession
from supervisor.core.events import Direction, HoldRequest, KeepGoing
from supervisor.core.verdicts import HoldAction
from supervisor.host import server
from supervisor.host.services import services
from supervisor.session import rewinding
from supervisor.settings.schema import Settings
from supervisor.view.snapshot import RewindRequest, Role
from tests.session.live import journal_of, recorded_and_replayed
from tests.support.hooked_session import HookedSession, until

BOTH = RewindRequest(("calc.py", "junk.txt"))
TOLD = "the user rewound changes that you had made. Restored: calc.py. Removed: junk.txt."


async def write(live, files):
    call = live.call(command=f"tee {' '.join(files)}")
    await live.hook("PreToolUse", **call)
    for name, text in files.items():
        (live.project / name).write_text(text)
    await live.hook("PostToolUse", **call)
    return await live.hook("PostToolBatch", tool_calls=[{**call, "tool_response": ""}])


@pytest.fixture
async def thrashed(tmp_path):
    live = HookedSession(tmp_path)
    (live.project / "calc.py").write_text("one\n")
    async with services(live.session), live:
        await write(live, {"calc.py": "two\nAPI_KEY=hunter2hunter2\n", "junk.txt": "junk\n"})
        yield live


@contextlib.asynccontextmanager
async def joined(role):
    remote = await RemoteSession.join(protocol.home_addresses()[0], role, "the web page")
    following = asyncio.create_task(remote.follow())
    yield remote
    following.cancel()


async def test_a_rewind_is_offered_only_once_a_file_has_changed(tmp_path):
    async with HookedSession(tmp_path) as live:
        live.session.submit(HoldRequest())
        assert HoldAction.REWIND not in live.snapshot.status.hold.actions
        live.session.submit(KeepGoing())
        await write(live, {"calc.py": "one\n"})
        live.session.submit(HoldRequest())
        assert HoldAction.REWIND in live.snapshot.status.hold.actions


async def test_a_watcher_sees_each_files_diff_masked_and_cannot_rewind(thrashed):
    await write(thrashed, {"odd \udcff\nname": "x\n"})
    thrashed.session.submit(HoldRequest())
    async with joined(Role.WATCHER) as watcher:
        changes = await watcher.changes()
        assert "watcher" in (await watcher.rewind(BOTH)).problem
    calc, junk, odd = changes.files
    assert (calc.name, calc.kind, calc.added, calc.removed, junk.action) == ("calc.py", "modified", 2, 1, "remove")
    assert "-one\n+two\n+API_KEY=MASKED_" in calc.diff
    assert (odd.name, odd.diff[-3:], changes.since.cause) == ("odd \udcff\nname", "+x\n", "message")


async def test_a_responder_rewinds_picked_files_in_the_hold_that_it_names_and_undoes_it(thrashed):
    async with joined(Role.RESPONDER) as responder:
        assert (await responder.changes()).obstacle == (await responder.rewind(BOTH)).problem == rewinding.AT_WORK
        thrashed.session.submit(HoldRequest())
        assert HoldAction.REWIND in thrashed.snapshot.status.hold.actions
        assert "earlier hold" in (await responder.rewind(replace(BOTH, hold_id=2))).problem
        await responder.rewind(RewindRequest(("junk.txt",), hold_id=1))
        assert [path.name for path in thrashed.project.iterdir()] == ["calc.py"]
        changes = await responder.changes()
        assert ([file.name for file in changes.files], changes.can_undo) == (["calc.py"], True)
        await responder.rewind(RewindRequest(("junk.txt",), undo=True))
    assert (thrashed.project / "junk.txt").read_text() == "junk\n"
    assert thrashed.feed.endswith("rewound 1 file from the web page\nundid the rewind of 1 file from the web page")
    assert thrashed.snapshot.status.hold
    recorded, replayed = recorded_and_replayed(journal_of(thrashed.session))
    assert recorded == replayed


async def test_the_agent_cannot_rewind(thrashed, monkeypatch):
    thrashed.session.submit(HoldRequest())
    async with joined(Role.RESPONDER) as responder:
        monkeypatch.setattr(server, "may_be_the_agents", lambda *_: True)
        assert (await responder.rewind(BOTH)).problem == server.REFUSED
    assert (thrashed.project / "junk.txt").exists()
    assert thrashed.feed.endswith("refused: the agent ran `supervise rewind`")


async def test_an_idle_agent_is_told_with_its_next_prompt_unless_a_subagent_works(thrashed):
    await thrashed.hook("SubagentStart", agent_id="helper")
    await thrashed.hook("Stop")
    assert (await thrashed.session.rewind(BOTH)).problem == rewinding.AT_WORK
    await thrashed.hook("SubagentStop", agent_id="helper")
    assert not (await thrashed.session.rewind(BOTH)).problem
    assert TOLD in (await thrashed.hook("UserPromptSubmit", prompt="Try again"))["additionalContext"]


@pytest.mark.parametrize("answer", [KeepGoing(), Direction("Read the test first")])
async def test_a_call_chosen_before_a_rewind_does_not_run_and_the_agent_is_told(thrashed, answer):
    session, call = thrashed.session, thrashed.call(command="./scribble")
    session.submit(HoldRequest())
    waiting = asyncio.create_task(thrashed.hook("PreToolUse", **call))
    await thrashed.settle()
    rewind = asyncio.create_task(session.rewind(BOTH))
    await asyncio.sleep(0)
    assert session.submit(answer) == rewinding.UNDER_WAY
    await rewind
    session.submit(answer)
    assert (await waiting)["permissionDecision"] == "deny"
    batch = await thrashed.hook("PostToolBatch", tool_calls=[{**call, "tool_response": "denied"}])
    assert TOLD in batch["additionalContext"]


async def test_making_the_same_change_after_each_rewind_is_no_oscillation(thrashed):
    for _ in range(4):
        for text in ("three\n", "four\n"):
            await write(thrashed, {"calc.py": text})
            assert thrashed.snapshot.feed[-1].summary == "edited calc.py"
        thrashed.session.submit(HoldRequest())
        await thrashed.session.rewind(BOTH)
        thrashed.session.submit(KeepGoing())
        await until(lambda: not thrashed.agent.barrier.closed)


@pytest.mark.parametrize("cause", ["switched off", "no git"])
async def test_no_rewind_is_offered_where_undo_is_off(tmp_path, monkeypatch, cause):
    snapshots = replace(Settings().snapshots, enabled=cause != "switched off")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "cat").symlink_to(shutil.which("cat"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    async with HookedSession(tmp_path, snapshots=snapshots) as live:
        live.session.submit(HoldRequest())
        assert "Undo is off" in (await live.session.changes()).problem
        assert HoldAction.REWIND not in live.snapshot.status.hold.actions
