import pytest

from tests.support.web import Chromium, WebServer


@pytest.fixture(scope="module")
def _chromium():
    """Playwright keeps an event loop running in this thread, so it has to end before a file of async tests begins."""
    with Chromium() as chromium:
        yield chromium


@pytest.fixture
def browser(_chromium):
    yield _chromium
    _chromium.close_pages()


@pytest.fixture
def server(user):
    with WebServer(user.env) as server:
        yield server
    assert server.printed_later == ""
