"""Made-up transcripts of loops, and of the healthy work that resembles them, each get the right verdict.

To add a case, put its transcript in `transcripts/` and give it a line in `verdicts.toml`. A transcript may be
compressed, and `supervise replay FILE` shows what happens in it.
"""

import tomllib
from pathlib import Path

import pytest

from supervisor.core.limits import Limits
from supervisor.transcripts.audit import audit_file, count_once

HERE = Path(__file__).parent
VERDICTS = tomllib.loads((HERE / "verdicts.toml").read_text())
TRANSCRIPTS = {path.name.partition(".")[0]: path for path in (HERE / "transcripts").glob("[!.]*")}


@pytest.mark.parametrize("name", sorted(VERDICTS.keys() | TRANSCRIPTS.keys()))
def test_a_transcript_gets_the_right_verdict(name):
    expected = VERDICTS[name]
    audit = audit_file(TRANSCRIPTS[name], Limits())
    assert (audit.error, audit.skipped_lines, list(audit.faulty_rules)) == (None, 0, [])
    assert audit.steps or audit.spent.turns
    holds = [finding for finding in audit.findings if finding.action == "hold"]
    match expected["verdict"]:
        case "hold":
            assert holds
            assert holds[0].step <= expected.get("by_step", audit.steps)
        case "nudge or hold":
            assert audit.findings
        case "flag":
            assert holds == []
            assert expected["rule"] in {flag.rule for flag in audit.flags}
        case "no hold":
            assert holds == []
        case "no hold or flag":
            assert [*holds, *audit.flags] == []
        case unknown:
            pytest.fail(f"{unknown!r} is not a verdict.")


def cost_of(name):
    files = sorted((HERE / "costs" / name).glob("*.jsonl*"))
    audits = count_once((audit_file(file, Limits()) for file in files), set(files))
    return sum(audit.spent.cost_usd for audit in audits)


@pytest.mark.parametrize(("name", "same_work"), [("advisor", "advisor-as-replies"), ("forks", "forks-without-copies")])
def test_the_same_work_costs_the_same_however_it_is_logged(name, same_work):
    expected = cost_of(same_work)
    assert expected > 0
    assert cost_of(name) == pytest.approx(expected, rel=0.01)
