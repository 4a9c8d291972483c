"""Failures of HTTP requests, which often exit 0."""

from supervisor.core.events import Call
from supervisor.core.patterns import pattern

SHORT_RESPONSE = 2000
REFUSALS = ("401", "403", "407", "429", "5")

# "https://api.example.com/v1"
URL = pattern(r"https?://([\w.-]{1,200})[^\s'\"]{0,300}")
# A refusal with no status line: "401" from `curl -w`, "Bad credentials"
BARE_REFUSAL = pattern(r"(?i)^(40[13]|429|50\d)$|unauthori[sz]ed|bad credentials|invalid (?:api.key|token)")
# The start of a response, as against a sentence that mentions one: "HTTP/1.1 401", '{"status": 401}'
RESPONSE = pattern(r"(?i)\s{0,9}(?:HTTP|[{<\d]|status|error|request failed|response)")


def status_of_response(call: Call, output: str, printed_status: str) -> str:
    """The error status that a command which exited 0 was answered with, if any."""
    is_fetch = URL.search(call.command[:SHORT_RESPONSE]) is not None or "curl " in call.command[:SHORT_RESPONSE]
    if printed_status:
        is_response = RESPONSE.match(output) is not None
        return printed_status if (is_fetch and is_response) or (len(output) < 300 and (is_fetch or is_response)) else ""
    if not is_fetch or len(output) >= 300:
        return ""
    if "internal server error" in output.lower():
        return "500"
    refusal = BARE_REFUSAL.search(output.strip())
    return (refusal[1] or "401") if refusal else ""


def host_of(call: Call) -> str:
    url = URL.search((call.command or call.arguments)[:SHORT_RESPONSE])
    return url[1] if url else ""


def mark_of_request(status: str, call: Call) -> str:
    """A refusal is the host's, however the request is worded. "Not found" is about one address."""
    if status.startswith(REFUSALS):
        return f"HTTP {status} {host_of(call)}"
    url = URL.search((call.command or call.arguments)[:SHORT_RESPONSE])
    return f"HTTP {status} {url[0] if url else hash(call.arguments or call.command)}"
