"""Plays each hooked agent through one interface, by sending the hooks that the real one sends."""

import asyncio
import itertools
import json
import os

from supervisor.agents.registry import AGENTS
from tests.agents.hooked.played import Played, link_gemini, stand_in
from tests.support.hooked_session import until

FAILED_TEST = "FAILED test_calc.py::test_add - assert -1 == 5\n1 failed in 0.02s"


class PlayedPrompt:
    """Stands in for the prompt on the screen. What is submitted there comes back as the player's hooks."""

    draft = ""
    is_idle = True
    shows_work = has_idle_title = asks_for_trust = False

    def __init__(self, player):
        self.typed = []
        self.obstacle = None
        self._player = player
        self._hooks = []

    async def look(self):
        return self.draft

    async def run_command(self, command):
        if not self.obstacle:
            await self._player.leave_conversation()
        return self.obstacle

    async def send(self, words, *_):
        self.typed.append(words)
        self._player.agent.sent_words.add(words)
        self._hooks.append(asyncio.create_task(self._player.submit(words)))
        await until(lambda: words not in self._player.agent.sent_words)

    def interrupt(self):
        self._player.agent.set_busy(False)

    def shows(self, *_):
        return False

    went_idle_since = shows_dialog = attach = shows


class Player(Played):
    """`heard` is all that has reached the model. With `subagent=True`, a method plays the subagent."""

    name = ""
    answers_without_a_terminal = True

    def __init__(self, folder):
        env = stand_in(folder, AGENTS[self.name].program, "echo 1.19.5")
        link_gemini(env)
        super().__init__(folder, self.name, env)
        self.heard = ""
        self.conversation = "main"
        self._numbers = itertools.count()

    def open_prompt(self):
        """Makes the session one that can be typed into."""
        self.session.state.process.headless = False
        self.agent.prompt = PlayedPrompt(self)
        return self.agent.prompt

    async def leave_conversation(self):
        self.conversation, self.heard = "second", ""
        self.transcript = self.transcript.with_name("second.jsonl")
        await self.send("SessionStart", source="clear")

    async def submit(self, words):
        await self.send("UserPromptSubmit", prompt=words)

    async def send(self, hook, **fields):
        answer = await self.hook(hook, session_id=self.conversation, **fields)
        self.heard += json.dumps(answer)
        return answer

    def shell(self, command):
        return self.tool_call(self.shell_tool, command=command)

    def edit(self, old, new):
        return self.tool_call(self.edit_tool, file_path="calc.py", old_string=old, new_string=new)

    def tool_call(self, tool, **arguments):
        return {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"toolu_{next(self._numbers)}"}

    async def run(self, call, output="", failed=False):
        """A reply of one call, up to the next model request. Gives whether the call ran."""
        ran = await self.request(call)
        if ran:
            await self.finish(call, output, failed)
        await self.call_model()
        return ran

    async def edit_and_fail(self):
        number = next(self._numbers)
        (self.project / "calc.py").write_text(f"add = {number}\n")
        await self.run(self.edit(f"add = {number - 1}", f"add = {number}"))
        await self.run(self.shell("pytest"), FAILED_TEST, failed=True)


class ClaudePlayer(Player):
    name, shell_tool, edit_tool = "claude-code", "Bash", "Edit"

    async def begin(self):
        self._batch = []
        await self.send("SessionStart", source="startup")
        await self.send("BatchesWork")
        await self.send("UserPromptSubmit", prompt="Make the addition test pass")

    async def request(self, call, subagent=False):
        answer = await self.send("PreToolUse", **call, agent_id="helper" if subagent else "")
        return answer.get("permissionDecision") != "deny"

    async def finish(self, call, output, failed):
        self._batch.append({**call, "tool_response": output})
        await self.send("PostToolUseFailure" if failed else "PostToolUse", **call)

    async def call_model(self):
        batch, self._batch = self._batch, []
        await self.send("PostToolBatch", tool_calls=batch)

    async def start_subagent(self, *siblings):
        await self.request(self.tool_call("Agent", prompt="Look around"))
        await self.send("SubagentStart", agent_id="helper", agent_type="general-purpose")

    async def stop(self, text):
        await self.send("Stop", last_assistant_message=text)


