"""Reads which packages a message names, and whether it agrees to a proposal.

What the user named is told by a few fixed rules, not by an understanding of English:

1. A question names nothing, unless it is a request: "can you add zod?"
2. In a sentence with a word such as "not" or "without", the names after that word are ruled out, and none is allowed.
3. Names are asked for right after "use", "install" or "add", or as a whole sentence. Elsewhere they are mentioned.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from supervisor.core.library.imports import PYTHON_PACKAGES
from supervisor.core.library.packages import loose_name
from supervisor.core.patterns import pattern

MAX_TEXT = 20_000
MAX_WORD = 100
# "Use httpx. Not requests", but not the dot of "socket.io".
SENTENCE_END = pattern(r"(?<=[.!?;]) ")
# Where a part that counts as a sentence of its own begins: "not flask, use bottle", "polars instead of pandas".
SENTENCE_PART = pattern(
    r" (?=instead of |rather than |without |except |but (?!use ))|, (?=not )"
    r"|(?:[,:]|\bbut|\bso|^no) (?=(?:just |please )?(?:use|install) (?!or |and ))"
)
# "don't", "no", "instead of"; and what puts a decision off: "ask me before".
REFUSAL = pattern(
    r"n't\b|(?<![\w/@.-])(?:no|not|dont|cannot|never|neither|nor|without|except|but|instead of|rather than|avoid|skip"
    r"|stop|remove|drop|ditch|rid|uninstall|forget|ban|forbid|hate|deny|decline|reject|before|unless"
    r"|(?:leave|keep)(?= (?:\S+ )?out\b))(?![\w/-])"
)
# A refusal that reaches past a comma: "do not, ever, use httpx".
INTERRUPTED_REFUSAL = pattern(r"(?:n't|\bnot|\bnever),")
# "should we use pandas?", "why use pandas"
QUESTION = pattern(r".*\?$|(?:why|what|how|which|should)\b")
# "can you add zod?"
REQUEST = pattern(r"\b(?:can|could|would|will) you\b")
# A question that only asks for a yes to the sentence before it: "Is that OK?", "Shall I install it?"
CONFIRMATION = pattern(
    r"\b(?:ok|okay|alright|all right|fine|good|agreed?|approve|proceed|go ahead"
    r"|(?:install|add|use|do) (?:it|them|that))(?: with you| to you)?\?$"
)
# An answer that begins with a no: "No. httpx would be overkill".
BEGINS_WITH_NO = pattern(r"\s*(?:no|nope|nah)\b", re.IGNORECASE)
# A name with its scope or path: "@types/node", "socket.io".
NAME = pattern(r"@?\w(?:[\w./-]*\w)?")
# One name or several: "`httpx`", "zod, vue and @types/node".
NAMES = rf"`?{NAME.pattern}`?(?:(?:,? and |, ?| [+&] )`?{NAME.pattern}`?)*+"
# "httpx, rich", "httpx (recommended)"
ONLY_NAMES = rf"^({NAMES})(?: \(recommended\))?[.!;]?$"
# "use httpx and rich", "httpx is fine"
ASKED_FOR = pattern(rf"\b(?:use|install|add) ({NAMES})|{ONLY_NAMES}|^({NAMES}) is (?:fine|ok)")
# A name that is only talked about: "pandas is slow", "port it from pandas".
REMARK = pattern(
    rf"(?<!\S)\S++ (?:is(?! fine| ok)|are|was|has|seems|looks)\b|\b(?:from|than|unlike|replace) {NAME.pattern}"
)
# "- numpy", "2. pandas"
LIST_ITEM = pattern(r"(?:[-*•]|\d{1,2}[.)]) ")
# Packages whose names are everyday words. "Retry the requests" and "add debug logging" do not name one.
EVERYDAY_WORD = pattern(
    r"api|app|arrow|async|auth|black|build|cache|chart|cli|click|client|colors?|config|cookie|core|coverage|cron|crypto"
    r"|csv|data|datasets|date|debug|diff|docker|docs|email|env|errors?|events|express|fetch|files?|format|fs|git|glob"
    r"|history|html|http|image|json|log|logger|logging|markdown|mock|moment|next|node|open|parser?|path|pdf|process"
    r"|progress|prompts?|query|queue|random|regex|requests?|responses|retry|rich|router|schedule|schema|send|server?"
    r"|table|tests?|text|time|tmp|token|tools|types|typing|ui|url|utils?|uuid|validators?|watch|web|xml|yaml|zip"
)
# What shows that such a word is a package: "use requests", "add uuid.", "`rich`", "the click library".
AS_PACKAGE = pattern(
    rf"\b(?:use|install) ({NAMES})|{ONLY_NAMES}|\badd (\w++)[.!?]?$|`(\w++)`|\b(\w++) (?:library|package|crate|gem)\b"
)
# "yes please", "approved", "ok, install it"
YES = pattern(
    r"(?:(?:yes|ok|okay|sure),? )?"
    r"(?:y|yes|yep|yeah|approved?|allow|install|(?:approve|allow|install|add|use|do) (?:it|them))"
    r"(?:,? (?:please|thanks|go ahead|proceed|that's fine))?[.!]?"
)
# "no thanks", "skip it", "do without"
NO = pattern(
    r"(?:no,? )?(?:n|no|nope|nah|none|cancel|don'?t|(?:decline|deny|reject|skip|(?:do )?without)(?: it| them)?)"
    r"(?:,? (?:thanks|thank you))?[.!]?"
)
# How a message begins that agrees to what the agent proposed: "yes, and add tests", "ok, go ahead", "sounds good"
ASSENT = pattern(
    r"(?:(?:ok|okay|sure|great|perfect|good|cool|alright|please|let's|lets)\W+)*"
    r"(?:yes|yep|yeah|approved?|agreed|lgtm|proceed|go ahead|go for it|do (?:it|that|so|all of)"
    r"|(?:sounds|looks) (?:good|great|fine|right)|(?:ok|okay|go|start|begin|continue|carry on)\W*$"
    r"|(?:y|sim|sure|sure thing|do all)(?! \w)|ja|oui|sí|да|はい|好的?|네"
    r"|(?:implement|execute|build|start) (?:it|that|this|(?:the|this|your) plan))(?!\w)"
)
# What turns a yes into one for the job, and not for the way that was proposed: "do it by hand", "yes, httpx instead"
ANOTHER_WAY = pattern(r"\b(?:instead|by hand|yourself|your own|from scratch)\b")
# What any package is called: "dependencies", "libraries"
ANY_PACKAGE = r"(?:packages?|librar(?:y|ies)|libs?|dependenc(?:y|ies)|deps|crates?|gems?|modules?)"
# What comes before an order or a leave, as against a condition or a description: "and ", "you can ", "feel free to "
GRANTING = (
    r"(?:^|[,:(] ?| [-–—] |\b(?:and|then|so) )(?:(?:please|just|also|yes|ok|okay) )*"
    r"(?:you (?:can|may|should) (?:also |just )?|(?:feel free|it(?: is|'s) (?:fine|ok)) to "
    r"|you(?:(?: are|'re) (?:free|allowed|welcome)| have (?:my |full )?permission) to )?"
)
# What leaves the choice to the agent: " you need", " that helps", " as needed", or the end of the clause
UP_TO_THE_AGENT = (
    r"(?: (?:\S+ ){0,4}(?:needs?|needed|necessary|requires?|required|like|want|fit|helps?|useful|best|freely)\b"
    r"(?! from)|(?:[,.!;)]|$))"
)
# A whole clause that allows installs in general: "install whatever you need", "feel free to add dependencies"
ANY_INSTALL = pattern(
    rf"{GRANTING}(?:install (?:whatever|anything|what)"
    rf"|(?:install|add|use|pull in) (?:whatever|whichever|any) (?:\S+ ){{0,2}}{ANY_PACKAGE}"
    rf"|(?:install|add) (?:\S+ )?{ANY_PACKAGE}(?= freely| as | if | when )"
    rf"|(?<=to )(?:install|add) (?:\S+ )?{ANY_PACKAGE}){UP_TO_THE_AGENT}"
)
# What keeps the decision with the user: "ask me first", "check with me"; but not "don't ask me"
ASK_FIRST = pattern(r"(?<!n't )(?<!dont )(?<!not )(?<!never )(?<!no need to )\b(?:ask|check with|confirm with)\b")
# What makes a refusal one of installs in general: "no new dependencies", "ask before you install"
ABOUT_INSTALLS = pattern(rf"\binstall(?:s|ing)?(?: anything| any\b|\W*$)|\b{ANY_PACKAGE}\b")
# Words that leave the choice open: "httpx or aiohttp", "alternatively, use polars"
CHOICE = pattern(r"(?<!\S)\S++ (?:or|vs\.?|versus) \S++|\balternative.*")
# An answer that picks from a list: "2", "B.", "yes, do option 1", "go with #2"; but not "explain option 2"
PICK = pattern(
    r"^\W*([1-9a-e])\W*$|(?:^|[,:] |\b(?:do|use|try|take|with|for|implement|pick|prefer|and|yes|ok) )"
    r"(?:option |#)([1-9a-e])\b(?! is| looks| seems)"
)
# The line that begins one entry of such a list: "2. Upgrade", "**Option B:** polars", "### 1) Keep it"
ENTRY = pattern(r"^[#* ]{0,8}(?:option ([1-9a-e])\b|([1-9a-e])[.):] )", re.MULTILINE | re.IGNORECASE)
# A sentence that offers one of several ways: "Option B: polars", "Shall I add zod for this or write it myself?"
ALTERNATIVE = pattern(r"[# ]*option [1-9a-e]\b|(?=.*\?$).* or ")
# Where a name meets a script that has no spaces: "支持mermaid的渲染"
SCRIPT_BORDER = pattern(r"(?<=[!-~])(?=[\u3000-\ud7af\uff00-\uffef])|(?<=[\u3000-\ud7af\uff00-\uffef])(?=[!-~])")
PACKAGES_BY_MODULE = {module.lower(): package for module, package in PYTHON_PACKAGES.items()}


class Stance(Enum):
    RULED_OUT = auto()
    MENTIONED = auto()
    """As part of the job: "build a Flask app"."""
    ASKED_FOR = auto()


def is_yes(text: str) -> bool:
    """A yes and nothing else. A bare "ok" is none: it may only acknowledge."""
    return YES.fullmatch(_short_answer(text)) is not None


def is_no(text: str) -> bool:
    return NO.fullmatch(_short_answer(text)) is not None


def agreed_part(proposal: str, answer: str) -> str:
    """Gives as much of the agent's proposal as this answer agrees to: all, the entries that it picks, or nothing."""
    first = next(_sentences(answer.strip()))
    picks = {"".join(groups) for groups in PICK.findall(first)} if not REFUSAL.search(first) else set()
    if QUESTION.match(first) or allows_any_install(answer) is False or any(map(ANOTHER_WAY.search, _sentences(answer))):
        return ""
    if not picks:
        return _without_alternatives(proposal) if ASSENT.match(first) else ""
    entries = list(ENTRY.finditer(proposal))
    ends = [*(entry.start() for entry in entries), len(proposal)]
    picked = [index for index, entry in enumerate(entries) if (entry[1] or entry[2]).lower() in picks]
    return "\n".join(proposal[ends[index] : ends[index + 1]] for index in picked)


