"""Runs a command in a new network namespace that has only loopback, so that no agent can reach a real service.

usage: loopback_only.py COMMAND...
"""

import fcntl
import os
import shutil
import socket
import struct
import sys

SET_INTERFACE_FLAGS, UP = 0x8914, 1
INSIDE = "--inside"


def is_loopback_only():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def main(command):
    if command[0] == INSIDE:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", UP))
        os.execvp(command[1], command[1:])
    if not shutil.which("unshare"):
        sys.exit("The real-agent tests need Linux and its `unshare` command.")
    as_user = ["--map-root-user"] if os.geteuid() else []
    os.execvp("unshare", ["unshare", "--net", *as_user, sys.executable, __file__, INSIDE, *command])


if __name__ == "__main__":
    main(sys.argv[1:])
