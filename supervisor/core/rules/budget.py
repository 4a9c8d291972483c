"""Ceilings on what a session costs and on how long it works."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from supervisor.core import events
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.hold import Ending
from supervisor.core.limits import BudgetLimits, Limits
from supervisor.core.recent import Recent
from supervisor.core.rules.base import Rule, RuleContext
from supervisor.core.spend import Spend, dollars, is_unpriced, model_name
from supervisor.core.status import Ceiling, CeilingKind, Status
from supervisor.core.text import counted, listed
from supervisor.core.verdicts import Hold, Report, TurnKind, Verdict

OPTIONS = (
    "Finish only the step that you are on, then stop and tell me what is done and what is left.",
    "Stop now, and tell me in a few lines what is done and what is left.",
)
BEFORE_A_MODEL_TURN = (events.UserMessage, events.MachinePrompt, events.SubagentStart, events.Compaction)
UNMEASURED = "unmeasured"
"""The trigger of a hold for spending that no ceiling can count."""
GOING_ON_UNMEASURED = "Keep going, or a direction, lets it run with no limit on those replies."
MOST_LATE_REPLIES = 1
"""While no reply has shown its tokens, so that there is nothing to estimate from."""


def limits_of(budget: BudgetLimits) -> dict[CeilingKind, float]:
    """In dollars or seconds. 0: off."""
    return {
        CeilingKind.COST: budget.max_cost,
        CeilingKind.COST_WITHOUT_PROGRESS: budget.max_cost_without_progress,
        CeilingKind.TIME: budget.max_minutes * 60,
    }


class Budget(Rule):
    """Holds before the next model turn once a ceiling is reached. However that hold ends, it grants the same again.

    Held: a reply that takes the cost past the ceiling, once its calls have run; a call during which the time runs out.
    Not held: a last reply that takes the cost past it. The work is done, and the next prompt is held instead.

    What is not logged counts at an estimate. What cannot even be estimated is held once, for the user to decide.
    """

    name = "budget"
    per_actor = False
    hears = (events.WorkTime, events.EarlierRounds, events.Stop, events.Interrupt, *BEFORE_A_MODEL_TURN)

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._limits = limits_of(limits.budget)
        self._is_on = any(self._limits.values())
        self._usd = self._seconds = 0.0
        self._earlier: Mapping[str, float] = {}
        self._counts_from: dict[CeilingKind, float] = {}
        """The reading at which each ceiling's count last started again."""
        self._usd_at_edit: float | None = None
        """An edit counts as progress, until the same failure comes back."""
        self._last_progress = ""
        self._has_worked = False
        self._unmatched: Recent[str, int] = Recent()
        """Each actor's turns less its replies. Above zero its log lags, and below zero a reply awaits its turn."""
        self._replies = 0
        self._has_usage = self._says_if_it_goes_on = False
        self._unmeasured: dict[str, str] = {}
        """Why some spending cannot be counted, and what to do about it."""
        self._allowed: set[str] = set()
        """Those reasons that the user has let the agent go on with."""

    def on_usage(self, usage: events.Usage, context: RuleContext) -> Iterable[Verdict]:
        self._usd = context.spend.launch_usd + (context.spend.gaps.estimate_usd if self._is_on else 0.0)
        if usage.is_recalled and self._earlier and not context.spend.replies:
            # The turns that came back with a resumed conversation are no work of this round's.
            self._counts_from.pop(CeilingKind.COST_WITHOUT_PROGRESS, None)
            self._usd_at_edit, self._has_worked = None, False
        if not self._is_on:
            return ()
        is_new, self._replies = context.spend.replies > self._replies, context.spend.replies
        unmatched = self._unmatched.get(usage.actor, 0)
        self._unmatched[usage.actor] = max(unmatched - is_new, -1)
        if self.limits.budget.limits_cost and not usage.is_recalled:
            self._note_unmeasured(usage, context.spend)
        self._says_if_it_goes_on |= usage.goes_on and usage.kind is events.UsageKind.REPLY
        # A reply that is out of step with the turns is late, or is a retry. Any other may turn out to be the last.
        is_out_of_step = is_new and unmatched and not self._says_if_it_goes_on
        return self._check(context) if usage.goes_on or is_out_of_step else ()

    def _note_unmeasured(self, usage: events.Usage, spend: Spend) -> None:
        self._has_usage |= bool(usage.tokens) and not usage.is_opinion
        if is_unpriced(usage):
            model = model_name(usage.model)
            remedy = f'Set its rates under [prices."{model}"] in your config.toml, and launch again.'
            self._unmeasured[f"no price is known for {model}"] = remedy
        elif not self._has_usage and len(spend.gaps.late) > MOST_LATE_REPLIES:
            self._unmeasured["the agent's log shows no usage"] = "Let the agent keep its log, or use --max-time."

    def on_event(self, event: events.Event, context: RuleContext) -> Iterable[Verdict]:
        match event:
            case events.WorkTime():
                self._seconds += event.seconds
                return self._check(context, only=CeilingKind.TIME)
            case events.EarlierRounds():
                self._earlier = event.used
            case events.Stop() | events.Interrupt():
                self._unmatched.pop(event.actor, None)
            # The prompt that begins a round comes from the outer loop.
            case events.UserMessage() if self._has_worked or not self._earlier:
                self._restart(CeilingKind.COST_WITHOUT_PROGRESS)
        if isinstance(event, BEFORE_A_MODEL_TURN):
            self._unmatched[event.actor] = 0
            return self._check(context)
        return ()

    def on_turn(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Verdict]:
        self._has_worked = True
        self._unmatched[context.actor] = self._unmatched.get(context.actor, 0) + 1
        if turn.kind is TurnKind.PROGRESS:
            self._last_progress = turn.summary
            self._restart(CeilingKind.COST_WITHOUT_PROGRESS)
        elif turn.kind is TurnKind.PROVISIONAL:
            self._usd_at_edit = self._usd
        elif any(each.attempts > 1 for each in turn.failures):
            self._usd_at_edit = None
        return self._check(context)

    def on_release(self, hold: Hold, ending: Ending) -> None:
        if hold.trigger == UNMEASURED:
            self._allowed.update(self._unmeasured)
        elif hold.rule == self.name:
            for ceiling in self._reached():
                self._restart(ceiling.kind)
        if ending is Ending.DIRECTION:
            self._restart(CeilingKind.COST_WITHOUT_PROGRESS)

    def contribute(self, status: Status, context: RuleContext) -> Status:
        return replace(status, ceilings=tuple(map(self._ceiling, CeilingKind)))

    def _reading(self, kind: CeilingKind) -> float:
        return self._seconds if kind is CeilingKind.TIME else self._usd

    def _restart(self, kind: CeilingKind) -> None:
        self._counts_from[kind] = self._reading(kind)
        if kind is CeilingKind.COST_WITHOUT_PROGRESS:
            self._usd_at_edit = None

    def _ceiling(self, kind: CeilingKind) -> Ceiling:
        start = self._counts_from.get(kind)
        if kind is CeilingKind.COST_WITHOUT_PROGRESS and self._usd_at_edit is not None:
            start = self._usd_at_edit
        earlier = self._earlier.get(kind, 0.0) if start is None else 0.0
        used = round(max(self._reading(kind) - (start or 0.0), 0.0) + earlier, 9)
        return Ceiling(
            kind, used, self._limits[kind], earlier, has_restarted=bool(start or (kind in self._counts_from))
        )

    def _reached(self) -> list[Ceiling]:
        return [ceiling for ceiling in map(self._ceiling, CeilingKind) if ceiling.is_reached] if self._is_on else []

    def _check(self, context: RuleContext, only: CeilingKind | None = None) -> Iterable[Verdict]:
        reached = [ceiling for ceiling in self._reached() if only in (None, ceiling.kind)]
        if reached:
            first, why = reached[0], " ".join(map(_what_was_reached, reached))
            return [self._hold(context, f"{first.name} ceiling", first.summary, why, first.kind.value)]
        if not only and (reasons := [reason for reason in self._unmeasured if reason not in self._allowed]):
            summary = f"the cost ceiling cannot be enforced: {listed(reasons)}"
            remedies = " ".join(self._unmeasured[reason] for reason in reasons)
            why = f"A cost ceiling is set, but {listed(reasons)}. {remedies} {GOING_ON_UNMEASURED}"
            return [self._hold(context, "cost not known", summary, why, UNMEASURED)]
        return ()

    def _hold(self, context: RuleContext, subject: str, summary: str, why: str, trigger: str) -> Hold:
        from supervisor.core.report.build import NO_GOAL

        report = Report(
            title=f"BUDGET REPORT — {subject}",
            goal=context.goal or NO_GOAL,
            options=OPTIONS,
            ceiling=why,
            spent=(*_where_it_went(context.spend), *self._how_it_stands(context)),
        )
        return Hold(self.name, summary, report, trigger=trigger)

    def _how_it_stands(self, context: RuleContext) -> Iterator[str]:
        yield (
            f"Last progress: {self._last_progress}"
            if self._last_progress
            else "No failure was fixed, and no commit made"
        )
        if failing := context.failures.failing_test():
            yield f"Failing at the last run: {listed(failing.failure.tests)}"


