import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from supervisor.cli.main import main

RECORDER = """
import pathlib, sys
from supervisor.core.limits import RetryGateLimits
from supervisor.workspace.rigour import RetryCounts
print(flush=True)
sys.stdin.read()
for _ in range(5):
    RetryCounts(pathlib.Path(), RetryGateLimits()).record("ETIMEDOUT")
"""


def gate(*arguments):
    return CliRunner().invoke(main, ["gate", *arguments], catch_exceptions=False)


def write_state(project, content):
    (project / ".rigour").mkdir(exist_ok=True)
    (project / ".rigour/state.json").write_bytes(content)


def test_with_no_state_it_passes_and_leaves_no_files(project):
    result = gate()
    assert (result.exit_code, json.loads(result.stdout)) == (0, {"status": "PASS", "failures": [], "counts": {}})
    assert gate("--clear", "all").exit_code == 0
    assert not (project / ".rigour").exists()


def test_no_secret_is_stored_and_one_that_was_is_masked(project):
    (project / ".env").write_text("LOGIN=Zq7;Zq7Zq7\n")
    earlier = {"failureHistory": {"general": {"count": 1, "lastError": "API_KEY_PROD=Zq7Zq7"}}}
    write_state(project, json.dumps(earlier).encode())
    gate("--record", "Connection refused for Zq7;Zq7Zq7")
    gate("--record", f"DB_PASSWORD=Zq7Zq7Zq7 {'.' * 492}")
    state = (project / ".rigour/state.json").read_text()
    assert "Connection refused for MASKED_" in state
    assert "Zq7" not in state


def test_it_fails_from_the_third_failure_until_cleared(project):
    results = [gate("--record", "FUNCTION_INVOCATION_FAILED") for _ in range(4)]
    assert [result.exit_code for result in results] == [0, 0, 1, 1]
    (packet,) = json.loads(gate().stdout)["failures"]
    assert "https://vercel.com/docs/errors" in packet.pop("hint")
    assert packet == {
        "id": "retry_loop_breaker",
        "title": "Retry Loop Detected: deployment",
        "details": "Operation 'deployment' has failed 4 times consecutively. Last error: FUNCTION_INVOCATION_FAILED",
    }
    assert (project / ".rigour/.gitignore").read_text() == "*\n"
    assert gate("--clear", "network").exit_code == 1
    assert gate("--clear", "deployment").exit_code == 0


def test_rigour_yml_is_obeyed_from_a_subfolder(project, monkeypatch):
    (project / "rigour.yml").write_text(
        "gates: {retry_loop_breaker: {max_retries: 1, doc_sources: {db: 'https://d.test'}}}"
    )
    (project / "api").mkdir()
    monkeypatch.chdir(project / "api")
    assert "https://d.test" in gate("--record", "ETIMEDOUT", "--category", "db").stdout
    assert (project / ".rigour/state.json").exists()
    (project / "rigour.yml").write_text("gates: {retry_loop_breaker: {max_retries: 1, enabled: false}}")
    assert gate().exit_code == 0


def test_other_keys_are_kept(project):
    state = {"memory": [1], "failureHistory": {"network": {"category": "network", "count": 1, "note": "mine"}}}
    write_state(project, json.dumps(state).encode("utf-8-sig"))
    gate("--record", "ETIMEDOUT")
    saved = json.loads((project / ".rigour/state.json").read_text())
    assert saved["failureHistory"]["network"].pop("lastTimestamp").endswith("Z")
    state["failureHistory"]["network"] |= {"count": 2, "lastError": "ETIMEDOUT"}
    assert saved == state
    assert [path.name for path in (project / ".rigour").iterdir()] == ["state.json"]


@pytest.mark.parametrize(
    "content",
    [b'{"failureHistory": {', b"", b"[]", b'{"failureHistory": []}', b'{"failureHistory": {"a": {"count": NaN}}}'],
)
def test_a_corrupt_state_is_set_aside_and_never_overwritten(project, content):
    for number in (1, 2):
        write_state(project, content)
        result = gate("--record", "ETIMEDOUT")
        assert f"It is now state.corrupt-{number}.json" in result.stderr
        assert json.loads(result.stdout)["counts"] == {"network": 1}
    assert [path.read_bytes() for path in project.glob(".rigour/state.corrupt-*")] == [content, content]


def test_an_unusable_state_is_an_error(project):
    (project / ".rigour/state.json").mkdir(parents=True)
    result = gate()
    assert result.exit_code == 2
    assert "state.json cannot be used: not a regular file" in result.stderr


def test_twenty_processes_at_once_lose_no_count(project):
    command = [sys.executable, "-c", RECORDER]
    recorders = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(20)]
    for recorder in recorders:
        with recorder.stdout as ready:
            ready.readline()
    for recorder in recorders:
        recorder.stdin.close()
    assert [recorder.wait() for recorder in recorders] == [0] * 20
    assert json.loads(gate().stdout)["counts"] == {"network": 100}
