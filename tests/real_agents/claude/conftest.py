import pytest

from tests.real_agents.claude.bench import MODES, BenchWithScripts


@pytest.fixture
def bench(request, tmp_path):
    bench = BenchWithScripts(tmp_path)
    bench.args = MODES[getattr(request, "param", "manual mode")]
    yield bench
    bench.close()
