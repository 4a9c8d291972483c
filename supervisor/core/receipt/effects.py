"""Reads what a shell script did beside running checks: its commits, its installs, and the files that it wrote."""

from collections.abc import Callable, Iterator, Sequence

from supervisor.core.analysis.commands import FORMATTERS, IN_PLACE, LOG_FILE, PLUMBING, SCRIPTED_WRITE, VIEWERS
from supervisor.core.events import Outcome, Step
from supervisor.core.patterns import pattern
from supervisor.core.receipt.lines import Edit
from supervisor.core.receipt.results import Script
from supervisor.core.shell.parse import ShellCommand
from supervisor.core.text import one_line

PackageReader = Callable[[tuple[str, ...]], Sequence[str]]
"""Takes a command's words, and gives the packages that it installs by name."""

LONGEST_SUBJECT = 120
MERGED = "Merge made by"
CHANGE_FILES = frozenset({"cp", "mv", "rm", "patch", "apply_patch", "rsync", "tar", "unzip"})
GIT_CHANGES_FILES = frozenset(
    {
        *("apply", "checkout", "switch", "restore", "reset", "stash", "clean", "mv", "rm"),
        *("merge", "rebase", "pull", "revert", "cherry-pick"),
    }
)
GH_CHANGES_FILES = frozenset({"checkout", "merge", "clone", "download", "sync"})
PRINT_NO_TOTALS = frozenset({"", "add", "commit", "push", "status"})
NEVER_REWRITE = frozenset({"docker", "gh", "curl", "git"})
GIT_LEAVES_FILES = frozenset({"-b", "-c", "list", "show", "--soft", "--staged", "--cached"})

# "[main 1a2b3c4] Add expiry", "[main (root-commit) 1a2b3c4] Start"
COMMIT_MADE = pattern(r"(?m)^\[[^\]\n]{1,200} [0-9a-f]{7,40}\] (.+)")
# What `| tail` leaves of that report: " 2 files changed, 5 insertions(+)"
COMMIT_TOTALS = pattern(r"(?m)^ ?\d+ files? changed")
# What `git log --oneline` shows of one: "1a2b3c4 (HEAD -> main) Add expiry"
LOGGED_COMMIT = pattern(r"(?m)^[0-9a-f]{7,40} (?:\(HEAD[^)]*\) )?(.+)")
# A message that is given through a here-document: "$(cat <<'EOF'\nAdd expiry"
QUOTED_MESSAGE = pattern(r"""commit [^\n]*\$\(cat <<-? ?['"]?\w+['"]?\n(.+)""")
# "-m", "-am", "--message"
MESSAGE_OPTION = pattern(r"-[a-z]{0,3}m|--message")
# "added 3 packages", "Successfully installed httpx-0.27"
INSTALLED = pattern(r"(?m)^(?:added \d+ package|Successfully installed|Installed \d+ package|Packages: \+)")
# A task or an option that rewrites files: "fmt", "lint:fix", "--write", "generate"
REWRITES = pattern(r"(?:--|\w+[:-])?(?:fmt|format|fix|write|generate|codegen)|-w")
# "Fixed 1 file.", "2 files reformatted", "files were modified by this hook", "Found 2 errors (2 fixed, 0 remaining)"
REWROTE = pattern(r"Fixed [1-9]\d* file|[1-9]\d* files? reformatted|files were modified by this hook|\([1-9]\d* fixed")
# "HEAD~2", "HEAD^"
COMMITS_BACK = pattern(r"HEAD(?:~(\d*)|\^)")
# A path as it was meant, with nothing for the shell to fill in: "src/app.py"
LITERAL_PATH = pattern(r"[\w./@+-]+")


def commits_by(script: Script, step: Step) -> list[str]:
    """Gives the subjects of the commits that git reported or logged, or that the exit status vouches for."""
    commands = [each for each in script.commands if _git_verb(each) in ("commit", "cherry-pick", "revert")]
    subjects = COMMIT_MADE.findall(step.output) if commands else []
    if not subjects:
        quiet = [each for each in commands if _git_verb(each) == "commit" and "--dry-run" not in each.arguments]
        logged = LOGGED_COMMIT.findall(step.output) if "nothing to commit" not in step.output else []
        verbs = {_git_verb(each) for each in script.commands}
        has_totals = len(quiet) == 1 and verbs <= PRINT_NO_TOTALS and bool(COMMIT_TOTALS.search(step.output))
        for command in quiet:
            subject = _subject(command, script.text)
            if subject in logged or has_totals or script.has_succeeded(command, step.outcome):
                subjects.append(subject)
    return [one_line(subject, LONGEST_SUBJECT) for subject in subjects if subject]


def may_hide_a_commit(script: Script, step: Step, commits: list[str]) -> bool:
    """Says whether the script merged, or tries more commits than were seen with no sign that one was refused."""
    tried = sum(_git_verb(command) == "commit" for command in script.commands)
    is_refused = "nothing to commit" in step.output or (step.outcome is Outcome.ERROR and len(script.commands) == 1)
    has_merged = any(_git_verb(each) in ("merge", "pull") for each in script.commands) and MERGED in step.output
    return has_merged or (tried > len(commits) and not is_refused)


