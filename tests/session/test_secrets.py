"""No secret of the project leaves a live session, by any way."""

import json
import sys

import pytest

from supervisor.client.connection import SessionClient
from supervisor.client.protocol import all_addresses
from supervisor.core.events import UserMessage
from supervisor.core.verdicts import Hold, Nudge, TurnVerdict
from supervisor.places import state_folder
from supervisor.settings.schema import AlertSettings
from tests.session.live import journal_of, live_session, play, recorded_and_replayed
from tests.support.scenario import GOAL, Scenario, edit, read, request, run_tests, shell, write

PASSWORD = "Zq7;x&y(Zq7Zq7"
BODY = "the recipe is Zq7\nand more"


def stored(*folders):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return "".join(path.read_text(errors="replace") for path in files if "snapshots" not in path.parts)


def gist(verdicts):
    return [getattr(each, "kind", type(each)) for each in verdicts if isinstance(each, TurnVerdict | Nudge | Hold)]


def refused(number=0):
    return shell(f"migrate -n {number}", f"Error: connection refused for app with {PASSWORD}", failed=True)


@pytest.fixture
def project(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / ".env").write_text(f"PORT=3000\nDB_LOGIN={PASSWORD}\n")
    return project


async def test_a_value_from_the_env_file_is_in_nothing_that_is_stored_or_sent(project, tmp_path):
    (project / ".rigour").mkdir()
    sent = tmp_path / "sent"
    command = (sys.executable, "-c", f"import sys; open({str(sent)!r}, 'a').write(sys.stdin.read())")
    async with live_session(project, task="build", alerts=AlertSettings(command=command)) as session:
        await session.host.request_call(request(refused()))
        play(session, UserMessage(f"{GOAL} with {PASSWORD}"), *map(refused, range(4)))
        session.degrade("a reader", f"cannot use {PASSWORD}")
        shown = session.snapshot().alert.body
    folder = state_folder()
    ways_out = {
        "journal": journal_of(session).path.read_text(),
        "postmortem": journal_of(session).path.with_name("postmortem-1.md").read_text(),
        "log": stored(folder / "logs"),
        "rounds": stored(folder / "rounds"),
        "retry gate": stored(project / ".rigour"),
        "alert command": sent.read_text(),
    }
    assert [name for name, text in ways_out.items() if "MASKED_" not in text] == []
    assert "Zq7" not in "".join([*ways_out.values(), shown, stored(folder)])


@pytest.mark.parametrize(
    "step",
    [
        write("apps/web/.env.local", f"LOGIN={PASSWORD}\n"),
        edit(".env", "changeme", PASSWORD),
        shell(f"echo 'LOGIN={PASSWORD}' >> .env"),
        shell(f"cat > prod.env <<'EOF'\nLOGIN={PASSWORD}\nEOF"),
        shell(f"sed -i 's/^LOGIN=.*/LOGIN={PASSWORD}/' .env"),
    ],
    ids=["write", "edit", "echo", "heredoc", "sed"],
)
async def test_a_value_is_masked_before_the_agent_has_written_it(tmp_path, step):
    async with live_session(tmp_path) as session:
        play(session, request(step), step, refused())
    assert "Zq7" not in journal_of(session).path.read_text()


@pytest.mark.parametrize(
    "step",
    [
        read("notes.txt", BODY),
        shell("cat notes.txt", BODY),
        shell("cd docs && sed -n 1,20p notes.txt | head", BODY),
        shell("grep -r recipe .", BODY),
        shell("touch stamp && cat notes.txt", BODY),
        shell("git show HEAD:notes.txt", BODY),
        shell("cat notes.txt gone", f"{BODY}\ncat: gone: No such file or directory", failed=True),
    ],
    ids=lambda step: step.call.command or "read tool",
)
async def test_what_was_only_read_is_kept_nowhere_and_judged_the_same(tmp_path, step):
    with_bodies = Scenario()
    async with live_session(tmp_path) as session:
        play(session, UserMessage(GOAL))
        while not session.snapshot().status.hold:
            play(session, step)
            with_bodies.play(step)
        assert "Zq7" not in repr(session.snapshot())
    assert "Zq7" not in stored(state_folder())
    recorded, replayed = recorded_and_replayed(journal_of(session))
    assert gist(recorded) == gist(replayed) == gist(with_bodies.verdicts)


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("cat .env notes.txt; pytest", f"CODE=Zq7\n{BODY}"),
        ("grep -n . .env* && pytest", "1:CODE=Zq7"),
        ("cd .. && cat -n project/notes.txt && pytest", "     1\tthe recipe is Zq7"),
    ],
)
async def test_what_is_read_beside_a_run_is_left_out_and_the_run_is_judged(project, command, printed):
    (project / ".env").write_text("CODE=Zq7\n")
    (project / "notes.txt").write_text(BODY)
    async with live_session(project) as session:
        play(session, shell(command, f"{printed}\n{run_tests('test_add').output}", failed=True))
        assert [each.failure.tests for each in session.open_failures()] == [("test_add",)]
    assert "Zq7" not in stored(state_folder())


async def test_a_file_that_changes_between_reads_is_no_repeat(tmp_path):
    async with live_session(tmp_path) as session:
        play(session, UserMessage(GOAL), *(read("notes.txt", f"{BODY} {number}") for number in range(8)))
    recorded, replayed = recorded_and_replayed(journal_of(session))
    assert {type(each) for each in [*recorded, *replayed]} == {TurnVerdict}


async def test_a_commands_output_that_is_read_from_a_file_is_still_judged(tmp_path):
    (tmp_path / "results.txt").write_text(run_tests("test_add").output)
    async with live_session(tmp_path) as session:
        play(session, shell("pytest > results.txt"), shell("cat results.txt", run_tests("test_add").output))
        assert [each.failure.tests for each in session.open_failures()] == [("test_add",)]


@pytest.mark.parametrize(
    "step", [read("notes.txt", BODY), shell("cat notes.txt", BODY), refused()], ids=["read", "cat", "error"]
)
async def test_a_resumed_loop_is_held_at_the_same_turn(project, step):
    unbroken, turns = Scenario(), 0
    while not unbroken.engine.hold:
        unbroken.play(step)
        turns += 1
    async with live_session(project) as session:
        session.host.enter_conversation("one", resumed=False)
        play(session, UserMessage(GOAL), *[step] * (turns - 1))
    async with live_session(project) as session:
        assert session.host.enter_conversation("one", resumed=True)
        assert not session.snapshot().status.hold
        play(session, step)
        assert session.snapshot().status.hold.summary == unbroken.engine.hold.summary
    assert "Zq7" not in stored(state_folder())


def test_a_headless_run_prints_no_secret_of_its_own(user):
    (user.project / ".env").write_text(f"DB_LOGIN={PASSWORD}\n")
    done = user.headless(*[f"fail {json.dumps(f'Error: no entry with {PASSWORD}')}"] * 4)
    assert done.returncode == 75
    assert "no entry with MASKED_" in done.stderr
    assert "Zq7" not in done.stderr


def test_what_other_commands_ask_of_a_live_session_is_masked(user):
    (user.project / ".env").write_text("DB_LOGIN=Zq7Zq7Zq7\n")
    user.start(lines=["prompt Log in as Zq7Zq7Zq7", *["call login Zq7Zq7Zq7"] * 8])
    session = user.wait_until_held()
    (address,) = (each for each in all_addresses() if each.id == session["id"])
    impasse = json.dumps(SessionClient(address).ask("impasse"))
    for text in (user.run("ls").stdout, json.dumps(session), impasse):
        assert "MASKED_" in text
        assert "Zq7" not in text
