"""The temporary plugins that bring our hooks in. Plugins merge with the user's own hooks; `--settings` would not."""

import json
from collections.abc import Mapping
from pathlib import Path

from supervisor.agents.base import Launch
from supervisor.agents.claude.settings import MANAGED_SETTINGS as MANAGED_SETTINGS
from supervisor.agents.claude.settings import restricts_http_hooks
from supervisor.agents.hooks.endpoint import Endpoint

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
