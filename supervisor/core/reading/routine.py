"""A call that comes again each time that something new has been done is routine, not a repeat."""

from supervisor.core.events import CallKind
from supervisor.core.reading.step import Activity, ReadStep
from supervisor.core.recent import Recent


class Routine:
    def __init__(self) -> None:
        self._moves = {Activity.RUN: 0, Activity.USE: 0}
        self._moves_when_made: Recent[int, tuple[int, int]] = Recent(200)
        """For the last two times that each call was made."""

    def includes(self, read: ReadStep) -> bool:
        """Give it every step, in order.

        A tool that we know nothing about may only be searching, so it excuses only the likes of itself.
        """
        if read.moves_on:
            self._moves[read.activity] += 1
        if read.call.kind is not CallKind.SHELL and read.activity is not Activity.USE:
            return False
        moves = self._moves[Activity.USE if read.activity is Activity.USE else Activity.RUN]
        earlier, last = self._moves_when_made.get(read.key, (moves, moves))
        self._moves_when_made[read.key] = last, moves
        return earlier < last < moves and not (read.failure or read.posts or read.does_nothing or read.shell.page)
