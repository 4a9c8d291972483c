"""What a session has used: tokens, dollars and context. Each `Usage` arrives with its price, so none is known here."""

from collections import defaultdict
from functools import lru_cache

from supervisor.core.events import MAIN, Usage, UsageKind
from supervisor.core.recent import Recent
from supervisor.core.text import one_line

UNNAMED_MODEL = "an unnamed model"
UNLOGGED = "requests that the agent does not log"
MOST_MODELS = 50
ROUNDING_USD = 1e-6


@lru_cache(maxsize=MOST_MODELS)
def model_name(model: str) -> str:
    return one_line(model, 60) or UNNAMED_MODEL


def is_unpriced(usage: Usage) -> bool:
    return usage.cost_usd is None and bool(usage.tokens or usage.prompt_tokens)


class Gaps:
    """Remembers what the cost is known to leave out, and takes each such request to cost as much as the last reply."""

    def __init__(self) -> None:
        self.late: list[tuple[Usage, float]] = []
        """The replies that the log may yet show, each with its estimate."""
        self._unlogged: dict[str, float] = defaultdict(float)
        """The estimate for each kind of request in this conversation, which the agent's own total may yet cover."""
        self._lasting: dict[str, float] = defaultdict(float)
        self._last_reply_usd: Recent[str, float] = Recent()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self._lasting, *self._unlogged, *(usage.missing for usage, _ in self.late)]))

    @property
    def estimate_usd(self) -> float:
        return sum([*self._lasting.values(), *self._unlogged.values(), *(usd for _, usd in self.late)])

    def follow(self, usage: Usage, is_new: bool) -> None:
        if usage.missing and is_new:
            self._add(usage)
        if usage.kind is UsageKind.REPLY and usage.tokens and not usage.is_recalled:
            self._last_reply_usd[usage.actor] = usage.cost_usd or 0.0
            if is_new and (awaited := [each for each in self.late if each[0].actor == usage.actor]):
                self.late.remove(awaited[0])

    def keep_for_good(self) -> None:
        """The conversation is over, and no total will cover these."""
        for name, usd in [*self._unlogged.items(), *((usage.missing, usd) for usage, usd in self.late)]:
            self._lasting[name] += usd
        self.close()

    def close(self) -> None:
        self._unlogged.clear()
        self.late.clear()

    def _add(self, usage: Usage) -> None:
        usd = self._last_reply_usd.get(usage.actor) or self._last_reply_usd.get(MAIN, 0.0)
        if usage.is_recalled:
            self._lasting.setdefault(usage.missing, 0.0)
        elif usage.is_opinion:
            self._lasting[usage.missing] += usd
        elif usage.kind is UsageKind.LATE:
            self.late.append((usage, usd))
        else:
            self._unlogged[usage.missing] += usd


class Spend:
    """Adds up the requests of the main agent and its subagents. One that is reported again counts once."""

    def __init__(self) -> None:
        self.tokens = 0
        self.replies = 0
        self.cost_usd: float | None = None
        """Of the requests that have a price. None until one has."""
        self.recalled_usd = 0.0
        """The part that was spent before this launch, in a conversation that it resumed."""
        self.subagents_usd = 0.0
        self.usd_by_model: dict[str, float] = defaultdict(float)
        self.usd_at_progress = 0.0
        """The cost at the last progress or direction."""
        self.unpriced_models: tuple[str, ...] = ()
        self.gaps = Gaps()
        self.model = ""
        """The main agent's last reply came from this one."""
        self.context_tokens: int | None = None
        self.context_limit: int | None = None
        self._reported_limit: int | None = None
        self._usd_outside_conversation = 0.0
        """This was spent on earlier conversations and on second opinions."""
        self._counted: Recent[str, tuple[int, float]] = Recent(1000)

    @property
    def launch_usd(self) -> float:
        return (self.cost_usd or 0.0) - self.recalled_usd

    @property
    def is_partial(self) -> bool:
        return bool(self.unpriced_models or self.gaps.names)

    def add(self, usage: Usage) -> None:
        if usage.kind is UsageKind.TOTAL:
            self._take_total(usage)
            return
        is_new = usage.message_id not in self._counted
        self.replies += is_new and usage.kind is UsageKind.REPLY and not usage.is_recalled
        self.gaps.follow(usage, is_new)
        tokens_before, usd_before = self._counted.get(usage.message_id, (0, 0.0))
        self.tokens += usage.tokens - tokens_before
        if usage.message_id:
            self._counted[usage.message_id] = usage.tokens, usage.cost_usd or usd_before
        if usage.cost_usd is not None:
            self._add_dollars(usage, model_name(usage.model), usage.cost_usd - usd_before)
        elif is_unpriced(usage) or (usage.is_recalled and usage.model):
            self.unpriced_models = tuple(dict.fromkeys([*self.unpriced_models, model_name(usage.model)]))[:MOST_MODELS]
        if usage.actor == MAIN:
            self._measure_context(usage)
        if usage.actor == MAIN and usage.kind is UsageKind.REPLY and usage.prompt_tokens and usage.model:
            self.model = usage.model

    def begin_conversation(self) -> None:
        self._usd_outside_conversation = self.launch_usd
        self.gaps.keep_for_good()

    def note_progress(self) -> None:
        self.usd_at_progress = self.cost_usd or 0.0

    def forget_context(self) -> None:
        """Its size after a compaction is not known until the next reply."""
        self.context_tokens = None

    def _take_total(self, total: Usage) -> None:
        """A total below our own sum cannot cover the whole conversation, and is passed over."""
        rest = (total.cost_usd or 0.0) - (self.launch_usd - self._usd_outside_conversation)
        if not total.cost_usd or rest < -ROUNDING_USD or self.unpriced_models:
            return
        self.gaps.close()
        if rest > ROUNDING_USD:
            self._add_dollars(total, UNLOGGED, rest)

    def _measure_context(self, usage: Usage) -> None:
        """A window that the agent reports by itself beats the one that the price list gives a reply's model."""
        if usage.kind is UsageKind.SIDE and usage.context_limit and not usage.model:
            self.context_limit = self._reported_limit = usage.context_limit
        elif usage.kind is UsageKind.REPLY and usage.prompt_tokens and not usage.is_sum:
            self.context_tokens = usage.prompt_tokens + usage.output_tokens
            self.context_limit = self._reported_limit or usage.context_limit

    def _add_dollars(self, usage: Usage, model: str, usd: float) -> None:
        self.cost_usd = round((self.cost_usd or 0.0) + usd, 9)
        if usage.is_recalled:
            self.recalled_usd += usd
            self.usd_at_progress += usd
            return
        if usage.is_opinion:
            self._usd_outside_conversation += usd
        if usage.actor != MAIN:
            self.subagents_usd += usd
        if model in self.usd_by_model or len(self.usd_by_model) < MOST_MODELS:
            self.usd_by_model[model] += usd


def working_time(seconds: float) -> str:
    """ "45 s", "2 min 30 s", "1 h 30 min"."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "min"), (rest if seconds < 600 else 0, "s")]
    return " ".join(f"{number:,} {unit}" for number, unit in parts if number) or "0 s"


def dollars(usd: float | None, is_partial: bool = False) -> str:
    """ "$1.20"; "$1.20+" where something is known to be missing; "?" where all of it is."""
    if usd is None:
        return "?"
    if is_partial:
        return f"${usd:,.2f}+" if usd >= 0.005 else "?"
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"
