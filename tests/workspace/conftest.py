import pytest

from supervisor.workspace.changes import authorship, notifications
from tests.support.tracked_project import TrackedProject


@pytest.fixture(params=["notified", "scanned"])
def with_and_without_notifications(request, monkeypatch, tmp_path):
    if request.param == "scanned":
        monkeypatch.setattr(notifications, "WATCH_LIMIT", tmp_path / "missing")


@pytest.fixture(autouse=True)
def _unhurried(monkeypatch):
    """A command is brief however busy the machine is. A test that needs a long one says so."""
    monkeypatch.setattr(authorship, "BRIEF_NS", 10**12)
    monkeypatch.setattr(authorship, "JUST_BEFORE_NS", 10**12)


@pytest.fixture
def project(tmp_path):
    project = TrackedProject(tmp_path / "project")
    project.write("app.py", "one\n")
    yield project
    project.close()
