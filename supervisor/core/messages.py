"""What a person's words mean to the supervisor."""

from enum import Enum, auto

from supervisor.core.patterns import pattern

SHORT_MESSAGE = 200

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
# "no, that still doesn't work. try again"
COMPLAINT = pattern(
    rf"(?:(?:{COURTESY}|no|nope|it|it's|its|that|that's|this|is|are|the|tests?|still|same|error|problem|thing|wrong"
    r"|broken|fails?|failing|failed|not|doesn't|didn't|does|did|work|working|fixed|fix|try|again|either) )++"
)
# One question that proposes nothing: "what does the prompt look like?", but not "why not mock it?"
BARE_QUESTION = pattern(
    r"(?i)(?:what|why|how|where|which|is|are|do|does|did)\b(?! (?:about|if|not|don.?t)\b)(?![^?]*\b(?:try|tried|instead"
    r"|should|just|use|using)\b)[^.!?;,:\n]*+\.*+\?++"
)


class Meaning(Enum):
    ACKNOWLEDGEMENT = auto()
    KEEP_GOING = auto()
    INTERN_OFF = auto()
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
    return Meaning.INTERN_OFF if INTERN_OFF.fullmatch(words) else Meaning.DIRECTION


def is_complaint(text: str) -> bool:
    """It says that the work failed, and nothing about what to do."""
    return len(text) <= SHORT_MESSAGE and COMPLAINT.fullmatch(_words(text)) is not None


def is_bare_question(text: str) -> bool:
    return len(text) <= SHORT_MESSAGE and BARE_QUESTION.fullmatch(text.strip()) is not None


def _words(text: str) -> str:
    return "".join(f"{word} " for word in WORD.findall(text.lower().replace("’", "'")))
