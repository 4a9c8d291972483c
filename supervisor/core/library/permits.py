"""Keeps which packages may be installed: those declared at launch, and those that the user has agreed to since."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from supervisor.core.events import Manifests
from supervisor.core.library import wording
from supervisor.core.library.imports import may_provide
from supervisor.core.library.manifest_formats import ecosystem_of
from supervisor.core.library.packages import Ecosystem, Package, loose_name
from supervisor.core.library.wording import Stance
from supervisor.core.recent import Recent

MAX_REMEMBERED = 10_000
INSTALLERS: Mapping[Ecosystem, tuple[str, ...]] = {
    Ecosystem.PYTHON: ("pip", "setuptools", "wheel", "uv", "poetry", "pdm", "pipenv", "pipx", "python"),
    Ecosystem.NODE: ("npm", "pnpm", "yarn", "corepack"),
    Ecosystem.RUBY: ("bundler",),
}


class Permits:
    """Keeps what the project declares and what the user has said, and tells whether a package may be installed."""

    def __init__(self, allow: Sequence[str]) -> None:
        self._allow = [loose_name(pattern) for pattern in allow]
        self.at_launch: Manifests | None = None
        self.current: Mapping[str, Sequence[str]] = {}
        self.allows_all = False
        """The user chose Allow all."""
        self._was_told_anything_goes = False
        self._asked_for: Recent[str, None] = Recent(MAX_REMEMBERED)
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
        if (allows := wording.allows_any_install(text)) is not None:
            self._was_told_anything_goes = allows
        for name, stance in wording.mentions(text):
            if stance is Stance.ASKED_FOR:
                self.allow([name])
            elif stance is Stance.RULED_OUT:
                self._named[name] = False
            elif not is_answer and name not in self._named:
                self._named[name] = True

    def adopt(self, plan: str) -> None:
        """Allows what an approved plan or proposal names, but for what the user's own words ruled out."""
        for name in wording.proposed_in(plan):
            if name not in self._named:
                self._named[name] = True

    def hear_answers(self, questions: str, answers: str) -> None:
        """Line by line, what the agent asked and what the user said. Only a plain yes adopts the agent's words."""
        for question, answer in zip(questions.split("\n"), answers.split("\n"), strict=False):
            proposal = wording.proposal(question)
            named = wording.mentions(proposal, in_questions=True)
            proposed = [name for name, stance in named if stance is not Stance.RULED_OUT]
            if wording.is_yes(answer):
                self.allow([] if " or " in proposal else proposed)  # A yes does not say which.
            elif wording.is_no(answer):
                self._named.update(dict.fromkeys(proposed, False))
            else:
                self.hear(answer, is_answer=bool(wording.BEGINS_WITH_NO.match(answer)))

    def allow(self, names: Iterable[str]) -> None:
        """In any ecosystem, and even if it was declined before."""
        for name in names:
            self._named[name], self._asked_for[name] = True, None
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
        if self.allows_all or any(self._answers.get(key) for key in keys) or self._is_named(package):
            return True
        if self._named.get(loose_name(package.name)) is False:
            return False
        return self._was_told_anything_goes or self._is_scoped_form(package) or self._describes_permitted(package)

    @property
    def permits_unknown(self) -> bool:
        """Says whether a command may run whose packages cannot be told beforehand."""
        return self.allows_all or self._was_told_anything_goes

    def accounts_for(self, module: str, package: Package) -> bool:
        """Whether a failed import is of the project's own code, or of a package that is merely not installed."""
        if module in self._local_modules or self.permits(package):
            return True
        approved = (key for key, answer in self._answers.items() if answer)
        known = (Package(*key) for key in (*self._declared, *approved) if key[0] is package.ecosystem)
        return any(may_provide(each, module) for each in known)

    def _is_scoped_form(self, package: Package) -> bool:
        """People say "playwright" for "@playwright/test", and "react-query" for "@tanstack/react-query"."""
        if not package.name.startswith("@") or package.types_for:
            return False
        scope, _, name = loose_name(package.name[1:]).partition("/")
        # One plain word, such as "sdk", is in too many scopes for a passing mention to mean this one.
        is_distinct = "-" in name or name in self._asked_for
        return bool(self._named.get(scope) or self._named.get(f"@{scope}") or (is_distinct and self._named.get(name)))

    def _describes_permitted(self, package: Package) -> bool:
        described = package.types_for
        return described is not None and (described.key == (Ecosystem.NODE, "node") or self.permits(described))

    def _is_named(self, package: Package) -> bool:
        names = [loose_name(name) for _, name in package.covering_keys]
        if any(fnmatchcase(name, pattern) for name in names for pattern in self._allow):
            return True
        if package.ecosystem is Ecosystem.GO:  # People say "cobra" for "github.com/spf13/cobra".
            names = [name for name in names if "/" in name] + names[0].split("/")[2:3]
        return any(self._named.get(name) for name in names)
