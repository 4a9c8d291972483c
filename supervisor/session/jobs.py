"""The named work that runs beside the agent."""

import asyncio
from collections.abc import Awaitable, Callable


class Jobs:
    """Runs jobs by name. One that fails is reported, and the others go on."""

    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._tasks

    def start(self, name: str, work: Callable[[], Awaitable[None]], failed: Callable[[str, Exception], None]) -> None:
        async def guarded() -> None:
            try:
                await work()
            except Exception as error:
                failed(name, error)

        self._tasks[name] = asyncio.create_task(guarded())

    def drop(self, name: str) -> None:
        self._tasks.pop(name).cancel()

    async def stop_all(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.wait(self._tasks.values())
