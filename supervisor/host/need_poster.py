"""Keeps a session's need posted, for the headers of the user's other sessions."""

import asyncio

from supervisor.client.neighbours import LOOK_SECONDS, post_need
from supervisor.client.protocol import Address
from supervisor.session.session import Session
from supervisor.view.snapshot import Need


class NeedPoster:
    """Writes only when the need changes, from its making until `close`."""

    def __init__(self, session: Session, address: Address) -> None:
        self._session = session
        self._address = address
        self._posted: Need | None = None
        self._is_closed = False
        self._timer: asyncio.TimerHandle | None = None
        session.subscribe(self._follow)
        self._follow()

    def close(self) -> None:
        self._is_closed = True
        self._follow()

    def _follow(self) -> None:
        state = self._session.state
        need = None if self._is_closed or state.is_seen else state.need()[0]
        if need is not self._posted:
            self._posted = need
            post_need(self._address, need, str(self._session.plan.launch.cwd))
        if self._timer:
            self._timer.cancel()
        # A key in the session's own terminal marks a finish as seen, and tells no subscriber.
        is_unseen = need is Need.FINISHED
        self._timer = asyncio.get_running_loop().call_later(LOOK_SECONDS, self._follow) if is_unseen else None
