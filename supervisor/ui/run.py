"""The ways into the screen."""

import asyncio
import time
from typing import Any

from supervisor.errors import UserError
from supervisor.ui.app import SupervisorApp
from supervisor.ui.dialogs.draft import Drafts
from supervisor.ui.options import UiOptions
from supervisor.ui.pane import PaneDriver
from supervisor.view.snapshot import SessionView

MOST_ATTEMPTS = 3
STEADY_SECONDS = 10.0
"""A screen that stood this long was working, so its crash begins a new count."""


async def run_ui(view: SessionView, options: UiOptions) -> str:
    """Returns when the session has ended, or when a watcher or a replay quits. Gives a line on any unsent words.

    A screen that crashes is put up again. If it keeps crashing, the UserError says so and has those words.
    """
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(lambda _, context: _report_stray(view, context))
    drafts = Drafts()
    try:
        await _keep_up(view, options, drafts)
    finally:
        loop.set_exception_handler(None)
    return drafts.farewell()


async def _keep_up(view: SessionView, options: UiOptions, drafts: Drafts) -> None:
    crashes = 0
    while True:
        app = SupervisorApp(view, options, PaneDriver if view.terminal else None, drafts)
        started = time.monotonic()
        await app.run_async()
        if app.crash is None:
            return
        view.degrade("screen", app.crash)
        crashes = 1 if time.monotonic() - started > STEADY_SECONDS else crashes + 1
        if crashes == MOST_ATTEMPTS:
            cause = f"The screen crashed {MOST_ATTEMPTS} times in a row ({type(app.crash).__name__})."
            raise UserError(f"{cause}\n{drafts.farewell()}".strip()) from app.crash


def _report_stray(view: SessionView, context: dict[str, Any]) -> None:
    """The pane paints and reads keys in the loop's callbacks. Their errors would go to a hidden standard error."""
    if isinstance(error := context.get("exception"), Exception):
        view.degrade("background work", error)
