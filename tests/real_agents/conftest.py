import os

import pytest

from tests.real_agents.bench import BENCHES
from tests.real_agents.loopback_only import is_loopback_only


@pytest.fixture(autouse=True)
def _no_network():
    if not is_loopback_only():
        pytest.skip("real agents run only in a loopback-only network namespace: use `make test-agents`")


@pytest.fixture(params=BENCHES)
def bench(request, tmp_path):
    """Each agent in turn. For one only: `@only("codex")`."""
    bench = BENCHES[request.param](tmp_path)
    yield bench
    bench.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("REQUIRE_AGENTS"):
        report.outcome, report.longrepr = "failed", f"A real-agent test was skipped: {report.longrepr}"
    return report
