"""mini-swe-agent's trajectory: a chat in which a fenced command is the call and the next message its result."""

from collections.abc import Iterable, Iterator

from supervisor.core.events import Event, MachinePrompt, Outcome, Usage
from supervisor.core.patterns import pattern
from supervisor.transcripts import chat
from supervisor.transcripts.fields import Row, as_count, as_row, as_rows, as_text, as_time, content_text
from supervisor.transcripts.prompts import task_statement
from supervisor.transcripts.reply import Reply
from supervisor.transcripts.steps import bounded

# "```bash\n" or "<mswea_bash_command>"
_COMMAND_START = pattern(r"```(?:bash|mswea_bash_command)[ \t\r]{0,80}\n|<mswea_bash_command>")


def is_trajectory(row: Row) -> bool:
    if as_text(row.get("trajectory_format")).startswith("mini-swe") or "mini_version" in as_row(row.get("info")):
        return True
    return any(map(is_result, as_rows(row.get("messages"))[:10]))


def is_result(message: Row) -> bool:
    return chat.role(message) == "user" and content_text(message.get("content")).startswith("<returncode>")


def events(document: Row) -> Iterator[Event]:
    return chat_events(as_rows(document.get("messages")))


def chat_events(messages: Iterable[Row]) -> Iterator[Event]:
    reply, has_task = Reply(), False
    for number, message in enumerate(messages):
        text, at = content_text(message.get("content")), as_time(message.get("timestamp"))
        if chat.role(message) == "user":
            yield from _after_reply(reply, text, at) if has_task else reply.prompt(task_statement(text), at)
            has_task = True
        elif chat.role(message) == "assistant" and not message.get("tool_calls"):
            yield from _fenced_reply(reply, text, at)
        else:
            yield from chat.message_events(reply, message)
        if usage := as_row(as_row(as_row(message.get("extra")).get("response")).get("usage")):
            yield Usage(str(number), _tokens(usage), at=at)
    yield from reply.close()


def _fenced_reply(reply: Reply, text: str, at: float) -> Iterator[Event]:
    prose, commands = _split(text)
    yield from reply.close()
    yield from reply.say(prose, at)
    # With any other number of commands the harness runs nothing.
    if len(commands) == 1:
        yield from reply.call("", "bash", {"command": commands[0]}, at)


def _after_reply(reply: Reply, text: str, at: float) -> Iterator[Event]:
    if reply.awaits_result:
        timed_out = text.startswith("The last command") and "timed out" in text
        reply.answer("", text, Outcome.ERROR if timed_out else Outcome.UNKNOWN, at)
    elif text.strip():
        yield from reply.interject(MachinePrompt(bounded(text), at=at))


def _split(text: str) -> tuple[str, list[str]]:
    """A reply's prose and its commands."""
    prose, commands, position = [], [], 0
    while start := _COMMAND_START.search(text, position):
        closing = "\n```" if start[0].startswith("`") else "</mswea_bash_command>"
        if (end := text.find(closing, start.end())) < 0:
            break
        prose.append(text[position : start.start()])
        commands.append(text[start.end() : end])
        position = end + len(closing)
    return "".join([*prose, text[position:]]).removeprefix("THOUGHT:"), commands


def _tokens(usage: Row) -> int:
    details = as_row(usage.get("input_tokens_details") or usage.get("prompt_tokens_details"))
    return max(as_count(usage.get("total_tokens")) - as_count(details.get("cached_tokens")), 0)
