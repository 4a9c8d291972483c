"""The client of a live session's control socket.

It blocks, so that a short command need not import asyncio. A screen calls it from a thread.
"""

import contextlib
import json
import os
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import psutil

from supervisor.agents.starter import SESSION_VARIABLE
from supervisor.client.peers import lineage, peer_pid
from supervisor.client.protocol import (
    FRAME_HEAD,
    LONGEST_REQUEST,
    PROTOCOL,
    Address,
    all_addresses,
    home_mark,
    request_line,
    restart_advice,
)
from supervisor.core.events import Command, HoldRequest
from supervisor.errors import UserError
from supervisor.view.events import TYPE_NAMES, from_json, to_json
from supervisor.view.snapshot import Brief, Changes, Reply, RewindRequest, RewindResult, Snapshot, Suggestion

STATUS_SECONDS = 3.0
COMMAND_SECONDS = 15.0
REWIND_SECONDS = 150.0
TYPING_SECONDS = 150.0
CLOCK_SLACK_SECONDS = 2.0

T = TypeVar("T")


class RemoteError(UserError):
    """A session could not be reached, or turned the request down."""


class GoneError(RemoteError):
    """The session has ended."""


class OtherReleaseError(RemoteError):
    """The session speaks another protocol, and did nothing."""


@dataclass(frozen=True, slots=True)
class CommandResult:
    """Says what a command that was taken left behind."""

    held: bool
    warning: str | None = None


class SessionClient:
    """Makes requests of one live session, each on a connection of its own. Every failure is a RemoteError."""

    def __init__(self, address: Address) -> None:
        self.address = address

    def snapshot(self, seconds: float | None = None) -> Snapshot:
        """Gives the session's state, without its feed."""
        return self.read(Snapshot, self.ask("status", seconds or STATUS_SECONDS)["snapshot"])

    def send(self, command: Command) -> CommandResult:
        verb = "hold" if isinstance(command, HoldRequest) else "release"
        answer = self.ask(verb, type=TYPE_NAMES[type(command)], event=to_json(command))
        return CommandResult(answer["held"], answer["warning"])

    def suggest(self, suggestion: Suggestion) -> None:
        self.ask("suggest", **to_json(suggestion))

    def reply(self, reply: Reply) -> None:
        """Returns once the idle agent has taken its next message."""
        self.ask("reply", TYPING_SECONDS, **to_json(reply))

    def mark_seen(self, needs_since: float) -> None:
        """Says that the user has looked at the finish that came at that moment."""
        self.ask("seen", needs_since=needs_since)

    def stop(self, hold_id: int = 0, source: str = "") -> None:
        """Tells the session to end. With a hold's id, it does so only while that hold is in force."""
        self.ask("stop", hold_id=hold_id, source=source)

    def changes(self, since: str, calls: Sequence[str] = (), *, diffs: bool = False) -> Changes:
        answer = self.ask("changes", REWIND_SECONDS, since=since, calls=calls, diffs=diffs)
        return self.read(Changes, answer["changes"])

    def rewind(self, request: RewindRequest) -> RewindResult:
        return self.read(RewindResult, self.ask("rewind", REWIND_SECONDS, **to_json(request))["result"])

    def brief(self) -> Brief:
        return self.read(Brief, self.ask("brief", REWIND_SECONDS)["brief"])

    def ask(self, verb: str, seconds: float = COMMAND_SECONDS, /, **fields: object) -> dict[str, Any]:
        """Sends one request, and gives its answer."""
        with self.connect(seconds) as connection:
            return self.ask_on(connection, verb, **fields)

    def ask_on(self, connection: socket.socket, verb: str, /, **fields: object) -> dict[str, Any]:
        """Does the same on a connection that the caller goes on using."""
        request = request_line(verb, **fields)
        if len(request) > LONGEST_REQUEST:
            raise RemoteError(f"The request is longer than the limit of {LONGEST_REQUEST >> 20} MB.")
        with self.naming_failures(), connection.makefile("rb") as replies:
            connection.sendall(request)
            head = replies.read(FRAME_HEAD.size)
            if len(head) < FRAME_HEAD.size:
                raise EOFError
            _, length = FRAME_HEAD.unpack(head)
            return self.read_answer(replies.read(length))

    def read_answer(self, payload: bytes) -> dict[str, Any]:
        """Reads the payload of an answer's frame, and raises the error that it holds, if any."""
        answer: dict[str, Any] = json.loads(payload)
        if answer.get("protocol") != PROTOCOL:
            raise OtherReleaseError(restart_advice(self.address))
        if "error" in answer:
            raise RemoteError(answer["error"])
        return answer

    def read(self, kind: type[T], value: object) -> T:
        """Makes an object of JSON that the session sent."""
        try:
            return from_json(kind, value)
        except ValueError:
            raise OtherReleaseError(restart_advice(self.address)) from None

    def connect(self, seconds: float = COMMAND_SECONDS) -> socket.socket:
        """Opens a connection, and removes the socket if its session was killed."""
        address = self.address
        if _is_suspended(address):
            raise self._not_answering()
        try:
            with contextlib.ExitStack() as on_failure:
                connection = on_failure.enter_context(socket.socket(socket.AF_UNIX))
                connection.settimeout(seconds)
                connection.connect(str(address.path))
                on_failure.pop_all()
                return connection
        except (BlockingIOError, TimeoutError):
            raise self._not_answering() from None
        except PermissionError:
            # A sandbox may hide the session's process too, and the socket must not be taken for a stale one.
            problem = f"Session {address.id} cannot be reached: its socket may not be opened from here."
            raise RemoteError(problem) from None
        except OSError:
            if _is_left_over(address):
                with contextlib.suppress(OSError):
                    address.need_path.unlink(missing_ok=True)
                    address.path.unlink()
            raise self._gone() from None

    @contextlib.contextmanager
    def naming_failures(self) -> Iterator[None]:
        """Turns a connection that stalls or breaks into an error that says what became of the session."""
        try:
            yield
        except TimeoutError:
            raise self._not_answering() from None
        except (OSError, EOFError, ValueError):
            raise self._gone() from None

    def _gone(self) -> GoneError:
        return GoneError(f"Session {self.address.id} has ended.")

    def _not_answering(self) -> RemoteError:
        return RemoteError(f"Session {self.address.id} does not answer. If Ctrl+Z suspended it, run fg there first.")


def own_address() -> Address | None:
    """Finds the session that this process runs inside, whatever is left of its environment."""
    addresses = all_addresses()
    for address in addresses:
        if address.id == os.environ.get(SESSION_VARIABLE):
            return address
    above = (address for process in lineage(os.getpid()) for address in addresses if address.pid == process.pid)
    return next(filter(_is_served_by_its_pid, above), None)


def _is_served_by_its_pid(address: Address) -> bool:
    """Containers may share /tmp but not process ids, so the id in a socket's name proves nothing by itself."""
    if _is_left_over(address):
        return False
    try:
        with SessionClient(address).connect(STATUS_SECONDS) as connection:
            return peer_pid(connection) == address.pid
    except GoneError:
        return False
    except RemoteError:
        return address.home == home_mark()


def _is_suspended(address: Address) -> bool:
    try:
        return psutil.Process(address.pid).status() == psutil.STATUS_STOPPED and not _is_left_over(address)
    except psutil.Error:
        return False


def _is_left_over(address: Address) -> bool:
    """Says whether the socket's process is gone, though a later one may have been given the same id."""
    try:
        return psutil.Process(address.pid).create_time() > address.path.stat().st_mtime + CLOCK_SLACK_SECONDS
    except (psutil.Error, OSError):
        return True
