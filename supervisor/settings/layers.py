"""Lays a project's settings over the user's, as far as they are trusted."""

from collections.abc import Mapping
from typing import Any

from supervisor.settings.catalogue import spell, value_of, with_value
from supervisor.settings.schema import Settings
from supervisor.settings.trust import UserOnly, trust_in

Values = Mapping[str, Any]


def combine(user: Values, project: Mapping[str, Values]) -> tuple[Settings, tuple[str, ...]]:
    """`project` holds each file's values by its name, the weakest file first."""
    own = Settings()
    for key, value in user.items():
        own = with_value(own, key, value)
    settings = own
    notices: dict[str, str] = {}
    for file, values in project.items():
        for key, value in values.items():
            notices[key] = _notice(file, key, value, value_of(own, key))
            if not trust_in(key).refuses(value, value_of(own, key)):
                settings = with_value(settings, key, _merged(value_of(settings, key), value))
    return settings, tuple(filter(None, notices.values()))


def _merged(below: Any, above: Any) -> Any:
    """Lists and tables add to those below; anything else replaces."""
    if isinstance(below, tuple):
        return tuple(dict.fromkeys(below + above))
    return {**below, **above} if isinstance(below, Mapping) else above


def _notice(file: str, key: str, value: Any, own: Any) -> str:
    trust = trust_in(key)
    if trust.refuses(value, own):
        if isinstance(trust, UserOnly):
            return f"{file}: {key} is ignored; only your own config.toml may set it"
        return f"{file}: {key} is ignored; a project may set {trust.summary}"
    if not trust.loosens(value, own):
        return ""
    if isinstance(value, tuple):
        return f"{file} adds to {key}: {', '.join(spell(item) for item in value if item not in own)}"
    return f"{file} loosens {key} from {spell(own)} to {spell(value)}"
