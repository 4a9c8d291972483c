import os

import pytest

from tests.support.hooked_session import HookedSession
from tests.support.user import User


@pytest.fixture(autouse=True)
def _scratch_home(tmp_path_factory, monkeypatch):
    """No test may read or write the developer's own settings, state or agent history."""
    for name in list(os.environ):
        if name.startswith(("XDG_", "CLAUDE", "CODEX", "GEMINI", "OPENCODE", "ANTHROPIC", "SUPERVISE")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
async def live(tmp_path):
    async with HookedSession(tmp_path) as session:
        yield session


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    yield user
    user.close()
