"""How each agent would be supervised here, and what stands in the way. It changes nothing."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from supervisor.agents.claude.settings import MANAGED_SETTINGS, settings_files
from supervisor.agents.codex.trust import has_trusted_hooks
from supervisor.agents.gemini.extension import NAME, Extension, gemini_folder
from supervisor.agents.loose_json import parse_loose_json
from supervisor.agents.programs import Version, output_of, version_in
from supervisor.agents.registry import new_agent
from supervisor.transcripts.fields import Row, as_row

CLAUDE_TURNS_SINCE = (2, 1, 145)
CLAUDE_FAILS_CLOSED_SINCE = (2, 1, 295)
GEMINI_SYSTEM_SETTINGS = ("/etc/gemini-cli/settings.json", "/Library/Application Support/GeminiCli/settings.json")
SCREEN_ONLY = "so it is judged from its screen only"
LOG_ONLY = "so it is judged from its log only"
BY_HAND_ONLY = "so it is not judged, and can only be held by hand"


@dataclass(frozen=True, slots=True)
class Install:
    path: str
    version: Version
    env: Mapping[str, str]
    cwd: Path


@dataclass(frozen=True, slots=True)
class Profile:
    observed: str
    held: str
    tested: tuple[Version, ...]
    obstacles: Callable[[Install], Iterator[str]] = lambda install: iter(())


@dataclass(frozen=True, slots=True)
class Diagnosis:
    name: str
    profile: Profile
    install_hint: str
    install: Install | None
    obstacles: tuple[str, ...] = ()


def diagnose(name: str, env: Mapping[str, str], cwd: Path) -> Diagnosis:
    agent, profile = new_agent(name), PROFILES[name]
    if not (path := shutil.which(agent.program, path=env.get("PATH"))):
        return Diagnosis(name, profile, agent.install_hint, None)
    install = Install(path, version_in(output_of([path, "--version"], env)), env, cwd)
    obstacles = profile.obstacles(install) if install.version else [f"`{agent.program} --version` gave no version."]
    return Diagnosis(name, profile, agent.install_hint, install, tuple(obstacles))


def _claude_code(install: Install) -> Iterator[str]:
    every, managed = settings_files(install.env, install.cwd), list(map(Path, MANAGED_SETTINGS))
    for key, files in (("disableAllHooks", every), ("allowManagedHooksOnly", managed)):
        value, path = _setting(files, key)
        if value is True:
            yield f"{key} is set in {path}, {BY_HAND_ONLY}."
    if install.version < CLAUDE_TURNS_SINCE:
        yield "This version reports neither failed edits nor whole turns. Run `claude update`."
    elif install.version < CLAUDE_FAILS_CLOSED_SINCE:
        yield "This version runs on if a hook cannot reach us. Run `claude update`."


def _codex(install: Install) -> Iterator[str]:
    features = [line.split() for line in output_of([install.path, "features", "list"], install.env).splitlines()]
    switch = next((words[-1] for words in features if words[:1] in (["hooks"], ["codex_hooks"])), None)
    if switch is None:
        yield f"It lists no hooks feature, {LOG_ONLY}. Update it, or mend what `codex features list` reports."
    elif switch != "true":
        yield f"Its hooks feature is off, {LOG_ONLY}. Run `codex features enable hooks`."
    elif not has_trusted_hooks(install.env):
        yield "Our hooks are not trusted yet. Run `supervise codex` and trust them in Codex's own dialog, once."


def _gemini(install: Install) -> Iterator[str]:
    if not Extension(install.env).is_linked:
        yield f"It is not linked, {SCREEN_ONLY}. Run `supervise setup gemini`."
    files = [gemini_folder(install.env) / "settings.json", install.cwd / ".gemini" / "settings.json"]
    files += map(Path, GEMINI_SYSTEM_SETTINGS)
    enabled, path = _setting(files, "hooksConfig", "enabled")
    if enabled is False:
        yield f"hooksConfig.enabled is false in {path}, {SCREEN_ONLY}."
    for path in files:
        disabled = _setting([path], "hooksConfig", "disabled")[0]
        if isinstance(disabled, list) and NAME in disabled:
            yield f"hooksConfig.disabled names {NAME} in {path}, {SCREEN_ONLY}."
    if _is_extension_off(install):
        yield f"The extension is disabled here, {SCREEN_ONLY}. Run `gemini extensions enable {NAME}`."


def _is_extension_off(install: Install) -> bool:
    """Gemini CLI keeps rules such as "!/home/me/*", of which the last that matches decides."""
    rules = _setting([gemini_folder(install.env) / "extensions" / "extension-enablement.json"], NAME, "overrides")[0]
    here = f"{install.cwd}/"
    matching = [
        rule
        for rule in map(str, rules if isinstance(rules, list) else [])
        if here == rule.lstrip("!") or (rule.endswith("*") and here.startswith(rule.lstrip("!")[:-1]))
    ]
    return bool(matching) and matching[-1].startswith("!")


def _opencode(install: Install) -> Iterator[str]:
    if install.env.get("OPENCODE_PURE", "").lower() in ("1", "true"):
        yield f"OPENCODE_PURE switches plugins off, {BY_HAND_ONLY}."
    theirs = install.env.get("OPENCODE_CONFIG_CONTENT", "")
    if theirs.strip() and not isinstance(parse_loose_json(theirs), dict):
        yield "OPENCODE_CONFIG_CONTENT is not a JSON object, so our plugin cannot join it."


def _setting(files: list[Path], *keys: str) -> tuple[object, Path | None]:
    """The value in the last file that has one, and that file."""
    for path in reversed(files):
        value: object = _read(path)
        for key in keys:
            value = as_row(value).get(key)
        if value is not None:
            return value, path
    return None, None


def _read(path: Path) -> Row:
    try:
        return as_row(parse_loose_json(path.read_text(errors="replace"))) if path.is_file() else {}
    except OSError:
        return {}


PROFILES = {
    "claude-code": Profile("hooks for this launch, and its transcript", "its hooks wait", ((2, 1, 358),), _claude_code),
    "codex": Profile(
        "hooks for this launch, and its rollout log", "its hooks wait, and its turn is ended", ((0, 177, 3),), _codex
    ),
    "gemini": Profile("hooks in a linked extension, and its chat log", "its hooks wait", ((0, 72, 0),), _gemini),
    "opencode": Profile("a plugin for this launch", "the plugin waits", ((1, 19, 5), (2, 2, 5)), _opencode),
    "aider": Profile("its screen only, which shows less", "its processes are stopped", ((0, 86, 2),)),
}
