import pytest

from supervisor.terminal import passthrough
from supervisor.terminal.passthrough import Passthrough

PASSED = [
    b"\x1b]52;c;aGk=\x07",
    b"\x1b]9;4;1;50\x1b\\",
    b"\x1bPtmux;\x1b\x1b]777;notify;a;b\x07\x1b\\",
    b"\x1b]112\x07",
]
KEPT = [b"\x1b]52;c;?\x07", b"\x1b]99;i=1:p=?;\x1b\\", b"\x1b]0;title\x07", b"\x1b]9;dropped\x18", b"\x1b[31mtext"]


@pytest.mark.parametrize("read_size", [1, 2, 3, 7, 1000])
def test_the_same_sequences_pass_however_the_reads_fall(read_size):
    data, scanner = b"".join(KEPT + PASSED) + b"\x1b[>4;2m\x1b[3 q", Passthrough()
    found = [passed for at in range(0, len(data), read_size) for passed in scanner.scan(data[at : at + read_size])]
    assert found == PASSED
    assert (scanner.modify_other_keys, scanner.cursor_shape) == (2, 3)


def test_an_oversized_sequence_is_dropped_and_the_next_passes():
    assert Passthrough().scan(b"\x1b]52;c;" + b"A" * passthrough.MAX_SEQUENCE + b"\x07" + PASSED[0]) == PASSED[:1]


@pytest.mark.parametrize(
    ("env", "start"),
    [({"TERM": "xterm-kitty"}, "\x1b]99;"), ({"LC_TERMINAL": "iTerm2"}, "\x1b]9;Held: why"), ({}, "\x1b]777;notify;")],
)
def test_a_notification_is_in_the_terminals_dialect(env, start):
    assert passthrough.notification("Held", "why", env).startswith(start)
