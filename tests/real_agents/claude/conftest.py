import pytest

from tests.real_agents.claude.bench import BenchWithScripts


@pytest.fixture
def bench(tmp_path):
    bench = BenchWithScripts(tmp_path)
    yield bench
    bench.close()
