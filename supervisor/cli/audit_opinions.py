"""Gives `supervise audit --second-opinion` its answers, once the user knows what they will cost."""

import asyncio
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import click

from supervisor.agents.opinion.programs import PROGRAMS
from supervisor.agents.registry import AGENTS
from supervisor.core.engine import Engine
from supervisor.core.events import SecondOpinion, Usage
from supervisor.core.spend import dollars
from supervisor.core.text import counted
from supervisor.core.verdicts import Judgement, Look, Opinion
from supervisor.errors import UserError
from supervisor.session.opinions import Consultant
from supervisor.settings.schema import Settings
from supervisor.text import printable_line
from supervisor.transcripts.audit import Audit, OpinionFinding
from supervisor.transcripts.open import Transcript
from supervisor.transcripts.prices import priced
from supervisor.transcripts.secrets import masker_for

CHARACTERS_PER_TOKEN = 3
ANSWER_TOKENS = 500
OWN_PROMPT_TOKENS = {"codex": 8000}
"""An agent sends this much of its own with each question."""


@dataclass(frozen=True)
class AuditConsultant:
    """Answers an audit's looks. On a trial it calls nothing, and says `fine` with the likely cost."""

    settings: Settings
    is_trial: bool

    def __call__(self, transcript: Transcript, engine: Engine, look: Look) -> SecondOpinion:
        agent, command = transcript.format, self.settings.second_opinion.command
        if not command and agent not in PROGRAMS:
            return SecondOpinion(problem=f"a transcript of {agent} needs second_opinion.command")
        consultant = Consultant(self.settings, masker_for(transcript.folder), agent, command or [AGENTS[agent].program])
        model = consultant.model_for(engine)
        if not self.is_trial:
            return asyncio.run(consultant.ask(consultant.question_for(engine, look), model))[0]
        tokens = len(engine.question_for(look.actor, str)) // CHARACTERS_PER_TOKEN + OWN_PROMPT_TOKENS.get(agent, 0)
        usage = priced(Usage("", tokens, model, tokens, ANSWER_TOKENS), self.settings.prices)
        return SecondOpinion(Opinion(Judgement.FINE), cost_usd=None if command else usage.cost_usd)


def ask_first(trial: Iterable[Audit], settings: Settings, is_agreed: bool) -> None:
    """Says how many looks there will be, to whom and at what cost. Returns only if the user agrees."""
    looks = [(audit.format or "", look) for audit in trial for look in audit.opinions if look.verdict]
    if not looks:
        click.echo("No look is needed, so nothing will be sent.", err=True)
        return
    programs = settings.second_opinion.command[:1] or sorted({AGENTS[agent].program for agent, _ in looks})
    click.echo(
        f"This takes about {counted(len(looks), 'look')}, and more where an answer is `struggling`. Each sends a "
        f"masked digest of a transcript to {printable_line(' or '.join(programs))}. "
        f"Likely cost at list price: {_cost([look for _, look in looks])}.",
        err=True,
    )
    if is_agreed:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise UserError("Nothing was sent, since there is no terminal to ask on. Add --yes to go ahead.")
    click.confirm("Go ahead?", abort=True, err=True)


def sum_up(audits: Iterable[Audit]) -> None:
    looks = [look for audit in audits for look in audit.opinions]
    answered = sum(look.verdict is not None for look in looks)
    click.echo(
        f"The second opinion answered {answered:,} of {counted(len(looks), 'look')}. Cost: {_cost(looks)}.", err=True
    )
    for problem, times in Counter(look.problem for look in looks if look.problem).most_common(3):
        click.echo(f"The rules decided {counted(times, 'time')}: {printable_line(problem)}.", err=True)


def _cost(looks: Sequence[OpinionFinding]) -> str:
    costs = [look.cost_usd for look in looks if look.cost_usd is not None]
    return dollars(sum(costs)) + ("+" if len(costs) < len(looks) else "") if costs else "not known"
