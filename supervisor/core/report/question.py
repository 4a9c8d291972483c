"""What the held agent is asked, when the user wants its own view."""

from supervisor.core.text import UNPRINTABLE, without_escapes
from supervisor.core.verdicts import Report

LONGEST_ANSWER = 4000
NO_ANSWER = "(The agent said nothing.)"

# These are typed in the user's voice, so they quote nothing that a tool printed.
HYPOTHESES = (
    "You are paused because you seem stuck. Do not call any tool. In one short reply, give your two or three likeliest "
    "hypotheses for the cause, ranked, each with its evidence, and then two options for what to do next."
)
LIBRARIES = (
    "You are paused because you need a library that this project does not declare. Do not call any tool. In one short "
    "reply, list up to five libraries that would do, one a line: name, what it is, install command. Recommend none."
)


def question_for(report: Report) -> str:
    return LIBRARIES if report.library else HYPOTHESES


def as_agent_words(answer: str) -> str:
    lines = without_escapes(answer.strip()[:LONGEST_ANSWER]).split("\n")
    return "\n".join(UNPRINTABLE.sub(" ", line).rstrip() for line in lines).strip() or NO_ANSWER
