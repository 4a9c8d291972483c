"""What a session has used: tokens, dollars and context. Each `Usage` arrives with its price, so none is known here."""

from collections import defaultdict

from supervisor.core.events import MAIN, Usage
from supervisor.core.recent import Recent
from supervisor.core.text import one_line

UNNAMED_MODEL = "an unnamed model"
MOST_MODELS = 50


class Spend:
    """Adds up the replies of the main agent and its subagents. A reply that is reported again counts once."""

    def __init__(self) -> None:
        self.tokens = 0
        self.replies = 0
        self.cost_usd: float | None = None
        """Of the replies that have a price. None until one has."""
        self.recalled_usd = 0.0
        """The part that was spent before this launch, in a conversation that it resumed."""
        self.subagents_usd = 0.0
        self.usd_by_model: dict[str, float] = defaultdict(float)
        self.usd_at_progress = 0.0
        """The cost at the last progress or direction."""
        self.unpriced_models: tuple[str, ...] = ()
        self.context_tokens: int | None = None
        self.context_limit: int | None = None
        self._counted: Recent[str, tuple[int, float]] = Recent(1000)

    @property
    def launch_usd(self) -> float:
        return (self.cost_usd or 0.0) - self.recalled_usd

    def add(self, usage: Usage) -> None:
        self.replies += usage.message_id not in self._counted and not usage.is_recalled
        tokens_before, usd_before = self._counted.get(usage.message_id, (0, 0.0))
        self.tokens += usage.tokens - tokens_before
        if usage.message_id:
            self._counted[usage.message_id] = usage.tokens, usage.cost_usd or usd_before
        model = one_line(usage.model, 60) or UNNAMED_MODEL
        if usage.cost_usd is not None:
            self._add_dollars(usage, model, usage.cost_usd - usd_before)
        elif (usage.tokens or usage.prompt_tokens or usage.is_recalled) and model not in self.unpriced_models:
            self.unpriced_models = (*self.unpriced_models, model)[:MOST_MODELS]
        if usage.actor == MAIN and usage.prompt_tokens and not usage.is_sum:
            self.context_tokens = usage.prompt_tokens + usage.output_tokens
            self.context_limit = usage.context_limit

    def note_progress(self) -> None:
        self.usd_at_progress = self.cost_usd or 0.0

    def in_a_line(self) -> str:
        """For a stuck report. Empty where the cost is not known."""
        if self.cost_usd is None:
            return ""
        is_partial = bool(self.unpriced_models)
        lately, in_all = dollars(self.cost_usd - self.usd_at_progress, is_partial), dollars(self.cost_usd, is_partial)
        return in_all if lately == in_all else f"{lately} since the last progress, {in_all} in all"

    def forget_context(self) -> None:
        """Its size after a compaction is not known until the next reply."""
        self.context_tokens = None

    def _add_dollars(self, usage: Usage, model: str, usd: float) -> None:
        self.cost_usd = round((self.cost_usd or 0.0) + usd, 9)
        if usage.is_recalled:
            self.recalled_usd += usd
            self.usd_at_progress += usd
            return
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
    """ "$1.20"; "$1.20+" where some replies have no price; "?" where none has."""
    if usd is None:
        return "?"
    if is_partial:
        return f"${usd:,.2f}+" if usd >= 0.005 else "?"
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"
