"""The command behind each way of answering a hold."""

from supervisor.core.events import (
    AskAgent,
    Command,
    Direction,
    IgnoreFailure,
    InternSwitch,
    KeepGoing,
    LibraryAnswer,
    LibraryChoice,
)
from supervisor.core.verdicts import Report

BUTTON_COMMANDS: dict[str, Command] = {
    "keep_going": KeepGoing(),
    "ignore": IgnoreFailure(),
    "intern_off": InternSwitch(on=False),
    "ask": AskAgent(),
    "approve": LibraryAnswer(LibraryChoice.APPROVE),
    "do_without": LibraryAnswer(LibraryChoice.DECLINE),
    "allow_all": LibraryAnswer(LibraryChoice.APPROVE_ALL),
}


def typed_command(report: Report, text: str) -> Command:
    if report.library is None:
        return Direction(text.strip())
    return LibraryAnswer(LibraryChoice.OTHER, tuple(text.split()))
