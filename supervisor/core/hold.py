"""A hold, from its start to its release. All of its state is here.

A rule asks for a hold, or a person does. From then on the agent and its subagents get no tool call and no model
turn, until a person answers. The session is in one of three phases:

    RUNNING ──hold──► HELD ──ask──► ASKING (one reply, with no tool)
       ▲               │ ▲             │
       └───release─────┘ └───answer────┘

Each hold has an id, a kind (stuck, library, budget) and the actions that it offers, which follow from its kind and
from the latest `Abilities`. Every view shows those actions, and sends the id with its answer, so that an answer to an
old hold cannot end a new one.

`HoldState` only decides. Its verdicts are carried out by the session, which freezes the keyboard and closes the
adapter's barrier, where the agent's hooks wait. A call that was waiting there runs only if the `Release` says so.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import Enum, StrEnum, auto

from supervisor.core import events
from supervisor.core.intent import Meaning, meaning_of
from supervisor.core.recent import Recent
from supervisor.core.text import without_escapes
from supervisor.core.verdicts import CommandRejected, Hold, HoldAction, HoldKind, Question, Release
from supervisor.text import replace_unprintable

BY_HAND = "by-hand"
"""Stands for the rule in a hold that a person asked for."""
GUARD_FAILED = "guard-failed"
"""Stands for the rule in a hold for a fault of our own."""
INTERN_MODE = "intern-mode"
"""Names the one rule whose hold ends when intern mode is turned off."""
NOT_FOR_A_LOOP = (BY_HAND, GUARD_FAILED)
"""The end of such a hold leaves every count and limit as it was."""
FRESH_START = "fresh start"
LONGEST_ANSWER = 4000

NOT_HELD = CommandRejected("The agent is not held.")
ALREADY_HELD = CommandRejected("The agent is already held.")
OLD_HOLD = CommandRejected("That answers an earlier hold. The agent is now held for something else.")
NOT_ASKED = CommandRejected("The agent was not asked anything.")
STILL_ANSWERING = CommandRejected("The agent is still answering. Send this once its answer is in.")
NO_DIRECTION = CommandRejected(
    'That gives no direction, so the agent stays held. Say what to try, or say "keep going".'
)
NO_QUESTION = CommandRejected("No library question is open.")
NOTHING_TO_IGNORE = CommandRejected("This hold is not about one failure, so there is none to ignore.")
NOT_NARROW = CommandRejected("This hold is not about one loop, so no narrow rule can keep it away.")

# These are typed in the user's voice, so they quote nothing that a tool printed.
QUESTIONS = {
    HoldKind.STUCK: "You are paused because you seem stuck. Do not call any tool. In one short reply, give your two "
    "or three likeliest hypotheses for the cause, ranked, each with its evidence, and then two options for what to do "
    "next.",
    HoldKind.BUDGET: "You are paused because a ceiling on cost or time is reached. Do not call any tool. In one short "
    "reply, say what is done, what is left, and about how many more steps it will take.",
    HoldKind.LIBRARY: "You are paused because you need a library that this project does not declare. Do not call any "
    "tool. In one short reply, list up to five libraries that would do, one a line: name, what it is, install "
    "command. Recommend none.",
}
# For an agent whose turn ended during the hold, as it does when asked. A call that was waiting is gone.
CARRY_ON = {
    HoldKind.STUCK: "Keep going with the task.",
    HoldKind.BUDGET: "Keep going with the task.",
    HoldKind.LIBRARY: "I approve the install that you wanted. Go ahead with it and carry on with the task.",
}


class Phase(Enum):
    RUNNING = auto()
    HELD = auto()
    ASKING = auto()


class Ending(StrEnum):
    """How a hold ended. The value is the summary of its `Release`."""

    DIRECTION = "direction"
    KEEP_GOING = "keep going"
    IGNORE = "failure ignored"
    NEVER_HOLD = "never hold for this here"
    INTERN_OFF = "intern mode off"
    ANSWER = "library answer"


ENDINGS: dict[type[events.Event], Ending] = {
    events.Direction: Ending.DIRECTION,
    events.KeepGoing: Ending.KEEP_GOING,
    events.IgnoreFailure: Ending.IGNORE,
    events.NeverHold: Ending.NEVER_HOLD,
    events.InternSwitch: Ending.INTERN_OFF,
    events.LibraryAnswer: Ending.ANSWER,
}

Decide = Callable[[events.Command, Hold], Release | CommandRejected | None]
"""Lets the rule that asked for a hold take an answer to it. It gives None to have it taken in the usual way."""


class HoldState:
    """Keeps the hold that is in force, and decides what a person's commands do to it."""

    def __init__(self, intern_mode: bool) -> None:
        self.phase = Phase.RUNNING
        self.intern_mode = intern_mode
        self.abilities = events.Abilities()
        self.ignored = Ignored()
        self.last_released: Hold | None = None
        self._hold: Hold | None = None
        self._stands_for: events.EarlierHold | None = None
        self._count = 0

    @property
    def hold(self) -> Hold | None:
        """Gives the hold in force, as every view shows it and the journal records it."""
        return self._shown(self._hold) if self._hold else None

    def begin(self, hold: Hold) -> Hold:
        self._count += 1
        self.phase = Phase.HELD
        self._hold = replace(hold, id=self._count)
        self._stands_for = None
        return self._shown(self._hold)

    def stand_for(self, earlier: events.EarlierHold) -> None:
        """Has the hold in force show an earlier one's reason. It is still answered as the hold that it is."""
        self._stands_for = earlier

    def answer(self, command: events.Command, decide: Decide) -> Release | Question | CommandRejected:
        """Takes a person's answer to the hold."""
        hold = self._hold
        if hold is None:
            return NOT_HELD
        if command.hold_id not in (0, hold.id):
            return OLD_HOLD
        if self.phase is Phase.ASKING:
            return STILL_ANSWERING
        if isinstance(command, events.AskAgent):
            self.phase = Phase.ASKING
            return Question(QUESTIONS[hold.kind], actor=hold.actor)
        decision: Release | CommandRejected
        if isinstance(command, events.Direction) and command.fresh:
            decision = Release(FRESH_START, command.text.strip(), fresh=True)
        elif isinstance(command, events.Direction) and meaning_of(command.text) is Meaning.ACKNOWLEDGEMENT:
            decision = NO_DIRECTION
        else:
            decision = decide(command, hold) or self._usual_decision(command, hold)
        if isinstance(decision, Release):
            self.phase = Phase.RUNNING
            self._hold = None
            self.last_released = hold
        return replace(decision, actor=hold.actor)

    def take_agents_answer(self, answer: events.AgentAnswer) -> Hold | CommandRejected:
        """The agent's one reply joins the report, and it is held again."""
        if self._hold is None or self.phase is not Phase.ASKING:
            return NOT_ASKED
        lines = without_escapes(answer.text.strip()[:LONGEST_ANSWER]).split("\n")
        words = "\n".join(replace_unprintable(line, " ").rstrip() for line in lines).strip()
        report = replace(self._hold.report, agent_words=words or "(The agent said nothing.)")
        self.phase = Phase.HELD
        self._hold = replace(self._hold, report=report)
        return self._shown(self._hold)

    def _shown(self, hold: Hold) -> Hold:
        hold = replace(hold, actions=self._actions(hold))
        if not (earlier := self._stands_for):
            return hold
        agent_words = hold.report.agent_words or earlier.report.agent_words
        report = replace(earlier.report, agent_words=agent_words, ignorable=False, library=None)
        return replace(hold, rule=earlier.rule, summary=earlier.summary, report=report)

    def _usual_decision(self, command: events.Command, hold: Hold) -> Release | CommandRejected:
        ending = ENDINGS[type(command)]
        if isinstance(command, events.Direction):
            return Release(ending.value, command.text.strip())
        if ending is Ending.ANSWER:
            return NO_QUESTION
        if ending is Ending.IGNORE and not hold.report.ignorable:
            return NOTHING_TO_IGNORE
        if ending in (Ending.IGNORE, Ending.NEVER_HOLD):
            if hold.never_hold is None:
                return NOT_NARROW
            self.ignored.add(hold.never_hold.key, for_project=ending is Ending.NEVER_HOLD)
        return Release(ending.value, never_hold=hold.never_hold if ending is Ending.NEVER_HOLD else None)

    def _actions(self, hold: Hold) -> tuple[HoldAction, ...]:
        """Lists the answers that would do something for this hold."""
        rule = (self._stands_for or hold).rule
        is_our_fault = rule == GUARD_FAILED
        actions = [HoldAction.DIRECT]
        if hold.report.library:
            actions += [HoldAction.APPROVE, HoldAction.DO_WITHOUT, HoldAction.ALLOW_ALL, HoldAction.ALLOW_ALL_HERE]
        else:
            actions.append(HoldAction.KEEP_GOING)
        if self.abilities.can_start_afresh and hold.kind is HoldKind.STUCK and not is_our_fault:
            actions.append(HoldAction.FRESH)
        if self.abilities.can_rewind and hold.kind is HoldKind.STUCK:
            actions.append(HoldAction.REWIND)
        if self.abilities.can_ask and not is_our_fault:
            actions.append(HoldAction.ASK)
        if hold.report.ignorable and hold.never_hold:
            actions.append(HoldAction.IGNORE)
        if hold.never_hold:
            actions.append(HoldAction.NEVER_HOLD)
        if rule == INTERN_MODE:
            actions.append(HoldAction.INTERN_OFF)
        return tuple(actions)


class Ignored:
    """The loops that the user wants no hold for, in this session or in this project.

    A loop is named by its subjects, such as its failing tests. Only their digests are kept, since the project's are
    stored and a subject may quote a tool's output.
    """

    def __init__(self) -> None:
        self._in_session: Recent[str, None] = Recent(2000)
        self._in_project: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._in_session or self._in_project)

    @staticmethod
    def key_of(subjects: Iterable[str]) -> str:
        return " ".join(hashlib.sha256(subject.encode(errors="replace")).hexdigest()[:16] for subject in subjects)

    def add(self, key: str, for_project: bool) -> None:
        if for_project:
            self._in_project.update(key.split())
        else:
            self._in_session.update(dict.fromkeys(key.split()))

    def set_project_rules(self, keys: Iterable[str]) -> None:
        self._in_project = {digest for key in keys for digest in key.split()}

    def covers(self, subjects: Iterable[str]) -> bool:
        digests = self.key_of(subjects).split() if self else []
        return bool(digests) and all(digest in self._in_session or digest in self._in_project for digest in digests)
