import pytest

from tests.support.user import User


class ScriptAuthor(User):
    """Runs scripts under `supervise run`. The files that they count in are kept outside the project."""

    def __init__(self, folder):
        super().__init__(folder, project="project")
        self.outside = folder / "outside"
        self.outside.mkdir()
        (self.outside / "alive").touch()
        self.env.update(OUT=str(self.outside), PS1="ready$ ")

    def script(self, text, name="loop.sh"):
        (self.project / name).write_text(f"#!/bin/bash\n{text}\n")
        (self.project / name).chmod(0o755)
        return f"./{name}"

    def supervise(self, *argv):
        return self.open("run", "--", *argv)

    def supervise_headless(self, *argv):
        return self.run("run", "--", *argv)

    def read(self, name):
        return (self.outside / name).read_text() if (self.outside / name).exists() else ""


@pytest.fixture
def user(tmp_path):
    yield (user := ScriptAuthor(tmp_path))
    (user.outside / "alive").unlink()
    user.close()
