"""Reads what the user asked for in one conversation, whole, from the agent's own transcript.

The other readers give events, which are cut and have no images. A fresh start needs the user's words as they were.
"""

import base64
import contextlib
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, takewhile
from pathlib import Path

from supervisor.core.events import Interrupt, Outcome, UserMessage
from supervisor.core.hold import CARRY_ON, QUESTIONS
from supervisor.core.intent import Meaning, meaning_of
from supervisor.core.patterns import pattern
from supervisor.files import read_text
from supervisor.transcripts import claude_code, codex, gemini, opencode_database
from supervisor.transcripts.answers import approved_plan, reply_in
from supervisor.transcripts.calls import make_call
from supervisor.transcripts.codex_usage import CALL_TYPES
from supervisor.transcripts.fields import (
    Row,
    as_arguments,
    as_blocks,
    as_count,
    as_id,
    as_row,
    as_rows,
    as_text,
    element_text,
    without_element,
)
from supervisor.transcripts.formats import format_of
from supervisor.transcripts.lines import LineRows, Lines
from supervisor.transcripts.prompts import prompt_event
from supervisor.transcripts.steps import make_step

# Where an agent shows an image in a message: "[Image #1]", "[Image 1]"
IMAGE_MARK = pattern(r"\[Image #?\d+\]")
# Claude Code's wrapping of a long paste: '<pasted_content id="6c7e">'
PASTE_MARK = pattern(r'</?pasted_content id="\w+">')
# "data:image/png;base64,iVBOR"
DATA_URL = pattern(r"data:([\w/+.-]+);base64,(.*)")
# "The approved implementation plan is stored at: /home/ann/.gemini/tmp/shop/plans/cache.md"
GEMINI_PLAN = pattern(r"The approved implementation plan is stored at: (.+)")
CODEX_APPROVAL = "Implement the plan"
COMMANDS_WITH_A_REQUEST = ("/goal", "/plan")
"""Claude Code's own commands whose argument is for the model."""


@dataclass
class Request:
    """One message of the user's, and what was settled while the agent worked on it."""

    text: str
    images: dict[str, bytes] = field(default_factory=dict)
    """Maps a file name, which is made from the content, to each image."""
    command_text: str = ""
    """What the message stands for, if it is a slash command or names a skill."""
    plan: str = ""
    """The plan that the user approved for it."""
    answers: list[UserMessage] = field(default_factory=list)
    """The user's answers to the agent's questions, and their reasons for refusing a call."""
    remarks: list[str] = field(default_factory=list)
    """What the user added when they allowed a call."""
    reply: str = ""
    """The agent's last words before the next message, unless a call followed them."""
    is_finished: bool = False
    """The agent ended its turn by itself."""


class Requests:
    """Collects the requests as one agent's rows are read in order."""

    def __init__(self) -> None:
        self.all: list[Request] = []
        self._calls: dict[str, tuple[str, Row]] = {}
        self._was_asked_by_us = False

    @property
    def latest(self) -> Request:
        """Before the first request, it is one that nobody keeps."""
        return self.all[-1] if self.all else Request("")

    def prompted(self, text: str, images: Iterable[tuple[object, object]] = ()) -> None:
        """Takes a message in the user's role. Each image is a media type and its content in base64."""
        event, files = prompt_event(text), dict(_image_files(images))
        if isinstance(event, Interrupt):
            self.latest.is_finished = False
        if not isinstance(event, UserMessage) and (text.strip() or not files):
            return
        words = PASTE_MARK.sub("", event.text).strip() if isinstance(event, UserMessage) else ""
        self._was_asked_by_us = words in QUESTIONS.values()
        only_resumes = bool(self.all) and not self.latest.is_finished and meaning_of(words) is Meaning.KEEP_GOING
        if self._was_asked_by_us or words in CARRY_ON.values() or (only_resumes and not files):
            return
        if words.startswith(CODEX_APPROVAL) and (plan := element_text(self.latest.reply, "proposed_plan")):
            self.latest.plan, self.latest.reply = plan, ""
        self.all.append(Request(_naming(files, words), files))

    def said(self, text: str) -> None:
        if text.strip():
            self.latest.reply = text.strip()
            self.latest.is_finished |= not self._was_asked_by_us

    def called(self, call_id: object, tool: object, arguments: object) -> None:
        self._calls[as_id(call_id)] = as_text(tool), as_arguments(arguments)
        self.latest.reply, self.latest.is_finished = "", False

    def answered(self, call_id: object, output: str, outcome: Outcome = Outcome.OK) -> None:
        tool, arguments = self._calls.pop(as_id(call_id), ("", {}))
        answer = reply_in(make_step(make_call("", tool, arguments), output, outcome))
        if tool == "ExitPlanMode" and answer and outcome is Outcome.OK:
            self.latest.plan = approved_plan(output, arguments) or output.strip()
        elif tool == "exit_plan_mode" and (stored := GEMINI_PLAN.search(output)):
            self.latest.plan = stored[0]
            with contextlib.suppress(OSError):
                self.latest.plan = read_text(Path(stored[1])).strip()
        elif answer:
            self.latest.answers.append(answer)


