"""Taking a harness's own words off a tool's output. Each function knows one harness and leaves the rest alone."""

import re
from collections.abc import Callable
from typing import NamedTuple

from supervisor.core.patterns import pattern
from supervisor.transcripts.fields import as_row, as_text, embedded_object, without_element


class Unwrapped(NamedTuple):
    output: str
    failed: bool | None = None
    """None where the wrapping does not say."""
    seconds: float = 0.0
    running: str = ""
    """The id of the process, if it has not ended."""


# "Exit code 127\n"
_CLAUDE_EXIT = pattern(r"(?:Error: )?Exit code (-?\d{1,10})(?:\n|\Z)")
# "Chunk ID: 72800a\nWall time: 0.2 seconds\nProcess exited with code 3\nOutput:\n"
_CODEX_HEADER = pattern(
    r"(?:Command: (?s:.{0,20000}?)\n(?=Chunk ID))?"
    r"(?:(?:Chunk ID|Wall time|Exit code|Process|Original token count|Total output lines|Script)\b.{0,80}\n){1,6}"
    r"Output:(?:\n|\Z)"
)
# "Wall time: 0.2 seconds"
_CODEX_SECONDS = pattern(r"Wall time:? (\d{1,9}(?:\.\d{1,9})?)")
# "Process running with session ID 4411", "Script running with cell ID 3"
_CODEX_RUNNING = pattern(r"(?m)^(?:Process|Script) running with (?:session|cell) ID (\w{1,40})")
# "<task_id>b1</task_id>", "<exit_code>2</exit_code>": the fields before the output of Claude Code's background task
_TASK_FIELD = pattern(r"<(task_id|status|exit_code)>([\w-]{1,40})<")
# "Exit Code: 3", "Process exited with code 3", "[The command completed with exit code 3.]"
_EXIT_STATUS = pattern(r"exit(?:ed with)? code:? (-?\d{1,10})", re.IGNORECASE)
# "Process Group PGID: 88", "Exited with code 3", "[Current working directory: /app]"
_TRAILER = pattern(
    r"(?:Process Group PGID|Background PIDs|Exit Code|Signal): |(?:Error|Stderr): \((?:none|empty)\)$"
    r"|Exited with code -?\d|Shell cwd was reset to |\[This command modified \d|\[rerun: \w+\]$"
    r"|\[(?:The command completed with|Command finished with|Current working directory:|Python interpreter:) "
)
# "Command: ls\nDirectory: (root)\nOutput: "
_GEMINI_HEADER = pattern(r"(?:Command: (?s:.{0,20000}?)\nDirectory: .{0,4096}\n)?(?:Output|Stdout): ")
# "<returncode>1</returncode>"
_MINI_EXIT = pattern(r"<returncode>(-?\d{1,10})</returncode>\n?")
# "<output_head>" on a line of its own
_MINI_TAG = pattern(r"</?output(?:_head|_tail)?>\n?")

_NO_OUTPUT = frozenset(
    {
        "(Bash completed with no output)",
        "(no output)",
        "(empty)",
        "Tool ran without output or errors",
        "Your command ran successfully and did not produce any output.",
    }
)
_MOST_TRAILERS = 8


def unwrap(output: str, from_shell: bool, passed: bool) -> Unwrapped:
    """A file that was read, or a command that passed, may print anything: fewer things count as wrapping there."""
    result = Unwrapped(without_element(output.replace("\r\n", "\n"), "system-reminder").strip("\n"))
    for peel in _LAYERS[from_shell, passed]:
        if inner := peel(result.output):
            failed = result.failed if inner.failed is None else inner.failed
            result = Unwrapped(inner.output, failed, result.seconds or inner.seconds, inner.running or result.running)
    text = result.output.strip("\n").rstrip()
    return result._replace(output="" if text in _NO_OUTPUT else text)


