"""The ways into the screen."""

from collections.abc import Callable, Sequence

from supervisor.session.view import SessionView, Snapshot
from supervisor.ui.app import SupervisorApp
from supervisor.ui.options import UiOptions
from supervisor.ui.pane import PaneDriver

MOST_ATTEMPTS = 3


async def run_ui(view: SessionView, options: UiOptions) -> None:
    """Returns when the session has ended, or when a watcher or a replay quits.

    A screen that crashes is put up again. Raises RuntimeError if it keeps crashing.
    """
    for _ in range(MOST_ATTEMPTS):
        app = SupervisorApp(view, options, PaneDriver if view.terminal else None)
        await app.run_async()
        if not app.return_code:
            return
        view.degrade("screen", RuntimeError("The screen crashed, printed its traceback and was started again."))
    raise RuntimeError(f"The screen crashed {MOST_ATTEMPTS} times.")


async def pick_session(list_sessions: Callable[[], Sequence[Snapshot]], options: UiOptions) -> str | None:
    """The id of the session that the user picks from a live list, or None if they leave."""
    from supervisor.ui.picker import Picker

    return await Picker(list_sessions, options).run_async()
