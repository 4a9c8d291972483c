"""The real plugins run under Node, in a stand-in for opencode that replays what each generation was seen to send."""

import asyncio
import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from supervisor.agents.opencode import launch as launching
from supervisor.agents.programs import remembered_output
from supervisor.agents.starter import Launch
from supervisor.core.events import Direction, HoldRequest, Stop, UserMessage
from supervisor.errors import UserError
from tests.agents.hooked.played import HERE, Played, recording, stand_in
from tests.support.hooked_session import until

VERSIONS = {"v1": "1.19.5", "v2": "opencode v2.2.5"}


class Plugin:
    def __init__(self, process, generation):
        self.entries, self.stored = recording(f"opencode-{generation}"), []
        self.before_tool = next(entry for entry in self.entries if entry.get("hook", "").endswith("execute.before"))
        self._process = process

    async def take(self, entry):
        self._process.stdin.write(json.dumps(entry).encode() + b"\n")
        while "stored" in (answer := json.loads(await self._process.stdout.readline())):
            self.stored.append(answer["stored"])
        return answer

    async def take_until(self, last):
        for entry in self.entries[: self.entries.index(last)]:
            assert await self.take(entry) == {"passed": True}


@contextlib.asynccontextmanager
async def plugin_in(opencode, generation):
    node = shutil.which("node") or pytest.skip("Node is not installed")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(node, HERE / "opencode.mjs", env=opencode.launch.env, **pipes)
    try:
        yield Plugin(process, generation)
    finally:
        process.kill()
        await process.wait()


@pytest.fixture(params=VERSIONS)
def generation(request):
    return request.param


@pytest.fixture
def opencode(tmp_path, generation):
    return Played(tmp_path, "opencode", stand_in(tmp_path, "opencode", f"echo {VERSIONS[generation]}"))


async def test_a_recorded_session_gives_its_turns(opencode, generation):
    async with opencode, plugin_in(opencode, generation) as plugin:
        await plugin.take_until(plugin.entries[-1])
        await plugin.take(plugin.entries[-1])
        await until(lambda: opencode.told(Stop))
    assert opencode.turns == [[("shell", "ok")], [("edit", "ok")], [("shell", "error")]]
    assert [message.text for message in opencode.told(UserMessage)] == ["make check.py pass"]
    assert (opencode.snapshot.status.tokens >= 220, opencode.snapshot.warnings) == (True, ())
    assert ("--standalone" in opencode.launch.argv) == (generation == "v2")


async def test_a_held_call_waits_and_a_direction_is_stored_in_its_place(opencode, generation):
    async with opencode, plugin_in(opencode, generation) as plugin:
        await plugin.take_until(plugin.before_tool)
        opencode.session.submit(HoldRequest())
        waiting = asyncio.create_task(plugin.take(plugin.before_tool))
        assert not (await asyncio.wait([waiting], timeout=0.3))[0]
        opencode.session.submit(Direction("Use the other parser"))
        assert "Not run" in (await waiting)["threw"]
    [message] = plugin.stored
    assert "Use the other parser" in json.dumps(message)
    assert generation == "v2" or (message["body"]["agent"], message["body"]["noReply"]) == ("build", True)


async def test_a_nested_opencode_runs_free_and_ours_stops_once_the_supervisor_is_gone(opencode, generation):
    async with contextlib.AsyncExitStack() as plugins:
        async with opencode:
            ours = await plugins.enter_async_context(plugin_in(opencode, generation))
            await ours.take_until(ours.before_tool)
            opencode.session.submit(HoldRequest())
            nested = await plugins.enter_async_context(plugin_in(opencode, generation))
            assert await nested.take(nested.before_tool) == {"passed": True}
        assert "supervisor is gone" in (await ours.take(ours.before_tool))["threw"]


def launched(args="", theirs=""):
    launch = Launch(["opencode", *args.split()], {launching.CONFIG_VARIABLE: theirs}, Path())
    return launching.with_plugin(launch, Path("address"), is_v2=True)


@pytest.mark.parametrize("key", ["plugin", "plugins"])
def test_the_users_own_config_is_kept(key):
    theirs = f'\ufeff{{"model": "a//b,}}", // a comment\r\n "{key}": ["theirs", /* and */],}}'
    once = launched(theirs=theirs).env[launching.CONFIG_VARIABLE]
    config = json.loads(once)
    assert (config["model"], config["plugins"]) == ("a//b,}", ["theirs", launching.PLUGIN.as_uri()])
    assert launched(theirs=once).env[launching.CONFIG_VARIABLE] == once


@pytest.mark.parametrize("theirs", ["{", "[]", '{"plugins": "one"}', "/* cut"])
def test_a_config_that_cannot_be_joined_is_named(theirs):
    with pytest.raises(UserError, match="OPENCODE_CONFIG_CONTENT must be a JSON object"):
        launched(theirs=theirs)


@pytest.mark.parametrize(
    ("args", "expected"),
    [("run hi", "run hi --standalone"), ("run -- -x", "run --standalone -- -x"), ("serve", "serve")],
)
def test_standalone_goes_where_opencode_takes_it(args, expected):
    assert launched(args).argv[1:] == expected.split()


def test_the_version_is_asked_again_only_when_the_program_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    env, program = stand_in(tmp_path, "opencode", ""), tmp_path / "bin" / "opencode"
    for version in ("1.19.5", "2.2.10.0"):
        program.write_text(f"#!/bin/sh -e\necho {version}; echo asked >> {tmp_path}/asked\n")
        assert [remembered_output("opencode", "--version", env) for _ in range(2)] == [f"{version}\n"] * 2
    assert (tmp_path / "asked").read_text().count("asked") == 2


async def test_a_short_run_in_which_the_plugin_never_loaded_says_so(opencode):
    async with opencode:
        await opencode.settle(waiting=0)
    assert "this run was not supervised" in opencode.feed