def _what_was_reached(ceiling: Ceiling) -> str:
    used, limit = ceiling.amount(ceiling.used), ceiling.amount(ceiling.limit)
    if ceiling.kind is CeilingKind.COST_WITHOUT_PROGRESS:
        what = f"spent {used} since the last progress or message"
    else:
        what = f"{'worked for' if ceiling.kind is CeilingKind.TIME else 'spent'} {used}"
        what += " since you last let it go on" if ceiling.has_restarted else ""
    earlier = f" ({ceiling.amount(ceiling.earlier)} in the task's earlier rounds)" if ceiling.earlier else ""
    return f"It has {what}{earlier}, and the ceiling is {limit}. Keep going, or a direction, grants {limit} more."


def _where_it_went(spend: Spend) -> Iterator[str]:
    if spend.cost_usd is not None:
        subagents = f", {dollars(spend.subagents_usd)} of it by subagents" if spend.subagents_usd else ""
        total = dollars(spend.cost_usd, spend.is_partial)
        yield f"{total} in this session at list price, over {counted(spend.replies, 'model turn')}{subagents}"
    if models := sorted(spend.usd_by_model.items(), key=lambda item: -item[1]):
        yield listed([f"{dollars(usd)} on {model}" for model, usd in models], 3)
    if estimate := spend.gaps.estimate_usd:
        yield f"The ceiling also counts an estimated {dollars(estimate)} for {listed(spend.gaps.names)}"
    if spend.unpriced_models:
        yield f"No price is known for {listed(spend.unpriced_models)}"
    if spend.context_tokens:
        yield f"Each turn now reads a context of {counted(spend.context_tokens, 'token')}"
