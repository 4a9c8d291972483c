"""Which session is the obvious one."""

import asyncio
import json

import pytest
from click.testing import CliRunner

from supervisor.cli.main import main
from supervisor.client import catalogue
from supervisor.client.connection import RemoteError, SessionClient
from supervisor.client.protocol import home_addresses
from supervisor.core.events import HoldRequest, KeepGoing
from tests.session.live import journal_of, live_session, play


@pytest.fixture
def api(tmp_path, monkeypatch):
    """The current folder, in which no session surrounds the test."""
    (folder := tmp_path / "api").mkdir()
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(catalogue, "own_address", lambda: None)
    return folder


async def run(*args):
    return (await asyncio.to_thread(CliRunner().invoke, main, args)).output


async def reported():
    return (await asyncio.to_thread(catalogue.choose_journal, None)).parent.name


async def test_only_an_answer_to_a_hold_reaches_past_the_nearest_session(api):
    async with live_session(api) as near, live_session(api.parent) as far:
        assert near.plan.id in await run("hold")
        await run("hold")
        assert far.snapshot().status.hold is None
        assert near.plan.id in await run("release", "--keep-going")
        play(far, HoldRequest())
        assert near.plan.id in await run("release", "--intern-off")
        assert far.plan.id in await run("release", "--keep-going")


async def test_a_report_is_of_the_nearest_folder_however_much_ran_since(api):
    async with live_session(api) as near:
        pass
    for _ in range(catalogue.RECENT + 1):
        async with live_session(api.parent):
            pass
    assert await reported() == near.plan.id


async def test_a_report_is_of_the_held_session_and_not_of_the_busy_one_beside_it(api):
    async with live_session(api) as stuck, live_session(api) as busy:
        play(stuck, HoldRequest())
        await asyncio.sleep(0.02)  # File times are coarse.
        busy.note("written last")
        assert await reported() == stuck.plan.id


@pytest.mark.parametrize("other", ["web", "."], ids=["beside", "above"])
async def test_with_no_id_another_projects_session_is_never_answered(tmp_path, api, other):
    (tmp_path / ".git").rmdir()
    (folder := tmp_path / other).mkdir(exist_ok=True)
    async with live_session(api):
        pass
    async with live_session(folder) as far:
        assert "No session is live in this project" in await run("hold")
        play(far, HoldRequest())
        refusal = await run("release", "--direction", "Drop the users table")
        assert f"{far.plan.id} in {folder}" in refusal
        assert far.snapshot().status.hold
        assert f"{far.plan.id} in {folder}: released" in await run("release", far.plan.id, "--keep-going")


async def test_a_home_that_is_kept_in_git_is_not_one_project(tmp_path, api, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    async with live_session(tmp_path):
        assert "No session is live in this project" in await run("hold")


async def test_an_answer_to_an_old_hold_is_refused(api):
    async with live_session(api) as session:
        play(session, HoldRequest(), KeepGoing(), HoldRequest())
        assert "Hold 1 is not the one in force" in await run("release", "--hold", "1", "--keep-going")
        [address] = home_addresses()
        with pytest.raises(RemoteError, match="earlier hold"):
            await asyncio.to_thread(SessionClient(address).send, KeepGoing(hold_id=1))
        [listed] = json.loads(await run("ls", "--json"))
        assert (listed["hold_id"], listed["hold_kind"]) == (2, "stuck")
        assert "keep_going" in listed["hold_actions"]
        assert "ask" not in listed["hold_actions"]
        assert "released from hold 2" in await run("release", "--keep-going")
    assert [row.event.hold_id for row in journal_of(session).rows() if isinstance(row.event, KeepGoing)] == [0, 1, 2]
