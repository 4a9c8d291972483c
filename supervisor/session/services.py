"""What a live session offers besides supervising."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from supervisor.session.plan import Plan
from supervisor.session.session import Session


def refusal_to_launch(plan: Plan) -> str | None:
    return None


@asynccontextmanager
async def services(session: Session) -> AsyncIterator[None]:
    yield