def _without_alternatives(proposal: str) -> str:
    """A yes does not say which of several ways to take."""
    sentences = list(_sentences(proposal.strip().replace("**", "")))
    if any(each.startswith("which") and each.endswith("?") for each in sentences):
        return ""
    return "\n".join(each for each in sentences if not ALTERNATIVE.match(each))


def allows_any_install(text: str) -> bool | None:
    """Gives what a message last says of installs in general, or None if it says nothing of them."""
    allows = None
    for part in _parts(text, in_questions=False):
        refusal = REFUSAL.search(part)
        allowance = ANY_INSTALL.search(part)
        wants_a_question = (allows or allowance or ABOUT_INSTALLS.search(part)) and ASK_FIRST.search(part)
        if wants_a_question or (refusal and ABOUT_INSTALLS.search(part, refusal.end())):
            allows = False
        elif allowance and not (refusal and refusal.start() < allowance.start()):
            allows = True
    return allows


def proposed_in(plan: str) -> Iterator[str]:
    """Gives each word of a plan that could name a package that it means to use."""
    for part in _parts(plan.replace("**", ""), in_questions=True):
        # A plan gives reasons, as in "add zod, so that no bad input passes", so only what follows a refusal is out.
        settled, *refused = REFUSAL.split(CHOICE.sub("", part), maxsplit=1)
        for name, stance in _stances(settled):
            if stance is Stance.ASKED_FOR or not refused or f"`{name}`" in settled:
                yield from _spellings(name)


