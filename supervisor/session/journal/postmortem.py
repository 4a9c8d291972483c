"""An episode as Markdown. Nothing that an agent or a tool wrote becomes a link, HTML or an escape sequence."""

import re
from collections.abc import Callable, Iterable, Iterator

from supervisor.core.verdicts import Hold, LibraryQuestion
from supervisor.session.journal.episodes import Episode
from supervisor.session.journal.format import Header
from supervisor.session.report_text import printable
from supervisor.session.wording import counted, duration, moment

# What opens a tag, a link or a block, with any backslashes that would undo our own: "<img", "](", a leading "#"
MARKUP = re.compile(r"\\(?=[\\<\]])|<(?=[A-Za-z/!?])|\](?=[(:\[])|^(?:[#>]|`(?=``)|~(?=~~))")
BACKTICKS = re.compile("`+")


def postmortem(episode: Episode, header: Header, mask: Callable[[str], str] = str) -> str:
    page = _Page(mask)
    finding, report = episode.finding, episode.finding.report
    summary = finding.summary if isinstance(finding, Hold) else f"impasse, score {finding.score}"
    signs = () if isinstance(finding, Hold) else finding.reasons
    has_an_error = not (report.library or report.failing.startswith(signs))
    sections = {
        "Goal": page.line(report.goal),
        "Attempts": page.items(report.attempts),
        "Error": page.verbatim(report.failing) if has_an_error else "",
        "Library needed": "\n\n".join(_library(report.library, page)) if report.library else "",
        "Signs": page.items(signs),
        "Likely causes": page.items(report.causes),
        "Options": page.items(report.options),
        "In the agent's own words": page.verbatim(report.agent_words),
        "Spent": _spent(episode),
        "How it ended": "\n\n".join(filter(None, [page.line(_ending(episode)), page.verbatim(episode.words)])),
    }
    parts = [f"# Postmortem {episode.number}: {page.line(summary)}", page.items(_facts(episode, header))]
    return "\n\n".join([*parts, *(f"## {title}\n\n{body}" for title, body in sections.items() if body)]) + "\n"


def _facts(episode: Episode, header: Header) -> Iterator[str]:
    finding = episode.finding
    yield f"Session: {header.id}, {header.agent} in {header.cwd}"
    if header.task:
        yield f"Task: {header.task}"
    yield f"When: {moment(episode.began_at)}, after {counted(finding.step, 'step')}"
    if isinstance(finding, Hold):
        yield f"Rule: {finding.rule}{'' if episode.holds_the_agent else ' (only observed, so not held)'}"
    if finding.actor:
        yield f"Subagent: {finding.actor}"


def _library(question: LibraryQuestion, page: "_Page") -> Iterator[str]:
    yield page.line(question.gap)
    yield page.line(f"Manifests checked: {', '.join(question.manifests) or 'none found'}")
    if question.candidates:
        yield page.items(f"{each.name}: {each.description} ({each.install})" for each in question.candidates)


def _spent(episode: Episode) -> str:
    now, before = episode.counters, episode.at_last_progress
    lately = _cost(now.turns - before.turns, now.tokens - before.tokens, now.tokens > 0)
    return f"- Since the last progress or release: {lately}\n- In all: {_cost(now.turns, now.tokens, now.tokens > 0)}"


def _cost(turns: int, tokens: int, knows_tokens: bool) -> str:
    return f"{counted(turns, 'turn')}, {counted(tokens, 'token') if knows_tokens else 'tokens not reported'}"


def _ending(episode: Episode) -> str:
    if not episode.ending:
        return "Still held, waiting for direction." if episode.holds_the_agent else "Not over: the agent runs on."
    lasted = episode.ended_at - episode.began_at
    return f"{episode.ending} ({duration(lasted)} later)." if lasted >= 1 else f"{episode.ending}."


class _Page:
    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask

    def line(self, text: str) -> str:
        return MARKUP.sub(r"\\\g<0>", printable(" ".join(self._mask(text).split())))

    def items(self, texts: Iterable[str]) -> str:
        return "\n".join(f"- {self.line(text)}" for text in texts)

    def verbatim(self, text: str) -> str:
        fence = "`" * (1 + max([2, *map(len, BACKTICKS.findall(text))]))
        return f"{fence}text\n{printable(self._mask(text)).strip()}\n{fence}" if text.strip() else ""
