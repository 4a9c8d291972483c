"""Sends an alert out of the terminal: to the user's own command, and to their phone."""

import asyncio
import base64
import contextlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from supervisor.core.text import one_line
from supervisor.errors import UserError
from supervisor.masking import Masker
from supervisor.session.plan import Plan
from supervisor.session.push import REFUSED
from supervisor.text import printable

COMMAND_SECONDS = 30.0
PUSH_PROGRAM = (sys.executable, "-Pm", "supervisor.session.push")
PUSH_SECONDS = 15.0
RETRY_PAUSES = (2.0, 10.0)
"""A laptop that has just woken, or changed networks, is offline for a few seconds."""
LONGEST_PUSH = 500
URGENT_KINDS = ("hold", "library", "task", "permission", "question")
"""The agent does nothing until a person comes."""


Sender = Callable[[str, str, str, str], Coroutine[None, None, None]]
"""Takes an alert's kind, what the agent does, the summary and the report. Raises if it fails."""


def senders(plan: Plan, session_id: str) -> dict[str, Sender]:
    """Gives the ways out of the terminal that the user has set up, by name."""
    found: dict[str, Sender] = {}
    if plan.settings.alerts.command:
        found["the alert command"] = partial(_run_command, plan, session_id)
    if plan.settings.alerts.ntfy:
        found["the ntfy push"] = partial(_push, plan, session_id)
    return {name: partial(_send_masked, send, plan.masker) for name, send in found.items()}


def title_of(plan: Plan, what: str) -> str:
    return printable(f"{plan.agent.name} in {plan.launch.cwd.name} {what}")


async def _send_masked(send: Sender, masker: Masker, kind: str, *texts: str) -> None:
    """Sees to it that no sender ever has a text that is not masked."""
    await send(kind, *masker.clean_json(texts))


async def _run_command(plan: Plan, session_id: str, kind: str, what: str, summary: str, report: str) -> None:
    """Runs the user's `alerts.command`, and raises if it fails."""
    title = title_of(plan, what)
    message = {
        "kind": kind,
        "title": title,
        "text": f"{title}: {printable(summary)}",
        "summary": printable(summary),
        "report": printable(report),
        "session": session_id,
        "agent": plan.agent.name,
        "cwd": str(plan.launch.cwd),
    }
    await run_program(plan.settings.alerts.command, json.dumps(message) + "\n", COMMAND_SECONDS)


async def _push(plan: Plan, session_id: str, kind: str, what: str, summary: str, report: str) -> None:
    """Sends the title and the summary to the user's `alerts.ntfy`, with a link that holds no secret."""
    title = title_of(plan, what)
    headers = {
        "Title": f"=?UTF-8?B?{base64.b64encode(title.encode()).decode()}?=",  # RFC 2047, as a header is ASCII
        "Click": f"{plan.settings.web.address}/s/{session_id}",
        "Priority": "high" if kind in URGENT_KINDS else "default",
    }
    body = one_line(summary, LONGEST_PUSH) or title
    message = json.dumps({"url": plan.settings.alerts.ntfy, "headers": headers, "body": body})
    problem = await _try_push(message)
    for pause in RETRY_PAUSES:
        if problem and not problem.startswith(REFUSED):
            await asyncio.sleep(pause)
            problem = await _try_push(message)
    if problem:
        raise UserError(problem)  # It does not quote the topic's URL, which is its password.


async def _try_push(message: str) -> str:
    """Gives what went wrong, if anything did."""
    try:
        return await run_program(PUSH_PROGRAM, message, PUSH_SECONDS, output=subprocess.PIPE)
    except subprocess.TimeoutExpired:
        return f"no answer within {PUSH_SECONDS:g} seconds"


async def run_program(
    argv: Sequence[str], message: str, seconds: float, output: int = subprocess.DEVNULL, cwd: Path | None = None
) -> str:
    """Gives it `message` on standard input. Raises if it fails or takes too long, and leaves nothing running.

    asyncio's own subprocesses can hang a loop that ends while one is starting, so this one has a thread.
    """
    process = subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=output, stderr=output, cwd=cwd, start_new_session=True
    )
    thread = ThreadPoolExecutor(1)  # Programs that hang must not use up the loop's few threads.
    try:
        async with asyncio.timeout(seconds):
            printed = await asyncio.wrap_future(thread.submit(process.communicate, message.encode()))
    except TimeoutError:
        raise subprocess.TimeoutExpired(argv[0], seconds) from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)  # What hangs is usually a child of its shell.
        thread.shutdown(wait=False)
    stdout, stderr = ((each or b"").decode(errors="replace") for each in printed)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, argv[0], stdout, stderr)
    return stdout
