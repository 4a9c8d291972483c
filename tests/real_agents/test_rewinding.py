"""Every agent's edits, by tool and by script, can be taken back from another process while it is held."""

import pytest

from supervisor.workspace.rewind import History
from tests.real_agents.bench import loop
from tests.real_agents.model import shell
from tests.support.dialogs import wait_for_report
from tests.support.tracked_project import contents

pytestmark = pytest.mark.timeout(600)


def test_a_loop_is_rewound_and_the_users_edit_during_the_hold_stays(bench, monkeypatch):
    bench.write({"step.sh": "echo junk > junk.txt; rm old.txt", "old.txt": "old", "mine.txt": "one"})
    before = contents(bench.project)
    bench.model.script = [[shell("sh step.sh")], *loop(6)]
    wait_for_report(bench.start())
    bench.write({"mine.txt": "two"})
    thrashed = contents(bench.project)
    (store,) = bench.home.rglob("snapshots/v1/*")
    monkeypatch.setenv("XDG_STATE_HOME", str(store.parents[3]))
    history = History(store.name)
    assert [file.name for file in history.rewind()] == ["calc.py", "junk.txt", "old.txt"]
    assert contents(bench.project) == {**before, "mine.txt": thrashed["mine.txt"]}
    history.undo()
    assert contents(bench.project) == thrashed
