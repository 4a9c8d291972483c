"""The library question, and the words in which its answer reaches the agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from supervisor.core.library.formats import ecosystem_of
from supervisor.core.library.needs import Need
from supervisor.core.library.packages import Ecosystem
from supervisor.core.text import listed, one_line
from supervisor.core.verdicts import Candidate, LibraryQuestion

MOST_CANDIDATES = 5
MOST_NAMED = 40
MOST_MANIFESTS = 6
INSTALL_VERBS: Mapping[Ecosystem, str] = {
    Ecosystem.PYTHON: "pip install",
    Ecosystem.NODE: "npm install",
    Ecosystem.GO: "go get",
    Ecosystem.RUST: "cargo add",
    Ecosystem.RUBY: "bundle add",
}


@dataclass(frozen=True, slots=True)
class Gap:
    needs: tuple[Need, ...]
    command: str = ""
    """The call that waits. Without one, the gap is a failed import."""
    module: str = ""
    failures: int = 0

    @property
    def summary(self) -> str:
        return one_line(f"library needed: {listed([need.package.name for need in self.needs], 3)}", 100)


def question_for(gap: Gap, manifests: Sequence[str]) -> LibraryQuestion:
    ecosystems = {need.package.ecosystem for need in gap.needs}
    checked = [one_line(path, 80) for path in manifests if ecosystem_of(path) in ecosystems]
    checked = checked or [one_line(path, 80) for path in manifests]
    if len(checked) > MOST_MANIFESTS:
        checked[MOST_MANIFESTS - 1 :] = [f"{len(checked) - MOST_MANIFESTS + 1} more"]
    candidates = tuple(_candidate(need, gap) for need in gap.needs if not need.unknown)
    return LibraryQuestion(_describe(gap), tuple(checked), candidates[:MOST_CANDIDATES])


def _describe(gap: Gap) -> str:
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


def _candidate(need: Need, gap: Gap) -> Candidate:
    ecosystem, name = need.package.ecosystem, one_line(need.package.name, 100)
    if need.manifest:
        origin = f"added to {one_line(need.manifest, 60)} since launch"
    else:
        origin = "that the agent chose" if gap.command else f"whose name fits `{gap.module}`; not checked online"
    return Candidate(name, f"{ecosystem} package {origin}", f"{need.verb or INSTALL_VERBS[ecosystem]} {name}")


def names(needs: Sequence[Need]) -> str:
    return listed([one_line(need.package.name, 100) for need in needs], MOST_NAMED)


def approval(gap: Gap) -> str:
    """A waiting call needs no words: it runs."""
    return "" if gap.command else f"You may install {names(gap.needs)} and add it to the project's dependencies."


def denial(needs: Sequence[Need], instead: Sequence[str] = ()) -> str:
    known = [need for need in needs if not need.unknown]
    manifests = list(dict.fromkeys(one_line(need.manifest, 80) for need in known if need.manifest))
    sentences = [f"Do not install {names(known)}." if known else "Do not run that install."] if needs else []
    if manifests:
        sentences.append(f"Take what you added out of {listed(manifests)}.")
    if instead:
        sentences.append(f"You may install and use {listed(instead, MOST_NAMED)}.")
    else:
        sentences.append("Do without: use the standard library and what the project already declares.")
    return " ".join(sentences)
