"""The quick checks that come before a regular expression must never hide one of its matches."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from supervisor.core.analysis import runners, step, weakening
from supervisor.core.analysis.fingerprint import without_noise
from supervisor.core.patterns import CuedPattern, lower_case
from supervisor.core.receipt import files

CUED = {
    name: value
    for module in (runners, step, weakening, files)
    for name, value in vars(module).items()
    if isinstance(value, CuedPattern)
}
SETTINGS = settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


@pytest.mark.parametrize("name", CUED)
@SETTINGS
@given(data=st.data())
def test_every_match_has_a_cue(name, data):
    assert CUED[name].has_cue(data.draw(st.from_regex(CUED[name].expression.pattern, fullmatch=True)))


@pytest.mark.parametrize(
    ("text", "quiet"),
    [
        ("in /tmp/x and /private/var/folders/y", "in # and #"),
        ("in /var/folders/y", "in #"),
        ("in /dev/shm/y", "in #"),
        ("made tmpabcdefgh", "made #"),
        ("userId: u7, run_id=8", "user#, run#"),
        ("mylocalhost:54321 x127.0.0.1:54321", "my# x#"),
        ("x(node:44) sshd[4411]: x==4411== x[4411] up", "x# sshd#: x# x# up"),
        ("build-482913 on Mon Jan 5", "build-# on #"),
        ("nothing  changes\nhere", "nothing changes here"),
    ],
)
def test_noise_is_found_wherever_it_begins(text, quiet):
    assert without_noise(text) == quiet


def test_a_letter_that_grows_in_lower_case_does_not_shift_the_lines_after_it():
    assert lower_case("İİ Ünal") == "ii ünal"
    assert runners.scan("İ" * 40 + "\nKeyError: 'id'\ndone").errors == ["KeyError: 'id'"]