def requests_in(transcript: Path) -> list[Request]:
    """Gives the oldest first. The path may name a session of opencode's. Raises OSError or a TranscriptError."""
    requests = Requests()
    if session := opencode_database.split_session(transcript):
        with opencode_database.session_messages(*session) as messages:
            _read_opencode(messages, requests)
        return requests.all
    with transcript.open("rb") as stream:
        rows = iter(LineRows(Lines(stream)))
        for row in rows:
            if (found := format_of(row)) and found.name in READERS:
                READERS[found.name](chain([row], rows), requests)
    return requests.all


def _read_claude_code(rows: Iterator[Row], requests: Requests) -> None:
    seen: set[str] = set()
    count_before: dict[str, int] = {}  # The number of requests before each prompt, by that prompt's parent.
    command = ""
    for row in rows:
        uuid = as_text(row.get("uuid"))
        if row.get("isSidechain") or row.get("isCompactSummary") or (uuid and uuid in seen):
            continue
        seen.add(uuid)
        blocks, attachment = as_blocks(as_row(row.get("message")).get("content")), as_row(row.get("attachment"))
        if row.get("type") == "assistant":
            command = ""
            _read_claude_reply(row, blocks, requests)
        elif attachment.get("type") == "queued_command" and claude_code.is_by_a_person(attachment):
            _read_claude_prompt(as_blocks(attachment.get("prompt")), requests)
        elif row.get("type") != "user":
            continue
        elif any(block.get("type") == "tool_result" for block in blocks):
            _read_claude_results(row, blocks, requests)
        elif row.get("isMeta"):
            # Only a command that is for the model has its text logged behind it.
            if command and not _text(blocks).startswith("<local-command-"):
                images = dict(_image_files(_claude_images(blocks)))
                requests.all.append(Request(_naming(images, command), images, _text(blocks).strip()))
            command = ""
        elif claude_code.is_by_a_person(row) or row.get("planContent"):  # It was approved, and the context cleared.
            if "parentUuid" in row:  # A second prompt at one place means that the user went back to there.
                del requests.all[count_before.setdefault(as_text(row["parentUuid"]), len(requests.all)) :]
            command = _read_claude_prompt(blocks, requests)


def _read_claude_prompt(blocks: list[Row], requests: Requests) -> str:
    """Gives a slash command back instead, since only the next row says whether it is a request."""
    text = _text(blocks)
    if not text.startswith(("<command-name>", "<command-message>")):
        requests.prompted(text, _claude_images(blocks))
        return ""
    name, argument = element_text(text, "command-name"), element_text(text, "command-args")
    if name in COMMANDS_WITH_A_REQUEST:
        requests.prompted(argument)
        return ""
    return f"{name} {argument}".strip() if isinstance(prompt_event(text), UserMessage) else ""


def _read_claude_results(row: Row, blocks: list[Row], requests: Requests) -> None:
    for block in blocks:
        if block.get("type") == "tool_result":
            output = _text(as_blocks(block.get("content")))
            requests.answered(block.get("tool_use_id"), output, claude_code.outcome_of(row, block))
        elif claude_code.is_by_a_person(row) and isinstance(said := prompt_event(_text([block])), UserMessage):
            requests.latest.remarks.append(said.text)


def _claude_images(blocks: list[Row]) -> list[tuple[object, object]]:
    sources = (as_row(block.get("source")) for block in blocks if block.get("type") == "image")
    return [(source.get("media_type"), source.get("data")) for source in sources]


def _read_claude_reply(row: Row, blocks: list[Row], requests: Requests) -> None:
    if as_row(row.get("message")).get("model") != "<synthetic>" and not row.get("isApiErrorMessage"):
        requests.said(_text(blocks))
    for block in blocks:
        if block.get("type") == "tool_use":
            requests.called(block.get("id"), block.get("name"), block.get("input"))


