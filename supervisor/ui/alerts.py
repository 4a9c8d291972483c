"""Passes the session's alerts to the terminal, each one once."""

from supervisor.session.view import Alert
from supervisor.ui.pane import Pane
from supervisor.ui.plain import one_line


class TerminalAlerts:
    def __init__(self) -> None:
        self._last_number: int | None = None
        self._prefix = ""

    def follow(self, alert: Alert | None, pane: Pane) -> None:
        prefix = f"[{one_line(alert.title, 60)}] " if alert and alert.retitle else ""
        if prefix != self._prefix:
            self._prefix = prefix
            pane.set_title_prefix(prefix)
        if alert and alert.number != self._last_number:
            self._last_number = alert.number
            if alert.bell:
                pane.ring()
            if alert.desktop:
                pane.notify_desktop(one_line(alert.title, 100), one_line(alert.body))
