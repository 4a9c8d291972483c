"""Claude Code's own settings, as far as they bear on our hooks."""

import contextlib
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from supervisor.agents.base import Launch

MANAGED_SETTINGS = (
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
)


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
