"""A command hook that hands its input to the session and prints the answer.

usage: relay.py HOOK ADDRESS_FILE

It runs once a hook, so it imports as little as it can.
"""

import _socket
import os
import sys

BLOCK = 2
"""The exit status by which a hook stops the agent. A lost supervisor must not open a hold."""


def exchange(address_file: str, hook: str, payload: bytes) -> bytes:
    port, token = os.read(os.open(address_file, os.O_RDONLY), 256).decode().split()
    connection = _socket.socket()
    connection.connect(("127.0.0.1", int(port)))
    head = (
        f"POST /{hook} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Length: {len(payload)}\r\nConnection: close\r\n\r\n"
    )
    connection.sendall(head.encode() + payload)
    status, _, body = b"".join(iter(lambda: connection.recv(65536), b"")).partition(b"\r\n\r\n")
    if not status.startswith(b"HTTP/1.1 200"):
        raise ConnectionError("no answer")
    return body


def main() -> int:
    payload = sys.stdin.buffer.read()
    try:
        answer = exchange(sys.argv[2], sys.argv[1], payload)
    except (OSError, ValueError) as error:
        print(f"[supervise] The supervisor is gone ({error}), so the agent stops here.", file=sys.stderr)
        return BLOCK
    sys.stdout.buffer.write(b"" if answer == b"{}" else answer)
    return 0


if __name__ == "__main__":
    sys.exit(main())
