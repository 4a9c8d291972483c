"""Opens a journal, however it was cut or damaged."""

import contextlib
import mmap
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path

from supervisor.session.journal.format import HEADER_TYPE, VERSION, Header, Row, parse_header, parse_object, parse_row
from supervisor.session.wording import counted
from supervisor.transcripts.errors import FormatError, OpenError
from supervisor.transcripts.lines import LONGEST_LINE, Lines

HEAD_LINES = 5
TAIL_LINES = 20


class Journal:
    """Making one, and reading it, may raise a TranscriptError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.skipped_lines = 0
        """Those that `rows` passed over. They may also be of a later release's types."""
        with contextlib.closing(self.lines()) as lines:
            head = [parse_object(line) for line in islice(lines, HEAD_LINES)]
        if not head:
            raise FormatError("it is empty")
        headers = [line for line in head if line.get("type") == HEADER_TYPE]
        self.is_journal = bool(headers) or any({"event", "verdicts", "counters"} <= line.keys() for line in head)
        self.header = parse_header(headers[0]) if headers else Header(id=path.parent.name)
        if self.header.version > VERSION:
            raise FormatError(f"it is a journal of version {self.header.version}, which needs a later supervise")

    @property
    def damage(self) -> str:
        """A warning, if `rows` passed over any lines."""
        return f"{counted(self.skipped_lines, 'damaged or unknown line')} skipped" if self.skipped_lines else ""

    def rows(self) -> Iterator[Row]:
        self.skipped_lines = 0
        for line in map(parse_object, self.lines()):
            if row := parse_row(line):
                yield row
            elif line.get("type") != HEADER_TYPE:
                self.skipped_lines += 1

    def last_row(self) -> Row | None:
        """Reads only the end of the file."""
        with (
            contextlib.suppress(OSError, ValueError),
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content,
        ):
            end = len(content)
            for _ in range(TAIL_LINES):
                start = max(content.rfind(b"\n", 0, end), end - LONGEST_LINE, 0)
                if row := parse_row(parse_object(content[start:end].decode(errors="replace"))):
                    return row
                end = start
        return None

    def lines(self) -> Generator[str, None, None]:
        try:
            stream = self.path.open("rb")
        except OSError as error:
            raise OpenError(error.strerror or str(error)) from error
        with stream:
            yield from (line for line in Lines(stream) if not line.isspace())
