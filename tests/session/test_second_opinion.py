"""The second opinion in a live session and in an audit, answered by a command."""

import json
import subprocess
import sys

import pytest

from supervisor.agents.opinion.answer import read_answer
from supervisor.core.events import OpinionSwitch
from supervisor.core.verdicts import Judgement, Opinion
from supervisor.settings.load import load_settings
from supervisor.settings.schema import OpinionSettings
from tests.session.live import journal_of, live_session, play, recorded_and_replayed
from tests.support.dialogs import choose, direct, flat, wait_for_report
from tests.support.hooked_session import until
from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment
from tests.support.scenario import shell, useless_edits

STUCK = '{"verdict": "stuck", "obstacle": "It guesses."}'


def answering(answer, log):
    return ("sh", "-c", 'cat >> "$1"; echo "$0"', answer, str(log))


def test_an_answer_is_cut_down_to_plain_lines():
    answer = {"verdict": "stuck", "obstacle": "\x1b[2Ja\nb\x07", "options": ["", "x" * 999, "y", "z"], "more": 1}
    opinion = read_answer(f"Here it is:\n```json\n{json.dumps(answer)}\n```").opinion
    assert opinion == Opinion(Judgement.STUCK, "a b", options=("x" * 199 + "…", "y"))


@pytest.mark.parametrize(
    "text", ["", "stuck", "[]", "{}", '{"verdict": "lost"}', '{"verdict": "fine", "tried": 1}', STUCK * 2]
)
def test_anything_else_is_no_usable_answer(text):
    answer = read_answer(text)
    assert (answer.opinion, answer.problem.startswith("its answer")) == (None, True)


def test_a_null_stands_for_a_part_that_is_left_out():
    assert read_answer('{"verdict": "fine", "obstacle": null, "tried": null}').opinion == Opinion(Judgement.FINE)


async def test_the_rules_decide_if_the_code_that_asks_cannot_be_loaded(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "supervisor.session.opinions", None)
    async with live_session(tmp_path, second_opinion=OpinionSettings(command=("true",))) as session:
        session.submit(OpinionSwitch(True))
        play(session, *useless_edits(4))
        assert (session.state.hold.rule, session.state.awaits_opinion) == ("doom-loop", False)


async def test_the_command_gets_a_masked_question_and_the_journal_replays_without_it(tmp_path):
    log, secret = tmp_path / "questions", "hunter2-hunter2-hunter2"
    settings = OpinionSettings(command=answering(STUCK, log))
    async with live_session(tmp_path, env={"API_TOKEN": secret}, second_opinion=settings) as session:
        assert session.submit(OpinionSwitch(True)) is None
        play(session, shell(f"./login {secret}", "Welcome"), *useless_edits(4))
        assert session.snapshot().detail == "awaiting a second opinion"
        await until(lambda: session.state.hold)
        assert session.state.hold.report.opinion.obstacle == "It guesses."
        assert session.snapshot().status.uncounted == ("second opinions",)
    assert ("./login MASK" in log.read_text(), secret in log.read_text()) == (True, False)
    recorded, replayed = recorded_and_replayed(journal_of(session))
    assert recorded == replayed


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (("no-such-program",), "no-such-program cannot be run: No such file or directory"),
        (("sh", "-c", "echo Not logged in >&2; exit 1"), "Not logged in"),
    ],
)
async def test_a_command_that_fails_leaves_the_rules_in_charge(tmp_path, command, why):
    async with live_session(tmp_path, second_opinion=OpinionSettings(command=command)) as session:
        session.submit(OpinionSwitch(True))
        play(session, *useless_edits(4))
        await until(lambda: session.state.hold)
        assert f"no second opinion: {why}" in session.snapshot().warnings


async def test_the_menus_choice_is_remembered_but_the_config_file_wins(tmp_path):
    config = tmp_path / "config.toml"
    config.write_text("[second_opinion]\nenabled = false")
    async with live_session(tmp_path) as session:
        assert "second_opinion.command" in session.submit(OpinionSwitch(True))
        assert not load_settings(tmp_path).second_opinion.enabled
    async with live_session(tmp_path, second_opinion=OpinionSettings(command=("true",))) as session:
        session.submit(OpinionSwitch(True))
        assert [load_settings(tmp_path, file).second_opinion.enabled for file in (None, config)] == [True, False]
        session.submit(OpinionSwitch(False))
        assert not load_settings(tmp_path).second_opinion.enabled


def test_a_project_can_neither_turn_it_on_nor_name_a_command(tmp_path):
    (tmp_path / ".supervise.toml").write_text('[second_opinion]\nenabled = true\ncommand = "x"\nmodel = "y"')
    assert load_settings(tmp_path).second_opinion == OpinionSettings()


def test_a_launch_imports_none_of_it():
    script = "import sys, supervisor.host.launch, supervisor.session.session; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in modules if "opinion" in name] == []


def test_the_demo_shows_a_scripted_one_and_the_menu_turns_it_off(tmp_path):
    argv = [SUPERVISE, "--second-opinion", "demo"]
    with OuterTerminal(argv, env=scratch_environment(tmp_path / "home"), cwd=tmp_path, size=(80, 24)) as screen:
        wait_for_report(screen)
        for expected in ("Second opinion: stuck", "This opinion is scripted", "Leave cart.py alone", "5994 != 5997"):
            assert expected in flat(screen)
        direct(screen, "Look at money.py")
        screen.wait_for("Both tests pass")
        choose(screen, "o")
        screen.wait_for("Second opinion is off")


def test_an_audit_gives_the_looks_and_their_cost_and_asks_first(tmp_path):
    log, env = tmp_path / "questions", scratch_environment(tmp_path / "home")
    rows = []
    for number in range(40):
        call = {"type": "tool_use", "id": f"{number}", "name": "Read", "input": {"file_path": f"/{number}.py"}}
        result = {"type": "tool_result", "tool_use_id": f"{number}", "content": f"text {number}"}
        usage = {"input_tokens": 10, "output_tokens": 1}
        reply = {"id": f"m{number}", "model": "claude-sonnet-4-5", "content": [call], "usage": usage}
        rows += [{"type": "assistant", "message": reply}, {"type": "user", "message": {"content": [result]}}]
    (tmp_path / "log.jsonl").write_text("".join(json.dumps({**row, "sessionId": "s"}) + "\n" for row in rows))
    config = tmp_path / "config.toml"

    def audit(*options):
        argv = [SUPERVISE, "--config", config, "audit", "--json", "log.jsonl", *options]
        return subprocess.run(argv, env=env, cwd=tmp_path, input="", capture_output=True, text=True)

    config.write_text("")
    assert "to claude. Likely cost at list price: $0.01." in audit("--second-opinion").stderr

    config.write_text(f"[second_opinion]\nenabled = true\ncommand = {json.dumps(answering(STUCK, log))}")
    assert json.loads(audit().stdout)["findings"] == []
    refused = audit("--second-opinion")
    assert (refused.returncode, "about 1 look," in refused.stderr, log.exists()) == (2, True, False)
    line = json.loads(audit("--second-opinion", "--yes").stdout)
    assert [(each["step"], each["rule"]) for each in line["findings"]] == [(40, "second-opinion")]
    assert line["second_opinions"][0]["obstacle"] == "It guesses."
