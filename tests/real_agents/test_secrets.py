"""With a real agent, neither a value of `.env` nor a file that was only read is in what we store."""

import json

import pytest

from tests.real_agents.bench import loop, only
from tests.real_agents.model import FINISHED, shell
from tests.real_agents.test_starting_afresh import READERS
from tests.support.dialogs import wait_for_report

pytestmark = pytest.mark.timeout(600)

VALUE = "Zq7;Zq7&Zq7(Zq7"


@only("claude-code", "codex")
def test_nothing_that_is_stored_has_a_secret(bench):
    bench.write({".env": f"LOGIN={VALUE}\n", "notes.txt": "The recipe is Zq7.\n"})
    bench.model.script = [
        [READERS[bench.name](str(bench.project / "notes.txt"))],
        [shell("cat .env notes.txt")],
        [shell(f"""python -c "raise SystemExit('Connection refused for {VALUE}')" """)],
        [shell(f"echo 'login = \"{VALUE}\"' > settings.py")],
        *loop(4),
    ]
    screen = bench.start()
    wait_for_report(screen)
    assert "The recipe is Zq7" in bench.model.text(bench.count() - 1)
    session = json.loads(bench.supervise("ls", "--json").stdout)[0]["id"]
    done = bench.supervise("release", session, "--fresh")
    assert done.returncode == 0, done.stderr
    screen.wait_for(FINISHED, 60)

    (journal,) = bench.home.rglob("journal.jsonl")
    diff = next(row["text"] for row in notes_in(journal) if "abandoned diff is in" in row["text"]).rpartition(" ")[2]
    stored = [journal, bench.project / diff]
    for path in stored:
        assert "MASKED_" in path.read_text(), path
    for path in (*stored, *journal.parent.iterdir()):
        assert "Zq7" not in path.read_text(), path


def notes_in(journal):
    return [row["event"] for row in map(json.loads, journal.read_text().splitlines()) if row["type"] == "note"]
