"""The named work that runs beside the agent. A job that fails is reported, and the others go on."""

import asyncio
from collections.abc import Awaitable, Callable


class Jobs:
    def __init__(self, failed: Callable[[str, BaseException], None]) -> None:
        self._failed = failed
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._tasks

    def start(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        async def guarded() -> None:
            try:
                await work()
            except Exception as error:
                self._failed(name, error)

        self._tasks[name] = asyncio.create_task(guarded())

    def drop(self, name: str) -> None:
        self._tasks.pop(name).cancel()

    async def stop_all(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.wait(self._tasks.values())
