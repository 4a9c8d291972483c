"""A check is what a command tries out, however it is spelt: `pytest -q a.py | tail` and `pytest a.py` are one."""

from typing import NamedTuple

WHOLE_PROJECT = frozenset({".", "./...", "...", "./"})


class Check(NamedTuple):
    runner: str
    """The program, with its subcommand or script: "go test", "python repro.py"."""
    targets: tuple[str, ...] = ()
    inline: bool = False
    """A script that is written out in the command. Its one target stands for its text."""

    @property
    def is_whole(self) -> bool:
        return WHOLE_PROJECT.issuperset(self.targets)

    def covers(self, other: "Check") -> bool:
        """If this one passes, so would the other."""
        if self.runner != other.runner:
            return False
        return self.is_whole or (bool(other.targets) and all(self._reaches(other, target) for target in self.targets))

    def _reaches(self, other: "Check", target: str) -> bool:
        """A target of ours that the other lacks narrows the run, unless it is one more path beside the other's."""
        if any(_is_within(theirs, target) for theirs in other.targets):
            return True
        return "/" in target and set(other.targets) <= set(self.targets)


def _is_within(inner: str, outer: str) -> bool:
    outer = outer.removesuffix("...").rstrip("/")
    return inner == outer or inner.startswith((outer + "/", outer + "::", outer + "."))
