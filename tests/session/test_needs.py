"""What a session needs, the alerts of it, suggestions, and what herdr is told."""

import asyncio
import contextlib
from dataclasses import replace

import pytest

from supervisor.agents.base import Activity
from supervisor.client import protocol
from supervisor.client.remote_session import RemoteSession
from supervisor.core.events import HoldRequest, KeepGoing
from supervisor.errors import UserError
from supervisor.host import server
from supervisor.session import alerts
from supervisor.settings.load import load_settings
from supervisor.settings.schema import Settings
from supervisor.terminal.terminal import Terminal
from supervisor.view.snapshot import Need, Role, State
from tests.session.live import live_session, play
from tests.support.dialogs import DETACH, MENU
from tests.support.hooked_session import HookedSession, until
from tests.support.user import LOOP
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def _quick_looks(monkeypatch):
    monkeypatch.setattr(alerts, "LOOK_SECONDS", 0.001)


def alerting(**changes):
    return replace(Settings().alerts, **{"waiting_seconds": 0.01, **changes})


@contextlib.asynccontextmanager
async def supervised(folder, **options):
    async with live_session(folder, **options) as session:
        supervising = asyncio.create_task(session.supervise())
        yield session
        supervising.cancel()
        await asyncio.wait([supervising])


async def test_only_work_that_ran_to_its_end_is_finished(live):
    await live.hook("SubagentStart", agent_id="helper")
    await live.hook("Stop")
    assert (live.snapshot.state, live.snapshot.needs) == (State.WAITING, None)
    await live.hook("SubagentStop", agent_id="helper")
    await until(lambda: live.snapshot.needs is Need.FINISHED)

    await live.hook("UserPromptSubmit", prompt="Now the subtraction")
    assert (live.snapshot.state, live.snapshot.needs, live.snapshot.needs_since) == (State.WORKING, None, None)
    live.log({"type": "user", "message": {"role": "user", "content": "[Request interrupted by user]"}})
    await until(lambda: live.snapshot.state is State.WAITING)
    assert live.snapshot.needs is None


async def test_each_wait_alerts_once_and_its_alert_ends_with_it(tmp_path):
    async with HookedSession(tmp_path, alerts=alerting(waiting_kinds=("permission", "finished"))) as live:
        for number in (1, 2):
            await live.hook("PermissionRequest", tool_name="Bash")
            await until(lambda n=number: live.snapshot.alert and live.snapshot.alert.number == n)
        await live.hook("PermissionRequest", tool_name="AskUserQuestion")
        await until(lambda: live.snapshot.alert is None)
        assert live.snapshot.needs is Need.QUESTION

        await live.hook("Stop")
        await until(lambda: live.snapshot.alert)
        assert (live.snapshot.alert.number, live.snapshot.alert.title) == (3, "claude-code in project has finished")
        live.session.submit(HoldRequest())
        assert live.snapshot.needs is Need.HOLD
        await until(lambda: live.snapshot.alert is None)
        live.session.submit(KeepGoing())
        await asyncio.sleep(0.1)
        assert (live.snapshot.needs, live.snapshot.alert) == (Need.FINISHED, None)


async def test_no_alert_comes_while_the_user_types(tmp_path):
    terminal = Terminal((80, 24))
    async with supervised(tmp_path, terminal=terminal, alerts=alerting()) as session:
        terminal.user_input.last_input_at = asyncio.get_running_loop().time() + 3600
        session.host.set_activity(Activity.FINISHED)
        await asyncio.sleep(0.1)
        assert session.snapshot().alert is None
        terminal.user_input.last_input_at -= 7200
        session.note("Anything has it look again")
        await until(lambda: session.snapshot().alert)


def test_an_unknown_kind_of_wait_is_named(tmp_path):
    (config := tmp_path / "config.toml").write_text('[alerts]\nwaiting_kinds = ["finishd"]')
    with pytest.raises(UserError, match=r'any of "permission", "question", "finished", not \["finishd"\]'):
        load_settings(tmp_path, config)


