"""Plays the script: it loops until someone gives it a direction, and then fixes the bug. Its tools are real."""

import contextlib
import json
import os
import queue
import re
import shlex
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from supervisor.demo import script
from supervisor.demo.console import BOLD, FAINT, GREEN, PLAIN, RED, YELLOW, Console
from supervisor.demo.script import ScriptedReply

THINKING_SECONDS = 0.6
TOKENS_A_REPLY = 1400
SYSTEM_PROMPT_TOKENS = 18_000
MODEL = "claude-sonnet-4-5"
"""No model is called. The demo shows what this one would cost."""

# "[supervise] While you were paused, the user rewound changes that you had made. Restored: cart.py. Read a file…"
REWIND_NOTICE = re.compile(r"\S+ While you were paused, (.*) Read a file.*")


class StoppedByHookError(Exception):
    """A hook has told the agent to stop."""


class Harness:
    """The side of Claude Code that a supervisor sees: plugin hooks and a transcript."""

    def __init__(self, plugins: Sequence[Path], transcript: Path) -> None:
        self._hooks = [json.loads((plugin / "hooks" / "hooks.json").read_text())["hooks"] for plugin in plugins]
        self._transcript = transcript
        self._session = os.urandom(8).hex()
        self._writing = threading.Lock()

    def begin_conversation(self) -> None:
        self._session = os.urandom(8).hex()
        self._transcript = self._transcript.with_stem(self._session)

    def fire(self, event: str, **fields: object) -> Mapping[str, Any]:
        """Waits for every hook of the event, and gives their `hookSpecificOutput`. Raises StoppedByHookError."""
        common = {"session_id": self._session, "transcript_path": str(self._transcript), "hook_event_name": event}
        payload = json.dumps({**common, **fields}).encode()
        output: dict[str, Any] = {}
        for group in (group for hooks in self._hooks for group in hooks.get(event, ())):
            for hook in group["hooks"]:
                answer = json.loads(_call(hook, payload) or b"{}")
                if answer.get("continue") is False:
                    raise StoppedByHookError
                output.update(answer.get("hookSpecificOutput", {}))
        return output

    def log(self, **row: object) -> None:
        with self._writing, self._transcript.open("a") as transcript:
            transcript.write(json.dumps(row) + "\n")


def _call(hook: Mapping[str, Any], payload: bytes) -> bytes:
    if hook["type"] == "command":
        return subprocess.run(hook["command"], shell=True, input=payload, capture_output=True, check=True).stdout
    url = urlsplit(hook["url"])
    connection = HTTPConnection(url.netloc)
    connection.request("POST", url.path, payload, hook["headers"])
    return connection.getresponse().read()


