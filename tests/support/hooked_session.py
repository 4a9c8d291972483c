"""A real session with Claude Code's adapter, where the test plays the agent by sending its hooks."""

import asyncio
import contextlib
import itertools
import json

from supervisor.agents.registry import new_agent, new_starter
from supervisor.agents.starter import Launch
from tests.support.scratch_session import ScratchSession

FAILURE = "Exit code 1\nFAILED test_calc.py::test_add - assert -1 == 5\n1 failed in 0.02s"


async def until(condition, timeout=30):
    async with asyncio.timeout(timeout):
        while not condition():
            await asyncio.sleep(0.005)


class HookedSession(ScratchSession):
    def __init__(self, folder, name="claude-code", env=None, **settings):
        self.project, private = folder / "project", folder / "private"
        for path in (self.project, private):
            path.mkdir(exist_ok=True)
        self.transcript = folder / "transcript.jsonl"
        starter = new_starter(name)
        launch = starter.prepare(Launch([starter.program], env or {"HOME": str(folder)}, self.project), private)
        super().__init__(new_agent(starter), launch, private, headless=True, **settings)
        self._ids = itertools.count()

    async def __aenter__(self):
        self.start()
        await self.begin()
        return self

    async def begin(self):
        await self.hook("SessionStart", source="startup")
        await self.hook("BatchesWork")
        await self.hook("UserPromptSubmit", prompt="Make the addition test pass")

    async def __aexit__(self, *_):
        self.agent.let_end()
        await self.end()

    @property
    def snapshot(self):
        return self.session.snapshot()

    @property
    def feed(self):
        return "\n".join(entry.summary for entry in self.snapshot.feed)

    async def exchange(self, request):
        """Sends raw bytes to the endpoint, and gives the status and the answer."""
        reader, writer = await asyncio.open_connection(*self.agent.starter.endpoint.listener.getsockname())
        with contextlib.closing(writer):
            writer.write(request)
            head, _, body = (await reader.read()).partition(b"\r\n\r\n")
        return int(head.split()[1]), json.loads(body)

    async def post(self, hook, body, authorization=None):
        authorization = authorization or self.agent.starter.endpoint.authorization
        head = f"POST /{hook} HTTP/1.1\r\nHost: x\r\nAuthorization: {authorization}\r\nContent-Length: {len(body)}"
        return await self.exchange(f"{head}\r\n\r\n".encode() + body)

    async def settle(self, waiting=1):
        """Returns once the endpoint serves, any release is carried out, and this many hooks wait at the barrier."""
        await self.post("Nothing", b"{}", authorization="none")
        await self.session._enforcer.finish_release()
        await until(lambda: self.agent.barrier.waiting_hooks == waiting)

    async def hook(self, hook, **fields):
        payload = {"session_id": "conversation", "transcript_path": str(self.transcript), **fields}
        status, answer = await self.post(hook, json.dumps(payload).encode())
        assert status == 200
        return answer.get("hookSpecificOutput", answer)

    def call(self, tool="Bash", **arguments):
        return {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"toolu_{next(self._ids)}"}

    async def turn(self, call, output, *, failed=False, **actor):
        """All the hooks of one call. Gives the last one's answer."""
        await self.hook("PreToolUse", **call, **actor)
        await self.hook("PostToolUseFailure" if failed else "PostToolUse", **call, **actor)
        return await self.hook("PostToolBatch", tool_calls=[{**call, "tool_response": output}], **actor)

    async def fail(self, output=FAILURE, **actor):
        command = f"make restart && pytest --seed {next(self._ids)}"
        return await self.turn(self.call(command=command), output, failed=True, **actor)

    async def loop_until_held(self, output=FAILURE, **actor):
        """Gives the hook that is left waiting."""
        for _ in range(3):
            await self.fail(output, **actor)
        waiting = asyncio.create_task(self.fail(output, **actor))
        await until(lambda: self.snapshot.status.hold)
        return waiting

    def log(self, *rows):
        with self.transcript.open("a") as transcript:
            transcript.writelines(json.dumps(row) + "\n" for row in rows)
