"""Turns a conversation's requests into what a new conversation is told: the latest, and the rest as its background.

Only the latest is ever sent as the user's message, so that an old order is not given again.
"""

import contextlib
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from supervisor.agents.base import Agent
from supervisor.core.hold import CARRY_ON, QUESTIONS
from supervisor.core.intent import Meaning, is_complaint, meaning_of
from supervisor.core.patterns import pattern
from supervisor.files import read_bytes, read_text, replace_file
from supervisor.text import printable
from supervisor.transcripts.errors import TranscriptError
from supervisor.transcripts.requests import Request, requests_in

LARGEST_FILE = 100 << 20
# "image-9f2c41d0.png"
IMAGE_NAME = pattern(r"image-[0-9a-f]{8}\.\w+")

PREAMBLE = (
    "This is what came before the user's message, oldest first. Do not carry out an earlier order again. "
    "The requirements and constraints in it still hold, unless a later message changes them."
)
DEALT_WITH = "An earlier message of the user's, already dealt with:"
UNFINISHED = "An earlier message of the user's. The work on it was begun and not finished, so check what is done:"
REPLIED_TO = "What the agent said next, which the user then replied to. It is unverified:"
APPROVED = "The plan that the user approved:"
UNREADABLE = "The agent's transcript could not be read, so only what you typed since this launch is sent."


@dataclass(frozen=True, slots=True)
class Briefing:
    message: str = ""
    background: str = ""
    known_images: Mapping[str, bytes] = field(default_factory=dict)
    problem: str = ""
    """This says what is missing from it, in a sentence for the user."""

    @property
    def attached(self) -> list[str]:
        """Names the images that go with the message. One whose name the user deletes is left out."""
        return [name for name in self.known_images if name in self.message]

    @property
    def images(self) -> dict[str, bytes]:
        text = self.message + self.background
        return {name: content for name, content in self.known_images.items() if name in text}

    def save_images(self, folder: Path) -> None:
        for name, content in self.images.items():
            replace_file(folder / name, content)

    def save_background(self, folder: Path, conversation: str) -> Path:
        """It is not masked, since the model must get the real values. The agent's transcript has them already."""
        path = _background_file(folder, conversation)
        replace_file(path, self.background)
        return path


def own_folder(agent: Agent) -> Path | None:
    """Gives a folder of the agent's that outlasts this launch, and that its tools may read."""
    transcript = agent.transcript()
    return agent.readable_folder() or (transcript.parent if transcript else None)


def _background_file(folder: Path, conversation: str) -> Path:
    return folder / f"background-{Path(conversation).name}.md"


def read_briefing(agent: Agent) -> Briefing:
    """Reads the agent's present conversation, which may take a while."""
    requests: list[Request] = []
    if transcript := agent.transcript():
        with contextlib.suppress(OSError, TranscriptError):
            requests = requests_in(transcript)
    heard = [Request(text, is_finished=True) for text in agent.heard_prompts]
    ours = (*QUESTIONS.values(), *CARRY_ON.values())
    directions = [words for words in dict.fromkeys(agent.unlogged_directions) if words not in ours]
    briefing = briefing_of(requests or heard, _inherited(agent), directions)
    return briefing if requests or not heard else replace(briefing, problem=UNREADABLE)


def briefing_of(requests: Sequence[Request], inherited: Briefing, directions: Sequence[str] = ()) -> Briefing:
    """`inherited` is the background that the conversation began with, if it was a fresh start itself."""
    before = inherited.background.removeprefix(PREAMBLE).strip()
    if any(request.is_finished for request in requests):
        before = before.replace(UNFINISHED, DEALT_WITH)
    parts = [before, *_earlier(requests)]
    if requests:
        parts += _settled(requests[-1])
    parts += [_section("A direction that the user gave during the work:", words) for words in directions]
    background = "\n\n".join(filter(None, (PREAMBLE, *parts))) if any(parts) else ""
    images = {name: content for request in requests for name, content in request.images.items()}
    message = _as_message(requests[-1]) if requests else ""
    return Briefing(printable(message), printable(background), {**inherited.known_images, **images})


def _earlier(requests: Sequence[Request]) -> Iterator[str]:
    pairs = list(pairwise(requests))
    is_done = [request.is_finished and not is_complaint(following.text) for request, following in pairs]
    for number, (request, following) in enumerate(pairs):
        yield _section(DEALT_WITH if is_done[number] else UNFINISHED, _with_images(request))
        yield from _settled(request)
        # A proposal is kept if the work in hand began as a reply to it, or if that reply is a mere "yes".
        is_needed = not any(is_done[number + 1 :]) or meaning_of(following.text) is not Meaning.DIRECTION
        if request.reply and is_needed and not is_complaint(following.text):
            yield _section(REPLIED_TO, request.reply)


def _settled(request: Request) -> Iterator[str]:
    if request.command_text:
        yield _section(f"The text of the user's command {request.text.split()[0]}:", request.command_text)
    for answer in request.answers:
        if answer.question:
            yield _section("The agent asked:", answer.question)
        yield _section("The user answered:" if answer.question else "The user refused a call, and said:", answer.text)
    for remark in request.remarks:
        yield _section("The user allowed a call, and said:", remark)
    if request.plan:
        yield _section(APPROVED, request.plan)


def _as_message(request: Request) -> str:
    """A command's text may hold a shell's output, so it goes with the background, and is not typed."""
    text = _with_images(request)
    return f"Carry out my command {text}" if request.command_text and text.startswith(("/", "$")) else text


def _with_images(request: Request) -> str:
    return " ".join([request.text, *(f"({name})" for name in request.images if name not in request.text)]).strip()


def _section(heading: str, text: str) -> str:
    """The text is indented, so that no line of it can pass for a heading."""
    return f"{heading}\n{textwrap.indent(text, '  ')}"


def _inherited(agent: Agent) -> Briefing:
    if not (folder := own_folder(agent)):
        return Briefing()
    background, images = "", {}
    with contextlib.suppress(OSError):
        background = read_text(_background_file(folder, agent.conversation), LARGEST_FILE)
    for name in IMAGE_NAME.findall(background):
        with contextlib.suppress(OSError):
            images[name] = read_bytes(folder / name, LARGEST_FILE)
    return Briefing(background=background, known_images=images)
