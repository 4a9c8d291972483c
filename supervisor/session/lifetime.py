"""What surrounds every live session, attended or not: the fallback, the services and the closing line."""

from supervisor.agents.registry import new_agent
from supervisor.session.plan import Plan
from supervisor.session.services import services
from supervisor.session.session import AgentProcess, Session


def new_session(plan: Plan, process: AgentProcess) -> Session:
    can_fall_back = process.terminal is not None
    return Session(plan, process, (lambda: new_agent("run")) if can_fall_back else None)


async def run_to_the_end(session: Session) -> int:
    async with services(session):
        for line in session.plan.loosened:
            session.note(line, warning=True)
        return await session.supervise()


def closing_line(session: Session, exit_status: int) -> str:
    snapshot = session.snapshot()
    status = snapshot.status
    minutes = round(((snapshot.ended_at or snapshot.started_at) - snapshot.started_at) / 60)
    facts = [f"{status.turns} turn{'s' * (status.turns != 1)}"]
    facts += [f"{status.tokens:,} tokens"] if status.tokens else []
    facts += [f"{minutes} min"] if minutes else []
    if holds := session.holds:
        facts.append(f"held {'once' if holds == 1 else f'{holds} times'} (supervise report {snapshot.id})")
    if session.problems.logged:
        facts.append(f"faults logged in {session.problems.log}")
    return f"supervise: {snapshot.agent} exited with status {exit_status} · {' · '.join(facts)}"
