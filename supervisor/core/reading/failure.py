"""A step that went wrong, with the marks by which two failures are the same."""

from typing import NamedTuple

from supervisor.core.reading.labels import short_error
from supervisor.core.text import file_name, one_line


class Failure(NamedTuple):
    marks: tuple[str, ...]
    """Two failures that share a mark are the same failure."""
    line: str
    """The error as it was printed."""
    tests: tuple[str, ...] = ()
    """The failing tests; then there is one mark for each, in the same order."""
    size: int = 1
    """How many tests or errors."""
    source: str = ""
    """The project's file that the error points at."""
    lines: tuple[str, ...] = ()
    """Each mark's own error, where the output shows it."""
    edited_file: str = ""
    """The file of an edit that did not apply."""
    counted: bool = False
    """The size is a runner's own count of failing tests, whose names may have been cut off."""

    @property
    def ran_tests(self) -> bool:
        return self.counted or bool(self.tests)

    def line_of(self, mark: str) -> str:
        own = self.lines[self.marks.index(mark)] if self.lines and mark in self.marks else ""
        return own or (self.line if len(self.marks) == 1 or not any(self.lines) else "")

    def name_of(self, mark: str) -> str:
        if self.edited_file:
            return f"the edit to {file_name(self.edited_file)}"
        return one_line(mark.removeprefix("test ") if self.tests else short_error(self.line_of(mark)), 60)