class CodexPlayer(Player):
    """As with `--ephemeral`, which writes no log."""

    name, shell_tool = "codex", "Bash"
    answers_without_a_terminal = False

    async def send(self, hook, **fields):
        return await super().send(hook, transcript_path=None, **fields)

    def edit(self, old, new):
        patch = f"*** Begin Patch\n*** Update File: calc.py\n@@\n-{old}\n+{new}\n*** End Patch\n"
        return self.tool_call("apply_patch", command=patch)

    async def begin(self):
        await self.send("SessionStart", source="startup")
        await self.send("UserPromptSubmit", prompt="Make the addition test pass")

    request = ClaudePlayer.request

    async def finish(self, call, output, failed):
        await self.send("PostToolUse", **call, tool_response=output)

    async def call_model(self):
        """No hook comes before a model request."""

    async def start_subagent(self, *siblings):
        await self.send("SubagentStart", agent_id="helper", agent_type="worker")

    stop = ClaudePlayer.stop


class GeminiPlayer(Player):
    name, shell_tool, edit_tool = "gemini", "run_shell_command", "replace"
    answers_without_a_terminal = False

    async def send(self, hook, **fields):
        return await super().send(f"{hook}/{os.getpid()}", **fields)

    async def begin(self):
        await self.send("SessionStart", source="startup")
        await self.send("BeforeAgent", prompt="Make the addition test pass")
        await self.call_model()

    async def submit(self, words):
        await self.send("BeforeAgent", prompt=words)

    async def request(self, call, subagent=False):
        return (await self.send("BeforeTool", **call)).get("decision") != "deny"

    async def finish(self, call, output, failed):
        ending = "\nExit Code: 1" if failed else ""
        await self.send("AfterTool", **call, tool_response={"llmContent": f"Output: {output}{ending}"})

    async def call_model(self):
        await self.send("BeforeModel")

    async def start_subagent(self, *siblings):
        """Only the log tells the main agent's other calls from the subagent's."""
        spawn = self.tool_call("invoke_agent", agent_name="generalist")
        calls = [{"name": call["tool_name"], "args": call["tool_input"]} for call in (spawn, *siblings)]
        self.log({"id": "reply", "type": "gemini", "content": "", "toolCalls": calls})
        await self.request(spawn)

    async def stop(self, text):
        await self.send("AfterAgent", prompt_response=text)


class OpencodePlayer(Player):
    """Stands in for the V1 plugin too."""

    name, shell_tool, edit_tool = "opencode", "bash", "edit"

    async def send(self, hook, **fields):
        sender = {"pid": os.getpid(), "instance": "one", "session": self.conversation}
        return await super().send(hook, **{**sender, **fields})

    async def leave_conversation(self):
        self.conversation, self.heard = "second", ""

    async def submit(self, words):
        await self.send("prompt", text=words)

    async def begin(self):
        self._listening = asyncio.create_task(self._store_messages())
        await self.send("prompt", text="Make the addition test pass")
        await self.call_model()

    async def __aexit__(self, *_):
        self._listening.cancel()
        await super().__aexit__()

    async def _store_messages(self):
        said = 0
        while message := await self.send("listen", said=said):
            if message.get("interrupt"):
                await self.stop("")
            else:
                await self.send("prompt", session=message["session"], text=message["text"])
            said = message["id"]

    async def request(self, call, subagent=False):
        answer = await self.send("before", **_as_opencode(call), session="helper" if subagent else self.conversation)
        return not answer.get("refusal")

    async def finish(self, call, output, failed):
        await self.send("after", **_as_opencode(call), output=output, exit=int(failed))

    async def call_model(self):
        if (await self.send("model")).get("refusal"):
            await self.stop("")

    async def start_subagent(self, *siblings):
        await self.send("prompt", session="helper", parent="main", text="Look around")
        await self.send("model", session="helper")

    async def stop(self, text):
        part = {"sessionID": "main", "type": "text", "text": text}
        await self.send("event", type="message.part.updated", data={"part": part})
        await self.send("event", type="session.idle", data={"sessionID": "main"})


def _as_opencode(call):
    return {"id": call["tool_use_id"], "tool": call["tool_name"], "input": call["tool_input"]}


PLAYERS = {player.name: player for player in (ClaudePlayer, CodexPlayer, GeminiPlayer, OpencodePlayer)}