async def test_a_suggestion_is_bounded_text_for_one_hold_and_never_the_agents(tmp_path, monkeypatch):
    async with live_session(tmp_path) as session:
        [address] = protocol.home_addresses()
        watcher = await RemoteSession.join(address, source="\x1b[31mthe web page\n" + "x" * 99)
        following = asyncio.create_task(watcher.follow())
        assert await watcher.suggest("Too early", 1) == "That hold is over."
        play(session, HoldRequest())
        assert await watcher.suggest("For another hold", 2) == "That hold is over."
        for text in (" ", "x" * 2001):
            assert "from 1 to 2,000" in await watcher.suggest(text, 1)
        assert await watcher.answer(KeepGoing()) == "A watcher cannot change the session."

        assert await watcher.suggest("Read \x1b[201~it", 1) is None
        monkeypatch.setattr(server, "may_be_the_agents", lambda *_: True)
        assert "Refused" in await watcher.suggest("Let me go", 1)
        snapshot = session.snapshot()
        assert (snapshot.state, snapshot.suggestion.text) == (State.HELD, "Read \ufffd[201~it")
        assert snapshot.suggestion.source == "the web page " + "x" * 26 + "…"
        assert snapshot.feed[-1].summary == "refused: the agent suggested a direction"
        following.cancel()


async def test_a_responder_names_itself_in_the_feed(tmp_path):
    async with live_session(tmp_path) as session:
        play(session, HoldRequest())
        responder = await RemoteSession.join(protocol.home_addresses()[0], Role.RESPONDER, "the web page")
        following = asyncio.create_task(responder.follow())
        assert await responder.answer(KeepGoing(hold_id=2))
        assert await responder.answer(KeepGoing(hold_id=1)) is None
        assert session.snapshot().feed[-1].summary == "released from the web page: keep going"
        following.cancel()


def in_herdr(user, script):
    (program := user.home / "herdr").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    user.env |= {"HERDR_BIN_PATH": str(program), "HERDR_PANE_ID": "w1:p2"}


def test_herdr_is_told_each_state_and_gets_its_pane_back(user):
    (log := user.home / "herdr.log").touch()
    in_herdr(user, f'echo "$@" >> "{log}"')
    about = "w1:p2 --source supervise --agent claude-code"
    screen = user.start()
    for line, state in [
        ("pass", "working"),
        ("dialog Bash", "blocked --message needs permission"),
        ("hook Stop", "idle"),
    ]:
        screen.send(f"{line}\r")
        wait_until(lambda s=state: log.read_text().endswith(f"pane report-agent {about} --state {s}\n"), log.read_text)
    screen.send(MENU + DETACH)
    wait_until(lambda: log.read_text().endswith(f"pane release-agent {about}\n"), log.read_text)

    user.env["HERDR_PANE_ID"] = "w1:p3"
    about = about.replace("w1:p2", "w1:p3")
    screen = user.open("attach", user.sessions()[0]["id"])
    wait_until(lambda: log.read_text().endswith(f"pane report-agent {about} --state idle\n"), log.read_text)
    screen.send("exit\r")
    assert screen.wait_exit() == 0
    assert log.read_text().endswith(f"pane release-agent {about}\n")


@pytest.mark.parametrize("script", ["exit 1", "sleep 1000"])
def test_a_herdr_that_fails_or_hangs_costs_only_itself(user, script):
    in_herdr(user, script)
    screen = user.start(lines=LOOP)
    assert user.run("release", user.wait_until_held()["id"], "--keep-going").returncode == 0
    screen.wait_for("degraded: reporting to herdr")
    screen.send("exit 3\r")
    assert screen.wait_exit() == 3


def test_the_agent_cannot_claim_the_pane_through_herdrs_own_integration(user):
    in_herdr(user, "")
    user.env |= {"HERDR_ENV": "1", "HERDR_SOCKET_PATH": str(user.home / "herdr.sock")}
    variables = user.run("run", "--", "env").stdout
    assert ("HOME=" in variables, "HERDR_" in variables) == (True, False)
