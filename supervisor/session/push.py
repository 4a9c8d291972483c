"""Sends one ntfy push, as a program of its own: JSON on standard input, and the cause of a failure on standard output.

A session's host is a forked child. On macOS, looking up the system's proxies or certificates can crash such a process.
"""

import json
import sys

REFUSED = "the server refused it"
"""Begins the cause of a failure that another try would not mend."""


def push(url: str, headers: dict[str, str], body: str) -> str:
    """Gives what went wrong, if anything did. That never quotes the topic's URL, which is its password."""
    import httpx2

    try:
        reply = httpx2.post(url, content=body.encode(), headers=headers, timeout=None)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        return f"the server cannot be reached: {error}"
    if reply.is_success:
        return ""
    may_pass = reply.is_server_error or reply.status_code == httpx2.codes.TOO_MANY_REQUESTS
    return f"{'the server failed' if may_pass else REFUSED}: {reply.status_code} {reply.reason_phrase}"


if __name__ == "__main__":
    print(push(**json.load(sys.stdin)), end="")
