"""Which packages may be installed: those declared at launch, and those that the user has allowed since."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from supervisor.core.events import Manifests
from supervisor.core.library.formats import ecosystem_of
from supervisor.core.library.imports import may_provide
from supervisor.core.library.naming import Stance, mentions, spoken
from supervisor.core.library.packages import Ecosystem, Package
from supervisor.core.recent import Recent

MAX_REMEMBERED = 10_000
INSTALLERS: Mapping[Ecosystem, tuple[str, ...]] = {
    Ecosystem.PYTHON: ("pip", "setuptools", "wheel", "uv", "poetry", "pdm", "pipenv", "pipx"),
    Ecosystem.NODE: ("npm", "pnpm", "yarn", "corepack"),
    Ecosystem.RUBY: ("bundler",),
}


class Permits:
    def __init__(self, allow: Sequence[str]) -> None:
        self._allow = [spoken(pattern) for pattern in allow]
        self.at_launch: Manifests | None = None
        self.current: Mapping[str, Sequence[str]] = {}
        self.allows_all = False
        self._local_modules: frozenset[str] = frozenset()
        self._declared: set[tuple[Ecosystem, str]] = set()
        self._answers: Recent[tuple[Ecosystem, str], bool] = Recent(MAX_REMEMBERED)
        self._spoken: Recent[str, bool] = Recent(MAX_REMEMBERED)

    @property
    def manifests(self) -> list[str]:
        """Those that count, the shallowest first."""
        return sorted(self.at_launch.declared if self.at_launch else (), key=lambda path: path.count("/"))

    def read(self, manifests: Manifests) -> None:
        if self.at_launch is None:
            self.at_launch = manifests
            listed = manifests.declared.items()
            self._declared = {Package(ecosystem_of(path), name).key for path, names in listed for name in names}
        self.current = manifests.declared
        self._local_modules = frozenset(manifests.local_modules)

    def hear(self, text: str, is_answer: bool = False) -> None:
        """A passing mention overrules nothing. In an answer to the question, it is not even a yes."""
        for name, stance in mentions(text):
            if stance is Stance.ASKED_FOR:
                self.allow([name])
            elif stance is Stance.RULED_OUT:
                self._spoken[name] = False
            elif not is_answer and name not in self._spoken:
                self._spoken[name] = True

    def allow(self, names: Iterable[str]) -> None:
        """In any ecosystem, and even if it was declined before."""
        for name in names:
            self._spoken[name] = True
            for key in [key for key, answer in self._answers.items() if not answer and spoken(key[1]) == name]:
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
        names = [spoken(name) for _, name in package.covering_keys]
        if any(fnmatchcase(name, pattern) for name in names for pattern in self._allow):
            return True
        if package.ecosystem is Ecosystem.GO:  # People say "cobra" for "github.com/spf13/cobra".
            names = [name for name in names if "/" in name] + names[0].split("/")[2:3]
        return any(self._spoken.get(name) for name in names)
