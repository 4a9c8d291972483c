"""What a person's words mean to the supervisor, and which of them make the headline."""

from enum import Enum, auto

from supervisor.core import events
from supervisor.core.patterns import pattern
from supervisor.core.text import one_line

SHORT_MESSAGE = 200
READ_LENGTH = 6000
GOAL_WIDTH = 160
FEWEST_WORDS_IN_A_GOAL = 3

WORD = pattern(r"[\w']+")
COURTESY = r"(?:ok|okay|yes|yeah|sure|fine|alright|please|just|now|thanks|thank you|and|so)"
# "ok", "got it, thanks"
ACKNOWLEDGEMENT = pattern(
    rf"(?:(?:{COURTESY}|k+|o+k+|y|yep|yup|ya|thx|ty|cheers|got it|gotcha|i see|noted|understood|ack|acknowledged|right"
    r"|all right|cool|nice|great|good|perfect|sounds good|looks good|lgtm|makes sense|roger|that|hm+|m+hm+|uh huh|oh|ah"
    r"|a lot|very much|much|will do|no problem|no worries) )*+"
)
# "ok, keep going please"
KEEP_GOING = pattern(
    rf"(?:{COURTESY} )*(?:keep going|keep at it|keep trying|carry on|go on|go ahead|continue|proceed|resume) "
    rf"(?:{COURTESY} )*"
)
THE_MODE = r"(?:the )?(?:intern mode|intern|(?:\d+ turn )?check ?in limit|check ?ins)"
# "you can turn off intern mode", "drop the check-in limit"
INTERN_OFF = pattern(
    rf"(?:(?:{COURTESY}|you can|you may|let's|go ahead) )*"
    rf"(?:(?:turn off|switch off|disable|drop|stop|end|exit|leave|remove|lift|deactivate|no more) {THE_MODE}"
    rf"|(?:(?:turn|switch) )?{THE_MODE} off) (?:(?:{COURTESY}|for now|for this session) )*"
)
# "intern mode", "stop if you get stuck"
INTERN_ON = pattern(
    rf"(?:{COURTESY} )*(?:(?:(?:turn on|switch on|enable|use|start|enter) )?(?:the )?intern mode"
    rf"|(?:turn )?{THE_MODE} on|stop (?:if|when) you(?: get| are|'re) stuck) (?:{COURTESY} )*"
)
# "no, that still doesn't work. try again"
COMPLAINT = pattern(
    rf"(?:(?:{COURTESY}|no|nope|it|it's|its|that|that's|this|is|are|the|tests?|still|same|error|problem|thing|wrong"
    r"|broken|fails?|failing|failed|not|doesn't|didn't|does|did|work|working|fixed|fix it|try|again|either) )++"
)
# "<command-name>", '<task name="a">', "## ", "**"
MARKUP = pattern(r'(?m)<!--[^>]{0,500}-->|</?[a-zA-Z][\w-]{0,40}(?: \w+="[^"]{0,300}"){0,9}>|^#{1,6} |\*\*')
# Where a template puts the request among its standing instructions: "<task>", "<pr_description>"
REQUEST_START = pattern(r"(?i)<(?:task|issue|(?:pr|issue|task)_description|user_(?:query|request))>")
# A line that only introduces what follows: "Implement the following plan:"
INTRODUCTION = pattern(r"\s{0,20}[^\n]{0,60}\bfollowing\b[^\n]{0,40}:\s{0,20}\n")


class Meaning(Enum):
    ACKNOWLEDGEMENT = auto()
    KEEP_GOING = auto()
    INTERN_OFF = auto()
    INTERN_ON = auto()
    DIRECTION = auto()


def meaning_of(text: str) -> Meaning:
    if len(text.strip()) > SHORT_MESSAGE:
        return Meaning.DIRECTION
    words = _words(text)
    if ACKNOWLEDGEMENT.fullmatch(words):
        return Meaning.ACKNOWLEDGEMENT
    if "?" in text:
        return Meaning.DIRECTION
    if KEEP_GOING.fullmatch(words):
        return Meaning.KEEP_GOING
    if INTERN_OFF.fullmatch(words):
        return Meaning.INTERN_OFF
    return Meaning.INTERN_ON if INTERN_ON.fullmatch(words) else Meaning.DIRECTION


def as_meant(event: events.Event) -> events.Event:
    """Typed words that stand for a command, as that command. What a subagent is told comes from the agent."""
    if not isinstance(event, (events.Direction, events.UserMessage)) or event.actor != events.MAIN:
        return event
    if isinstance(event, events.Direction) and event.fresh:
        return event
    meaning = meaning_of(event.text)
    hold_id = event.hold_id if isinstance(event, events.Direction) else 0
    if meaning in (Meaning.INTERN_OFF, Meaning.INTERN_ON):
        return events.InternSwitch(meaning is Meaning.INTERN_ON, at=event.at, hold_id=hold_id)
    if meaning is Meaning.KEEP_GOING and isinstance(event, events.Direction):
        return events.KeepGoing(at=event.at, hold_id=hold_id)
    return event


def is_complaint(text: str) -> bool:
    """It says that the work failed, and nothing about what to do."""
    return len(text) <= SHORT_MESSAGE and COMPLAINT.fullmatch(_words(text)) is not None


def _words(text: str) -> str:
    return "".join(f"{word} " for word in WORD.findall(text.lower().replace("’", "'")))


def goal_after(goal: str, message: str, *, mid_work: bool = False) -> str:
    """Gives the session's headline once this message has come. It is a guess, so it is shown and never sent."""
    headline = _headline(message)
    is_remark = mid_work or is_complaint(headline) or len(headline.split()) < FEWEST_WORDS_IN_A_GOAL
    return goal if is_remark and len(goal.split()) > 1 else headline


def _headline(message: str) -> str:
    text = message[:READ_LENGTH]
    if start := REQUEST_START.search(text):
        text = text[start.end() :]
    if (introduction := INTRODUCTION.match(text)) and text[introduction.end() :].strip():
        text = text[introduction.end() :]
    title, _, body = MARKUP.sub(" ", text).strip().partition("\n")
    is_title = body.strip() and title.rstrip()[-1:].isalnum() and body.lstrip()[:1].isupper()
    return one_line(f"{title.rstrip()}{'.' if is_title else ''} {body}", GOAL_WIDTH)
