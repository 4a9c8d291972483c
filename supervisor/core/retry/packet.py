"""What the retry gate says: its fix packet, and the verdicts that keep its stored counts."""

from collections.abc import Mapping

from supervisor.core.limits import RetryGateLimits
from supervisor.core.records import record
from supervisor.core.retry.categories import GENERAL, classify
from supervisor.core.retry.documentation import documentation_url
from supervisor.core.verdicts import Verdict

GATE_ID = "retry_loop_breaker"
ADVICE: Mapping[str, str] = {
    "module_resolution": "Check the module's name, where it is installed and how it is resolved.",
    "deployment": "Read the build and runtime logs first.",
    "runtime_error": "Find the line that raises, and check how that API is meant to be used.",
    "network": "Check that the service is up and that the address is right.",
    "permissions": "Find out which access is missing; do not work around it.",
    "resources": "Find out what uses the memory or space.",
}


@record
class FailureCount:
    category: str
    count: int
    last_error: str


@record
class CategoryFailed(Verdict):
    """For whoever keeps `.rigour/state.json`."""

    category: str
    error: str


@record
class CategoryCleared(Verdict):
    category: str


def category_of(error: str, limits: RetryGateLimits) -> str:
    return classify(error) if limits.auto_classify else GENERAL


def fails_gate(failures: FailureCount, limits: RetryGateLimits) -> bool:
    return limits.enabled and failures.count >= limits.max_retries


def fix_packet(failures: FailureCount, limits: RetryGateLimits, context: str = "") -> dict[str, str]:
    """`context` is more of the failure, such as its command and traceback, to tell the language from."""
    category = failures.category
    url = documentation_url(category, f"{context}\n{failures.last_error}", limits.doc_sources)
    reading = f"the documentation at {url}" if url else "the documentation of the tool that failed"
    times = f"{failures.count} times consecutively"
    return {
        "id": GATE_ID,
        "title": f"Retry Loop Detected: {category}",
        "details": f"Operation '{category}' has failed {times}. Last error: {failures.last_error}",
        "hint": f"Stop retrying. Read {reading} before you try again. {ADVICE.get(category, '')}".strip(),
    }
