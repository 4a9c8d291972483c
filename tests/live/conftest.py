import pytest

from tests.support.hooked_session import HookedSession


@pytest.fixture
async def live(tmp_path):
    async with HookedSession(tmp_path) as session:
        yield session
