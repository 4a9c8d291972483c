"""Library needed: asks before an undeclared package is installed, and when its import is what keeps failing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from supervisor.core import events
from supervisor.core.analysis.step import LONGEST_OUTPUT
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import LibraryChoice
from supervisor.core.hold import Ending, Ignored
from supervisor.core.library.imports import missing_imports
from supervisor.core.library.needs import NeededPackage, needs_of
from supervisor.core.library.packages import loose_name, package_name
from supervisor.core.library.permits import Permits
from supervisor.core.library.question import MissingPackages, approval, as_answer, denial, names, question_for
from supervisor.core.library.wording import MAX_TEXT, agreed_part
from supervisor.core.limits import Limits
from supervisor.core.recent import Recent
from supervisor.core.rules.base import Rule, RuleContext
from supervisor.core.text import both_ends, without_escapes
from supervisor.core.verdicts import (
    CommandRejected,
    DenyCall,
    Hold,
    LibraryQuestion,
    NeverHoldRule,
    Release,
    Report,
    TurnKind,
    Verdict,
)

TITLE = "LIBRARY NEEDED"
# An agent can answer refusals with more calls for ever, so after these the user is asked again.
MOST_REFUSALS = 2
# To allow all installs in a project is one of its never-hold rules, so `supervise rules` lists and removes it.
ANY_INSTALL = ("any install",)
ALLOWED_IN_PROJECT = NeverHoldRule(Ignored.key_of(ANY_INSTALL), "installing any package")


class LibraryNeeded(Rule):
    """Holds a call that would install an undeclared package, and a loop that fails to import one."""

    name = "library-needed"
    per_actor = False

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._permits = Permits(limits.library.allow)
        self._gaps: Recent[LibraryQuestion | None, MissingPackages] = Recent(20)
        self._approved_commands: Recent[int, None] = Recent()
        """What a command installs may be unknown; then it is the command that the user approves."""
        self._import_failures: Recent[tuple[str, str], list[int]] = Recent(50)
        """The turns in which each actor failed to import each module."""
        self._refusals = 0
        self._last_words = ""
        """This is what the main agent has said since its last call, which the user's next message may agree to."""

    @property
    def _is_on(self) -> bool:
        """A transcript has no manifests to check against."""
        return self.limits.library.enabled and self._permits.at_launch is not None

    def on_event(self, event: events.Event, context: RuleContext) -> Iterable[Verdict]:
        if not self.limits.library.enabled:
            return ()
        if isinstance(event, events.Manifests):
            self._permits.read(event)
        elif isinstance(event, events.NewConversation):
            self._import_failures.clear()
            self._last_words = ""
        elif event.actor == events.MAIN:
            self._follow_conversation(event)
        return ()

    def _follow_conversation(self, event: events.Event) -> None:
        match event:
            case events.Prose():
                self._last_words = f"{self._last_words}\n{event.text}"[-MAX_TEXT:]
            case events.Turn() | events.MachinePrompt():
                self._last_words = ""
            case events.UserMessage() if event.question:
                self._permits.hear_answers(event.question, event.text)
            case events.UserMessage() | events.Direction():
                self._permits.hear(event.text)
                if isinstance(event, events.UserMessage):
                    self._permits.adopt(event.plan or agreed_part(self._last_words, event.text))
                self._last_words = ""

    def on_request(self, request: events.CallRequest, context: RuleContext) -> Iterable[Verdict]:
        command = request.call.script
        if not command or not self._is_on or context.ignored.covers(ANY_INSTALL):
            return ()
        needs = needs_of(command, self._permits.current)
        wanted = tuple(need for need in needs if not self._is_allowed(need, command))
        declined = [need for need in wanted if self._permits.is_declined(need.package)]
        if declined and self._refusals < MOST_REFUSALS:
            self._refusals += 1
            return [DenyCall(f"The user has declined this. {denial(declined)}")]
        return [self._ask(MissingPackages(wanted, command), context)] if wanted else ()

    def on_turn(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Verdict]:
        if turn.kind is TurnKind.PROGRESS:
            self._import_failures.clear()
        if not turn.failures or not self._is_on or context.ignored.covers(ANY_INSTALL):
            return ()
        outputs = [both_ends(each.source.step.output, LONGEST_OUTPUT) for each in turn.failures]
        for module, package in missing_imports(without_escapes("\n".join(outputs))):
            failures = self._count_import_failure((context.actor, module), turn.number)
            is_loop = failures >= min(self.limits.loop.nudge_at, self.limits.loop.hold_at)
            if is_loop and not self._permits.accounts_for(module, package) and not self._permits.is_declined(package):
                return [
                    self._ask(MissingPackages((NeededPackage(package),), module=module, failures=failures), context)
                ]
        return ()

    def on_direction(self) -> None:
        self._import_failures.clear()

    def decide(self, command: events.Command, hold: Hold) -> Release | CommandRejected:
        gap = self._gaps[hold.report.library]
        answer = as_answer(command, {loose_name(need.package.name) for need in gap.needs})
        if isinstance(answer, CommandRejected):
            return answer
        if isinstance(answer, events.Direction):
            self._permits.hear(answer.text, is_answer=True)
            return Release(Ending.DIRECTION.value, answer.text.strip())
        if answer.choice is LibraryChoice.DECLINE:
            self._decline(gap.needs)
            return Release("do without", denial(gap.needs))
        if answer.choice is LibraryChoice.OTHER:
            return self._choose(gap, answer.names)
        if answer.choice is LibraryChoice.APPROVE_ALL_HERE:
            return replace(self._approve(gap), summary="all installs allowed here", never_hold=ALLOWED_IN_PROJECT)
        self._permits.allows_all |= answer.choice is LibraryChoice.APPROVE_ALL
        return self._approve(gap)

    def on_release(self, hold: Hold, ending: Ending) -> None:
        self._import_failures.clear()
        self._refusals = 0
        if self.limits.observe and hold.rule == self.name:  # The call ran, so it need not be reported again.
            self._approve(self._gaps[hold.report.library])

    def _is_allowed(self, need: NeededPackage, command: str) -> bool:
        if need.unknown:
            return self._permits.permits_unknown or hash(command) in self._approved_commands
        return self._permits.permits(need.package)

    def _count_import_failure(self, key: tuple[str, str], turn: int) -> int:
        earlier = [each for each in self._import_failures.get(key, []) if turn - each <= self.limits.loop.forget_after]
        self._import_failures[key] = [*earlier, turn]
        return len(earlier) + 1

    def _ask(self, gap: MissingPackages, context: RuleContext) -> Hold:
        question = question_for(gap, self._permits.manifests)
        self._gaps[question] = gap
        return Hold(self.name, gap.summary, Report(TITLE, context.goal, failing=question.gap, library=question))

    def _approve(self, gap: MissingPackages) -> Release:
        self._approved_commands[hash(gap.command)] = None
        for need in gap.needs:
            self._permits.answer(need.package, approved=True)
        summary = "all installs allowed" if self._permits.allows_all else f"approved {names(gap.needs[:3])}"
        return Release(summary + ("…" if gap.needs[3:] else ""), approval(gap))

    def _decline(self, needs: Sequence[NeededPackage]) -> None:
        for need in needs:
            if not need.unknown:
                self._permits.answer(need.package, approved=False)

    def _choose(self, gap: MissingPackages, chosen: Sequence[str]) -> Release:
        """What the user names is approved, and the rest of the question declined."""
        ecosystem = gap.needs[0].package.ecosystem
        picked = {loose_name(package_name(ecosystem, spec) or spec): spec for spec in chosen}
        rest = [need for need in gap.needs if loose_name(need.package.name) not in picked]
        if not rest and len(picked) == len(gap.needs) and all(loose_name(spec) in picked for spec in chosen):
            return self._approve(gap)
        self._decline(rest)
        self._permits.allow(picked)
        return Release(f"use {', '.join(chosen[:3])}", denial(rest, instead=chosen))
