"""The library question: what it shows, what an answer means, and the words in which that reaches the agent."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from supervisor.core.events import Command, Direction, LibraryAnswer, LibraryChoice
from supervisor.core.intent import Meaning, meaning_of
from supervisor.core.library.manifest_formats import ecosystem_of
from supervisor.core.library.needs import NeededPackage
from supervisor.core.library.packages import Ecosystem, loose_name
from supervisor.core.library.wording import REFUSAL, is_no, is_yes
from supervisor.core.text import listed, one_line
from supervisor.core.verdicts import Candidate, CommandRejected, LibraryQuestion

MOST_NAMED = 40
MOST_MANIFESTS = 6
INSTALL_VERBS: Mapping[Ecosystem, str] = {
    Ecosystem.PYTHON: "pip install",
    Ecosystem.NODE: "npm install",
    Ecosystem.GO: "go get",
    Ecosystem.RUST: "cargo add",
    Ecosystem.RUBY: "bundle add",
    Ecosystem.PHP: "composer require",
    Ecosystem.DOTNET: "dotnet add package",
    Ecosystem.DART: "dart pub add",
}
# Typed where names are expected, one of these shows that the words are a direction: "use httpx", "what is it?".
TALK = re.compile(
    r".*\?|(?:a|an|the|it|its|that|this|is|are|to|in|of|on|for|by|with|i|you|we|me|my|do|go|too|so|if|why|what|which"
    r"|how|use|using|install|add|try|prefer|replace|yes|ok|fine|wait|help|maybe|later|instead|please|thanks|yourself"
    r"|other|another|something)[.!]?"
)
JOINERS = ("and", "or", "+", "&")
NO_ANSWER = CommandRejected("That does not answer the library question. Approve, name another package, or do without.")
UNCLEAR = CommandRejected('That could mean yes or no. To allow them all, put "use" before the names.')


@dataclass(frozen=True, slots=True)
class MissingPackages:
    """The packages that one question is about."""

    needs: tuple[NeededPackage, ...]
    command: str = ""
    """The call that waits. Without one, the gap is a failed import."""
    module: str = ""
    failures: int = 0

    @property
    def summary(self) -> str:
        return one_line(f"library needed: {listed([need.package.name for need in self.needs], 3)}", 100)


def question_for(gap: MissingPackages, manifests: Sequence[str]) -> LibraryQuestion:
    ecosystems = {need.package.ecosystem for need in gap.needs}
    checked = [one_line(path, 80) for path in manifests if ecosystem_of(path) in ecosystems]
    checked = checked or [one_line(path, 80) for path in manifests]
    if len(checked) > MOST_MANIFESTS:
        checked[MOST_MANIFESTS - 1 :] = [f"{len(checked) - MOST_MANIFESTS + 1} more"]
    candidates = tuple(_candidate(need, gap) for need in gap.needs if not need.unknown)
    return LibraryQuestion(_describe(gap), tuple(checked), candidates[:MOST_NAMED])


def _describe(gap: MissingPackages) -> str:
    if not gap.command:
        return f"Importing {gap.module} has failed {gap.failures} times, and the project declares no package for it."
    known = [need for need in gap.needs if not need.unknown]
    unknown = [one_line(need.package.name, 100) for need in gap.needs if need.unknown]
    sentences = [f"The agent is about to run `{one_line(gap.command, 160)}`."]
    if known:
        sentences.append(f"That installs {names(known)}, which the project does not declare.")
    if unknown:
        sentences.append(f"It installs {listed(unknown)}, which cannot be checked before it runs.")
    return " ".join(sentences)


def _candidate(need: NeededPackage, gap: MissingPackages) -> Candidate:
    ecosystem, name = need.package.ecosystem, one_line(need.package.name, 100)
    if need.manifest:
        origin = f"added to {one_line(need.manifest, 60)} since launch"
    elif gap.command:
        origin = "that the agent chose"
    else:
        origin = f"whose name fits `{gap.module}`; not checked online"
    return Candidate(name, f"{ecosystem} package {origin}", f"{need.verb or INSTALL_VERBS[ecosystem]} {name}")


def names(needs: Sequence[NeededPackage]) -> str:
    return listed([one_line(need.package.name, 100) for need in needs], MOST_NAMED)


def approval(gap: MissingPackages) -> str:
    """A waiting call needs no words: it runs."""
    return "" if gap.command else f"You may install {names(gap.needs)} and add it to the project's dependencies."


def denial(needs: Sequence[NeededPackage], instead: Sequence[str] = ()) -> str:
    known = [need for need in needs if not need.unknown]
    manifests = list(dict.fromkeys(one_line(need.manifest, 80) for need in known if need.manifest))
    sentences = []
    if known:
        sentences.append(f"Do not install {names(known)}.")
    elif needs:
        sentences.append("Do not run that install.")
    if manifests:
        sentences.append(f"Take what you added out of {listed(manifests)}.")
    if instead:
        sentences.append(f"You may install and use {listed(instead, MOST_NAMED)}.")
    else:
        sentences.append("Do without: use the standard library and what the project already declares.")
    return " ".join(sentences)


def as_answer(command: Command, in_question: Collection[str]) -> LibraryAnswer | Direction | CommandRejected:
    """A `Direction` is for words that are more than names. In doubt, an answer approves nothing."""
    if isinstance(command, Direction):
        return _short_answer(command.text) or command
    if not isinstance(command, LibraryAnswer):
        return NO_ANSWER
    if command.choice is not LibraryChoice.OTHER:
        return command
    return _short_answer(" ".join(command.names)) or _typed_answer(command.names, in_question)


def _short_answer(text: str) -> LibraryAnswer | None:
    if is_yes(text):
        return LibraryAnswer(LibraryChoice.APPROVE)
    return LibraryAnswer(LibraryChoice.DECLINE) if is_no(text) else None


def _typed_answer(words: tuple[str, ...], in_question: Collection[str]) -> LibraryAnswer | Direction | CommandRejected:
    """The dialog sends whatever is typed as names."""
    text = " ".join(words)
    names = tuple(word for word in text.replace(",", " ").split() if word not in JOINERS)
    if not names or meaning_of(text) is not Meaning.DIRECTION:
        return NO_ANSWER
    if any(_is_talk(name) and loose_name(name) not in in_question for name in names):
        return Direction(text)
    # "axe pandas" is two names as well.
    is_mixed = len({loose_name(name) in in_question for name in names}) > 1
    return UNCLEAR if is_mixed else LibraryAnswer(LibraryChoice.OTHER, names)


def _is_talk(word: str) -> bool:
    return bool(TALK.fullmatch(word.lower()) or REFUSAL.search(word.lower()))
