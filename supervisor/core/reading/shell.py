"""What a shell command is for: looking, trying something out, changing files, or waiting."""

import re
from typing import NamedTuple

from supervisor.core.patterns import pattern
from supervisor.core.reading.checks import Check
from supervisor.core.reading.programs import (
    FILE_CHANGERS,
    FIXING_FLAGS,
    FORMATTERS,
    HOUSEKEEPING,
    INTERPRETERS,
    LOG_VERBS,
    NARROWING_FLAGS,
    NOT_A_TRIAL,
    POST_FLAGS,
    POSTS,
    RESTORERS,
    SCAFFOLDING,
    SEARCHES,
    VIEWERS,
    WAITERS,
    WITH_SUBCOMMANDS,
)
from supervisor.core.reading.shell_words import LONGEST_COMMAND, SimpleCommand, split_command
from supervisor.core.text import both_ends

SHORTEST_PAUSE = 0.5


# `path.write_text(`, `open(name, "w")`, `fs.writeFileSync(`
SCRIPTED_WRITE = pattern(r"""write_text\(|write_bytes\(|writeFile|\bopen\([^\n]{1,200}?, ?(?:mode=)?\\?['"][wa]""")
# "'src/app.py'"
QUOTED_FILE = pattern(r"""['"]([\w./-]{1,200}\.[a-zA-Z]{1,5})\\?['"]""")
# "*** Update File: src/app.py", "+++ b/src/app.py"
PATCHED_FILE = pattern(r"^(?:\*\*\* (?:Update|Add) File: |\+\+\+ (?:b/)?)(\S{1,300})", re.MULTILINE)
# "-i", "-i.bak", "-pi"
IN_PLACE = pattern(r"-[0-9a-zA-Z]{0,5}i(?:\.\w+)?$|--in-place")
# "10,40p"
LINE_RANGE = pattern(r"(\d{1,9}),(\d{1,9})p$")
# "-n 40", "-40"
LINE_COUNT = pattern(r"-(?:n ?)?(\d{1,9})\b")
# A pause by other means: "time.sleep(60)", "Start-Sleep -Seconds 30", "timeout 120 tail -f", "kubectl rollout status"
OTHER_PAUSE = pattern(
    r"""(?:["';] ?time\.sleep\([1-9]\d|Start-Sleep |timeout \d{1,9}[sm]? tail -[fF]|rollout status)"""
)
# "30", "0.5", "2m"
DURATION = pattern(r"(\d{1,9}(?:\.\d{1,9})?)([smh]?)$")


class ShellUse(NamedTuple):
    programs: frozenset[str] = frozenset()
    checks: tuple[Check, ...] = ()
    """What it tries out. A command with none only looks, writes or waits."""
    written: tuple[str, ...] = ()
    """The files that it seems to change; an empty name where it does not show which."""
    restores: bool = False
    """All that it writes comes back from git."""
    ends_in_search: bool = False
    ends_in_aside: bool = False
    """The exit status is that of a look which runs whatever came of the rest: `make; ls out`."""
    paced: bool = False
    posts: bool = False
    page: tuple[str, int, int] | None = None

    @property
    def only_looks(self) -> bool:
        return not (self.checks or self.written or self.programs & HOUSEKEEPING)

    @property
    def only_writes(self) -> bool:
        """Nothing is tried out but the script that does the writing, so a failure is the edit's."""
        return bool(self.written) and len(self.checks) <= 1 and all(check.inline for check in self.checks)

    @property
    def is_no_op(self) -> bool:
        return not self.written and self.programs <= {":", "true"}


def use_of(command: str) -> ShellUse:
    named = [(_name(simple), simple) for simple in split_command(command)]
    written = [(name, path) for name, simple in named for path in _written(name, simple, command)]
    return ShellUse(
        programs=frozenset(name for name, _ in named),
        checks=tuple(_check(name, simple, command) for name, simple in named if _is_trial(name, simple)),
        written=tuple(dict.fromkeys(path for _, path in written)),
        restores=all(name in RESTORERS for name, _ in written),
        ends_in_search=bool(named) and named[-1][0] in SEARCHES,
        ends_in_aside=bool(named) and named[-1][0] in VIEWERS and named[-1][1].after in (";", "\n"),
        paced=any(_pauses(name, simple) for name, simple in named) or bool(OTHER_PAUSE.search(command[:200])),
        posts=any(_posts(name, simple) for name, simple in named),
        page=_page([simple for name, simple in named if name not in SCAFFOLDING]),
    )


def _operands(simple: SimpleCommand) -> list[str]:
    arguments = simple.arguments[2:] if simple.arguments[:1] == ("-C",) else simple.arguments
    if simple.program == "git" and "-c" in arguments[:2]:
        arguments = arguments[arguments.index("-c") + 2 :]
    return [word for word in arguments if word and not word.startswith("-")]


