import pytest

from supervisor.workspace import notifications
from tests.support.tracked_project import TrackedProject


@pytest.fixture(params=["notified", "scanned"])
def with_and_without_notifications(request, monkeypatch, tmp_path):
    if request.param == "scanned":
        monkeypatch.setattr(notifications, "WATCH_LIMIT", tmp_path / "missing")


@pytest.fixture
def project(tmp_path):
    project = TrackedProject(tmp_path / "project")
    project.write("app.py", "one\n")
    yield project
    project.close()
