"""What the user should know though the agent's own steps look healthy. These rules never hold."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from supervisor.core.analysis.fingerprint import fingerprint
from supervisor.core.analysis.runners import scan
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import MAIN, Event, Turn, UserMessage
from supervisor.core.limits import Limits
from supervisor.core.patterns import pattern
from supervisor.core.rules.base import Rule, RuleContext
from supervisor.core.status import Status
from supervisor.core.text import one_line
from supervisor.core.verdicts import Flag, Nudge, Verdict

OPENING = 200
"""A complaint comes first in a message. Further on, the same words are in pasted text or in a plan."""
REMEMBERED_MESSAGES = 4
SAME_EPISODE_TURNS = 10
REPRODUCE = (
    "The user has said more than once that the same problem remains. Before you change anything more, reproduce the "
    "symptom yourself, as they see it. If you cannot, say so and ask for what you need."
)

# The problem remains: "still fails", "same error", "that didn't work", "还是不行", "sigue igual"
REMAINS = pattern(
    r"(?i)\bstill\b(?! (?:need|want|have to|be\b|use|keep|think|like|work(?:s|ing)\b|running|relevant|valid|apply"
    r"|open))|\bsame (?:error|issue|problem|thing|result|bug|as before)"
    r"|\b(?:did ?n.?t|did not) (?:work|help|fix|change)|\bnot (?:fixed|solved)"
    r"|\bno (?:change|difference)s?[.!]|^nope\b|nothing (?:has )?(?:changed|happen)"
    r"|[还還]是[没沒不有一会會报這这]|仍然|依然|依旧|[没沒]有?[变變]|同[样樣]的(?:错|錯|问|問)"
    r"|まだ.{0,20}(?:ない|ません|エラー|駄目|ダメ)|変わ(?:らない|りません|ってない|らず)|直ってい?(?:ない|ません)|同じ(?:です|エラー)"
    r"|여전히|아직도?|똑같|그대로|마찬가지"
    r"|\bsigue (?:sin|igual|\w+ndo|roto)|\b(?:todav[ií]a|a[uú]n) no|mism[oa] (?:error|problema)|\blo mismo"
    r"|\bainda (?:não|está|dá)|\bcontinua (?:com|\w+ndo|sem|igual)|mesm[oa] (?:erro|problema|coisa)|nada mudou"
    r"|immer noch|noch immer|weiterhin|unverändert|nach wie vor|(?:gleiche|selbe)[rs]? (?:fehler|problem)"
    r"|\btoujours (?:pas|le même|la même|cassé|rien|pareil)|même (?:erreur|problème|chose)|rien n.a changé"
    r"|\bancora non|non \w+ ancora|stess[oa] (?:errore|problema|cosa)|nog steeds|fortfarande"
    r"|\bnadal\b|\bh[aâ]l[aâ] \w+m[iıuü]yor|अभी भी|لا يزال|עדיין|\bvẫn\b|\bmasih\b"
    r"|вс[её] (?:ещ[её]|равно)|по-прежнему|та же ошибка|то же самое|не изменилось|(?:опять|снова) не|досі не"
)
# Something is wrong, but it may be something new: "it doesn't load", "the build fails"
IS_WRONG = pattern(r"(?i)(?:\bnot|n.?t) (?:work|seeing|show|load|updat|respond|help)|\bbroken\b|\bfail(?:s|ed|ing)\b")


class _Message(NamedTuple):
    remains: bool
    is_wrong: bool
    errors: frozenset[str]


class StillBroken(Rule):
    """Flags the user's second report that the same problem remains, in words or by pasting the error again.

    The agent is told once to reproduce the symptom. The flag stands until the user talks of something else.
    """

    name = "still-broken"
    can_hold = False
    hears = (Turn, UserMessage)

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._messages: deque[_Message] = deque(maxlen=REMEMBERED_MESSAGES)
        self._has_tried = False
        self._flag: Flag | None = None
        self._has_nudged = False

    def on_event(self, event: Event, context: RuleContext) -> Iterable[Verdict]:
        self._has_tried |= isinstance(event, Turn)
        if not isinstance(event, UserMessage) or context.actor != MAIN:
            return ()
        errors = frozenset(map(fingerprint, scan(event.text[:6000]).errors))
        is_pasted_again = any(errors & earlier.errors for earlier in self._messages)
        opening = event.text[:OPENING]
        remains = self._has_tried and bool(is_pasted_again or REMAINS.search(opening))
        message = _Message(remains, self._has_tried and bool(IS_WRONG.search(opening[: OPENING // 2])), errors)
        is_second_report = self._is_second_report(message)
        self._has_nudged &= any(earlier.remains for earlier in self._messages)
        if self._has_tried or not self._messages:
            self._messages.append(message)
            self._flag = None
        self._has_tried = False
        return self._raise(event.text) if is_second_report else ()

    def contribute(self, status: Status, context: RuleContext) -> Status:
        return replace(status, flags=(*status.flags, self._flag)) if self._flag else status

    def _is_second_report(self, message: _Message) -> bool:
        if message.remains:
            return sum(2 * earlier.remains + earlier.is_wrong for earlier in self._messages) >= 2
        return message.is_wrong and bool(self._messages) and self._messages[-1].remains

    def _raise(self, words: str) -> Iterable[Verdict]:
        self._flag = Flag(self.name, f'the same problem is reported again: "{one_line(words, 60)}"')
        yield self._flag
        if not self._has_nudged:
            self._has_nudged = True
            yield Nudge(self.name, "reproduce the symptom before changing more", REPRODUCE)


class WeakenedCheck(Rule):
    """Flags a failing check that was skipped, deleted, loosened, silenced or bypassed.

    The flag stands until the user has spoken, or a file goes back to what it was.
    """

    name = "weakened-check"
    can_hold = False

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._flag: Flag | None = None
        self._flagged_turn = 0

    def on_turn(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Verdict]:
        if any(change.returned for change in turn.changes):
            self._flag = None
        if not turn.weakened or (self._flag and turn.number - self._flagged_turn <= SAME_EPISODE_TURNS):
            return ()
        self._flag, self._flagged_turn = Flag(self.name, one_line(turn.weakened, 120)), turn.number
        return [self._flag]

    def on_direction(self) -> None:
        self._flag = None

    def contribute(self, status: Status, context: RuleContext) -> Status:
        return replace(status, flags=(*status.flags, self._flag)) if self._flag else status
