"""Asks before the extension is linked, since that changes the user's Gemini CLI."""

import os
import sys

from supervisor.agents.gemini.extension import Extension

YES, NO = ("y", "yes"), ("", "n", "no")


def can_ask() -> bool:
    return os.isatty(0) and os.isatty(2)


def agrees_to_link(extension: Extension) -> bool:
    _say(
        "Gemini CLI takes hooks only from an extension, so supervise needs to link one, once:\n\n"
        f"  gemini extensions link {extension.folder}\n\n"
        "It does nothing outside `supervise gemini`, and `supervise setup gemini --remove` undoes it.\n"
    )
    while True:
        _say("Link it now? [y/N] ")
        answer = sys.stdin.readline().strip().lower()
        if answer in YES + NO:
            return answer in YES


def _say(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
