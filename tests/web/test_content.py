"""What the page is sent, the push to a phone, and what a launch leaves unimported."""

import asyncio
from dataclasses import replace

import pytest

from supervisor.errors import UserError
from supervisor.masking import Masker
from supervisor.settings.load import load_launch_settings
from supervisor.settings.schema import Settings
from supervisor.terminal.terminal import Terminal
from supervisor.web.screen import screen_content
from tests.support.hooked_session import HookedSession, until
from tests.support.web import MockNtfy

TOKEN = "ghp_" + "Zq7" * 12


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def rows_of(output, columns=40):
    terminal = Terminal((columns, 6))
    terminal.feed(output.encode())
    return screen_content(terminal.viewport.rows(), columns, Masker({}))["rows"]


def test_the_screen_keeps_its_colours_and_loses_its_links():
    link = "\x1b]8;;https://example.com\x1b\\d\x1b]8;;\x1b\\"
    [row] = rows_of(f"\x1b[1;91ma\x1b[0;38;5;208mb\x1b[0;48;2;1;2;3mc\x1b[0m{link}\x1b[8me")
    assert row[:5] == [
        ("a", {"bold": True, "fg": 9}),
        ("b", {"fg": "#ff8700"}),
        ("c", {"bg": "#010203"}),
        ("d", {}),
        (" ", {"hidden": True}),
    ]


@pytest.mark.parametrize(
    "output",
    [
        f"key: {TOKEN[:9]}\x1b[1m{TOKEN[9:]}",
        f"{'.' * 33} {TOKEN}",
        f"│ {'.' * 25} {TOKEN[:10]} │\r\n│ {TOKEN[10:]}       │",
        f"  ⎿  {TOKEN[:30]}\r\n     {TOKEN[30:]}",
    ],
    ids=["in two colours", "wrapped by the terminal", "wrapped in a box", "wrapped and indented"],
)
def test_a_secret_on_the_screen_is_hidden_in_all_its_parts(output):
    shown = "".join(text for row in rows_of(output) for text, _ in row)
    assert ("q7" in shown, shown.count("•")) == (False, len(TOKEN))


def pushing_to(ntfy):
    defaults = Settings()
    web = replace(defaults.web, url="https://laptop.example.ts.net/")
    return {"alerts": replace(defaults.alerts, ntfy=ntfy.topic_url), "web": web}


async def test_a_hold_is_pushed_masked_with_a_link_to_its_page(tmp_path):
    with MockNtfy() as ntfy:
        async with HookedSession(tmp_path, **pushing_to(ntfy)) as live:
            live.session.host.alert("seems to loop", f"{TOKEN} is refused, Zoë\x1b[31m")
            await until(lambda: ntfy.pushes)
            (await live.loop_until_held()).cancel()
            await until(lambda: any("is stuck and held" in push["Title"] for push in ntfy.pushes))
    first, hold = ntfy.pushes[0], next(push for push in ntfy.pushes if "held" in push["Title"])
    assert first["body"].startswith("MASKED_")
    assert first["body"].endswith("is refused, Zoë")
    assert (hold["path"], hold["Priority"]) == ("/my-private-topic", "high")
    assert hold["Click"] == f"https://laptop.example.ts.net/s/{live.session.plan.id}"


async def test_a_push_that_fails_is_named_without_its_topic(tmp_path):
    with MockNtfy(status=403) as ntfy:
        async with HookedSession(tmp_path, **pushing_to(ntfy)) as live:
            live.session.host.alert("seems to loop", "again")
            await until(lambda: live.snapshot.warnings == ("degraded: the ntfy push",))
            told = live.snapshot.feed[-1].summary + await asyncio.to_thread(live.session.problems.log.read_text)
    assert ("403" in told, "my-private-topic" in told) == (True, False)


@pytest.mark.parametrize(("status", "tries"), [(503, 3), (403, 1)])
async def test_a_push_is_tried_again_unless_it_was_refused(tmp_path, monkeypatch, status, tries):
    monkeypatch.setattr("supervisor.session.senders.RETRY_PAUSES", (0, 0))
    with MockNtfy(status) as ntfy:
        async with HookedSession(tmp_path, **pushing_to(ntfy)) as live:
            live.session.host.alert("seems to loop", "again")
    assert len(ntfy.pushes) == tries


async def test_a_push_looks_up_no_proxy_in_the_sessions_own_process(tmp_path, monkeypatch):
    """On macOS that can crash a forked child."""
    monkeypatch.setattr("httpx2._utils.getproxies", lambda: 1 / 0)
    with MockNtfy() as ntfy:
        async with HookedSession(tmp_path, **pushing_to(ntfy)) as live:
            live.session.host.alert("seems to loop", "again")
    assert [push["body"] for push in ntfy.pushes] == ["again"]


def test_only_the_user_can_name_the_topic_and_it_must_be_a_url(tmp_path):
    (tmp_path / ".supervise.toml").write_text("alerts.ntfy = 'https://ntfy.example/theirs'")
    settings, [notice] = load_launch_settings(tmp_path)
    assert (settings.alerts.ntfy, "is ignored" in notice) == ("", True)
    (config := tmp_path / "config.toml").write_text("alerts.ntfy = 'my-topic'")
    with pytest.raises(UserError, match=r"alerts\.ntfy must be a URL such as"):
        load_launch_settings(tmp_path, config)


def test_a_launch_imports_nothing_of_the_web_page(user):
    done = user.headless("pass", env={**user.env, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "supervisor.session.alerts" in imported
    assert not imported & {"supervisor.web", "starlette", "uvicorn", "segno"}