def _name(simple: SimpleCommand) -> str:
    if simple.program != "gh" and simple.program not in WITH_SUBCOMMANDS:
        return "logs" if _shows_logs(simple) else simple.program
    operands = [word for word in _operands(simple) if word != "run" or simple.program in ("gh", "go", "cargo")]
    operands = operands[1:] if operands[:1] == ["compose"] else operands
    is_gh_verb = simple.program == "gh" and operands[:1] not in (["api"], ["search"])
    return " ".join([simple.program, *(operands[1:2] if is_gh_verb else operands[:1])])


def _shows_logs(simple: SimpleCommand) -> bool:
    """`heroku logs`, `aws logs tail`, `gcloud logging read`; but `mkdir logs` names a folder."""
    is_verb = bool(simple.arguments) and simple.arguments[0] in LOG_VERBS
    return is_verb and simple.program not in INTERPRETERS and _is_trial(simple.program, simple)


def _is_trial(name: str, simple: SimpleCommand) -> bool:
    return not (name in VIEWERS or name in SCAFFOLDING or name in FILE_CHANGERS or name in HOUSEKEEPING)


def _check(name: str, simple: SimpleCommand, command: str) -> Check:
    operands = [word[:200] for word in _operands(simple) if word != "run" and word not in name.split()]
    if name == "node" and "--test" in simple.arguments:
        name = "node test"
    elif name in INTERPRETERS:
        if not operands or _edits_in_place(name, simple) or not {"-c", "-e", "-"}.isdisjoint(simple.arguments[:2]):
            return Check(f"{name} script", (str(hash(command)),), inline=True)
        name = f"{name} {operands.pop(0).rpartition('/')[2]}"
    if name in ("curl", "wget"):
        operands = [word.partition("?")[0] for word in operands if "/" in word and " " not in word] or operands
    operands += [word[:200] for word in simple.arguments if word.startswith(NARROWING_FLAGS)]
    asides = NOT_A_TRIAL.intersection(simple.arguments)
    return Check(" ".join([name, *sorted(asides)]), tuple(word.removeprefix("./") or word for word in operands[:20]))


def _written(name: str, simple: SimpleCommand, command: str) -> list[str]:
    if name in ("patch", "apply_patch", "applypatch", "git apply"):
        return PATCHED_FILE.findall(command[:LONGEST_COMMAND])[:20] or [""]
    if name == "git checkout" and not any(map(_names_files, simple.arguments)):
        return []
    if name in FILE_CHANGERS or _edits_in_place(name, simple):
        return _operands(simple)[-1:] or [""]
    if (name in FORMATTERS and "--check" not in simple.arguments) or not FIXING_FLAGS.isdisjoint(simple.arguments):
        return [""]
    if name == "tee" and "<<" in command:
        return _operands(simple)[-1:]
    if name in INTERPRETERS and SCRIPTED_WRITE.search(script := both_ends(command, LONGEST_COMMAND)):
        return [found[1] if (found := QUOTED_FILE.search(script)) else ""]
    return [simple.output_file] if simple.output_file and name in VIEWERS else []


def _names_files(word: str) -> bool:
    """As against a branch, or a tag such as v1.9."""
    return word == "--" or ("." in word[-6:] and not word[-1].isdigit())


def _edits_in_place(name: str, simple: SimpleCommand) -> bool:
    return name in ("sed", "perl") and any(map(IN_PLACE.match, simple.arguments))


def _pauses(name: str, simple: SimpleCommand) -> bool:
    if name != "sleep":
        return name in WAITERS or (name.startswith("gh ") and "--watch" in simple.arguments)
    length = DURATION.match(simple.arguments[0]) if simple.arguments else None
    return length is None or float(length[1]) >= SHORTEST_PAUSE or length[2] in ("m", "h")


def _posts(name: str, simple: SimpleCommand) -> bool:
    if name == "gh api":
        return not {"POST", "-f", "-F"}.isdisjoint(simple.arguments)
    if name == "curl":
        return not POST_FLAGS.isdisjoint(simple.arguments)
    return name in POSTS


def _page(commands: list[SimpleCommand]) -> tuple[str, int, int] | None:
    """The file and lines of `sed -n 10,40p app.py`, `nl app.py | sed -n 10,40p` or `head -40 app.py | tail -30`."""
    if not commands or len(commands) > 2 or (len(commands) == 2 and commands[1].after != "|"):
        return None
    first, last = commands[0], commands[-1]
    files, lines = _operands(first)[-1:], None
    if last.program == "sed" and (first is last or first.program in ("cat", "nl")):
        found = LINE_RANGE.match("".join(_operands(last)[:1]))
        lines = (int(found[1]), int(found[2])) if found else None
    elif (first.program, last.program) == ("head", "tail"):
        end, count = (LINE_COUNT.match(" ".join(each.arguments[:2])) for each in (first, last))
        lines = (max(int(end[1]) - int(count[1]), 0) + 1, int(end[1])) if end and count else None
    return (files[0], *lines) if lines and files else None