def proposal(question: str) -> str:
    """The part that a yes or a no answers. The sentences around it only give the background."""
    sentences = list(_sentences(question))
    asking = max((index for index, each in enumerate(sentences) if each.endswith("?")), default=len(sentences) - 1)
    first = max(0, asking - 1) if CONFIRMATION.search(sentences[asking]) else asking
    return " ".join(sentences[first : asking + 1])


def mentions(text: str, in_questions: bool = False) -> Iterator[tuple[str, Stance]]:
    """Each word that could name a package, in order."""
    for part in _parts(text, in_questions):
        for name, stance in _stances(part):
            yield from ((spelling, stance) for spelling in _spellings(name))


def _parts(text: str, in_questions: bool) -> Iterator[str]:
    """Gives each sentence, or each part of one that counts by itself."""
    for sentence in _sentences(text):
        is_question = QUESTION.match(sentence) and not REQUEST.search(sentence)
        if in_questions or not is_question:
            yield from [sentence] if INTERRUPTED_REFUSAL.search(sentence) else SENTENCE_PART.split(sentence)


def _spellings(name: str) -> list[str]:
    """People may name a package by the module that it provides."""
    return [loose_name(each) for each in (name, PACKAGES_BY_MODULE.get(name)) if each]


def _short_answer(text: str) -> str:
    return " ".join(text[:MAX_TEXT].lower().split()).removesuffix(" (recommended)")


