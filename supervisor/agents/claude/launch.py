"""Claude Code's arguments and settings, and the temporary plugins that bring our hooks in.

Plugins merge with the user's own hooks and flags; a second `--settings` would replace theirs.
"""

import contextlib
import json
import re
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from platformdirs import user_cache_path

from supervisor.agents.hooks.starter import Endpoint, HookedStarter
from supervisor.agents.programs import (
    BY_HAND_ONLY,
    InstalledAgent,
    before_separator,
    flags_in,
    parse_loose_json,
    read_settings,
)
from supervisor.agents.starter import Launch
from supervisor.transcripts.fields import Row, as_row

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

MANAGED_FOLDERS = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
MANAGED_PROFILE = Path("/Library/Managed Preferences/com.anthropic.claudecode.plist")

HTTP_LAG_SECONDS = 4.0
NO_WAY_IN = "managed settings forbid --plugin-dir, and your own --settings leaves no other way for our hooks"

BATCHES_SINCE = (2, 1, 145)
FAILS_CLOSED_SINCE = (2, 1, 295)

Source = tuple[str, Row]
"""Settings, and where they come from. In a list, a later one overrides an earlier one."""


class ClaudeStarter(HookedStarter):
    """Starts Claude Code."""

    hooks: "Hooks"
    why_hooks_are_off = ""
    """Empty if nothing is known to switch them off."""

    def is_headless(self, args: Sequence[str]) -> bool:
        return any(map(PRINTS_AND_EXITS.fullmatch, before_separator(args)))

    def only_prints_about_itself(self, args: Sequence[str]) -> bool:
        return bool(args) and args[0] in (*SUBCOMMANDS.split(), "-h", "--help", "-v", "--version")

    def obstacle_to_hooks(self, launch: Launch) -> str:
        return NO_WAY_IN if ClaudeSettings(launch).leave_no_way_in() else ""

    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        self.why_hooks_are_off = ClaudeSettings(launch).why_hooks_are_off()
        self.hooks = Hooks(launch, self.endpoint, folder)
        return self.hooks.added_to_launch()


class Hooks:
    """Writes the hook definitions of one launch, and notices if those that use HTTP do not get through.

    HTTP costs a sixth of the relay command, so it is used unless a setting is known to be in its way. No list of such
    settings is complete. So each prompt also runs a shell built-in that adds a byte to a file: a byte with no HTTP
    hook to match means that the prompt was blocked.
    """

    def __init__(self, launch: Launch, endpoint: Endpoint, folder: Path) -> None:
        self._launch, self._endpoint, self._folder = launch, endpoint, folder
        self._settings = ClaudeSettings(launch)
        self._by_http = self._settings.allow_http() and not _http_failure_record().exists()
        self._prompt_tally = folder / "prompts"
        self._prompts_heard = 0
        self._unheard_since: float | None = None

    def added_to_launch(self) -> Launch:
        if self._settings.forbid_plugins():
            self._by_http = False
            path = self._folder / "settings.json"
            _write(path, self._definitions([hook for hooks in PLUGINS.values() for hook in hooks]))
            flags = [f"--settings={path}"]
        else:
            self._write_plugins()
            flags = [f"--plugin-dir={self._folder / name}" for name in PLUGINS]
        program, *args = self._launch.argv
        return Launch([program, *flags, *args], {**self._launch.env, **ENVIRONMENT}, self._launch.cwd)

    def heard_prompt(self) -> None:
        self._prompts_heard += 1

    def http_has_failed(self, *, time_is_up: bool = False) -> bool:
        """Call it often."""
        if not self._by_http or self._prompts_sent() <= self._prompts_heard:
            self._unheard_since = None
            return False
        self._unheard_since = self._unheard_since or time.monotonic()
        return time_is_up or time.monotonic() > self._unheard_since + HTTP_LAG_SECONDS

    def give_up_http(self) -> None:
        """The running agent reads the new definitions on /reload-plugins."""
        self._by_http = False
        with contextlib.suppress(OSError):
            self._write_plugins()
            if self._settings.allow_http():  # Otherwise the next launch sees the cause for itself.
                _write(_http_failure_record(), {"version": 1})

    def _prompts_sent(self) -> int:
        try:
            return self._prompt_tally.stat().st_size
        except OSError:
            return 0

    def _write_plugins(self) -> None:
        for name, hooks in PLUGINS.items():
            _write(self._folder / name / ".claude-plugin" / "plugin.json", {"name": name})
            _write(self._folder / name / "hooks" / "hooks.json", self._definitions(hooks))

    def _definitions(self, hooks: Sequence[str]) -> Mapping[str, object]:
        by_event: dict[str, list[dict[str, object]]] = {}
        for hook in hooks:
            by_event.setdefault("UserPromptSubmit" if hook == BATCHES_WORK else hook, []).append(self._definition(hook))
        if self._by_http and "UserPromptSubmit" in hooks:
            tally = f"echo >> {shlex.quote(str(self._prompt_tally))} || true"
            by_event["UserPromptSubmit"].append({"type": "command", "command": tally})
        return {"hooks": {event: [{"hooks": definitions}] for event, definitions in by_event.items()}}

    def _definition(self, hook: str) -> dict[str, object]:
        definition: dict[str, object] = {"timeout": TIMEOUT_SECONDS}
        if hook in FAIL_CLOSED:
            definition["onFailure"] = "block"
        if hook == "SessionStart":  # It never fires over HTTP. It also names the process that the session runs in.
            command = self._endpoint.relay_command(hook, names_the_caller=True)
        elif self._by_http:
            headers = {"Authorization": self._endpoint.authorization}
            return {**definition, "type": "http", "url": self._endpoint.url(hook), "headers": headers}
        else:
            command = self._endpoint.relay_command(hook)
        return {**definition, "type": "command", "command": command if hook in FAIL_CLOSED else f"{command} || true"}


