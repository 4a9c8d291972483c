"""Gemini CLI's arguments, and the extension that brings our hooks in, since it cannot take hooks for one launch.

The extension is two small files that name nothing of this install, so it stays harmless after an upgrade or a removal.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from supervisor.agents.hooks.starter import HookedStarter
from supervisor.agents.programs import InstalledAgent, flags_in, read_settings, setting_in
from supervisor.agents.starter import Launch
from supervisor.errors import UserError
from supervisor.files import read_text, replace_file
from supervisor.text import printable_line
from supervisor.transcripts.fields import as_text, embedded_object

COMMANDS = ("mcp", "extensions", "extension", "skills", "skill", "hooks", "hook", "gemma", "models")
NO_TURNS = "-h --help -v --version -l --list-extensions --list-models --list-sessions --delete-session"
SERVES_AN_EDITOR = frozenset({"--acp", "--experimental-acp"})
HEADLESS = SERVES_AN_EDITOR | {"-p", "--prompt"}
CHOOSE_EXTENSIONS = frozenset({"-e", "--extensions"})

NAME = "supervise"
# Gemini CLI never filters a variable with its own prefix out of a hook's environment.
SCRIPT_VARIABLE = "GEMINI_CLI_SUPERVISE_HOOK"
NESTED_VARIABLE = "GEMINI_CLI"
"""Gemini CLI sets it for the commands that it runs."""

# A hook that times out lets the agent run, so this must outlast any hold: 23 days, the most that a timer holds.
TIMEOUT_MILLISECONDS = 2_000_000_000
LINK_SECONDS = 120

# If we are gone, these stop the agent. On the others, blocking would hide a result or send it back to work.
FAIL_CLOSED = ("BeforeAgent", "BeforeModel", "BeforeTool")
HOOKS = ("SessionStart", *FAIL_CLOSED, "AfterTool", "AfterAgent", "Notification")

YES, NO = ("y", "yes"), ("", "n", "no")

SYSTEM_SETTINGS = ("/etc/gemini-cli/settings.json", "/Library/Application Support/GeminiCli/settings.json")
NOT_LINKED = "Gemini CLI has no link to us, so it is judged from its screen only (see `supervise setup gemini`)"
SCREEN_ONLY = "so it is judged from its screen only"


class GeminiStarter(HookedStarter):
    """Starts Gemini CLI."""

    def is_headless(self, args: Sequence[str]) -> bool:
        return bool(flags_in(args) & HEADLESS)

    def only_prints_about_itself(self, args: Sequence[str]) -> bool:
        return (bool(args) and args[0] in COMMANDS) or not flags_in(args).isdisjoint(NO_TURNS.split())

    def obstacle_to_hooks(self, launch: Launch) -> str:
        """Whatever goes wrong with the link, the agent still starts."""
        extension = Extension(launch.env)
        may_ask = can_ask() and not self.is_headless(launch.argv[1:])
        try:
            if extension.is_linked or (may_ask and agrees_to_link(extension)):
                extension.link()
        except UserError as error:
            print(f"supervise: {error}", file=sys.stderr)
        return "" if extension.is_linked else NOT_LINKED

    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        program, *args = launch.argv
        env = {name: value for name, value in launch.env.items() if name != NESTED_VARIABLE}
        env[SCRIPT_VARIABLE] = str(self.endpoint.write_relay_script())
        return Launch([program, *with_our_extension(args)], env, launch.cwd)


def serves_an_editor(args: Sequence[str]) -> bool:
    return bool(flags_in(args) & SERVES_AN_EDITOR)


def with_our_extension(args: Sequence[str]) -> list[str]:
    """A list of extensions switches all others off. It cannot be added to `none`, which the silence then shows."""
    is_limited = flags_in(args) & CHOOSE_EXTENSIONS and not any(
        argument.rpartition("=")[2] == "none" for argument in args
    )
    return [f"--extensions={NAME}", *args] if is_limited else list(args)


def command(hook: str) -> str:
    unsupervised = f'[ -z "${SCRIPT_VARIABLE}" ] || [ -n "${NESTED_VARIABLE}" ]'
    relay = f'sh "${SCRIPT_VARIABLE}" "{hook}/$PPID" || {"exit 2" if hook in FAIL_CLOSED else "true"}'
    return f"if {unsupervised}; then cat >/dev/null; else {relay}; fi"


def _group(hook: str) -> dict[str, object]:
    """In sequence, ours comes after the user's hooks, so nothing slow stands between it and what it holds."""
    definition = {"type": "command", "name": NAME, "command": command(hook), "timeout": TIMEOUT_MILLISECONDS}
    return {"sequential": hook in FAIL_CLOSED, "hooks": [definition]}


def files() -> dict[str, object]:
    description = "Lets `supervise gemini` follow and hold this agent. It does nothing in any other launch."
    hooks = {hook: [_group(hook)] for hook in HOOKS}
    return {
        "gemini-extension.json": {"name": NAME, "version": "1.0.0", "description": description},
        "hooks/hooks.json": {"hooks": hooks},
    }


def gemini_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or env.get("HOME") or Path.home()) / ".gemini"


