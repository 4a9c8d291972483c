"""Asks a live session one thing."""

import contextlib
import json
import os
import socket
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import psutil

from supervisor.agents.base import SESSION_VARIABLE
from supervisor.client.peers import lineage, peer_pid
from supervisor.client.protocol import FRAME_HEAD, LONGEST_REQUEST, Address, all_addresses, home_mark, request_line
from supervisor.core.events import Command
from supervisor.core.verdicts import HoldAction, HoldKind
from supervisor.errors import UserError
from supervisor.view.events import TYPE_NAMES, from_json, to_json
from supervisor.view.snapshot import Changes, Need, RewindRequest, RewindResult, Snapshot

STATUS_SECONDS = 3.0
COMMAND_SECONDS = 15.0
REWIND_SECONDS = 150.0
CLOCK_SLACK_SECONDS = 2.0
FIRST_RELEASES_ACTIONS = {
    HoldKind.STUCK: (HoldAction.DIRECT, HoldAction.KEEP_GOING),
    HoldKind.BUDGET: (HoldAction.DIRECT, HoldAction.KEEP_GOING),
    HoldKind.LIBRARY: (HoldAction.DIRECT, HoldAction.APPROVE, HoldAction.DO_WITHOUT),
}


class RemoteError(UserError):
    """A session could not be reached, or turned the request down."""


class GoneError(RemoteError):
    """The session has ended."""


def ask(address: Address, request: bytes, seconds: float = COMMAND_SECONDS) -> dict[str, Any]:
    with exchanging(address, request), connect(address, seconds) as connection, connection.makefile("rb") as replies:
        connection.sendall(request)
        return answer_in(replies.read())


@contextlib.contextmanager
def exchanging(address: Address, request: bytes) -> Iterator[None]:
    """Turns whatever goes wrong with a request into a RemoteError."""
    if len(request) > LONGEST_REQUEST:
        raise RemoteError(f"The request is longer than the limit of {LONGEST_REQUEST >> 20} MB.")
    try:
        yield
    except TimeoutError:
        raise not_answering(address) from None
    except (OSError, EOFError, ValueError):
        raise gone(address) from None


def answer_in(reply: bytes) -> dict[str, Any]:
    answer: dict[str, Any] = json.loads(reply[FRAME_HEAD.size :])
    if "error" in answer:
        raise RemoteError(answer["error"])
    return answer


def connect(address: Address, seconds: float = COMMAND_SECONDS) -> socket.socket:
    if _is_suspended(address):
        raise not_answering(address)
    try:
        with contextlib.ExitStack() as on_failure:
            connection = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            connection.settimeout(seconds)
            connection.connect(str(address.path))
            on_failure.pop_all()
            return connection
    except (BlockingIOError, TimeoutError):
        raise not_answering(address) from None
    except PermissionError:
        # In a sandbox, which may hide the session's process too: the socket must not be taken for a stale one.
        raise RemoteError(f"Session {address.id} cannot be reached: its socket may not be opened from here.") from None
    except OSError:
        if _is_left_over(address):
            with contextlib.suppress(OSError):
                address.path.unlink()
        raise gone(address) from None


def gone(address: Address) -> GoneError:
    return GoneError(f"Session {address.id} has ended.")


def of_another_version(address: Address) -> RemoteError:
    return RemoteError(f"Session {address.id} is run by another version of supervise.")


def not_answering(address: Address) -> RemoteError:
    return RemoteError(f"Session {address.id} does not answer. If Ctrl+Z suspended it, run fg there first.")


def snapshot_of(address: Address, seconds: float | None = None) -> Snapshot:
    answer = ask(address, request_line("status"), seconds or STATUS_SECONDS)
    return read_snapshot(address, answer.get("snapshot"))


def read_snapshot(address: Address, value: object) -> Snapshot:
    """Fills in what a session of release 0.1.0 does not say, as far as it follows from the rest."""
    try:
        snapshot = from_json(Snapshot, value)
    except ValueError:
        raise of_another_version(address) from None
    if (hold := snapshot.status.hold) and not hold.actions:
        status = replace(snapshot.status, hold=replace(hold, actions=FIRST_RELEASES_ACTIONS[hold.kind]))
        return replace(snapshot, status=status, needs=Need.HOLD, goal=hold.report.goal)
    return replace(snapshot, needs=Need.PERMISSION) if snapshot.detail == "for permission" else snapshot


@dataclass(frozen=True, slots=True)
class CommandResult:
    """What a command that was taken left behind."""

    held: bool
    warning: str | None = None


def command_request(command: Command) -> bytes:
    return request_line("command", type=TYPE_NAMES[type(command)], event=to_json(command))


def send_command(address: Address, command: Command) -> CommandResult:
    answer = ask(address, command_request(command))
    return CommandResult(bool(answer["held"]), answer.get("warning"))


def changes_of(address: Address, since: str) -> Changes:
    """Without the diffs."""
    return from_json(Changes, ask(address, request_line("changes", since=since), REWIND_SECONDS)["changes"])


def send_rewind(address: Address, request: RewindRequest) -> RewindResult:
    return from_json(RewindResult, ask(address, request_line("rewind", **to_json(request)), REWIND_SECONDS)["result"])


def own_address() -> Address | None:
    """Of the session that this process runs inside, whatever is left of its environment."""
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
        with connect(address, STATUS_SECONDS) as connection:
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
    """Its process is gone, though a later one may have been given the same id."""
    try:
        return psutil.Process(address.pid).create_time() > address.path.stat().st_mtime + CLOCK_SLACK_SECONDS
    except (psutil.Error, OSError):
        return True
