import pytest

from tests.real_agents.hooked.bench import CodexBench, GeminiBench, OpencodeBench

BENCHES = {"codex": CodexBench, "gemini": GeminiBench, "opencode": OpencodeBench}


@pytest.fixture(params=BENCHES)
def bench(request, tmp_path):
    """Each of the three in turn. For one only: `parametrize("bench", ["codex"], indirect=True)`."""
    bench = BENCHES[request.param](tmp_path)
    yield bench
    bench.close()