def _tags(output: str) -> Unwrapped | None:
    for tag, failed in (("tool_use_error", True), ("untrusted_context", None)):
        if output.startswith(f"<{tag}>"):
            inner = without_element(output, "hook_context").removeprefix(f"<{tag}>").rstrip()
            return Unwrapped(inner.removesuffix(f"</{tag}>").strip("\n"), failed)
    return None


def _claude_exit(output: str) -> Unwrapped | None:
    match = _CLAUDE_EXIT.match(output)
    return Unwrapped(output[match.end() :], int(match[1]) != 0) if match else None


def _codex_header(output: str) -> Unwrapped | None:
    if not (match := _CODEX_HEADER.match(output)):
        return None
    seconds = _CODEX_SECONDS.search(match[0])
    failed = output.startswith("Script failed") or _exit_failed(match[0])
    body = output[match.end() :].lstrip("\n").removeprefix("Script error:\n")
    running = _CODEX_RUNNING.search(match[0])
    return Unwrapped(body, failed, float(seconds[1]) if seconds else 0.0, running[1] if running else "")


def _claude_task(output: str) -> Unwrapped | None:
    if not output.startswith("<retrieval_status>"):
        return None
    header, _, body = output.partition("<output>")
    fields = dict(_TASK_FIELD.findall(header))
    failed = fields["exit_code"] != "0" if "exit_code" in fields else None
    running = fields.get("task_id", "") if fields.get("status") == "running" else ""
    return Unwrapped(body.removesuffix("</output>"), failed, running=running)


def _json_envelope(output: str) -> Unwrapped | None:
    """Codex and mini-swe-agent may give the output and the exit status as one JSON object."""
    envelope = embedded_object(output) if '"output' in output[:300] else {}
    status = as_row(envelope.get("metadata")) or envelope
    code = status.get("exit_code", status.get("returncode"))
    if not isinstance(code, int) and "chunk_id" not in envelope:
        return None
    parts = (as_text(envelope.get(key)) for key in ("output", "output_head", "output_tail"))
    if code is None:
        return Unwrapped("\n".join(filter(None, parts)), running=str(envelope.get("session_id", "")))
    return Unwrapped("\n".join(filter(None, parts)), code != 0)


def _mini_tags(output: str) -> Unwrapped | None:
    if not (match := _MINI_EXIT.match(output)):
        return None
    body = without_element(without_element(output[match.end() :], "warning"), "elided_chars")
    return Unwrapped(_MINI_TAG.sub("", body), int(match[1]) != 0)


def _trailers(output: str) -> Unwrapped | None:
    lines = output.rsplit("\n", _MOST_TRAILERS)
    trailers = []
    while lines and _TRAILER.match(lines[-1]) and "\n" not in lines[-1]:
        trailers.append(lines.pop())
    if not trailers:
        return None
    body, failed = "\n".join(lines), _exit_failed("\n".join(trailers))
    if trailers[0].startswith("Process Group") and (header := _GEMINI_HEADER.match(body)):
        # Gemini CLI leaves the exit status out when it is 0.
        return Unwrapped(body[header.end() :], bool(failed))
    return Unwrapped(body, failed)


def _trailers_after_success(output: str) -> Unwrapped | None:
    """Only Gemini CLI calls a failed command a success."""
    inner = _trailers(output)
    return None if inner and inner.failed and "\nProcess Group PGID: " not in output[-200:] else inner


def _exit_failed(wrapping: str) -> bool | None:
    match = _EXIT_STATUS.search(wrapping)
    return int(match[1]) != 0 if match else None


# From the outside in, by whether the tool is a shell and whether its harness said that it passed.
_LAYERS: dict[tuple[bool, bool], tuple[Callable[[str], Unwrapped | None], ...]] = {
    (False, True): (_tags, _codex_header),
    (False, False): (_tags, _codex_header, _json_envelope),
    (True, True): (_tags, _claude_task, _codex_header, _trailers_after_success),
    (True, False): (_tags, _codex_header, _json_envelope, _claude_exit, _mini_tags, _trailers),
}
