from pathlib import Path

import pytest

from tests.support.user import User

RELEASED_PROGRAM = Path(__file__).parents[2] / ".released" / "bin" / "supervise"


@pytest.fixture
def release(user, tmp_path):
    """The same person as `user`, with the same home and project, running the last release."""
    assert RELEASED_PROGRAM.exists(), "The last release is not installed: use `make test-upgrade`."
    release = User(tmp_path)
    release.program = str(RELEASED_PROGRAM)
    yield release
    release.close()
