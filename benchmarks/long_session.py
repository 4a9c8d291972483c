"""A whole day in a few minutes: time a turn and memory of one live session, early and late.

The real `supervise claude-code` runs in a pseudo-terminal with its panels and journal, and this file plays the agent.

    .venv/bin/python -m benchmarks.long_session
"""

import argparse
import json
import shlex
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import psutil

from supervisor.demo.agent import Harness
from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment
from tests.support.waiting import wait_until

SUBAGENTS, TURNS_EACH = 20, 25
SAMPLE = 1000


def take_turn(harness: Harness, number: int, **actor: str) -> None:
    """Healthy work in rounds of four: read, a new failure, a fix, the pass."""
    feature, phase = divmod(number, 4)
    path, test = f"module{feature % 50}.py", {"command": f"pytest tests/test_{feature}.py"}
    tool, arguments, output = (
        ("Read", {"file_path": f"docs/{feature}.md"}, f"Feature {feature} adds a rule.\n" * 40),
        ("Bash", test, f"FAILED tests/test_{feature}.py::test_feature_{feature} - assert 0\n1 failed in 0.1s"),
        ("Write", {"file_path": path, "content": f"FEATURE = {feature}\n"}, "File written."),
        ("Bash", test, "1 passed in 0.1s"),
    )[0 if actor else phase]
    call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"toolu_{number}", **actor}
    harness.fire("PreToolUse", **call)
    if tool == "Write":
        Path(path).write_text(arguments["content"])
    harness.fire("PostToolUse", **call)
    harness.fire("PostToolBatch", tool_calls=[{**call, "tool_response": output}], **actor)


def run_subagent(harness: Harness, index: int) -> None:
    actor = {"agent_id": f"helper{index}"}
    harness.fire("SubagentStart", agent_type="explorer", **actor)
    for turn in range(TURNS_EACH):
        take_turn(harness, 4 * (10**6 + index * TURNS_EACH + turn), **actor)
    harness.fire("SubagentStop", **actor)


def play_agent(plugins: list[Path], turns: int) -> None:
    harness = Harness(plugins, Path.home() / "transcript.jsonl")
    [supervisor] = psutil.Process(int((Path.home() / "pid").read_text())).children()  # The client's one child.
    harness.fire("SessionStart", source="startup")
    harness.fire("UserPromptSubmit", prompt="Build every feature in the list")
    seconds, cpu_seconds, results = [], [], []
    for number in range(turns):
        harness.log(type="assistant", message={"id": f"m{number}", "usage": {"output_tokens": 50}})
        print(f"turn {number}: some output that scrolls by", flush=True)
        started = time.perf_counter()
        take_turn(harness, number)
        seconds.append(time.perf_counter() - started)
        cpu_seconds.append(sum(supervisor.cpu_times()[:2]))
        if number + 1 in (turns // 10, turns):
            recent_cpu = cpu_seconds[-SAMPLE:]
            wait, cpu = median(seconds[-SAMPLE:]), (recent_cpu[-1] - recent_cpu[0]) / len(recent_cpu)
            results.append((number + 1, wait * 1000, cpu * 1000, supervisor.memory_info().rss / 1e6))
    with ThreadPoolExecutor(SUBAGENTS) as pool:
        list(pool.map(lambda index: run_subagent(harness, index), range(SUBAGENTS)))
    (Path.home() / "results.json").write_text(json.dumps(results))


def supervise_agent(home: Path, turns: int) -> None:
    for folder in ("bin", "project"):
        (home / folder).mkdir()
    agent = shlex.join([sys.executable, "-m", __spec__.name, f"--turns={turns}"])
    (home / "bin" / "claude").write_text(f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(Path.cwd()))} exec {agent} "$@"\n')
    (home / "bin" / "claude").chmod(0o755)
    argv = ["/bin/sh", "-c", 'echo $$ > ~/pid; exec "$@"', "sh", SUPERVISE, "claude-code"]
    with OuterTerminal(argv, env=scratch_environment(home, PATH=str(home / "bin")), cwd=home / "project") as screen:
        wait_until(
            lambda: screen.received.clear() or "STUCK" in screen.text() or not screen.child.isalive(), timeout=3600
        )
        screen.wait_exit(1)
        closing_line = next(line for line in screen.text().splitlines() if line.startswith("supervise:"))
    for turn, wait, cpu, megabytes in json.loads((home / "results.json").read_text()):
        print(f"at turn {turn:6}: {wait:.2f} ms a turn, {cpu:.2f} ms of our CPU, {megabytes:.1f} MB")
    print(f"then {SUBAGENTS} subagents at once; sent {turns + SUBAGENTS * (TURNS_EACH + 1)} turns in all")
    print(closing_line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=20_000)
    parser.add_argument("--plugin-dir", action="append", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.plugin_dir:
        play_agent(options.plugin_dir, options.turns)
    else:
        with tempfile.TemporaryDirectory() as home:
            supervise_agent(Path(home), options.turns)


if __name__ == "__main__":
    main()