def commits_after(script: Script, step: Step, before: list[str], made: list[str]) -> list[str] | None:
    """Gives the commits that stand once the script has made, amended or reset some. None means that it is not known."""
    standing, waiting = list(before), list(made)
    for command in script.commands:
        verb = _git_verb(command)
        if verb == "commit" and waiting:
            standing = [*(standing[:-1] if "--amend" in command.arguments else standing), waiting.pop(0)]
        elif verb == "reset" and (target := _reset_target(command)):
            if step.outcome is Outcome.ERROR or not (back := COMMITS_BACK.fullmatch(target)):
                return None
            del standing[-max(int(back[1] or 1), 1) :]
    return [*standing, *waiting]


def _reset_target(reset: ShellCommand) -> str:
    """Gives the commit that a reset moves the branch to. One that only unstages files moves nothing."""
    operands = [word for word in reset.arguments[reset.arguments.index("reset") + 1 :] if not word.startswith("-")]
    if len(operands) != 1 or operands == ["HEAD"] or "--" in reset.arguments:
        return ""
    has_a_mode = not {"--soft", "--hard", "--mixed", "--keep"}.isdisjoint(reset.arguments)
    return operands[0] if has_a_mode or operands[0].startswith(("HEAD", "origin/")) else ""


def packages_by(script: Script, step: Step, packages_named: PackageReader) -> Iterator[str]:
    """Gives the packages that the script is seen to have installed by name."""
    installs = [(each, names) for each in script.commands if not each.remote and (names := packages_named(each.words))]
    says_so = len(installs) == 1 and step.outcome is not Outcome.ERROR and INSTALLED.search(step.output)
    for command, names in installs:
        if says_so or script.has_succeeded(command, step.outcome):
            yield from (name for name in names if f"already satisfied: {name} " not in step.output)


def edits_named_by(command: ShellCommand) -> list[Edit]:
    """Lists the files that a command is there to write. What it writes into them is not followed."""
    paths: list[str] = []
    if command.program in ("cat", "echo", "printf") or (command.program == "tee" and command.stdin):
        paths = [path for path in command.writes if not LOG_FILE.search(path)]
    elif _edits_in_place(command):
        paths = list(command.arguments[-1:])
    paths = [path for path in paths if not command.remote and LITERAL_PATH.fullmatch(path)]
    return [Edit(path, may_create=bool(command.writes), is_exact=False) for path in paths]


def rewrites_files(command: ShellCommand) -> bool:
    """Says whether a command is a formatter or the like, which may change any file without naming it."""
    if command.remote or "--check" in command.arguments or command.program in VIEWERS | NEVER_REWRITE:
        return False
    return command.program in FORMATTERS or any(map(REWRITES.fullmatch, command.arguments))


def edits_unnamed_files(command: ShellCommand) -> bool:
    """Says whether a command changes files without naming each, as `sed -i s/a/b/ $files` and `git restore .` do."""
    if _git_verb(command):
        return "--hard" in command.arguments or command.arguments[-1] == "."
    return not command.remote and _edits_in_place(command) and not LITERAL_PATH.fullmatch(command.arguments[-1])


def says_it_rewrote(script: Script, step: Step) -> bool:
    """Says whether a hook or a linter reports that it has changed files."""
    runs_something = any(command.program not in VIEWERS for command in script.commands)
    return runs_something and REWROTE.search(step.output) is not None


def is_meant_to_write(command: ShellCommand) -> bool:
    """Says whether a command is of a kind that changes the project's files."""
    if command.remote or "--check" in command.arguments:
        return False
    if verb := _git_verb(command):
        return verb in GIT_CHANGES_FILES and GIT_LEAVES_FILES.isdisjoint(command.arguments)
    if command.program in CHANGE_FILES or _edits_in_place(command):
        return True
    if command.program in VIEWERS:
        return any(not LOG_FILE.search(path) for path in command.writes)
    return rewrites_files(command) or bool(SCRIPTED_WRITE.search(command.stdin or " ".join(command.arguments)))


def could_write(command: ShellCommand) -> bool:
    """Says whether a command is anything but known to only show or prepare."""
    if is_meant_to_write(command):
        return True
    if command.program == "gh":
        return not GH_CHANGES_FILES.isdisjoint(command.arguments[:2])
    return command.program not in VIEWERS | PLUMBING and not _git_verb(command)


def _edits_in_place(command: ShellCommand) -> bool:
    return command.program in ("sed", "perl") and any(map(IN_PLACE.match, command.arguments))


def _git_verb(command: ShellCommand) -> str:
    arguments = command.arguments if command.program == "git" else ()
    while arguments and arguments[0].startswith("-"):
        arguments = arguments[2 if arguments[0] in ("-C", "-c") else 1 :]
    return arguments[0] if arguments else ""


def _subject(commit: ShellCommand, script: str) -> str:
    pairs = zip(commit.words, commit.arguments, strict=False)
    message = next((word for option, word in pairs if MESSAGE_OPTION.fullmatch(option)), commit.stdin or "")
    if message.startswith("$"):
        quoted = QUOTED_MESSAGE.findall(script)
        return quoted[0] if len(quoted) == 1 else ""
    return message.strip().partition("\n")[0]
