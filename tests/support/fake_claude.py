"""Stands in for `claude`: speaks its hooks, and does what each line of its prompt or of its input says."""

import argparse
import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from supervisor.demo.agent import Harness

FAILURE = "Exit code 1\nFAILED test_calc.py::test_add - AssertionError: {} is not 5\n1 failed in 0.02s"

parser = argparse.ArgumentParser()
parser.add_argument("--plugin-dir", action="append", type=Path)
parser.add_argument("-p", nargs="+")
parser.add_argument("--resume")
parser.add_argument("--lines", nargs="+", default=[], help="to obey before those of the input")
arguments = parser.parse_known_args()[0]
harness = Harness(arguments.plugin_dir, Path(os.environ["TMPDIR"]) / f"{os.getpid()}.jsonl")
numbers = itertools.count()


def fire(hook, **fields):
    return harness.fire(hook, session_id=arguments.resume or "first", **fields)


def shell(command, output, failed=False, really=False):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": f"toolu_{next(numbers)}"}
    if refusal := fire("PreToolUse", **call).get("permissionDecisionReason"):
        output = refusal
    else:
        if really:
            subprocess.run(command, shell=True, check=True)
        fire("PostToolUseFailure" if failed else "PostToolUse", **call)
    if context := fire("PostToolBatch", tool_calls=[{**call, "tool_response": output}]).get("additionalContext"):
        print("heard:", context.splitlines()[-1])


def obey(verb, rest):
    if verb == "fail":
        # The restart makes each run an attempt, and the seed keeps it from being stopped as the identical call.
        command = f"make restart && pytest --seed {os.getpid()}{next(numbers)}"
        shell(command, FAILURE.format(json.loads(rest or '"-1"')), failed=True)
    elif verb == "pass":
        shell("pytest", "1 passed in 0.02s")
    elif verb in ("call", "run"):
        shell(rest, "fine", really=verb == "run")
    elif verb == "prompt":
        fire("UserPromptSubmit", prompt=rest, prompt_id=f"prompt_{next(numbers)}")
    elif verb == "dialog":  # For the tool that is named.
        fire("PermissionRequest", tool_name=rest)
    elif verb == "ask":  # For leave to run this command.
        fire("PreToolUse", tool_name="Bash", tool_input={"command": rest}, tool_use_id=f"toolu_{next(numbers)}")
        fire("PermissionRequest", tool_name="Bash")
    elif verb == "hook":
        fire(rest)
    elif verb == "print":
        print(json.loads(rest))
    elif verb == "system":
        print("status", subprocess.run(rest, shell=True, check=False).returncode)
    elif verb == "polite":  # As `claude -p` is.
        signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    elif verb == "exit":
        sys.exit(int(rest or 0))


fire("SessionStart", source="resume" if arguments.resume else "startup")
fire("BatchesWork")
answer = fire("UserPromptSubmit", prompt="continue" if arguments.resume else "Make the addition test pass")
if answer.get("additionalContext"):
    print("heard:", answer["additionalContext"])
print("stand-in ready", flush=True)
for number, line in enumerate(arguments.p or itertools.chain(arguments.lines, sys.stdin), 1):
    obey(*line.strip().partition(" ")[::2])
    print(f"done {number}.", flush=True)
