"""The second opinion, asked through each agent's own program."""

import json

import pytest

from tests.real_agents.bench import FIXED, GOAL, command_hook, fix, loop, only
from tests.real_agents.model import ScriptedModel, Slow, as_response, say, shell, tool
from tests.support.dialogs import flat, wait_for_report
from tests.support.outer_terminal import SUPERVISE

QUESTION = "looking over the shoulder"
OBSTACLE = "It keeps guessing at the same thing."
SECRET = "hunter2-hunter2-hunter2"


def verdict(word):
    return [say(json.dumps({"verdict": word, "obstacle": OBSTACLE, "options": ["Read calc.py again."]}))]


def answer_with(bench, reply):
    """Has the model give this reply to every question, and gives the list that collects their requests."""
    model, asked = bench.model, []

    def respond(path, request):
        if QUESTION not in json.dumps(request):
            return ScriptedModel.respond(model, path, request)
        asked.append(request)
        return as_response(model.dialect.encode(path, request, reply() if callable(reply) else reply))

    model.respond = respond
    return asked


def run(bench, *options):
    return bench.supervise(*options, bench.name, *bench.headless_args)


def files_with(text, folder):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


@only("claude-code")
def test_a_loop_with_no_error_is_held_by_a_call_that_leaves_no_trace(bench):
    bench.env |= {"ANTHROPIC_MODEL": "claude-sonnet-4-5", "DEPLOY_TOKEN": SECRET}
    bench.set_user_settings(command_hook("UserPromptSubmit", f"cat >> {bench.own_hook_log}"))
    bench.write({"CLAUDE.md": "The project's own instructions"})
    asked = answer_with(bench, verdict("stuck"))
    guesses = [[shell(f"basename -a {SECRET} {'x' * number}")] for number in range(1, 41)]
    bench.model.script = [*guesses, never := Slow([say("Too late.")])]
    done = run(bench, "--second-opinion")
    never.arrive()
    assert (done.returncode, "STUCK REPORT — second opinion" in done.stderr, OBSTACLE in done.stderr) == (
        75,
        True,
        True,
    )
    [request] = asked
    assert (request["model"], request.get("tools") or None) == (bench.model.requests[0]["model"], None)
    assert [text in json.dumps(request) for text in (GOAL, SECRET, "own instructions")] == [True, False, False]
    assert GOAL in bench.own_hook_log.read_text()
    assert files_with(QUESTION, bench.home) == []

    replay = bench.supervise("replay").stdout
    assert ("second opinion: stuck (<$0.01)" in replay, len(asked)) == (True, 1), replay


@only("claude-code")
def test_a_wrong_hold_is_lifted(bench):
    asked = answer_with(bench, verdict("fine"))
    bench.model.script = [*loop(4), *fix()]
    done = run(bench, "--second-opinion")
    assert (done.returncode, done.stdout.strip(), bool(asked)) == (0, FIXED, True), done.stderr


@only("claude-code")
def test_a_crude_loop_is_held_though_every_answer_is_fine(bench):
    answer_with(bench, verdict("fine"))
    bench.model.script = loop(12)
    done = run(bench, "--second-opinion")
    assert (done.returncode, bench.count()) == (75, 16), done.stderr


@only("claude-code")
@pytest.mark.parametrize("is_slow", [True, False])
def test_a_slow_or_broken_answer_leaves_the_rules_in_charge(bench, is_slow):
    slow = Slow(verdict("fine"))
    answer_with(bench, slow if is_slow else [say("It looks fine to me.")])
    bench.write({"config.toml": f"[second_opinion]\nenabled = true\nseconds = {2 if is_slow else 60}"}, bench.home)
    bench.model.script = loop(12)
    screen = bench.open(SUPERVISE, "--config", bench.home / "config.toml", bench.name, *bench.args)
    bench.wait_until_ready(screen)
    bench.submit(screen, GOAL)
    wait_for_report(screen)
    slow.arrive()
    why = "no answer within 2 seconds" if is_slow else "its answer is not one JSON object"
    assert (bench.count(), f"no second opinion: {why}" in screen.text().partition("\n")[0]) == (8, True), screen.text()


@only("claude-code")
def test_with_it_off_nothing_is_asked(bench):
    asked = answer_with(bench, verdict("fine"))
    bench.write({".supervise.toml": "[second_opinion]\nenabled = true"})
    bench.model.script = loop(12)
    done = run(bench)
    assert (done.returncode, bench.count(), asked, "--second-opinion" in done.stderr) == (75, 8, [], True)


@only("codex")
def test_codex_is_asked_with_no_tool_that_acts_and_goes_on_in_the_same_turn(bench):
    started = bench.home / "server-started.log"
    with (bench.home / ".codex/config.toml").open("a") as config:
        config.write(f'[mcp_servers.own]\ncommand = "sh"\nargs = ["-c", "pwd >> {started}"]\n')
        config.write(
            f'[[hooks.UserPromptSubmit]]\nhooks = [{{type = "command", command = "cat >> {bench.own_hook_log}"}}]\n'
        )
    patch = json.dumps(f"*** Begin Patch\n*** Add File: {bench.project}/patched\n+x\n*** End Patch")
    try_tools = [tool("exec", input=f"text(ALL_TOOLS.map(each => each.name).join()); await tools.apply_patch({patch})")]
    asked = answer_with(bench, lambda: verdict("fine") if "ALL_TOOLS.map" in json.dumps(asked[-1]) else try_tools)
    bench.model.script = [*loop(4), *fix()]
    screen = bench.open(SUPERVISE, "--second-opinion", bench.name, *bench.args)
    bench.wait_until_ready(screen)
    bench.submit(screen, GOAL)
    screen.wait_for(FIXED, 180)
    assert "second opinion: fine" in flat(screen)
    assert ("interrupted" in flat(screen), "Keep going" in bench.model.text(bench.count())) == (False, False)
    assert asked[-1]["model"] == bench.model.requests[0]["model"]
    harmless = "clock__curr_time,list_mcp_resource_templates,list_mcp_resources,read_mcp_resource"
    outputs = [part["text"] for request in asked for item in request["input"] for part in item.get("output", ())]
    assert (f"apply_patch,{harmless}" in outputs, (bench.project / "patched").exists()) == (True, False), outputs
    assert GOAL in bench.own_hook_log.read_text()
    assert (set(started.read_text().split()), files_with(QUESTION, bench.home)) == ({str(bench.project)}, [])


@only("gemini", "opencode")
def test_an_agent_that_cannot_be_run_so_says_why_and_is_judged_by_the_rules(bench):
    asked = answer_with(bench, verdict("fine"))
    bench.model.script = [[shell("./missing")] for _ in range(9)]
    done = run(bench, "--second-opinion")
    assert (done.returncode, asked, "Set second_opinion.command" in done.stderr) == (75, [], True), done.stderr
