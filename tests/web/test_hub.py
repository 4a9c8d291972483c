"""A page that leaves is let go, whatever else happens at that moment."""

import asyncio

import pytest

from supervisor.web.hub import Hub


@pytest.mark.parametrize("loop_rounds", range(4))
async def test_a_page_that_leaves_just_as_news_arrives_is_let_go(loop_rounds):
    hub, has_board = Hub(()), asyncio.Event()

    async def read():
        async for message in hub.events("", bool):
            if message.startswith(b"event: board"):
                has_board.set()

    page = asyncio.create_task(read())
    await has_board.wait()
    hub._board.publish("board", ["news"])
    for _ in range(loop_rounds):
        await asyncio.sleep(0)
    page.cancel()
    await asyncio.wait([page], timeout=30)
    assert page.cancelled()
    assert not hub._board.listeners
