"""What the entries of a live session's feed say."""


async def test_a_subagent_goes_by_its_task_even_in_a_fan_out(live):
    await live.hook("PreToolUse", **live.call("Agent", description="Find the leak", prompt="Look"))
    await live.hook("SubagentStart", agent_id="a", agent_type="general-purpose")
    for task in ("Read the docs", "Read the tests"):
        await live.hook("PreToolUse", **live.call("Agent", description=task, prompt=task))
    await live.hook("SubagentStart", agent_id="b", agent_type="general-purpose")
    (folder := live.transcript.with_suffix("") / "subagents").mkdir(parents=True)
    (folder / "agent-b.meta.json").write_text('{"description": "Read the tests"}')
    for actor in "ab":
        await live.turn(live.call("Read", file_path="calc.py"), "text", agent_id=actor)
    assert live.feed.splitlines() == [
        "you: Make the addition test pass",
        "subagent started: Find the leak",
        "subagent started: general-purpose",
        "Find the leak: Read calc.py",
        "Read the tests: Read calc.py",
    ]
