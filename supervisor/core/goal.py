"""What the user asked for, told apart from the remarks that followed it."""

import re
from typing import NamedTuple

from supervisor.core.messages import is_complaint
from supervisor.core.patterns import pattern
from supervisor.core.text import one_line

READ_LENGTH = 6000
KEPT_LENGTH = 300
SHORT_REMARK = 10
"""In words."""

# "<command-name>", "</task>", "## ", "**"
MARKUP = pattern(r"<!--[^>]{0,500}-->|</?[a-zA-Z][\w-]{0,40}>|^#{1,6} |\*\*", re.MULTILINE)
# Where a template puts the request among its standing instructions: "<task>", "<pr_description>"
REQUEST_START = pattern(r"(?i)<(?:task|issue|(?:pr|issue|task)_description|user_(?:query|request))>")
# A line that only introduces what follows: "Implement the following plan:"
INTRODUCTION = pattern(r"\s{0,20}[^\n]{0,60}\bfollowing\b[^\n]{0,40}:\s{0,20}\n")
# It leans on what was said before: "yes, do that", "go with option 2", "why?"
REFERS_BACK = pattern(
    r"(?i)^(?:yes|no|ok|okay|yeah|sure|but|and|also|why|what|do we|did|is|are)\b"
    r"|\b(?:it|that|those|them|again|instead|option|both)\b"
)


class Goal(NamedTuple):
    request: str = ""
    remark: str = ""
    """The last thing that the user added to it."""

    def after(self, message: str, mid_work: bool) -> "Goal":
        """Words that come while the agent works steer it; they seldom replace its task."""
        text = _essence(message)
        words = len(text.split())
        if self.request and is_complaint(text):
            return self
        is_remark = mid_work or words < 2 or (words <= SHORT_REMARK and REFERS_BACK.search(text) is not None)
        return Goal(self.request, text) if is_remark and len(self.request.split()) > 1 else Goal(text)

    def fitted(self, width: int) -> str:
        if not self.remark:
            return one_line(self.request, width)
        remark = f' (then: "{one_line(self.remark, max(width // 3, width - len(self.request) - 12))}")'
        return one_line(self.request, width - len(remark)) + remark


def _essence(message: str) -> str:
    text = message[:READ_LENGTH]
    if start := REQUEST_START.search(text):
        text = text[start.end() :]
    if (introduction := INTRODUCTION.match(text)) and text[introduction.end() :].strip():
        text = text[introduction.end() :]
    title, _, body = MARKUP.sub(" ", text).strip().partition("\n")
    is_title = body.strip() and title.rstrip()[-1:].isalnum() and body.lstrip()[:1].isupper()
    return one_line(f"{title.rstrip()}{'.' if is_title else ''} {body}", KEPT_LENGTH)
