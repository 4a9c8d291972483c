import re
from operator import attrgetter

import pytest

from supervisor.settings.schema import Settings, all_settings
from supervisor.settings.trust import combine, project_may_set


def test_a_project_may_restate_every_default():
    defaults = {key: setting.default for key, setting in all_settings().items()}
    assert combine({}, {".supervise.toml": defaults}) == (Settings(), ())


BOUNDS = [
    (key, int(bound[2]), 1 if bound[1] == "most" else -1)
    for key, setting in all_settings().items()
    if (bound := re.fullmatch(r"at (most|least) (\d+)", project_may_set(setting)))
]


def taken(key, value, user=()):
    settings, _ = combine(dict(user), {".supervise.toml": {key: value}})
    return attrgetter(key)(settings)


@pytest.mark.parametrize(("key", "bound", "outwards"), BOUNDS)
def test_each_stated_bound_is_the_real_one(key, bound, outwards):
    assert taken(key, bound) == bound
    assert taken(key, bound + outwards) == all_settings()[key].default


def test_a_default_beyond_the_bound_is_stated_and_may_only_be_tightened():
    key = "intern.neutral_turns"
    assert project_may_set(all_settings()[key]) == "at most your own value, or 200 if yours is lower"
    assert [taken(key, value) for value in (90_000, 100_001)] == [90_000, 100_000]
    assert [taken(key, value, user={key: 50}) for value in (200, 201, 90_000)] == [200, 50, 50]
