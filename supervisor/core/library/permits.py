"""Which packages may be installed: those declared at launch, and those that the user has allowed since.

What the user named is told by a few fixed rules, not by an understanding of English:

1. A question names nothing, unless it is a request: "can you add zod?"
2. In a sentence with a word such as "not" or "without", the names after that word are ruled out, and none is allowed.
3. Names are asked for right after "use", "install" or "add", or as a whole sentence. Elsewhere they are mentioned.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from fnmatch import fnmatchcase

from supervisor.core.events import Manifests
from supervisor.core.library.imports import PYTHON_PACKAGES, may_provide
from supervisor.core.library.manifest_formats import ecosystem_of
from supervisor.core.library.packages import Ecosystem, Package, loose_name
from supervisor.core.patterns import pattern
from supervisor.core.recent import Recent

MAX_REMEMBERED = 10_000
INSTALLERS: Mapping[Ecosystem, tuple[str, ...]] = {
    Ecosystem.PYTHON: ("pip", "setuptools", "wheel", "uv", "poetry", "pdm", "pipenv", "pipx", "python"),
    Ecosystem.NODE: ("npm", "pnpm", "yarn", "corepack"),
    Ecosystem.RUBY: ("bundler",),
}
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
PACKAGES_BY_MODULE = {module.lower(): package for module, package in PYTHON_PACKAGES.items()}


class Stance(Enum):
    RULED_OUT = auto()
    MENTIONED = auto()
    """As part of the job: "build a Flask app"."""
    ASKED_FOR = auto()


class Permits:
    """Keeps what the project declares and what the user has said, and tells whether a package may be installed."""

    def __init__(self, allow: Sequence[str]) -> None:
        self._allow = [loose_name(pattern) for pattern in allow]
        self.at_launch: Manifests | None = None
        self.current: Mapping[str, Sequence[str]] = {}
        self.allows_all = False
        self._local_modules: frozenset[str] = frozenset()
        self._declared: set[tuple[Ecosystem, str]] = set()
        self._answers: Recent[tuple[Ecosystem, str], bool] = Recent(MAX_REMEMBERED)
        self._named: Recent[str, bool] = Recent(MAX_REMEMBERED)

    @property
    def manifests(self) -> list[str]:
        """Those that count, the shallowest first."""
        return sorted(self.at_launch.declared if self.at_launch else (), key=lambda path: path.count("/"))

    def read(self, manifests: Manifests) -> None:
        counted = {**({} if self.at_launch else manifests.declared), **manifests.baseline}
        self.at_launch = Manifests({**counted, **(self.at_launch.declared if self.at_launch else {})})
        self._declared |= {Package(ecosystem_of(path), name).key for path, names in counted.items() for name in names}
        self.current = manifests.declared
        self._local_modules = frozenset(manifests.local_modules)

    def hear(self, text: str, is_answer: bool = False) -> None:
        """A passing mention overrules nothing. In an answer to the question, it is not even a yes."""
        for name, stance in _mentions(text):
            if stance is Stance.ASKED_FOR:
                self.allow([name])
            elif stance is Stance.RULED_OUT:
                self._named[name] = False
            elif not is_answer and name not in self._named:
                self._named[name] = True

    def hear_answers(self, questions: str, answers: str) -> None:
        """Line by line, what the agent asked and what the user said. Only a plain yes adopts the agent's words."""
        for question, answer in zip(questions.split("\n"), answers.split("\n"), strict=False):
            proposal = _proposal(question)
            named = _mentions(proposal, in_questions=True)
            proposed = [name for name, stance in named if stance is not Stance.RULED_OUT]
            if is_yes(answer):
                self.allow([] if " or " in proposal else proposed)  # A yes does not say which.
            elif is_no(answer):
                self._named.update(dict.fromkeys(proposed, False))
            else:
                self.hear(answer, is_answer=bool(BEGINS_WITH_NO.match(answer)))

    def allow(self, names: Iterable[str]) -> None:
        """In any ecosystem, and even if it was declined before."""
        for name in names:
            self._named[name] = True
            for key in [key for key, answer in self._answers.items() if not answer and loose_name(key[1]) == name]:
                del self._answers[key]

    def answer(self, package: Package, approved: bool) -> None:
        self._answers[package.key] = approved

    def is_declined(self, package: Package) -> bool:
        return any(self._answers.get(key) is False for key in package.covering_keys)

    def permits(self, package: Package) -> bool:
        keys = package.covering_keys
        if any(key in self._declared or key[1] in INSTALLERS.get(key[0], ()) for key in keys):
            return True
        if self.is_declined(package):
            return False
        return self.allows_all or any(self._answers.get(key) for key in keys) or self._is_named(package)

    def accounts_for(self, module: str, package: Package) -> bool:
        """Whether a failed import is of the project's own code, or of a package that is merely not installed."""
        if module in self._local_modules or self.permits(package):
            return True
        approved = (key for key, answer in self._answers.items() if answer)
        known = (Package(*key) for key in (*self._declared, *approved) if key[0] is package.ecosystem)
        return any(may_provide(each, module) for each in known)

    def _is_named(self, package: Package) -> bool:
        names = [loose_name(name) for _, name in package.covering_keys]
        if any(fnmatchcase(name, pattern) for name in names for pattern in self._allow):
            return True
        if package.ecosystem is Ecosystem.GO:  # People say "cobra" for "github.com/spf13/cobra".
            names = [name for name in names if "/" in name] + names[0].split("/")[2:3]
        return any(self._named.get(name) for name in names)


def is_yes(text: str) -> bool:
    """A yes and nothing else. A bare "ok" is none: it may only acknowledge."""
    return YES.fullmatch(_short_answer(text)) is not None


def is_no(text: str) -> bool:
    return NO.fullmatch(_short_answer(text)) is not None


def _proposal(question: str) -> str:
    """The part that a yes or a no answers. The sentences around it only give the background."""
    sentences = list(_sentences(question))
    asking = max((index for index, each in enumerate(sentences) if each.endswith("?")), default=len(sentences) - 1)
    first = max(0, asking - 1) if CONFIRMATION.search(sentences[asking]) else asking
    return " ".join(sentences[first : asking + 1])


def _mentions(text: str, in_questions: bool = False) -> Iterator[tuple[str, Stance]]:
    """Each word that could name a package, in order."""
    for sentence in _sentences(text):
        is_question = QUESTION.match(sentence) and not REQUEST.search(sentence)
        if is_question and not in_questions:
            continue
        parts = [sentence] if INTERRUPTED_REFUSAL.search(sentence) else SENTENCE_PART.split(sentence)
        for part in parts:
            for name, stance in _stances(part):
                yield loose_name(name), stance
                if name in PACKAGES_BY_MODULE:
                    yield loose_name(PACKAGES_BY_MODULE[name]), stance


def _short_answer(text: str) -> str:
    return " ".join(text[:MAX_TEXT].lower().split()).removesuffix(" (recommended)")


def _sentences(text: str) -> Iterator[str]:
    """In lower case. What heads a list, such as "Do not use:", goes before each of its items."""
    heading = ""
    for written in text[:MAX_TEXT].lower().replace("’", "'").split("\n"):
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
