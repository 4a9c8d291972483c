"""The agent's screen as a widget, and the driver that gives it the user's raw input."""

from supervisor.ui.pane.driver import PaneDriver
from supervisor.ui.pane.widget import Pane

__all__ = ["Pane", "PaneDriver"]
