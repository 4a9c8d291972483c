"""The bench for the tests of Claude Code alone: no hook of the user's, and replies in its own tools."""

import pytest

from tests.real_agents.bench import ALLOWED, GOAL, RUN_TESTS, ClaudeBench
from tests.real_agents.claude.model import ModelWithScripts, bash, say, tool
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import stays, wait_until

MODES = {"manual mode": ALLOWED, "auto mode": ("--permission-mode", "auto")}
"""The arguments for each permission mode. The scripted model stands in for auto mode's check."""
in_both_modes = pytest.mark.parametrize("bench", MODES, indirect=True)
in_auto_mode = pytest.mark.parametrize("bench", ["auto mode"], indirect=True)


class BenchWithScripts(ClaudeBench):
    def new_model(self):
        return ModelWithScripts()

    def configure(self):
        super().configure()
        (self.config / "settings.json").unlink()

    def start(self, *options, args=None, prompt=GOAL, size=(160, 48)):
        """Runs `supervise OPTIONS claude-code ARGS`, and types the prompt if there is one."""
        screen = self.open(SUPERVISE, *options, "claude-code", *(self.args if args is None else args), size=size)
        screen.wait_for("❯")
        if prompt:
            self.submit(screen, prompt)
        return screen

    def submit(self, screen, prompt):
        screen.send(prompt)
        screen.wait_for(prompt)
        screen.send("\r")

    def wait_for_requests(self, count, script="main"):
        wait_until(
            lambda: self.model.count(script) >= count,
            lambda: f"request {count}, after {self.model.count(script)}:\n{self._terminals[0].text()}",
        )

    def assert_still(self, seconds=2.0):
        """No model request of any script goes out."""

        def counts():
            return {name: len(sent) for name, sent in self.model.requests.items() if sent}

        assert stays(counts, counts(), seconds)

    # Replies for scripts.

    def read(self, name):
        return [tool("Read", file_path=str(self.project / name))]

    def edit(self, old, new, name="calc.py"):
        return [tool("Edit", file_path=str(self.project / name), old_string=old, new_string=new)]

    def loop(self, rounds, start=0):
        """A different useless edit before each run of the failing test."""
        replies = [self.read("calc.py")]
        for number in range(start, start + rounds):
            replies += [self.edit(f"# attempt {number}", f"# attempt {number + 1}"), [bash(RUN_TESTS)]]
        return replies

    def fix(self):
        return [self.edit("a - b", "a + b"), [bash(RUN_TESTS)], [say("The test passes now.")]]

    def read_new_files(self, count, start=0):
        names = [f"notes/part{number}.txt" for number in range(start, start + count)]
        self.write({name: f"The contents of {name}.\n" for name in names})
        return [self.read(name) for name in names]
