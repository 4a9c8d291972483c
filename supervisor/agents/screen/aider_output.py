"""aider's screen: its prompt, its questions, and the output of the checks that it runs."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from supervisor.agents.screen.lines import Kind, read_lines
from supervisor.agents.screen.runs import Batch, Prompt, Run

MOST_LINES = 2000

# "> ", "diff> fix it", "architect multi> "
PROMPT = re.compile(r"(?:[a-z-]{1,30} )?[a-z-]{0,30}>(?: (?P<text>.*))?$")
# "Attempt to fix test errors? (Y)es/(N)o [Yes]:"
QUESTION = re.compile(r"\(Y\)es/\(N\)o")
# "Tokens: 2.5k sent, 25 received."
END_OF_REPLY = re.compile(r"Tokens: \S{1,12} sent, ")
# "Added 2 lines of output to the chat."
END_OF_FAILING_CHECK = re.compile(r"Added \d{1,9} lines? of output to the chat")
RULE = "─" * 10


@dataclass(frozen=True, slots=True)
class OpenPrompt:
    has_draft: bool
    multiline: bool


class AiderReader:
    """Only what follows a reply is judged: the model may quote an error, and `/test` is the user's own doing."""

    due_at = None

    def __init__(self) -> None:
        self._check: deque[str] | None = None
        self._expects_prompt = False
        self._is_failing = False
        self.is_at_prompt = False
        """Stands for the rule above the prompt, which aider leaves out when it has no colours."""

    def read(self, batch: Batch) -> list[Run | Prompt]:
        texts = [RULE, *batch.texts] if self.is_at_prompt else batch.texts
        return [found for text in texts for found in self._take(text)]

    def start_over(self) -> None:
        self._check = None

    def _take(self, text: str) -> Iterator[Run | Prompt]:
        if END_OF_REPLY.match(text):
            self._check, self._expects_prompt = deque(maxlen=MOST_LINES), False
        elif is_rule(text):
            yield from self._end_check()
            self._check, self._expects_prompt = None, True
        elif self._check is not None:
            yield from self._take_check_output(text, self._check)
        elif self._expects_prompt and (prompt := PROMPT.match(text)):
            self._expects_prompt = False
            if words := _words_for_the_model(prompt["text"] or ""):
                yield Prompt(words)

    def _take_check_output(self, text: str, check: deque[str]) -> Iterator[Run]:
        if END_OF_FAILING_CHECK.match(text):
            runs = list(self._end_check())
            self._check = None if runs else deque(maxlen=MOST_LINES)
            yield from runs
        else:
            check.append(text)

    def _end_check(self) -> Iterator[Run]:
        lines = read_lines(list(self._check or ()))
        output = "\n".join(line.text for line in lines if not line.text.startswith(("Applied edit to ", "Commit ")))
        if any(line.fails for line in lines):
            self._is_failing = True
            yield Run(output)
        elif self._is_failing and any(line.kind is Kind.PASS for line in lines):
            self._is_failing = False
            yield Run(output, passed=True)


def is_rule(text: str) -> bool:
    return text.startswith(RULE) and not text.strip("─ ")


def open_prompt(rows: Sequence[str], cursor_row: int) -> OpenPrompt | None:
    """The prompt that the cursor is on. It is the first under a rule, which tells it from the prompt of a REPL."""
    above = [row.rstrip() for row in reversed(rows[: cursor_row + 1])]
    own = list(takewhile(PROMPT.match, above))
    # Without colours, aider prints a blank line for a rule.
    border = next((row for row in above[len(own) :] if not row or is_rule(row) or PROMPT.match(row)), "")
    if not own or PROMPT.match(border):
        return None
    mark, _, draft = own[-1].partition(">")
    return OpenPrompt(has_draft=len(own) > 1 or bool(draft), multiline=mark.endswith("multi"))


def asks_a_question(rows: Sequence[str], cursor_row: int) -> bool:
    """The question may have wrapped."""
    recent = "".join(rows[max(cursor_row - 2, 0) : cursor_row + 1])
    return bool(rows[cursor_row].strip()) and QUESTION.search(recent) is not None


def _words_for_the_model(text: str) -> str:
    command, _, rest = text.partition(" ")
    if command in ("/ask", "/code", "/architect"):
        return rest
    return "" if text.startswith(("/", "!")) else text
