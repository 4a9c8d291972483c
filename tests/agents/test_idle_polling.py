import asyncio
from types import SimpleNamespace

import pytest

from supervisor.agents.hooks import adapter
from supervisor.agents.registry import new_agent, new_starter
from supervisor.agents.starter import Launch
from supervisor.terminal.terminal import Terminal


@pytest.mark.parametrize("sign", ["output", "hook"])
async def test_an_idle_agent_is_left_alone_until_it_prints_or_sends_a_hook(monkeypatch, tmp_path, sign):
    polls, answerers = asyncio.Queue(), []

    async def serve_hooks(endpoint, answer):
        answerers.append(answer)

    for name, value in {"POLL_SECONDS": 0, "IDLE_AFTER_SECONDS": -1, "IDLE_POLL_SECONDS": 3600}.items():
        monkeypatch.setattr(adapter, name, value)
    monkeypatch.setattr(adapter, "serve_hooks", serve_hooks)
    starter = new_starter("claude-code")
    starter.launch, starter.endpoint = Launch(["claude"], {}, tmp_path), None
    agent = new_agent(starter)
    agent.host = SimpleNamespace(terminal=Terminal((80, 24)), set_activity=lambda activity: None)
    agent.silence = SimpleNamespace(check=lambda: None)
    agent.poll = lambda: polls.put_nowait(None)
    agent.answer = lambda hook, payload: asyncio.sleep(0, {})
    following = asyncio.create_task(adapter.HookedAgent.follow_hooks(agent))
    for _ in range(20):
        await asyncio.sleep(0)
    assert polls.empty()

    if sign == "output":
        agent.host.terminal.feed(b"words")
    else:
        await answerers[0]("Notification", {})
    async with asyncio.timeout(60):
        await polls.get()
    following.cancel()
