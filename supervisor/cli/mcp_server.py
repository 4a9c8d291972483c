"""`supervise mcp` and its tools. Their docstrings and descriptions are what the model reads."""

import inspect
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import click
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from supervisor import __version__
from supervisor.cli.options import options_of
from supervisor.client.connection import OtherReleaseError, RemoteError, SessionClient, own_address
from supervisor.errors import UserError
from supervisor.places import working_folder
from supervisor.settings.options import Options
from supervisor.transcripts.check import check_file, check_text
from supervisor.workspace.rigour import RetryCounts, timestamp

Answer = dict[str, Any]
ProjectFolder = Annotated[str, Field(description="Absolute path of the project's folder.")]
NOTHING_TO_JUDGE = "This agent is not running under supervise. Pass content or path."
LONGEST_REQUEST = 64 << 20
CHUNK = 1 << 16
# '"id": 7', '"id":"call-7"'. Inside a string, the quotes would be escaped.
REQUEST_ID = re.compile(rb'[{,] ?"id": ?(0|[1-9]\d{0,17}|"[\w.:-]{1,100}")')


@click.command()
@click.pass_context
def mcp(ctx: click.Context) -> None:
    """Serve the retry gate and the impasse check over MCP.

    Speaks on standard input and output, so the agent starts it. Its tools are rigour_record_failure,
    rigour_clear_failure and check_impasse. None of them can release a hold or end intern mode.

    \b
    Example:
      claude mcp add supervise -- supervise mcp
    """
    sys.stdin = io.TextIOWrapper(io.BufferedReader(_LimitedRequests(sys.stdin.buffer)))
    build_server(options_of(ctx)).run("stdio")


class _LimitedRequests(io.RawIOBase):
    """Standard input, with a limit on each request. The MCP library would read a line of any length into memory."""

    def __init__(self, source: BinaryIO) -> None:
        self._source = source
        self._request = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size := self._request.readinto(buffer):
            return size
        self._request = io.BytesIO(self._next_request())
        return self._request.readinto(buffer)

    def _next_request(self) -> bytes:
        """One that is too long becomes a call of an unknown method, so that the error for it names the limit."""
        line = self._source.readline(LONGEST_REQUEST)
        if len(line) < LONGEST_REQUEST or line.endswith(b"\n"):
            return line
        head, tail = line[:CHUNK], line[-CHUNK:]
        while not tail.endswith(b"\n") and (more := self._source.readline(CHUNK)):
            tail = tail[-CHUNK:] + more
        found = REQUEST_ID.search(head + tail)
        method = f"The request is longer than the limit of {LONGEST_REQUEST >> 20} MB."
        request = {"jsonrpc": "2.0", "id": json.loads(found[1]) if found else 0, "method": method}
        return json.dumps(request).encode() + b"\n"


def build_server(options: Options) -> MCPServer[Any]:
    server: MCPServer[Any] = MCPServer("supervise", version=__version__, log_level="WARNING")
    tools = Tools(options)
    for tool in (tools.rigour_record_failure, tools.rigour_clear_failure, tools.check_impasse):
        hints = ToolAnnotations(
            read_only_hint=tool == tools.check_impasse, destructive_hint=False, open_world_hint=False
        )
        server.add_tool(tool, description=inspect.getdoc(tool), annotations=hints)
    return server


class Tools:
    def __init__(self, options: Options) -> None:
        self.options = options
        self._last_recorded = timestamp()

    def rigour_record_failure(
        self,
        cwd: ProjectFolder,
        error_message: Annotated[str, Field(description="The error, as it was printed. Required.")] = "",
        category: Annotated[str | None, Field(description="Leave out to have the error classified.")] = None,
        errorMessage: Annotated[str, Field(description="Another name for error_message.")] = "",
    ) -> Answer:
        """Record that an operation failed. Answers with the failure's category and how often that has failed in a row.

        Once the count reaches the limit, the answer has a fix packet: stop retrying and follow its hint.
        """
        error = error_message or errorMessage
        if not error.strip():
            raise ToolError("error_message is required: pass the text of the error.")
        with _as_tool_errors():
            gate = self._gate(cwd)
            # A supervised session counts the failures that it sees, just before the agent reports them here.
            failures = gate.record(error, category, unless_after=self._last_recorded if own_address() else "")
        self._last_recorded = timestamp()
        packet = gate.packet(failures, context=error)
        answer = {"category": failures.category, "count": failures.count, "status": "FAIL" if packet else "PASS"}
        return _without_blanks(answer, fix_packet=packet, warnings=gate.take_problems())

    def rigour_clear_failure(
        self, cwd: ProjectFolder, category: Annotated[str, Field(description='The category to clear, or "all".')]
    ) -> Answer:
        """Clear a category's count once its operation has succeeded. Answers with the categories that were cleared."""
        with _as_tool_errors():
            gate = self._gate(cwd)
            return _without_blanks({"cleared": gate.clear(category)}, warnings=gate.take_problems())

    def check_impasse(
        self,
        content: Annotated[str | None, Field(description="A transcript, or recent output as plain text.")] = None,
        path: Annotated[str | None, Field(description="A transcript file, or a harness's state.json.")] = None,
        lookback: Annotated[int | None, Field(ge=3, le=1000, description="Turns of content or path to judge.")] = None,
    ) -> Answer:
        """Am I stuck? Answers with a status, a score from 0 to 100, the reasons and a recommendation.

        With no arguments, it judges the supervised session that you are running in.
        """
        if content and path:
            raise ToolError("Pass content or path, not both.")
        with _as_tool_errors():
            limits = self.options.load_settings(working_folder())[0]
        if lookback:
            limits = replace(limits, impasse=replace(limits.impasse, lookback=lookback))
        if path:
            return check_file(_existing(path, "file"), limits)
        if content:
            return check_text(content, limits)

        return own_session_impasse() or {**check_text("", limits), "reasons": [NOTHING_TO_JUDGE]}

    def _gate(self, cwd: str) -> RetryCounts:
        folder = _existing(cwd, "folder")
        return RetryCounts(folder, self.options.load_settings(folder)[0].retry_gate)


def _existing(name: str, kind: str) -> Path:
    """A file must be a regular one: reading our own standard input would hang the server."""
    try:
        path = Path(name).expanduser()
        if path.is_dir() if kind == "folder" else path.is_file():
            return path
    except (OSError, RuntimeError):
        pass
    raise ToolError(f"There is no {kind} at {name}.")


def _without_blanks(answer: Answer, **extras: object) -> Answer:
    return answer | {name: value for name, value in extras.items() if value}


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    """Passes the message of a UserError on to the model, since no command prints it here."""
    try:
        yield
    except UserError as error:
        raise ToolError(str(error)) from None


def own_session_impasse() -> dict[str, Any] | None:
    """Gives the impasse score as `supervise check` prints it, or None outside a live session."""
    if not (address := own_address()):
        return None
    try:
        impasse = SessionClient(address).ask("impasse")["impasse"]
    except OtherReleaseError as error:
        raise ToolError(str(error)) from None
    except RemoteError:
        return None
    return impasse and {name: impasse[name] for name in ("status", "confidence", "score", "recommendation", "reasons")}