@dataclass(frozen=True)
class Extension:
    """Our extension in one user's Gemini CLI: writes, links and removes it."""

    env: Mapping[str, str]

    @property
    def folder(self) -> Path:
        """Beside Gemini's own files, so that the link cannot outlive its target."""
        return gemini_folder(self.env) / "supervise-extension"

    @property
    def entry(self) -> Path:
        """Where Gemini CLI records the link."""
        return gemini_folder(self.env) / "extensions" / NAME

    @property
    def is_linked(self) -> bool:
        try:
            record = embedded_object(read_text(self.entry / ".gemini-extension-install.json"))
            return Path(as_text(record.get("source"))).resolve() == self.folder.resolve()
        except (OSError, ValueError):
            return False

    def write(self) -> None:
        """Brings the files up to date."""
        try:
            for name, content in files().items():
                _write_if_changed(self.folder / name, json.dumps(content, indent=2) + "\n")
        except OSError as error:
            raise UserError(f"{error.filename or self.folder} cannot be written: {error.strerror}.") from None

    def link(self) -> None:
        """Call it only once the user has agreed."""
        if self.entry.exists() and not self.is_linked:
            raise UserError(f"Gemini CLI has another extension named {NAME}. Remove it first: {self.entry}")
        self.write()
        if not self.is_linked:
            self._run_gemini("link", str(self.folder), "--consent", then_linked=True)

    def remove(self) -> None:
        if self.is_linked and shutil.which("gemini", path=self.env.get("PATH")):
            self.write()  # Gemini CLI runs in its folder, and cannot find by name an extension whose files are gone.
            self._run_gemini("uninstall", NAME, then_linked=False)
        elif self.is_linked:
            shutil.rmtree(self.entry, ignore_errors=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _run_gemini(self, *args: str, then_linked: bool) -> None:
        try:
            done = _run_outside_any_project(["gemini", "extensions", *args], self.env, self.folder)
            said = (done.stderr or done.stdout).decode(errors="replace").strip().rpartition("\n")[2]
        except (OSError, subprocess.TimeoutExpired) as error:
            said = str(error)
        if self.is_linked != then_linked:
            reason = printable_line(said[:400]) or "it gave no reason"
            raise UserError(f"`gemini extensions {args[0]}` failed: {reason}")


def _run_outside_any_project(
    argv: list[str], env: Mapping[str, str], own_folder: Path
) -> subprocess.CompletedProcess[bytes]:
    """In a folder that is not trusted, `--consent` also says yes to trusting it for good, even over a "no".

    So it runs among our own two files, trusted for this process alone, and never sees the user's list of folders.
    """
    with tempfile.TemporaryDirectory() as scratch:
        trust = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_TRUSTED_FOLDERS_PATH": f"{scratch}/folders.json"}
        return subprocess.run(
            argv,
            env={**env, **trust},
            cwd=own_folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=LINK_SECONDS,
        )


def _write_if_changed(path: Path, text: str) -> None:
    """Another Gemini CLI may be starting, and must not find half a file."""
    if path.is_file() and path.read_text(errors="replace") == text:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, text, mode=0o644)


def can_ask() -> bool:
    return os.isatty(0) and os.isatty(2)


def agrees_to_link(extension: Extension) -> bool:
    """Asks first, since the link changes the user's Gemini CLI."""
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


def obstacles(install: InstalledAgent) -> Iterator[str]:
    """For `supervise doctor`."""
    if not Extension(install.env).is_linked:
        yield f"It is not linked, {SCREEN_ONLY}. Run `supervise setup gemini`."
    files = [gemini_folder(install.env) / "settings.json", *map(Path, SYSTEM_SETTINGS)]
    if _is_trusted(install, files):
        files.insert(1, install.cwd / ".gemini" / "settings.json")
    enabled, path = setting_in(files, "hooksConfig", "enabled")
    if enabled is False:
        yield f"hooksConfig.enabled is false in {path}, {SCREEN_ONLY}."
    for path in files:
        disabled = setting_in([path], "hooksConfig", "disabled")[0]
        if isinstance(disabled, list) and NAME in disabled:
            yield f"hooksConfig.disabled names {NAME} in {path}, {SCREEN_ONLY}."
    if _is_extension_off(install):
        yield f"The extension is disabled here, {SCREEN_ONLY}. Run `gemini extensions enable {NAME}`."


def _is_trusted(install: InstalledAgent, settings: list[Path]) -> bool:
    """Says whether Gemini CLI reads this folder's settings. Of its rules for folders, the longest that fits decides."""
    env, forced = install.env, install.env.get("GEMINI_CLI_TRUST_WORKSPACE")
    if forced == "false" or env.get("GEMINI_RESTRICTED_MODE") == "true":
        return False
    if forced == "true" or setting_in(settings, "security", "folderTrust", "enabled")[0] is False:
        return True
    path = env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or gemini_folder(env) / "trustedFolders.json"
    rules = read_settings(Path(path))
    for rule in sorted(rules, key=len, reverse=True):
        folder = Path(rule).parent if rules[rule] == "TRUST_PARENT" else Path(rule)
        if install.cwd.resolve().is_relative_to(folder.resolve()):
            return rules[rule] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def _is_extension_off(install: InstalledAgent) -> bool:
    """Gemini CLI keeps rules such as "!/home/me/*", of which the last that matches decides."""
    rules = setting_in([gemini_folder(install.env) / "extensions" / "extension-enablement.json"], NAME, "overrides")[0]
    here = f"{install.cwd}/"
    matching = [
        rule
        for rule in map(str, rules if isinstance(rules, list) else [])
        if here == rule.lstrip("!") or (rule.endswith("*") and here.startswith(rule.lstrip("!")[:-1]))
    ]
    return bool(matching) and matching[-1].startswith("!")
