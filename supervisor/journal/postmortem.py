"""Finds each hold and impasse in a session's rows, and tells it as Markdown.

Nothing that an agent or a tool wrote becomes a link, HTML or an escape sequence.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from supervisor.core.events import AgentAnswer, Command, NewConversation, UserMessage
from supervisor.core.spend import dollars
from supervisor.core.text import counted
from supervisor.core.verdicts import Flag, Hold, HoldKind, Impasse, Release, TurnKind, TurnVerdict
from supervisor.journal.format import Counters, Header, Journal, Row
from supervisor.text import printable
from supervisor.view.events import End, JournalGap, gap_notice
from supervisor.view.printing import duration, moment
from supervisor.view.report import Form, Section, item_text, report_text, sections

ENDED_BY = {
    "user": "was stopped by the user",
    "signal": "was stopped by a signal to supervise",
    "unattended": "was stopped by supervise (nobody was there to answer)",
}


@dataclass(slots=True)
class Episode:
    """Records one hold, or an impasse that led to none, with what it cost and how it ended."""

    number: int
    finding: Hold | Impasse
    began_at: float
    at_last_progress: Counters
    counters: Counters
    flags: list[Flag]
    """These were raised since the episode before, up to this one's end."""
    ending: str = ""
    """This is empty while the episode lasts."""
    words: str = ""
    """The user said these to end it."""
    source: str = ""
    """The answer came from there, if a person gave one."""
    ended_at: float = 0.0
    lost_events: int = 0
    """The journal lacks this many events from the time before it."""

    @property
    def holds_the_agent(self) -> bool:
        return isinstance(self.finding, Hold) and self.counters.held


class Episodes:
    """Follows a session's rows, and finds where each episode begins and ends."""

    def __init__(self) -> None:
        self.later_flags: list[Flag] = []
        """These belong to no episode yet."""
        self._count = self._lost_events = 0
        self._open: Episode | None = None
        self._at_last_progress = Counters()

    def follow(self, row: Row) -> list[Episode]:
        """Gives the episodes that this row begins, adds to or ends."""
        flags = [verdict for verdict in row.verdicts if isinstance(verdict, Flag)]
        self._lost_events += row.event.events if isinstance(row.event, JournalGap) else 0
        changed = [*self._end(row), *self._begin(row)]
        if flags and self._open:
            self._open.flags += flags
            changed.append(self._open)
        else:
            self.later_flags += flags
        if _made_progress(row) or _release(row) or isinstance(row.event, NewConversation):
            self._at_last_progress = row.counters
        return changed

    def _end(self, row: Row) -> Iterator[Episode]:
        if (episode := self._open) and (ending := _ending(episode, row)):
            release = _release(row)
            episode.ending = ending
            episode.words = release.words if release else ""
            if isinstance(row.event, Command):
                episode.source = row.event.source or "its own terminal"
            episode.ended_at = row.event.at
            self._open = None
            yield episode

    def _begin(self, row: Row) -> Iterator[Episode]:
        impasse = next((verdict for verdict in row.verdicts if isinstance(verdict, Impasse)), None)
        if not (finding := _hold(row) or impasse):
            return
        if self._open and isinstance(row.event, AgentAnswer):
            self._open.finding = finding
        elif self._open and not self._open.holds_the_agent:  # `_ending` has found it to be the same loop.
            if isinstance(finding, Hold) or isinstance(self._open.finding, Impasse):
                self._open.finding = finding
                self._open.began_at = row.event.at
                self._open.counters = row.counters
        elif not self._open:
            self._count += 1
            self._open = Episode(
                self._count, finding, row.event.at, self._at_last_progress, row.counters, self.later_flags
            )
            self._open.lost_events = self._lost_events
            self.later_flags = []
        yield self._open


def _ending(episode: Episode, row: Row) -> str:
    if isinstance(row.event, End):
        exited = ENDED_BY.get(row.event.ended_by, f"exited with status {row.event.exit_status}")
        held = f"No direction was given. The agent {exited} while it was held"
        return held if episode.holds_the_agent else f"The agent ran on, and {exited}"
    if episode.holds_the_agent:
        return f"Released: {release.summary}" if (release := _release(row)) else ""
    if hold := _hold(row):
        if isinstance(episode.finding, Impasse) and hold.kind is HoldKind.STUCK:
            return ""  # It is the same loop, and the hold takes its postmortem over.
        return "The agent ran on, and was held" if row.counters.held else "The agent ran on, and got stuck again"
    if isinstance(row.event, UserMessage | NewConversation):
        return "The user stepped in"
    return "The agent ran on, and made progress" if _made_progress(row) else ""


def _hold(row: Row) -> Hold | None:
    return next((verdict for verdict in row.verdicts if isinstance(verdict, Hold)), None)


def _release(row: Row) -> Release | None:
    return next((verdict for verdict in row.verdicts if isinstance(verdict, Release)), None)


def _made_progress(row: Row) -> bool:
    return any(isinstance(verdict, TurnVerdict) and verdict.kind is TurnKind.PROGRESS for verdict in row.verdicts)


# What opens a tag, a link or a block, with any backslashes that would undo our own: "<img", "](", a leading "#"
MARKUP = re.compile(r"\\(?=[\\<\]])|<(?=[A-Za-z/!?])|\](?=[(:\[])|^(?:[#>]|`(?=``)|~(?=~~))")
BACKTICKS = re.compile("`+")


