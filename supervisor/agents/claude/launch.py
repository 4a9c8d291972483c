"""Claude Code's arguments and settings, and the temporary plugins that bring our hooks in.

Plugins merge with the user's own hooks; `--settings` would not.
"""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, takewhile
from pathlib import Path

from supervisor.agents.base import Launch
from supervisor.agents.hooks.server import Endpoint
from supervisor.agents.programs import BY_HAND_ONLY, Install, setting_in

# They manage the installation, and run no conversation here.
SUBCOMMANDS = (
    "accept-program agents attach auth auto-mode doctor gateway import install kill logs mcp plugin plugins purge "
    "respawn rm setup-token stop ultrareview update upgrade"
)

PRINTS_AND_EXITS = re.compile(r"--(?:print|help|version)|-c?[phv]c?")
"""Short flags may be joined: "-cp"."""

# A hook that times out lets the agent run, so this must outlast any hold: 23 days, the most that a timer holds.
TIMEOUT_SECONDS = 2_000_000

ENVIRONMENT = {
    # The agent view moves a session into a daemon, out of the pane and out of our reach.
    "CLAUDE_CODE_DISABLE_AGENT_VIEW": "1",
    # Otherwise a held subagent is killed as stalled after ten minutes, which wakes the main agent.
    "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS": str(TIMEOUT_SECONDS * 1000),
}

BATCHES_WORK = "BatchesWork"
"""Our name for the newer plugin's prompt hook. It proves that this version loaded that plugin."""

# An old version drops a whole plugin for one event that it does not know, so the newer events go apart.
PLUGINS = {
    "supervise": ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"),
    "supervise-turns": (
        *("PostToolBatch", "StopFailure", "PermissionRequest", "SubagentStart", "SubagentStop", "PreCompact"),
        BATCHES_WORK,
    ),
}
# If we are gone, these stop the agent. On Stop, blocking would send it back to work instead.
FAIL_CLOSED = ("UserPromptSubmit", "PreToolUse", "PostToolBatch")

MANAGED_SETTINGS = (
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
)

BATCHES_SINCE = (2, 1, 145)
FAILS_CLOSED_SINCE = (2, 1, 295)


def is_headless(args: Sequence[str]) -> bool:
    return any(map(PRINTS_AND_EXITS.fullmatch, takewhile(lambda argument: argument != "--", args)))


def has_no_turns(args: Sequence[str]) -> bool:
    return bool(args) and args[0] in (*SUBCOMMANDS.split(), "-h", "--help", "-v", "--version")


def with_plugins(launch: Launch, endpoint: Endpoint, folder: Path) -> Launch:
    by_http = not restricts_http_hooks(launch)
    flags = []
    for name, hooks in PLUGINS.items():
        definitions = {
            "UserPromptSubmit" if hook == BATCHES_WORK else hook: [{"hooks": [_definition(hook, endpoint, by_http)]}]
            for hook in hooks
        }
        _write(folder / name / ".claude-plugin" / "plugin.json", {"name": name})
        _write(folder / name / "hooks" / "hooks.json", {"hooks": definitions})
        flags.append(f"--plugin-dir={folder / name}")
    program, *args = launch.argv
    return Launch([program, *flags, *args], {**launch.env, **ENVIRONMENT}, launch.cwd)


def _definition(hook: str, endpoint: Endpoint, by_http: bool) -> dict[str, object]:
    """HTTP costs a sixth of a command, but never fires for SessionStart, and a setting can forbid it."""
    definition: dict[str, object] = {"timeout": TIMEOUT_SECONDS}
    if hook in FAIL_CLOSED:
        definition["onFailure"] = "block"
    if by_http and hook != "SessionStart":
        headers = {"Authorization": endpoint.authorization}
        return {**definition, "type": "http", "url": endpoint.url(hook), "headers": headers}
    command = endpoint.relay_command(hook)
    return {**definition, "type": "command", "command": command if hook in FAIL_CLOSED else f"{command} || true"}


def _write(path: Path, content: Mapping[str, object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def settings_files(env: Mapping[str, str], cwd: Path) -> list[Path]:
    """A later file overrides an earlier one."""
    home = cwd / (env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME", "")) / ".claude")
    project = cwd / ".claude"
    own = [home / "settings.json", project / "settings.json", project / "settings.local.json"]
    return [*own, *map(Path, MANAGED_SETTINGS)]


def restricts_http_hooks(launch: Launch) -> bool:
    return any("allowedHttpHookUrls" in text for text in _settings_texts(launch))


def hooks_seem_off(launch: Launch) -> bool:
    """Only a hint, since one settings file may override another."""
    by_flag = not {"--bare", "--safe-mode"}.isdisjoint(launch.argv)
    return by_flag or any('"disableAllHooks":true' in "".join(text.split()) for text in _settings_texts(launch))


def _settings_texts(launch: Launch) -> Iterator[str]:
    """A `--settings` value is either JSON or a path."""
    flags = [
        argument.removeprefix("--settings=")
        for before, argument in pairwise(launch.argv)
        if before == "--settings" or argument.startswith("--settings=")
    ]
    yield from flags
    for path in (*settings_files(launch.env, launch.cwd), *(launch.cwd / flag for flag in flags)):
        with contextlib.suppress(OSError, ValueError):
            if path.is_file():
                yield path.read_text(errors="replace")


def obstacles(install: Install) -> Iterator[str]:
    """For `supervise doctor`."""
    every, managed = settings_files(install.env, install.cwd), list(map(Path, MANAGED_SETTINGS))
    for key, files in (("disableAllHooks", every), ("allowManagedHooksOnly", managed)):
        value, path = setting_in(files, key)
        if value is True:
            yield f"{key} is set in {path}, {BY_HAND_ONLY}."
    if install.version < BATCHES_SINCE:
        yield "This version reports neither failed edits nor whole turns. Run `claude update`."
    elif install.version < FAILS_CLOSED_SINCE:
        yield "This version runs on if a hook cannot reach us. Run `claude update`."
