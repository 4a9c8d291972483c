"""Puts the core's questions to a model. This is imported only once the second opinion is on."""

import asyncio
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from supervisor.agents.opinion.answer import read_answer
from supervisor.agents.opinion.programs import PROGRAMS, OneShot, ProgramReply
from supervisor.core.engine import Engine
from supervisor.core.events import SecondOpinion, Usage, UsageKind
from supervisor.core.text import one_line
from supervisor.core.verdicts import Look
from supervisor.errors import UserError
from supervisor.masking import Masker
from supervisor.session.meter import Meter
from supervisor.session.reporter import Reporter
from supervisor.session.senders import run_program
from supervisor.settings.schema import Settings
from supervisor.transcripts.prices import priced

PART = "the second opinion"
UNCOUNTED = Usage("", 0, missing="second opinions")
LONGEST_COMPLAINT = 160


@dataclass(frozen=True)
class Consultant:
    """Runs the user's command, or else their agent's own program, once for each question."""

    settings: Settings
    masker: Masker
    agent: str
    argv: Sequence[str]
    """This is the agent's command line, whose options may name its provider."""
    project: Path | None = None

    def question_for(self, engine: Engine, look: Look) -> str:
        return self.masker.clean_whole(engine.question_for(look.actor, self.masker.clean))

    def model_for(self, engine: Engine) -> str:
        return self.settings.second_opinion.model or engine.totals.spend.model

    async def ask(self, question: str, model: str) -> tuple[SecondOpinion, list[Usage]]:
        """Gives the answer, or why there is no usable one, and what the look has used."""
        seconds = self.settings.second_opinion.seconds
        try:
            async with asyncio.timeout(seconds):
                answer, used = await self._run(await asyncio.to_thread(self._program, model), question)
        except (TimeoutError, subprocess.TimeoutExpired):
            answer, used = SecondOpinion(problem=f"no answer within {seconds} seconds"), [UNCOUNTED]
        except OSError as error:
            return SecondOpinion(problem=f"{error.filename or 'it'} cannot be run: {error.strerror}"), []
        except UserError as error:
            return SecondOpinion(problem=str(error)), []
        usages = await asyncio.to_thread(self._priced, used)
        costs = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
        return replace(answer, cost_usd=sum(costs) if costs else None), usages

    def _program(self, model: str) -> OneShot:
        command = self.settings.second_opinion.command
        if command and self.agent != "demo":
            return OneShot(command)
        return PROGRAMS[self.agent](self.argv, model, self.project)

    async def _run(self, program: OneShot, question: str) -> tuple[SecondOpinion, Sequence[Usage]]:
        seconds = self.settings.second_opinion.seconds
        with tempfile.TemporaryDirectory(prefix="supervise-opinion-", ignore_cleanup_errors=True) as empty:
            try:
                output = await run_program(program.argv, question, seconds, subprocess.PIPE, program.cwd or Path(empty))
            except subprocess.CalledProcessError as error:
                reply = program.read(error.output)
                return SecondOpinion(problem=self._complaint(reply, error)), reply.usages
        reply = program.read(output)
        return read_answer(reply.text), reply.usages or [UNCOUNTED]

    def _complaint(self, reply: ProgramReply, error: subprocess.CalledProcessError) -> str:
        last_line = self.masker.clean(reply.text.strip() or error.stderr.strip()).rpartition("\n")[2]
        return one_line(last_line, LONGEST_COMPLAINT) or f"its program ended with status {error.returncode}"

    def _priced(self, usages: Sequence[Usage]) -> list[Usage]:
        return [priced(replace(each, kind=UsageKind.SIDE, is_opinion=True), self.settings.prices) for each in usages]


class LiveOpinions:
    """Takes a live session's looks, and tells the core each answer and its cost."""

    def __init__(self, consultant: Consultant, engine: Engine, meter: Meter, reporter: Reporter) -> None:
        self._consultant = consultant
        self._engine = engine
        self._meter = meter
        self._reporter = reporter
        self._latest: dict[str, Look] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, look: Look) -> None:
        """A look that this one replaces still runs to its end, so that its cost is known."""
        self._latest[look.actor] = look
        task = asyncio.create_task(self._take(look))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _take(self, look: Look) -> None:
        try:
            question = self._consultant.question_for(self._engine, look)
            answer, usages = await self._consultant.ask(question, self._consultant.model_for(self._engine))
        except Exception as error:  # The agent may be waiting, so the core must hear something.
            self._reporter.degrade(PART, error)
            answer, usages = SecondOpinion(problem="asking for it went wrong"), []
        for usage in usages:
            self._meter.count(usage)
        if self._latest.get(look.actor) is look:
            del self._latest[look.actor]
            self._reporter.warn(PART, f"no second opinion: {answer.problem}" if answer.problem else None)
            self._reporter.tell(replace(answer, actor=look.actor))
