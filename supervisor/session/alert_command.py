"""The user's `alerts.command`: what it is told, and how it is run."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from supervisor.session.report_text import printable

COMMAND_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class AlertCommand:
    argv: Sequence[str]
    session_id: str
    agent: str
    cwd: Path

    def title(self, what: str) -> str:
        return printable(f"{self.agent} in {self.cwd.name} {what}")

    async def run(self, kind: str, what: str, summary: str, report: str) -> None:
        """Raises if the command fails."""
        title, summary = self.title(what), printable(summary)
        message = {"kind": kind, "title": title, "text": f"{title}: {summary}", "summary": summary, "report": report}
        about = {"session": self.session_id, "agent": self.agent, "cwd": str(self.cwd)}
        await _run(self.argv, json.dumps({**message, **about}) + "\n")


async def _run(argv: Sequence[str], message: str) -> None:
    process = await asyncio.create_subprocess_exec(
        *argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    )
    try:
        await asyncio.wait_for(process.communicate(message.encode()), COMMAND_SECONDS)
    except TimeoutError:
        raise subprocess.TimeoutExpired(argv[0], COMMAND_SECONDS) from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)  # What hangs is usually a child of its shell.
            await process.wait()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, argv[0])
