"""Why a transcript could not be read. Each message names the cause, and leaves the file's name to the caller."""


class TranscriptError(Exception):
    """A transcript could not be read."""


class LimitError(TranscriptError):
    """It is past one of the size limits."""


class DamageError(TranscriptError):
    """It is not text, or its JSON or its compression is broken."""


class BrokenJsonError(DamageError):
    """A JSON document does not parse. Its text may still show what it was meant to be."""

    def __init__(self, cause: str, text: str = "") -> None:
        super().__init__(cause)
        self.text = text


class FormatError(TranscriptError):
    """It is sound, but not a transcript that we know."""


class UnknownCallsError(TranscriptError):
    """It is a transcript with tool calls, but in a form that we do not know."""
