"""A scripted model on loopback. Scripts are the same for every agent; a dialect puts them in that agent's terms.

A script is a list of replies. A reply is a list of parts, or a function that gives one when its request arrives.
"""

import json

from tests.real_agents.hooked.serving import EVENT_STREAM, FINISHED, JSON, ModelServer

SUBAGENT_TASK = "Do this as a subagent"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 10


def say(text):
    return "say", text


def shell(command):
    return "shell", command


def edit(old, new):
    """Replaces a whole line of calc.py."""
    return "edit", (old, new)


def plan(task):
    return "plan", task


def tool(name, /, **arguments):
    return "tool", (name, arguments)


def example_of(schema):
    """Satisfies a side request that wants JSON."""
    kind = str(schema.get("type", "object")).lower()
    if "enum" in schema:
        return schema["enum"][0]
    if kind == "object":
        return {name: example_of(member) for name, member in schema.get("properties", {}).items()}
    return {"string": "scripted", "array": [], "boolean": False}.get(kind, 0)


class ScriptedModel(ModelServer):
    def __init__(self, dialect):
        self.script = []
        self.subagent_script = []
        """For requests that have SUBAGENT_TASK in them, but not the call that gave it."""
        self.requests = []
        """Those of the agent's loop. Titles and other side requests are left out."""
        self.dialect = dialect
        super().__init__()

    def text(self, number):
        """The whole history in request `number`, counted from 1."""
        return json.dumps(self.dialect.history(self.requests[number - 1]))

    def user_words(self, number):
        """What that request says in the user's own role, outside any tool's result."""
        return "\n".join(self.dialect.user_texts(self.requests[number - 1]))

    def respond(self, path, request):
        answer = self._answer(path, request)
        if isinstance(answer, list):
            return 200, EVENT_STREAM, "".join(f"data: {json.dumps(event)}\n\n" for event in answer)
        return 200, JSON, json.dumps(answer)

    def _answer(self, path, request):
        if (side_reply := self.dialect.side_reply(path, request)) is not None:
            return self.dialect.encode(path, request, [say(side_reply)])
        history = json.dumps(self.dialect.history(request))
        is_subagents = SUBAGENT_TASK in history and SUBAGENT_TASK not in json.dumps(self.dialect.own_turns(request))
        script = self.subagent_script if is_subagents else self.script
        reply = script.pop(0) if script else [say(FINISHED)]
        self.requests.append(request)
        return self.dialect.encode(path, request, reply() if callable(reply) else reply)
