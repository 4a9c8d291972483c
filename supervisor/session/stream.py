"""The session's one event stream, and those who want to know when its state changes."""

from collections.abc import Callable, Sequence

from supervisor.core.events import Event
from supervisor.core.verdicts import Verdict
from supervisor.session.events import Output


class Stream:
    """A reader that raises is dropped and named, and never keeps a hook from its answer."""

    def __init__(self, outputs: dict[str, Output], failed: Callable[[str, BaseException], None]) -> None:
        self.outputs = outputs
        self.subscribers: list[Callable[[], None]] = []
        self._failed = failed

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        for name, output in list(self.outputs.items()):
            try:
                output.record(event, verdicts)
            except Exception as error:
                self.outputs.pop(name, None)
                self._failed(name, error)
        self.changed()

    def changed(self) -> None:
        for subscriber in list(self.subscribers):
            try:
                subscriber()
            except Exception as error:
                self.subscribers = [other for other in self.subscribers if other is not subscriber]
                self._failed("a view of the session", error)