def _read_codex(rows: Iterator[Row], requests: Requests) -> None:
    for row in rows:
        item = as_row(row.get("payload"))
        kind, blocks = item.get("type"), as_rows(item.get("content"))
        if kind == "thread_rolled_back":
            del requests.all[max(0, len(requests.all) - as_count(item.get("num_turns"))) :]
        elif kind in CALL_TYPES:
            requests.called(*codex.logged_call(item))
        elif kind in codex.RESULT_TYPES:
            result = codex.logged_result(item)
            requests.answered(result.id, result.output, result.outcome)
        elif kind == "message" and item.get("role") == "assistant":
            requests.said(_text(blocks))
        elif kind == "message" and item.get("role") == "user":
            texts = codex.prompts_in(item)
            for skill in filter(None, (element_text(text, "skill") for text in texts if text.startswith("<skill>"))):
                requests.latest.command_text = f"{requests.latest.command_text}\n\n{skill}".strip()
            typed = [text for text in texts if isinstance(prompt_event(text), UserMessage)]
            requests.prompted("\n".join(typed), _in_data_urls(block.get("image_url") for block in blocks))


def _read_gemini(rows: Iterator[Row], requests: Requests) -> None:
    messages: dict[str, Row] = {}
    for row in rows:
        if (first_undone := as_id(row.get("$rewindTo"))) in messages:
            messages = dict(takewhile(lambda entry: entry[0] != first_undone, messages.items()))
        for message in gemini.messages_in(row):
            messages[as_id(message.get("id")) or f"#{len(messages)}"] = message
    for message in messages.values():
        parts, typed = as_blocks(message.get("content")), _text(as_blocks(message.get("displayContent")))
        if message.get("type") == "gemini":
            requests.said(gemini.words_in(message))
            for call in as_rows(message.get("toolCalls")):
                requests.called(call.get("id"), call.get("name"), call.get("args"))
                requests.answered(call.get("id"), *(gemini.result_of(call) or ("", Outcome.UNKNOWN)))
        elif typed.startswith("/") and not _text(parts).startswith(typed.split()[0]):
            requests.all.append(Request(typed, command_text=without_element(_text(parts), "hook_context").strip()))
        elif message.get("type") == "user" and "<state_snapshot>" not in _text(parts):
            inline = (as_row(part.get("inlineData")) for part in parts)
            requests.prompted(_text(parts), [(each.get("mimeType"), each.get("data")) for each in inline])


def _read_opencode(messages: Iterator[Row], requests: Requests) -> None:
    """A V1 message is `info` and `parts`. A V2 message is flat."""
    for message in messages:
        info = as_row(message.get("info")) or message
        kind = info.get("role") or info.get("type")
        parts = [part for part in as_rows(message.get("parts") or message.get("content")) if not part.get("synthetic")]
        text = _text([part for part in parts if part.get("type") == "text"])
        if kind == "user":
            files = [(file.get("mime"), file.get("data")) for file in as_rows(message.get("files"))]
            files += _in_data_urls(part.get("url") for part in parts)
            requests.prompted(as_text(message.get("text")) or text, files)
        elif kind == "assistant" and info.get("summary") is not True:
            requests.said(text)
            for part in (part for part in parts if part.get("type") == "tool"):
                state = as_row(part.get("state"))
                requests.called("", part.get("tool") or part.get("name"), state.get("input"))
                requests.answered("", _text(as_blocks(state.get("output", state.get("content")))))


READERS: dict[str, Callable[[Iterator[Row], Requests], None]] = {
    "claude-code": _read_claude_code,
    "codex": _read_codex,
    "gemini-cli": _read_gemini,
}


def _text(blocks: Sequence[Row]) -> str:
    return "\n".join(filter(None, (as_text(block.get("text")) for block in blocks)))


def _in_data_urls(urls: Iterable[object]) -> list[tuple[object, object]]:
    return [(found[1], found[2]) for url in urls if (found := DATA_URL.match(as_text(url)))]


def _image_files(images: Iterable[tuple[object, object]]) -> Iterator[tuple[str, bytes]]:
    for media_type, data in images:
        if as_text(media_type).startswith("image/"):
            with contextlib.suppress(ValueError):
                content = base64.b64decode(as_text(data))
                suffix = as_text(media_type).removeprefix("image/").partition("+")[0]
                if content and suffix.isalnum():
                    yield f"image-{hashlib.sha256(content).hexdigest()[:8]}.{suffix}", content


def _naming(images: Iterable[str], words: str) -> str:
    """Puts each image's name in the place of its mark."""
    names = (f"({name})" for name in images)
    return IMAGE_MARK.sub(lambda mark: next(names, mark[0]), words)
