"""Whatever a file holds, a reader gives sound events or a TranscriptError. FUZZ_ROUNDS=50000 makes a long run."""

import gzip
import json
import os
import random
from contextlib import suppress

import pytest

from supervisor.core.engine import Engine
from supervisor.core.events import Outcome
from supervisor.core.limits import Limits
from supervisor.core.verdicts import Fault
from supervisor.transcripts.audit import judge_events
from supervisor.transcripts.calls import make_call
from supervisor.transcripts.errors import TranscriptError
from supervisor.transcripts.prompts import prompt_event
from supervisor.transcripts.steps import make_step
from tests.transcripts import samples
from tests.transcripts.samples import read

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "100"))
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    10**400,
    float("nan"),
    float("inf"),
    "",
    " ",
    "\ud800",
    "²",
    "0001-01-01T00:00+23:59",
    [],
    {},
]
ODD_VALUES += [[None], [[]], [{}], {"type": []}, "Read", "Edit", "exec", "TodoWrite", "TaskUpdate", "progress"]


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


def mutated(rows, chance):
    """Swaps in odd values, and keys and values from every format."""
    rows = json.loads(json.dumps(rows))
    donors = [each for each in containers(list(chance.choice(list(samples.FORMATS))())) if isinstance(each, dict)]
    for target in chance.choices(list(containers(rows))[1:], k=chance.randint(1, 12)):
        key, value = chance.choice(list(chance.choice(donors).items()))
        if target and (isinstance(target, list) or chance.random() < 0.7):
            key = chance.choice(list(target) if isinstance(target, dict) else range(len(target)))
        target[key] = json.loads(json.dumps(chance.choice(ODD_VALUES) if chance.random() < 0.7 else value))
    return "\n".join(map(json.dumps, rows))


def assert_sound(content):
    with suppress(TranscriptError):
        events = read(content)[1]
        assert events == read(content)[1]
        assert "\\ud800" not in repr(events).replace("\\\\", "")
        verdicts = [verdict for _, verdicts in judge_events(events, Engine(Limits())) for verdict in verdicts]
        assert [verdict.traceback for verdict in verdicts if isinstance(verdict, Fault)] == []


@pytest.mark.parametrize("sample", samples.FORMATS)
def test_rows_of_any_shape(sample):
    chance = random.Random(sample.__name__)
    for _ in range(ROUNDS):
        assert_sound(mutated(list(sample()), chance))


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode(), mtime=0)]
)
def test_damaged_bytes(encode):
    chance = random.Random(0)
    for _ in range(ROUNDS):
        content = bytearray(encode(samples.json_lines(chance.choice(list(samples.FORMATS))())))
        for _ in range(chance.randint(0, 4)):
            start = chance.randrange(chance.choice([8, len(content)]))
            content[start : start + chance.randint(0, 9)] = chance.randbytes(chance.randint(0, 9))
        assert_sound(bytes(content[: chance.choice([None, chance.randrange(len(content))])]))


@pytest.mark.parametrize(
    "piece",
    ["a", " ", "\n", "<system-reminder>", "tools.a", "Permission to use ", "Script \n", "```bash\n", "*** Add File: "],
)
def test_megabytes_of_one_thing(piece):
    """Anything quadratic would run into the suite's timeout."""
    text = piece * (3_000_000 // len(piece))
    for tool in ("Bash", "exec", "apply_patch"):
        assert len(make_step(make_call("1", tool, {"input": text}), text, Outcome.ERROR).output) < 21_000
    prompt_event(text)
    run = {"trajectory_format": "mini-swe-agent-1", "messages": [{"role": "assistant", "content": text}]}
    assert read(json.dumps(run))[0] == "mini-swe-agent"
