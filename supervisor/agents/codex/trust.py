"""Whether the user has trusted our hooks in Codex. Only read: the answer is theirs to give, in Codex's own dialog."""

import tomllib
from collections.abc import Mapping
from pathlib import Path

from supervisor.transcripts.fields import as_row

OUR_GATE = "/<session-flags>/config.toml:pre_tool_use:0:0"


def has_trusted_hooks(env: Mapping[str, str]) -> bool:
    folder = Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home()) / ".codex")
    try:
        config = tomllib.loads((folder / "config.toml").read_text("utf-8-sig", "replace"))
    except (OSError, ValueError):
        return False
    state = as_row(as_row(as_row(config.get("hooks")).get("state")).get(OUR_GATE))
    return "trusted_hash" in state and state.get("enabled") is not False
