"""Codex's arguments and settings: which kind of run they ask for, where our hooks go, and whether they are trusted."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from supervisor.agents.hooks.starter import HookedStarter
from supervisor.agents.programs import (
    InstalledAgent,
    before_separator,
    first_word,
    flags_in,
    output_of,
    remembered_output,
)
from supervisor.agents.starter import Launch
from supervisor.files import read_text
from supervisor.transcripts.fields import as_row

SCRIPT_VARIABLE = "SUPERVISE_CODEX_HOOK"
NO_DAEMON = "--no-daemon"
# A hook that times out lets the agent run, so this must outlast any hold.
TIMEOUT_SECONDS = 2_000_000

# If we are gone, these stop the agent. On the others, blocking would hide a result or send it back to work.
FAIL_CLOSED = ("UserPromptSubmit", "PreToolUse")
HOOKS = ("SessionStart", *FAIL_CLOSED, "PermissionRequest", "PostToolUse", "Stop", "SubagentStart", "SubagentStop")

HEADLESS_COMMANDS = ("exec", "e", "review")
INTERACTIVE_COMMANDS = ("resume", "fork")
OTHER_COMMANDS = (
    "agents app app-server apply archive cloud completion debug delete doctor exec-server features help login logout "
    "mcp mcp-server migrate-nfs-db migrate-rollouts plugin queue remote-control sandbox unarchive update"
)
TAKE_A_VALUE = (
    "-c --config --enable --disable --remote --remote-auth-token-env --env -i --image -m --model --local-provider "
    "-p --profile -s --sandbox -C --cd --add-dir -a --ask-for-approval"
)
ELSEWHERE = frozenset({"--remote", "--cloud"})
"""The turns run on another machine or server, which our hooks cannot reach."""

OUR_TOOL_HOOK = "/<session-flags>/config.toml:pre_tool_use:0:0"

RUNS_ELSEWHERE = "this Codex runs its turns on another server, where they cannot be followed"
NOT_TRUSTED = "run `supervise codex` once and trust its hooks; until then it is judged from its output only"
LOG_ONLY = "so it is judged from its log only"


class CodexStarter(HookedStarter):
    """Starts Codex."""

    def is_headless(self, args: Sequence[str]) -> bool:
        return subcommand(args)[1] in HEADLESS_COMMANDS

    def only_prints_about_itself(self, args: Sequence[str]) -> bool:
        word = subcommand(args)[1]
        # The command centre only shows the daemon's sessions, but it is an interface, and they are work.
        is_tool = word in OTHER_COMMANDS.split() and word != "agents"
        return is_tool or bool(flags_in(args) & {"-h", "--help", "-V", "--version"})

    def obstacle_to_hooks(self, launch: Launch) -> str:
        args = launch.argv[1:]
        if runs_elsewhere(args):
            return RUNS_ELSEWHERE
        # With no interface, Codex shows no dialog and skips a hook that is not trusted.
        needs_trust = self.is_headless(args) and "--dangerously-bypass-hook-trust" not in args
        return NOT_TRUSTED if needs_trust and not has_trusted_hooks(launch.env) else ""

    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        program, *args = launch.argv
        has_daemon = NO_DAEMON in remembered_output(program, "--help", launch.env)
        env = {**launch.env, SCRIPT_VARIABLE: str(self.endpoint.write_relay_script())}
        return Launch([program, *with_hooks(args, has_daemon=has_daemon)], env, launch.cwd)


def subcommand(args: Sequence[str]) -> tuple[int, str]:
    return first_word(args, TAKE_A_VALUE.split())


def runs_elsewhere(args: Sequence[str]) -> bool:
    return bool(flags_in(args) & ELSEWHERE) or subcommand(args)[1] == "agents"


def with_hooks(args: Sequence[str], *, has_daemon: bool) -> list[str]:
    index, word = subcommand(args)
    result = _with_definitions(args)
    if has_daemon and word not in HEADLESS_COMMANDS and NO_DAEMON not in flags_in(args):
        result.insert(subcommand(result)[0] + 1 if index >= 0 and word in INTERACTIVE_COMMANDS else 0, NO_DAEMON)
    return result


def definition(hook: str) -> str:
    """Codex asks the user to trust it again whenever it changes, so nothing of this launch or install is in it."""
    command = f'sh "${SCRIPT_VARIABLE}" {hook} || {"exit 2" if hook in FAIL_CLOSED else "true"}'
    return f"{{hooks=[{{type='command',command='{command}',timeout={TIMEOUT_SECONDS}}}]}}"


def _with_definitions(args: Sequence[str]) -> list[str]:
    """Ours follow the user's last `-c`, since a subcommand's replace those before it, and take in their hooks."""
    overrides = list(_overrides(args))
    theirs = {key.strip(): value.strip() for _, setting in overrides for key, _, value in [setting.partition("=")]}
    flags = []
    for hook in HOOKS:
        rest = theirs.get(f"hooks.{hook}", "")
        flags += ["-c", f"hooks.{hook}=[{definition(hook)}{',' + rest[1:] if rest.startswith('[') else ']'}"]
    position = overrides[-1][0] + 1 if overrides else 0
    return [*args[:position], *flags, *args[position:]]


def _overrides(args: Sequence[str]) -> Iterator[tuple[int, str]]:
    options = before_separator(args)
    for index, argument in enumerate(options):
        if index and options[index - 1] in ("-c", "--config"):
            yield index, argument
        elif argument.startswith("--config="):
            yield index, argument.removeprefix("--config=")
        elif argument.startswith("-c") and argument != "-c":
            yield index, argument.removeprefix("-c").removeprefix("=")


def has_trusted_hooks(env: Mapping[str, str]) -> bool:
    """Only read: the answer is the user's to give, in Codex's own dialog."""
    folder = Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home()) / ".codex")
    try:
        config = tomllib.loads(read_text(folder / "config.toml"))
    except (OSError, ValueError):
        return False
    state = as_row(as_row(as_row(config.get("hooks")).get("state")).get(OUR_TOOL_HOOK))
    return "trusted_hash" in state and state.get("enabled") is not False


def obstacles(install: InstalledAgent) -> Iterator[str]:
    """For `supervise doctor`."""
    features = [line.split() for line in output_of([install.path, "features", "list"], install.env).splitlines()]
    switch = next((words[-1] for words in features if words[:1] in (["hooks"], ["codex_hooks"])), None)
    if switch is None:
        yield f"It lists no hooks feature, {LOG_ONLY}. Update it, or mend what `codex features list` reports."
    elif switch != "true":
        yield f"Its hooks feature is off, {LOG_ONLY}. Run `codex features enable hooks`."
    elif not has_trusted_hooks(install.env):
        yield "Our hooks are not trusted yet. Run `supervise codex` and trust them in Codex's own dialog, once."
