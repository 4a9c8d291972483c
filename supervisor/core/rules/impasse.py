"""The impasse score: from 0 to 100, how stuck the last turns look."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from supervisor.core.analysis.fingerprint import fingerprint
from supervisor.core.analysis.prose import Wording, wording_of
from supervisor.core.analysis.runners import scan
from supervisor.core.analysis.step import StepActivity
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import Direction, Event, Prose, Stop, UserMessage
from supervisor.core.hold import Ending
from supervisor.core.intent import Meaning, is_complaint, meaning_of
from supervisor.core.limits import ImpasseLimits, Limits
from supervisor.core.patterns import pattern
from supervisor.core.rules.base import Rule, RuleContext
from supervisor.core.status import FEWEST_TURNS, ImpasseScore, Status
from supervisor.core.text import one_line, without_escapes
from supervisor.core.verdicts import Hold, HoldKind, Impasse, Remark, TurnKind, Verdict

READ_PER_TURN = 8000


class Weight(NamedTuple):
    """What one sign adds to the score: `each` for every time past the first `free`, and at most `most`."""

    free: int
    each: int
    most: int
    reason: str
    once: str = ""
    """This is the reason for a single time, where the usual one would claim a pattern."""

    def reason_for(self, times: int) -> str:
        return self.once if times == 1 and self.once else self.reason.format(times)


WEIGHTS = {
    "apology": Weight(0, 17, 100, "Apology loop detected ({} occurrences)", "Apologised once"),
    "retry": Weight(1, 10, 50, "Keeps saying that it will try again ({} occurrences)"),
    "giving_up": Weight(0, 17, 60, "Sliding into giving up ({} in window)", "Spoke of giving up once"),
    "setback": Weight(1, 6, 24, "Keeps saying that it still fails ({} occurrences)"),
    "phrase": Weight(2, 8, 24, "Repeated phrase ({} times)"),
    "reply": Weight(2, 15, 56, "The same reply, word for word ({} times)"),
    "babble": Weight(0, 31, 100, "Repeats a few words without end ({} in window)", "Repeated a few words without end"),
    "false_claim": Weight(
        0, 12, 96, "Claims success while the check fails ({} in window)", "Claimed success once while the check failed"
    ),
    "failure": Weight(1, 18, 80, "The same failure keeps coming ({} times)"),
    "reread": Weight(1, 10, 70, "High frequency of file reads ({} in window)"),
    "redone": Weight(1, 14, 84, "Identical calls with identical results ({} in window)"),
    "undone": Weight(0, 12, 36, "Edits go back and forth ({} undone)", "Undid one edit"),
}

# "Assistant:", "**User**:", "[tool]"
SPEAKER = pattern(
    r"(?im)^[#*\[ ]{0,4}(?:(user|human|system|tool)|assistant|agent|ai|claude|model)(?:\*{0,2}:\*{0,2}|\]:?)"
)
# Where plain text is split into turns: at paragraphs if it has enough, else at lines, else at sentences.
BREAKS = (pattern(r"\n[ \t\r]{0,80}\n"), pattern(r"\n"), pattern(r"(?<=[.!?]) "))
# "read_file(app.py)", "Reading file app.py"
FILE_READ = pattern(r"(?i)\b(?:read_file|view_file|read\(|reading (?:the )?file)")


class _Reply(NamedTuple):
    """One turn in the window."""

    signs: tuple[str, ...] = ()
    wording: Wording | None = None
    attempts: int = 0
    has_calls: bool = False


NOTHING_SAID = _Reply()


class ImpasseRule(Rule):
    """Adds up weak signs over the last turns: apologies, repeated phrases, giving up, re-reading and repeated calls.

    It alerts once an episode, and holds only above its highest limit. What another rule holds scores 80 or more.
    """

    name = "impasse"
    hears = (Prose, Stop, UserMessage, Direction)

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._window: deque[_Reply] = deque(maxlen=limits.impasse.lookback)
        self._said = NOTHING_SAID
        self._in_episode = False
        self._user_is_here = False
        self._patience = 1
        self._held_for, self._turns_since_hold = "", 0

    def on_event(self, event: Event, context: RuleContext) -> Iterable[Verdict]:
        if isinstance(event, Prose):
            return self._hear(wording_of(event.text), context)
        if isinstance(event, Stop):
            return self._add(self._said, context)
        if isinstance(event, UserMessage | Direction) and meaning_of(event.text) is Meaning.DIRECTION:
            # "Still broken" gives no direction, so the score stands. But there is nobody to call back.
            self._user_is_here = is_complaint(event.text)
            if not self._user_is_here:
                self.reset()
        return ()

    def on_turn(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Verdict]:
        if turn.kind is TurnKind.PROGRESS:
            self.reset()
        elif turn.landed_work and not any(each.attempts > 1 for each in context.failures.open):
            self._held_for = ""
        attempts = max((each.attempts for each in turn.failures), default=0)
        reply = _Reply(self._said.signs + _signs_in(turn), self._said.wording, attempts, has_calls=True)
        return self._add(reply, context)

    def on_release(self, hold: Hold, ending: Ending) -> None:
        if hold.kind is HoldKind.BUDGET:
            return
        self.reset()
        self._patience = 2 if ending is Ending.KEEP_GOING else 1

    def reset(self) -> None:
        self._window.clear()
        self._held_for, self._patience = "", 1

    def note_hold(self, hold: Hold) -> None:
        """Another rule holds, or would. That stands until work resolves it or it leaves the window."""
        self._held_for, self._turns_since_hold = hold.summary, 0

    def score(self) -> ImpasseScore:
        signs = _counted(self._replies(), most_each=1)
        return _score(signs, len(self._window), self.limits.impasse, self._held_for)

    def contribute(self, status: Status, context: RuleContext) -> Status:
        score = self.score()
        if score.score < status.impasse_score:
            return status
        return replace(status, impasse_score=score.score, impasse_reasons=score.reasons)

    def _replies(self) -> list[_Reply]:
        return [*self._window, self._said] if self._said.wording else list(self._window)

    def _hear(self, wording: Wording, context: RuleContext) -> Iterable[Verdict]:
        failing = context.failures.failing_test() if "all_pass" in wording.kinds else None
        if self._said.wording:
            self._window.append(self._said)
        self._said = _Reply(("false_claim",) if failing else (), wording)
        if failing:
            yield Remark(f"says that the tests pass, but {failing.failure.name} failed when last run", warning=True)

    def _add(self, reply: _Reply, context: RuleContext) -> Iterable[Verdict]:
        limits = self.limits.impasse
        self._window.append(reply)
        self._said = NOTHING_SAID
        self._turns_since_hold += 1
        if self._turns_since_hold >= limits.lookback:
            self._held_for = ""
        points = sum(_points(_counted(self._window, most_each=1)).values())
        began = not self._in_episode and points >= limits.alert_at
        self._in_episode = began or (self._in_episode and points * 2 >= limits.alert_at)
        is_due = points > limits.hold_above * self._patience and limits.hold_above < 100
        if not (began or is_due) or self._held_for:
            return ()
        score = self.score()
        report = context.report("impasse", f"{_in_plain_words(score.reasons)}.")
        if is_due and not self._user_is_here:
            return [Hold(self.name, f"impasse score {score.score}: {score.reasons[0]}", report)]
        return [Impasse(score.score, score.reasons, report)] if began else ()


def score_text(text: str, limits: Limits) -> ImpasseScore:
    """Text with no structure is scored on its wording and on the errors in it."""
    lookback = limits.impasse.lookback
    turns = _turns_in(without_escapes(text[-lookback * READ_PER_TURN :]))[-lookback:]
    if len(turns) < FEWEST_TURNS:
        return ImpasseScore()
    signs = _counted([_Reply(wording=wording_of(turn)) for turn in turns], most_each=10)
    findings = map(scan, turns)
    errors = Counter(error for each in findings for error in set(map(fingerprint, each.tests or each.errors)))
    signs["failure"] = max(errors.values(), default=0)
    signs["reread"] = sum(len(FILE_READ.findall(turn)) for turn in turns) // 2
    return _score(signs, len(turns), limits.impasse)


def _turns_in(text: str) -> list[str]:
    if len(parts := SPEAKER.split(text)) > 1:
        return [reply for other, reply in zip(parts[1::2], parts[2::2], strict=True) if other is None] or parts[:1]
    splits = ([piece for piece in each.split(text) if piece.strip()] for each in BREAKS)
    return next((pieces for pieces in splits if len(pieces) >= FEWEST_TURNS), [])


def _signs_in(turn: TurnAnalysis) -> tuple[str, ...]:
    if any(change.returned for change in turn.changes):
        return ("undone",)
    if turn.kind is not TurnKind.STALLED or any(step.is_new or step.failure or step.passes for step in turn.steps):
        return ()
    return ("reread",) if all(step.activity is StepActivity.LOOK for step in turn.steps) else ("redone",)


def _counted(replies: Sequence[_Reply], most_each: int) -> dict[str, int]:
    counts: dict[str, int] = {}
    sentences: list[str] = []
    most_attempts = 0
    for signs, wording, attempts, _ in replies:
        for sign in signs:
            counts[sign] = counts.get(sign, 0) + 1
        if wording:
            sentences += wording.sentences
            for kind in set(wording.kinds):
                counts[kind] = counts.get(kind, 0) + min(wording.kinds.count(kind), most_each)
        if attempts > most_attempts:
            most_attempts = attempts
    counts["failure"] = most_attempts
    if len(set(sentences)) < len(sentences):
        counts["phrase"] = max(Counter(sentences).values())
        # Beside real work, a stock reply is only a habit.
        chat = Counter(_replies_since_a_call(replies))
        counts["reply"] = next((times for times in chat.values() if times * 2 > chat.total()), 0)
    return counts


def _replies_since_a_call(replies: Sequence[_Reply]) -> Iterator[str]:
    for reply in reversed(replies):
        if reply.has_calls:
            return
        if reply.wording:
            yield reply.wording.whole


def _points(signs: dict[str, int]) -> dict[str, int]:
    """Gives the points for each reason."""
    points = {}
    for sign, times in signs.items():
        weight = WEIGHTS.get(sign)
        if weight and times > weight.free:
            points[weight.reason_for(times)] = min((times - weight.free) * weight.each, weight.most)
    return points


def _score(signs: dict[str, int], turns: int, limits: ImpasseLimits, held_for: str = "") -> ImpasseScore:
    points = _points(signs)
    score = min(sum(points.values()), 100)
    reasons = tuple(sorted(points, key=lambda reason: -points[reason]))
    if held_for:
        return ImpasseScore.of(max(score, limits.escalate_at), (held_for, *reasons), turns, limits)
    return ImpasseScore.of(score, reasons, turns, limits)


def _in_plain_words(reasons: Sequence[str]) -> str:
    return one_line("; ".join(reasons[:3]).replace(" in window)", " times)").replace(" occurrences)", " times)"), 200)
