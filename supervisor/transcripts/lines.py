"""Bytes to lines of text, whatever the compression, the encoding and the line ends, within size limits."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator

from supervisor.transcripts.errors import DamageError, LimitError, OpenError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MB = 1024 * 1024
LARGEST_FILE = 1024 * MB
LONGEST_LINE = 64 * MB
MOST_LINES = 5_000_000

_GZIP_MARK = b"\x1f\x8b"
_ZSTD_MARK = b"\x28\xb5\x2f\xfd"
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class Lines:
    """The lines of a stream, to be read once."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self.number = 0
        self.cut_short = False
        """The compressed data ended early, as it does while the file is still being written."""

    def __iter__(self) -> Iterator[str]:
        try:
            yield from self._read(_decoded(self._stream))
        except EOFError:
            self.cut_short = True
        except (gzip.BadGzipFile, zlib.error) as error:
            raise DamageError(f"damaged gzip data ({error})") from error
        except zstd.ZstdError as error:
            raise DamageError(f"damaged zstd data ({error})") from error
        except OSError as error:
            raise OpenError(error.strerror or str(error)) from error

    def _read(self, text: io.TextIOWrapper) -> Iterator[str]:
        size = 0
        while line := text.readline(LONGEST_LINE + 1):
            self.number += 1
            size += len(line)
            if len(line) > LONGEST_LINE:
                raise LimitError(f"line {self.number} is longer than the limit of {LONGEST_LINE // MB} MB")
            if size > LARGEST_FILE:
                raise LimitError(f"the content is larger than the limit of {LARGEST_FILE // MB} MB")
            if self.number > MOST_LINES:
                raise LimitError(f"there are more lines than the limit of {MOST_LINES:,}")
            yield line


def _decoded(stream: io.BufferedReader) -> io.TextIOWrapper:
    content: io.BufferedReader | gzip.GzipFile | zstd.ZstdFile = stream
    if stream.peek(4).startswith(_GZIP_MARK):
        content = gzip.GzipFile(fileobj=stream)
    elif stream.peek(4).startswith(_ZSTD_MARK):
        content = zstd.ZstdFile(stream)
    return io.TextIOWrapper(content, _encoding(content.peek(4)), errors="replace")


def _encoding(start: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    zeros = [byte == 0 for byte in start[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else "utf-8"
