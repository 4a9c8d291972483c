import contextlib
import os
import signal

import pytest

from tests.support import starting
from tests.support.hooked_session import HookedSession
from tests.support.user import User

# These need an install of the last release, so they run only when named, as `make test-upgrade` does.
collect_ignore = ["upgrade"]


def pytest_addoption(parser):
    parser.addoption("--warm", action="store_true", help="Fork `supervise` from a process that has imported it.")


@pytest.fixture(scope="session")
def _fork_server(tmp_path_factory, _default_signals_for_children):
    with contextlib.closing(starting.ForkServer(tmp_path_factory.mktemp("fork-server"))) as server:
        yield server


@pytest.fixture(autouse=True)
def _warm_starts(request, monkeypatch):
    if request.config.getoption("--warm") and not request.node.get_closest_marker("cold"):
        monkeypatch.setattr(starting, "fork_server", request.getfixturevalue("_fork_server"))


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
