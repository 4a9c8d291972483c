"""Which session is the obvious one."""

import asyncio

import pytest
from click.testing import CliRunner

from supervisor.cli.control import hold, release
from supervisor.core.events import HoldRequest
from supervisor.session import catalogue
from tests.session.live import live_session, play


@pytest.fixture
def api(tmp_path, monkeypatch):
    """The current folder, in which no session surrounds the test."""
    (folder := tmp_path / "api").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(catalogue, "own_address", lambda: None)
    return folder


async def run(command, *args):
    return (await asyncio.to_thread(CliRunner().invoke, command, args)).output


async def reported():
    return (await asyncio.to_thread(catalogue.choose_journal, None)).parent.name


async def test_only_an_answer_to_a_hold_reaches_past_the_nearest_session(api):
    async with live_session(api) as near, live_session(api.parent) as far:
        assert near.plan.id in await run(hold)
        await run(hold)
        assert far.snapshot().status.hold is None
        assert near.plan.id in await run(release, "--keep-going")
        play(far, HoldRequest())
        assert near.plan.id in await run(release, "--intern-off")
        assert far.plan.id in await run(release, "--keep-going")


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
