"""Lays a project's settings over the user's, as far as each setting's declaration trusts a project.

The agent or a cloned repository can write a project's files, so they may loosen supervision only so far. Throughout,
`own` is the value that would stand without them.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any

from supervisor.core.limits import Trust
from supervisor.settings.schema import Setting, Settings, all_settings, spell

# The "*" in "types-*"
WILDCARD = re.compile(r"[*?\[]")
# A name and not a path: "solarized-dark"
PLAIN_NAME = re.compile(r"[\w-]{1,60}")
# A URL or a path, and not a sentence, since it reaches the agent in our voice: "https://wiki.example.com/deploying"
ADDRESS = re.compile(r"[^\s\x00-\x1f\x7f-\x9f]{0,500}")
MIN_PLAIN_START = 3
MAX_PATTERNS = 20

WORDING = {
    Trust.NOTHING: "nothing",
    Trust.ANYTHING: "any value",
    Trust.LOOSEN: "any value",
    Trust.RESTORE_DEFAULT: "only {default}",
    Trust.LOWER_CEILING: "a ceiling below your own",
    Trust.PLAIN_NAME: "a name, not a path",
    Trust.ADDRESSES: "URLs or paths, without spaces",
    Trust.NARROW_PATTERNS: (
        f"names, and up to {MAX_PATTERNS} patterns that start with {MIN_PLAIN_START} plain characters"
    ),
}


def combine(user: Mapping[str, Any], project: Mapping[str, Mapping[str, Any]]) -> tuple[Settings, tuple[str, ...]]:
    """Gives the settings, and a line for each value that the project loosens, or tries to and may not.

    The values come by dotted key. `project` has those of each file under the file's name, the weakest file first.
    """
    users_settings = Settings()
    for key, value in user.items():
        users_settings = _with_value(users_settings, key, value)
    settings = users_settings
    notices: dict[str, str] = {}
    for file, values in project.items():
        for key, value in values.items():
            own = attrgetter(key)(users_settings)
            if _is_allowed(all_settings()[key], value, own):
                settings = _with_value(settings, key, _merged(attrgetter(key)(settings), value))
                notices[key] = _loosening(file, key, value, own)
            else:
                notices[key] = _refusal(file, key)
    return settings, tuple(filter(None, notices.values()))


def project_may_set(setting: Setting) -> str:
    """Words what a project may set, as in "at most 50"."""
    if setting.project_min is not None:
        return f"at least {setting.project_min}"
    if setting.project_max is None:
        return WORDING[setting.project].format(default=spell(setting.default))
    if setting.default > setting.project_max:
        return f"at most your own value, or {setting.project_max} if yours is lower"
    return f"at most {setting.project_max}"


def _with_value(table: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    if rest:
        value = _with_value(getattr(table, name), rest, value)
    return replace(table, **{name: value})


def _merged(below: Any, above: Any) -> Any:
    """Adds a list or a table to the one below it. Any other value replaces the one below."""
    if isinstance(below, tuple):
        return tuple(dict.fromkeys(below + above))
    if isinstance(below, Mapping):
        return {**below, **above}
    return above


def _is_allowed(setting: Setting, value: Any, own: Any) -> bool:
    if setting.project_min is not None:
        return bool(value >= min(setting.project_min, own))
    if setting.project_max is not None:
        return bool(value <= max(setting.project_max, own))
    match setting.project:
        case Trust.NOTHING:
            return bool(value == own)
        case Trust.ANYTHING | Trust.LOOSEN:
            return True
        case Trust.RESTORE_DEFAULT:
            return value in (setting.default, own)
        case Trust.LOWER_CEILING:
            return bool(own == 0 or 0 < value <= own)  # 0 is no ceiling.
        case Trust.PLAIN_NAME:
            return bool(value == own or PLAIN_NAME.fullmatch(value))
        case Trust.ADDRESSES:
            return all(map(ADDRESS.fullmatch, value.values()))
        case Trust.NARROW_PATTERNS:
            starts = [WILDCARD.split(each)[0] for each in value if each not in own and WILDCARD.search(each)]
            return len(starts) <= MAX_PATTERNS and all(len(start.strip()) >= MIN_PLAIN_START for start in starts)


def _loosening(file: str, key: str, value: Any, own: Any) -> str:
    """Words how an allowed value loosens the user's own. The result is empty if it does not."""
    setting = all_settings()[key]
    if setting.project is Trust.NARROW_PATTERNS:
        added = ", ".join(spell(item) for item in value if item not in own)
        return f"{file} adds to {key}: {added}" if added else ""
    if setting.project_max is None and setting.project_min is None and setting.project is not Trust.LOOSEN:
        return ""
    lower_is_looser = isinstance(value, bool) or setting.project_min is not None
    is_looser = value < own if lower_is_looser else value > own
    return f"{file} loosens {key} from {spell(own)} to {spell(value)}" if is_looser else ""


def _refusal(file: str, key: str) -> str:
    allowed = project_may_set(all_settings()[key])
    if allowed == WORDING[Trust.NOTHING]:
        return f"{file}: {key} is ignored; only your own config.toml may set it"
    return f"{file}: {key} is ignored; a project may set {allowed}"
