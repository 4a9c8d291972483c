"""A real session with a real adapter, where the test plays the agent.

The recordings beside this file are of the real agents on a scripted model: `echo ok`, an edit, and a failing check.
"""

import asyncio
import json
import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from supervisor.agents.gemini.launch import Extension
from supervisor.core.events import Turn
from tests.support.hooked_session import HookedSession

HERE = Path(__file__).parent


def recording(name):
    return [json.loads(line) for line in (HERE / f"{name}.jsonl").read_text().splitlines()]


def stand_in(folder, name, script):
    """A program that only answers what it is asked about itself. Gives an environment that finds nothing else."""
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / name).write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
    (folder / "bin" / name).chmod(0o755)
    return {"HOME": str(folder), "PATH": str(folder / "bin")}


class Played(HookedSession):
    """Any hooked agent, with no hook sent yet. It keeps the events that the adapter tells."""

    def __init__(self, folder, name, env, hook_suffix=""):
        super().__init__(folder, name, env)
        self.events, self._suffix = [], hook_suffix
        self.session.add_output("the test", self)

    async def begin(self):
        pass

    async def __aexit__(self, *_):
        await super().__aexit__()
        assert not [warning for warning in self.snapshot.warnings if "degraded" in warning]

    def expect_fault(self, part):
        assert any(part in warning for warning in self.snapshot.warnings)
        self.session.host.warn(part, None)

    def record(self, event, verdicts):
        self.events.append(event)

    def told(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def turns(self):
        return [[(step.call.kind, step.outcome) for step in turn.steps] for turn in self.told(Turn)]

    async def hook(self, hook, **fields):
        return await super().hook(hook if "/" in hook else hook + self._suffix, **fields)

    def log(self, *rows):
        super().log(*({"timestamp": datetime.now(UTC).isoformat(), **row} for row in rows))

    async def play(self, name):
        for entry in recording(name):
            if "log" in entry:
                self.log(entry["log"])
            else:
                assert await self.hook(entry["hook"], **entry["payload"]) == {}


async def run_hook(command, env):
    """Runs a hook's command as an agent does. Gives its exit status and output."""
    process = await asyncio.create_subprocess_exec(
        "/bin/sh", "-c", command, env={**env, "PATH": os.defpath}, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    output, _ = await process.communicate(b'{"session_id": "conversation"}')
    return process.returncode, output


def link_gemini(env):
    """Leaves what `supervise setup gemini` does, without starting Gemini CLI."""
    extension = Extension(env)
    extension.write()
    extension.entry.mkdir(parents=True)
    record = {"source": str(extension.folder), "type": "link"}
    (extension.entry / ".gemini-extension-install.json").write_text(json.dumps(record))
    return extension
