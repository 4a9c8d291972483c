"""When two selections are of the same task."""

import re
import unicodedata

from supervisor.core.text import one_line

NAME_WIDTH = 120
LONGEST_COMPARED = 2000
# What a loop adds to count its rounds: "iteration 4 of 50", "attempt #2", "14:02:11".
ROUND_COUNTER = re.compile(
    r"\b(?:iteration|attempt|round|retry|try|cycle|loop|pass|run)[ :#]{0,3}\d{1,9}(?: ?(?:/|of) ?\d{1,9})?"
    r"|\b\d{1,2}:\d\d:\d\d\b|\b\d{1,9}\.\d{1,9} ?m?s\b"
)
# What the agent's harness puts before a hook's words: "Stop hook feedback:\n[./check.sh]: ".
HOOK_HEADING = re.compile(r"\w{1,20} hook feedback:\s*+(?:\[[^\n]{0,300}?\]: )?")


def task_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name[:LONGEST_COMPARED]).casefold().split()).removesuffix(".")


def prompt_key(prompt: str) -> str:
    return ROUND_COUNTER.sub("#", task_key(_words_of(prompt)))


def prompt_name(prompt: str) -> str:
    return shown(_words_of(prompt))


def shown(name: str) -> str:
    return one_line(name, NAME_WIDTH)


def _words_of(prompt: str) -> str:
    heading = HOOK_HEADING.match(prompt)
    return prompt[heading.end() :] if heading else prompt