def _sentences(text: str) -> Iterator[str]:
    """In lower case. What heads a list, such as "Do not use:", goes before each of its items."""
    heading = ""
    for written in SCRIPT_BORDER.sub(" ", text[:MAX_TEXT]).lower().replace("’", "'").split("\n"):
        line = " ".join(word[:MAX_WORD] for word in written.split())
        if item := LIST_ITEM.match(line):
            line = f"{heading} {line[item.end() :]}".strip()
        elif line:
            heading = line[-MAX_WORD:].removesuffix(":") if line.endswith(":") else ""
        yield from SENTENCE_END.split(line)


def _stances(sentence: str) -> Iterator[tuple[str, Stance]]:
    if refusal := REFUSAL.search(sentence):
        for name in NAME.findall(sentence, refusal.end()):
            yield name, Stance.RULED_OUT
        return
    asked_for = _names_in(ASKED_FOR, sentence)
    marked = _names_in(AS_PACKAGE, sentence)
    for name in NAME.findall(REMARK.sub("", sentence)):
        if name in marked or not EVERYDAY_WORD.fullmatch(name):
            yield name, Stance.ASKED_FOR if name in asked_for else Stance.MENTIONED


def _names_in(pattern: re.Pattern[str], sentence: str) -> set[str]:
    """The names in the groups of the pattern's matches."""
    groups = [" ".join(match.groups("")) for match in pattern.finditer(sentence)]
    return set(NAME.findall(" ".join(groups)))