def _http_failure_record() -> Path:
    return user_cache_path("supervise") / "claude-http-hooks-failed"


def _write(path: Path, content: Mapping[str, object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


class ClaudeSettings:
    """What Claude Code's settings say about hooks, as far as that can be read from outside."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._home = launch.cwd / (launch.env.get("CLAUDE_CONFIG_DIR") or Path(launch.env.get("HOME", "")) / ".claude")

    def allow_http(self) -> bool:
        """The sandbox sends HTTP hooks through its proxy. In doubt, as with a profile on macOS, the answer is no."""
        sources = (*self._own(), *self._managed())
        is_restricted = any(
            "allowedHttpHookUrls" in settings or as_row(settings.get("sandbox")).get("enabled")
            for _, settings in sources
        )
        return not is_restricted and not MANAGED_PROFILE.exists()

    def forbid_plugins(self) -> bool:
        return bool(_switched_on("disableSideloadFlags", self._managed()))

    def leave_no_way_in(self) -> bool:
        return "--settings" in flags_in(self._launch.argv) and self.forbid_plugins()

    def why_hooks_are_off(self) -> str:
        """Empty if nothing is known to switch them off."""
        if flags := {"--bare", "--safe-mode"} & flags_in(self._launch.argv):
            return f"{min(flags)} is given"
        own, managed = self._own(), self._managed()
        return _switched_on("disableAllHooks", [*own, *managed]) or _switched_on("allowManagedHooksOnly", managed)

    def _own(self) -> list[Source]:
        project = self._launch.cwd / ".claude"
        files = [self._home / "settings.json", project / "settings.json", project / "settings.local.json"]
        return [*map(_source, files), *self._given_with("--settings")]

    def _managed(self) -> list[Source]:
        files = []
        for folder in MANAGED_FOLDERS:
            files.append(folder / "managed-settings.json")
            with contextlib.suppress(OSError):
                files += sorted(folder.glob("managed-settings.d/[!.]*.json"))
        files.append(self._home / "remote-settings.json")  # Its copy of what the organisation's server sets.
        return [*self._given_with("--managed-settings"), *map(_source, files)]

    def _given_with(self, flag: str) -> Iterator[Source]:
        """The value is either JSON or a path."""
        for before, argument in pairwise(self._launch.argv):
            if before == flag or argument.startswith(f"{flag}="):
                value = argument.removeprefix(f"{flag}=")
                yield flag, as_row(parse_loose_json(value)) or read_settings(self._launch.cwd / value)


def _source(path: Path) -> Source:
    return str(path), read_settings(path)


def _switched_on(key: str, sources: Sequence[Source]) -> str:
    """Says where, if the last source that has the key sets it."""
    for name, settings in reversed(sources):
        if key in settings:
            return f"{key} is set in {name}" if settings[key] is True else ""
    return ""


def obstacles(install: InstalledAgent) -> Iterator[str]:
    """For `supervise doctor`."""
    if cause := ClaudeSettings(Launch([install.path], install.env, install.cwd)).why_hooks_are_off():
        yield f"{cause}, {BY_HAND_ONLY}."
    if install.version < BATCHES_SINCE:
        yield "This version reports neither failed edits nor whole turns. Run `claude update`."
    elif install.version < FAILS_CLOSED_SINCE:
        yield "This version runs on if a hook cannot reach us. Run `claude update`."