class ScriptedAgent:
    """Gives the script's replies in turn, firing the hooks that Claude Code would."""

    def __init__(self, harness: Harness, console: Console) -> None:
        self._harness, self._console = harness, console
        self._inbox: queue.Queue[str] = queue.Queue()
        self._replies = deque([*script.OPENING, *script.LOOP, script.GIVING_UP])
        self._was_directed = False
        self._numbers = count(1)

    def hear(self, prompt: str) -> None:
        if prompt == "/clear":
            self._begin_again()
            return
        try:
            self._read_context(self._harness.fire("UserPromptSubmit", prompt=prompt))
        except StoppedByHookError:
            return
        self._inbox.put(prompt)
        self._harness.log(type="queue-operation", operation="enqueue", content=prompt)

    def start(self) -> None:
        self._console.print("This agent is scripted: no model, no account, no network.", BOLD, "◆")
        self._console.print("Its edits and failing tests are real, in a temporary project.", FAINT)
        self._console.print("Once it is held, try Diff and Rewind, then a direction or Start afresh.\n", FAINT)
        self._harness.fire("SessionStart", source="startup")
        self._harness.fire("UserPromptSubmit", prompt=script.GOAL)
        self._show_prompt(script.GOAL)
        self._work()

    def serve(self) -> None:
        while True:
            self._take(self._inbox.get())
            self._work()

    def _begin_again(self) -> None:
        self._harness.begin_conversation()
        self._console.print("This is a new conversation. The failed attempts are forgotten.\n", YELLOW, "◆")
        self._replies = deque(script.afresh(Path()))
        self._was_directed = True
        self._harness.fire("SessionStart", source="clear")

    def _work(self) -> None:
        with contextlib.suppress(StoppedByHookError):
            self._reply_until_done()

    def _reply_until_done(self) -> None:
        while True:
            time.sleep(THINKING_SECONDS)
            reply = self._replies.popleft() if self._replies else script.AFTERWARDS
            call_id = self._say(reply)
            if not reply.tool:
                self._harness.fire("Stop", last_assistant_message=reply.words)
                return
            self._use_tool(reply, call_id)
            while not self._inbox.empty():
                self._take(self._inbox.get())

    def _take(self, prompt: str) -> None:
        self._harness.log(type="queue-operation", operation="remove", content=prompt)
        self._show_prompt(prompt)
        self._follow(prompt)

    def _show_prompt(self, prompt: str) -> None:
        self._harness.log(type="user", message={"content": prompt})
        self._console.print(f"{prompt}\n", BOLD, "❯")

    def _follow(self, prompt: str) -> None:
        if "hypothes" in prompt.lower():
            self._replies.appendleft(script.HYPOTHESES)
        elif not self._was_directed and not prompt.startswith("Keep going"):
            self._was_directed = True
            opening = [reply for reply in self._replies if any(reply is step for step in script.OPENING)]
            self._replies = deque([*opening, *script.FIX])

    def _say(self, reply: ScriptedReply) -> str:
        """Logs and shows a reply, and gives the id by which the hooks name its call."""
        number, words = next(self._numbers), reply.words
        call_id = f"toolu_demo{number}"
        usage = {
            "cache_creation_input_tokens": TOKENS_A_REPLY,
            "cache_read_input_tokens": SYSTEM_PROMPT_TOKENS + number * TOKENS_A_REPLY,
            "output_tokens": len(words) or 1,  # A reply with none would pass for one that is not fully logged.
        }
        call = {"type": "tool_use", "id": call_id, "name": reply.tool, "input": reply.arguments}
        content = [{"type": "text", "text": words}, *([call] if reply.tool else [])]
        message = {"id": f"msg_{number}", "model": MODEL, "content": content, "usage": usage}
        self._harness.log(type="assistant", message=message)
        if words:
            self._console.print(f"{words}\n", PLAIN, "●")
        return call_id

    def _use_tool(self, reply: ScriptedReply, call_id: str) -> None:
        call = {"tool_name": reply.tool, "tool_input": reply.arguments, "tool_use_id": call_id}
        self._console.print(f"{reply.tool}({next(iter(reply.arguments.values()))})", BOLD, "●")
        if output := self._harness.fire("PreToolUse", **call).get("permissionDecisionReason"):
            self._console.print("Not run\n", YELLOW, "  └")
        else:
            output, failed = run_tool(reply.tool, reply.arguments)
            self._show_result(reply, output, failed)
            self._harness.fire("PostToolUseFailure" if failed else "PostToolUse", **call)
        self._read_context(self._harness.fire("PostToolBatch", tool_calls=[{**call, "tool_response": output}]))

    def _show_result(self, reply: ScriptedReply, output: str, failed: bool) -> None:
        if reply.tool == "Edit" and not failed:
            self._console.print(f"- {reply.arguments['old_string']}", RED, "  └")
            self._console.print(f"+ {reply.arguments['new_string']}\n", GREEN, "   ")
        elif reply.tool == "Write":
            self._console.print(f"{len(reply.arguments['content'].splitlines())} lines written\n", GREEN, "  └")
        elif reply.tool == "Read":
            self._console.print(f"{len(output.splitlines())} lines\n", FAINT, "  └")
        else:
            telling = [line for line in output.splitlines() if line.startswith(("FAIL:", "Assert", "OK", "<tool"))]
            self._console.print("\n".join(telling) + "\n", RED if failed else GREEN, "  └")

    def _read_context(self, answer: Mapping[str, str]) -> None:
        context = answer.get("additionalContext", "")
        for notice in REWIND_NOTICE.finditer(context):
            self._console.print(f"I was told that {notice[1]}\n", YELLOW, "◆")
            if "rewound" in notice[1] and "cart.py" in notice[1] and not self._was_directed:
                is_untouched = Path("cart.py").read_text() == script.FILES["cart.py"]
                self._replies = deque([*(script.OPENING if is_untouched else ()), *script.LOOP, script.GIVING_UP])
        context = REWIND_NOTICE.sub("", context).strip()
        if "you are starting afresh" in context:
            self._console.print("I was also told what failed, and where the diff of that attempt is.\n", FAINT)
        elif "The user" in context.partition("\n")[0][:24]:
            self._follow(context.partition("\n\n")[2])
        elif context:
            self._console.print("The supervisor told me to try something different. My script ignores it.\n", FAINT)


def run_tool(tool: str, arguments: Mapping[str, str]) -> tuple[str, bool]:
    """Gives the output, and whether the tool failed."""
    if tool == "Bash":
        return _run(arguments["command"])
    path = Path(arguments["file_path"])
    if tool == "Write":
        path.write_text(arguments["content"])
        return f"File created successfully at: {path}", False
    content = path.read_text()
    if tool == "Read":
        return content, False
    if arguments["old_string"] not in content:
        return "<tool_use_error>String to replace not found in file.</tool_use_error>", True
    path.write_text(content.replace(arguments["old_string"], arguments["new_string"]))
    return f"The file {path} has been updated.", False


def _run(command: str) -> tuple[str, bool]:
    # No bytecode: an edit of the same length within a second would be missed.
    argv = [sys.executable, "-B", *shlex.split(command)[1:]]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return (f"Exit code {done.returncode}\n{done.stdout}", True) if done.returncode else (done.stdout, False)
