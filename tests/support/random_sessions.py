"""Random events for property tests and fuzzing."""

from supervisor.core import events
from tests.support.scenario import edit, missed_edit, read, run_tests, shell, turn

FRAGMENTS = (
    *(
        "pytest",
        "python",
        "-m",
        "-c",
        "git",
        "commit",
        "checkout",
        "gh",
        "api",
        "sed",
        "-i",
        "-n",
        "1,9p",
        "cat",
        "tee",
    ),
    *(
        "sleep",
        "5",
        "bash",
        "-lc",
        "curl",
        "npm",
        "run",
        "-C",
        "a.py",
        "s/a/b/",
        "write_text(",
        "apply_patch",
        ":",
        "--",
    ),
    *("&&", "|", ";", "&", ">", "2>&1", "<<EOF", "EOF", "'", '"', "''", "\\", "(", ")", "#", "`", "```", "/", "=", "-"),
    *(
        "FAILED a.py::t",
        "--- FAIL: T",
        "FAIL: t (a.B)",
        "KeyError: 1",
        "AssertionError",
        "SyntaxError: x",
        "E ",
        "● a b",
    ),
    *('File "a.py", line 1', "a.go:1:1: x", "HTTP 401", "404 Client Error", "2 failed", "3 passed", "pending", "___"),
    *(
        "1 failing",
        "1) a",
        "I apologize",
        "Fixed!",
        "User:",
        "Assistant:",
        "keep going",
        "ok",
        "https://a.test",
        "9" * 30,
    ),
    *("\n", "\n", "\n", "\r\n", "\t", "\x00", "\x1b[", "\x1b]0;", "\ud800", "\u2028", "İ", "²", "٣", "界", ""),
)
BARE_EVENTS = (
    *(events.Stop, events.Compaction, events.Interrupt, events.SubagentEnd, events.NewConversation),
    *(events.KeepGoing, events.KeepGoing, events.IgnoreFailure, events.AskAgent, events.HoldRequest),
)
TEXT_EVENTS = (events.Prose, events.UserMessage, events.Direction, events.AgentAnswer, events.MachinePrompt)


def junk(chance, most=12):
    return "".join(chance.choice(FRAGMENTS) + chance.choice(("", " ", " ")) for _ in range(chance.randrange(most)))


def random_step(chance):
    kind = chance.choice([*events.CallKind, *[events.CallKind.SHELL] * 9])
    lines = chance.choice([None, (chance.randrange(-5, 50), chance.randrange(-5, 50))])
    texts = (junk(chance), junk(chance), junk(chance, 2), junk(chance, 3), junk(chance, 3))
    call = events.Call("id", junk(chance, 2), kind, *texts, lines)
    return events.Step(call, junk(chance, 20), chance.choice([*events.Outcome]), chance.choice([0, 0.1, 30]))


def random_event(chance):
    actor, roll = chance.choice(["", "", "", "helper"]), chance.random()
    changes = tuple(events.FileChange(junk(chance, 2), chance.choice("ab")) for _ in range(chance.randrange(2)))
    if roll < 0.7:
        steps = tuple(random_step(chance) for _ in range(chance.randrange(4)))
        steps += (run_tests("test_a"),) * (roll < 0.3)
        return events.Turn(steps, chance.choice([None, changes]), actor=actor)
    if roll < 0.75:
        return events.CallRequest(random_step(chance).call, changes, actor=actor)
    if roll < 0.9:
        return chance.choice(TEXT_EVENTS)(junk(chance), actor=actor)
    return events.InternSwitch(roll < 0.905) if roll < 0.91 else chance.choice(BARE_EVENTS)()


def random_work(chance, noise, turns=80):
    """Plausible work. `noise` picks its times, ids and temporary paths; without it they never change."""
    for number in range(turns):
        n = noise.randrange(1000, 10_000) if noise else 1000
        stamp = f"2026-01-05T10:{n % 60:02}:00Z pid {n} at 0x{n:x} in /tmp/run-{n}/a id=a{n} after {n / 100}s"
        steps = (
            shell("python job.py", f"KeyError: {chance.choice('ab')} {stamp}", failed=True),
            shell("./check", f"gave up {stamp}", failed=True),
            shell("./status", f"idle {stamp}"),
            shell(f"./status --try {number}", f"idle {stamp}"),
            shell("cat state", f"state {chance.choice('ab')} {stamp}"),
            run_tests(*chance.sample(["test_a", "test_b"], chance.randrange(3))),
            read(f"{chance.randrange(5)}.py"),
            edit("a.py", *chance.sample("abc", 2)),
            missed_edit("a.py", "x"),
        )
        yield turn(chance.choice(steps), at=float(n))
