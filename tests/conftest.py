import os
import signal

import pytest

from tests.support.hooked_session import HookedSession
from tests.support.user import User

# These need an install of the last release, so they run only when named, as `make test-upgrade` does.
collect_ignore = ["upgrade"]


@pytest.fixture(autouse=True, scope="session")
def _default_signals_for_children():
    """Under nohup or `&`, every program that a test starts would inherit ignored signals.

    A handler that does nothing protects the tests just as well, and is reset to the default by exec.
    """
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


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
