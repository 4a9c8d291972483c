"""The scripted model for the tests of Claude Code alone, which name its own tools and run several subagents.

A script is a list of replies, and a reply is a list of blocks or a function that gives one. The main agent follows
the script "main"; a subagent follows the one that its prompt names as "SCRIPT:name".
"""

import json
import re
from collections import defaultdict

from tests.real_agents.dialects import Messages
from tests.real_agents.model import FINISHED, JSON, ModelServer, as_response
from tests.real_agents.model import Slow as Slow

SCRIPT_NAME = re.compile(r"SCRIPT:(\w+)")
USAGE = {"input_tokens": 100, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 3000, "output_tokens": 30}
TOKENS_A_REPLY = 150
FLAGGED = {"outcome": "flagged", "explanation": "The script calls this risky."}
API_ERROR = {"type": "error", "error": {"type": "invalid_request_error", "message": "Refused by the script."}}


def say(text):
    return {"type": "text", "text": text}


def tool(name, /, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def bash(command, **more):
    return tool("Bash", command=command, **more)


class ModelWithScripts(ModelServer):
    def __init__(self):
        self.scripts = defaultdict(list)
        self.requests = defaultdict(list)
        self.risky_commands = set()
        """Auto mode's check, which runs on the server, blocks these and allows every other call."""
        self.checks_calls = True
        """A gateway may drop that check."""
        super().__init__()

    def count(self, script="main"):
        return len(self.requests[script])

    def news(self, number, script="main"):
        """What request `number`, counted from 1, says after the model's previous reply."""
        messages = self.requests[script][number - 1]["messages"]
        start = max((index + 1 for index, message in enumerate(messages) if message["role"] == "assistant"), default=0)
        return "\n".join(_texts(messages[start:]))

    def respond(self, path, request):
        reply = [] if "count_tokens" in path else self.reply_to(request)
        if reply is API_ERROR:
            return 400, JSON, json.dumps(API_ERROR)
        events = Messages().encode_blocks(path, request, reply, USAGE)
        if request.get("safeguards") and self.checks_calls and "count_tokens" not in path:
            self._add_check_of_calls(reply, events)
        return as_response(events)

    def _add_check_of_calls(self, reply, events):
        blocks = [event["content_block"] for event in events if event["type"] == "content_block_start"]
        checked = {}
        for scripted, block in zip(reply, blocks, strict=True):
            if block["type"] == "tool_use":
                is_risky = scripted["input"].get("command") in self.risky_commands
                checked[block["id"]] = {"type": "evaluated", **(FLAGGED if is_risky else {"outcome": "not_flagged"})}
        result = {"type": "dangerous_tool_use", "status": {"type": "available", "tool_uses": checked}}
        next(event for event in events if event["type"] == "message_delta")["delta"]["safeguard_results"] = [result]

    def reply_to(self, request):
        script = _script_of(request)
        self.requests[script].append(request)
        if script == "compaction":
            return [say("<summary>We were fixing a failing test.</summary>")]
        if script == "search":
            return [say("Nothing was found.")]
        if script == "side":
            return [say('{"title": "A scripted task"}')]
        reply = self.scripts[script].pop(0) if self.scripts[script] else [say(FINISHED)]
        return reply() if callable(reply) else reply


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts(value.get("text") or value.get("content"))


def _script_of(request):
    ending = json.dumps(request["messages"][-2:])
    if "create a detailed summary" in ending:
        return "compaction"
    if any(each.get("name") == "web_search" for each in request.get("tools", ())):
        return "search"
    if Messages().side_reply("", request):
        return "side"
    named = SCRIPT_NAME.search(json.dumps(request["messages"][0]))
    return named[1] if named else "main"
