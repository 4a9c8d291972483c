"""Changes are followed to wherever each actor works, and credited to the one that made them."""

import json

import pytest

from supervisor.workspace.undo.rewind import History
from tests.real_agents.bench import GOAL, RUN_TESTS
from tests.real_agents.claude.model import bash, say, tool
from tests.support.tracked_project import contents, git

ALLOWED = ("--permission-mode", "default", "--allowedTools=Bash,Edit,Write,Read,Agent,EnterWorktree")
WORKTREE = ".claude/worktrees/w"


@pytest.fixture
def bench(bench):
    bench.write({"requirements.txt": "", "step.sh": 'echo "step $1" >> calc.py.txt'})
    git(bench.project, "init")
    git(bench.project, "add", ".")
    git(bench.project, "commit", "-m", "Start")
    return bench


def run(bench, *args):
    """Gives the finished process and the events of its journal."""
    done = bench.supervise("claude-code", *args, *ALLOWED, "-p", GOAL)
    (journal,) = bench.home.rglob("journal.jsonl")
    return done, [json.loads(line) for line in journal.read_text().splitlines()]


def events_of(kind, rows):
    return [row["event"] for row in rows if row.get("type") == kind]


def credited(rows):
    return [(turn["actor"], change["path"]) for turn in events_of("turn", rows) for change in turn["changes"] or ()]


@pytest.mark.parametrize("how", ["flag", "tool"])
def test_a_worktrees_edits_manifests_and_transcript_are_followed(bench, how):
    entering = [[tool("EnterWorktree", name="w")]] if how == "tool" else []
    edits = [[say(f"Now step {number}."), bash(f"sh step.sh {number}")] for number in range(3)]
    adding = [[bash("echo pendulum >> requirements.txt")], [bash("pip install --no-index -r requirements.txt")]]
    bench.model.scripts["main"] = [[say("First a look."), bash("ls")], *entering, *edits, *adding]
    done, rows = run(bench, *(["--worktree", "w"] if how == "flag" else []))
    assert credited(rows) == [("", f"{WORKTREE}/calc.py.txt")] * 3 + [("", f"{WORKTREE}/requirements.txt")]
    assert "LIBRARY NEEDED" in done.stderr
    assert "pendulum" in done.stderr
    said = [prose["text"] for prose in events_of("prose", rows)]
    assert said == ["First a look.", "Now step 0.", "Now step 1.", "Now step 2."]


@pytest.mark.parametrize("isolation", [{}, {"isolation": "worktree"}], ids=["one folder", "worktrees"])
def test_parallel_subagents_are_credited_with_their_own_edits(bench, isolation):
    spawns = []
    for name in "abc":
        bench.model.scripts[name] = [[bash(f"echo {number} >> {name}.txt; sleep 0.2")] for number in range(3)]
        spawns.append(tool("Agent", description=name, prompt=f"SCRIPT:{name}", run_in_background=False, **isolation))
    bench.model.scripts["main"] = [spawns]
    done, rows = run(bench)
    assert done.returncode == 0
    assert len(credited(rows)) == 9
    assert sorted(path[-5:] for _, path in set(credited(rows))) == ["a.txt", "b.txt", "c.txt"]


def test_a_held_loop_is_rewound_to_the_users_uncommitted_work(bench, monkeypatch):
    bench.write({"step.sh": "echo junk > junk.txt; rm requirements.txt", "draft.txt": "not committed"})
    before = contents(bench.project)
    bench.model.scripts["main"] = [[bash("sh step.sh")], [bash(RUN_TESTS)], *bench.loop(6)]
    done, (opening, *_) = run(bench)
    assert done.returncode != 0
    thrashed = contents(bench.project)
    monkeypatch.setenv("XDG_STATE_HOME", str(bench.home / ".local" / "state"))
    history = History(opening["id"])
    assert [file.name for file in history.rewind().files] == ["calc.py", "junk.txt", "requirements.txt"]
    assert contents(bench.project) == before
    history.undo()
    assert contents(bench.project) == thrashed
