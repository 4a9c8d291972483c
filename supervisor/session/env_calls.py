"""Tells the masker of the `.env`-like files that the agent's calls name, and of what they are about to write there.

A call is recorded before it runs, when the new value is in no file yet.
"""

import contextlib
import re

from supervisor.core.events import Call, CallRequest, Event, Turn
from supervisor.core.shell.parse import ShellCommand, TooInvolvedError, parse
from supervisor.env_files import is_env_file
from supervisor.masking import Masker

# What parts a sed script: "s/KEY=.*/KEY=value/", "s|KEY=.*|KEY=value|"
SED_SEPARATOR = re.compile(r"s([/|#@,])")


def learn_secrets_from(event: Event, masker: Masker) -> None:
    if not isinstance(event, CallRequest | Turn):
        return
    for change in event.changes or ():
        if is_env_file(change.path):
            masker.follow_file(change.path)
    for call in [step.call for step in event.steps] if isinstance(event, Turn) else [event.call]:
        if is_env_file(call.path):
            _learn_from_tool(call, masker)
        elif "env" in call.script or ".dev.vars" in call.script:
            with contextlib.suppress(TooInvolvedError):
                for command in parse(call.script):
                    _learn_from_command(command, masker)


def _learn_from_tool(call: Call, masker: Masker) -> None:
    masker.follow_file(call.path)
    for text in (call.old_text, call.new_text):
        is_only_a_value = "=" not in text and "\n" not in text
        masker.learn(f"VALUE={text}" if is_only_a_value else text)


def _learn_from_command(command: ShellCommand, masker: Masker) -> None:
    paths = [word for word in (*command.arguments, *command.writes) if is_env_file(word)]
    if not paths:
        return
    for path in paths:
        masker.follow_file(path.rpartition("=")[2])  # "--env-file=prod.env"
    masker.learn(command.output or "")
    for word in command.arguments if command.program == "sed" else ():
        if script := SED_SEPARATOR.match(word):
            masker.learn("\n".join(word.split(script[1])[2:3]))