def postmortem(episode: Episode, header: Header, mask: Callable[[str], str] = str) -> str:
    page = MarkdownPage(mask)
    finding = episode.finding
    signs: tuple[str, ...] = ()
    if isinstance(finding, Hold):
        summary, report = finding.summary, finding.report
    else:
        summary, signs = f"impasse, score {finding.score}", finding.reasons
        report = replace(finding.report, failing="")  # It only repeats the first few signs.
    bodies = {section.heading: page.section(section) for section in sections(report)} | {
        "Signs": page.items(signs),
        "Flags": _flags(episode.flags, page),
        "Spent": _spent(episode, page),
        "How it ended": f"{page.line(_how_it_ended(episode))}\n\n{page.verbatim(episode.words)}".strip(),
    }
    parts = [f"# Postmortem {episode.number}: {page.line(summary)}", page.items(_facts(episode, header))]
    parts += [f"## {heading}\n\n{body}" for heading, body in bodies.items() if body]
    return "\n\n".join(parts) + "\n"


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
    if episode.lost_events:
        yield f"Note: {gap_notice(episode.lost_events)}"


def _flags(flags: Iterable[Flag], page: "MarkdownPage") -> str:
    return page.items(f"Step {flag.step}, {flag.rule}: {flag.summary}" for flag in flags)


def _spent(episode: Episode, page: "MarkdownPage") -> str:
    now, before = episode.counters, episode.at_last_progress
    lines = [f"Since the last progress or release: {_used(before, now)}", f"In all: {_used(Counters(), now)}"]
    if left_out := (*now.unpriced_models, *now.uncounted):
        lines.append(f"Cost not known for: {', '.join(left_out)}")
    return page.items(lines)


def _used(before: Counters, now: Counters) -> str:
    parts = [counted(now.turns - before.turns, "turn")]
    parts.append(counted(now.tokens - before.tokens, "token") if now.tokens else "tokens not reported")
    if now.cost_usd is not None:
        parts.append(dollars(now.cost_usd - (before.cost_usd or 0.0), bool(now.unpriced_models or now.uncounted)))
    return ", ".join(parts)


def _how_it_ended(episode: Episode) -> str:
    if not episode.ending:
        return "Still held, waiting for direction." if episode.holds_the_agent else "Not over: the agent runs on."
    lasted = episode.ended_at - episode.began_at
    return f"{episode.ending} ({duration(lasted)} later)." if lasted >= 1 else f"{episode.ending}."


class MarkdownPage:
    """Turns untrusted text into Markdown that stays text."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask

    def line(self, text: str) -> str:
        return MARKUP.sub(r"\\\g<0>", printable(" ".join(self._mask(text).split())))

    def items(self, texts: Iterable[str]) -> str:
        return "\n".join(f"- {self.line(text)}" for text in texts)

    def section(self, section: Section) -> str:
        texts = [item_text(item) for item in section.items]
        match section.form:
            case Form.ERROR | Form.QUOTE:
                return self.verbatim("\n".join(texts))
            case Form.TEXT:
                return self.line(" ".join(texts))
            case Form.LIST | Form.CHOICES:
                return self.items(texts)

    def verbatim(self, text: str) -> str:
        fence = "`" * (1 + max([2, *map(len, BACKTICKS.findall(text))]))
        return f"{fence}text\n{printable(self._mask(text)).strip()}\n{fence}" if text.strip() else ""


WHY_CUT_OFF = "the supervisor was killed, or could write no more"


class Postmortems:
    """Writes a journal's postmortems anew. Unlike the stored ones, they can say that the journal was cut off."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._finder = Episodes()
        self._found: dict[int, Episode] = {}
        self._has_an_end = False

    @property
    def episodes(self) -> list[Episode]:
        return list(self._found.values())

    def follow(self, row: Row) -> None:
        for episode in self._finder.follow(row):
            self._found[episode.number] = episode
        self._has_an_end |= isinstance(row.event, End)

    def pages(self, is_live: bool, *, only_last: bool = False) -> list[str]:
        """Gives the pages for the rows that have been followed."""
        episodes, later_flags = self.episodes, self._finder.later_flags
        is_cut_off = not (self._has_an_end or is_live)
        if is_cut_off and episodes and not episodes[-1].ending:
            episodes[-1] = replace(episodes[-1], ending=f"Not known. The journal ends here: {WHY_CUT_OFF}")
        pages = [postmortem(episode, self._header) for episode in episodes]
        pages = pages or [_none_found(printable(self._header.id), is_cut_off)]
        if only_last:
            return pages[-1:]
        if later_flags:
            pages.append(f"# Flags with no hold after them\n\n{_flags(later_flags, MarkdownPage(str))}\n")
        return pages


def postmortems(journal: Journal, is_live: bool, *, only_last: bool = False) -> list[str]:
    """Reads a journal for its postmortems alone."""
    found = Postmortems(journal.header)
    for row in journal.rows():
        found.follow(row)
    return found.pages(is_live, only_last=only_last)


def stuck_reports(holds: list[Hold], mask: Callable[[str], str], *, only_last: bool = False) -> list[str]:
    """Gives each report of a transcript, where no hold was answered, as the dialog would have shown it."""
    page = MarkdownPage(mask)
    pages = [
        f"# Hold {number}, at step {hold.step}: {page.line(hold.summary)}\n\n"
        f"{page.verbatim(report_text(hold.report))}\n"
        for number, hold in enumerate(holds, 1)
    ]
    return (pages[-1:] if only_last else pages) or ["This transcript has no report: it would not have been held.\n"]


def _none_found(session_id: str, is_cut_off: bool) -> str:
    if is_cut_off:
        return f"The journal of session {session_id} has no hold and no impasse, but it ends early: {WHY_CUT_OFF}.\n"
    return f"Session {session_id} has no postmortem: it has had no hold and no impasse.\n"
