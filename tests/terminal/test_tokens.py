import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from supervisor.terminal import tokens
from supervisor.terminal.tokens import (
    Focus,
    Key,
    Mouse,
    Paste,
    QueryReply,
    Text,
    Tokenizer,
    is_ctrl_z,
    is_press,
    page_direction,
)
from supervisor.ui.pane.key_events import is_key, key_events

EXAMPLES = {
    b"\x1b[1;5D": Key(b"\x1b[1;5D"),
    b"\x1bOP": Key(b"\x1bOP"),
    b"\x1b[97:65;2:1;65u": Key(b"\x1b[97:65;2:1;65u"),
    "\x1bé".encode(): Key("\x1bé".encode()),
    b"\r": Key(b"\r"),
    b"\x1b[<0;10;5m": Mouse(0, 9, 4, released=True),
    b"\x1b[M`*%": Mouse(64, 9, 4),
    b"\x1b[O": Focus(gained=False),
    b"\x1b[?62;22c": QueryReply(b"\x1b[?62;22c"),
    b"\x1b]11;rgb:0/0/0\x07": QueryReply(b"\x1b]11;rgb:0/0/0\x07"),
    b"\x1bP>|tmux 3.3\x1b\\": QueryReply(b"\x1bP>|tmux 3.3\x1b\\"),
    b"\x1b[200~a\x1b[20\x1c\x1b[201~": Paste(b"a\x1b[20\x1c"),
    b"\x1b[200~\x1b[201~": Paste(b""),
}
FRAGMENTS = [
    *EXAMPLES,
    b"\x1b",
    b"\x1b[",
    b"\x1b[200~",
    *(bytes([code]) for code in b"[]OP<>?;:019Mmu~|\\ a\xe6\x97\x07"),
]
noise = st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=3), max_size=20).map(b"".join)
cuts = st.lists(st.integers(0, 120), max_size=12).map(sorted)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def read(data, cuts=()):
    tokenizer = Tokenizer()
    pieces = [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    return [(type(token), token) for piece in pieces for token in tokenizer.feed(piece)] + [
        (type(token), token) for token in tokenizer.flush()
    ]


def meaning(typed_tokens):
    """Keys and text as single bytes, since where one run ends and the next begins does not matter."""
    return [part for kind, token in typed_tokens for part in (token.data if kind in (Key, Text) else [(kind, token)])]


@seeded
@given(st.lists(st.sampled_from(list(EXAMPLES))), cuts)
def test_sequences_are_recognised_however_the_reads_fall(sequences, cuts):
    assert read(b"".join(sequences), cuts) == [(type(EXAMPLES[data]), EXAMPLES[data]) for data in sequences]


@seeded
@given(noise, cuts)
def test_noise_means_the_same_however_the_reads_fall(data, cuts):
    assert meaning(read(data, cuts)) == meaning(read(data))


@seeded
@given(noise)
def test_no_typed_byte_is_lost_and_no_key_upsets_the_dialogs(data):
    found = read(data)
    if all(kind in (Key, Text) for kind, _ in found):
        assert bytes(meaning(found)) == data
    for kind, token in found:
        if kind is Key:
            assert all(event.key for event in key_events(token.data))


def test_a_character_is_never_cut():
    assert read("日本".encode(), [1, 4]) == [(Text, Text("日".encode())), (Text, Text("本".encode()))]


def test_a_lone_escape_waits_less_than_a_cut_sequence():
    waits = []
    for data in (b"\x1b", b"text\x1b", b"\x1b[<0;1", b"\x1b[200~a"):
        (tokenizer := Tokenizer()).feed(data)
        waits.append(tokenizer.patience)
    assert waits == sorted(set(waits))


def test_an_endless_sequence_or_paste_is_not_hoarded(monkeypatch):
    monkeypatch.setattr(tokens, "MAX_PASTE", 1000)
    for start in (b"\x1b[", b"\x1b]1", b"\x1b[200~"):
        handed_on = Tokenizer().feed(start + b"1" * 10_000_000)
        assert sum(len(token.data) for token in handed_on) > 9_999_990


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"\x1d", "ctrl+right_square_bracket"),
        (b"\x1b[93;5u", "ctrl+right_square_bracket"),
        (b"\0", "ctrl+space"),
        (b"\x1b[32;5u", "ctrl+space"),
        (b"\x1bb", "alt+b"),
        (b"\x1b[98;131u", "alt+b"),
        (b"\x1b[24;129~", "f12"),
        (b"\x1b[1;129P", "f1"),
    ],
)
def test_a_hotkey_has_one_name_in_all_encodings(data, name):
    assert is_key(data, name)
    assert not is_key(data, "ctrl+backslash")


def test_a_key_that_is_no_character_is_not_given_to_a_dialog():
    assert key_events(b"\x1b[55296u") == key_events(b"\x1b[9999999u") == []


def test_keys_with_a_meaning_to_us():
    assert [page_direction(key) for key in (b"\x1b[5~", b"\x1b[6;2~", b"\x1b[5;5~", b"\x1b[5u")] == [-1, 1, 0, 0]
    assert [is_ctrl_z(key) for key in (b"\x1a", b"\x1b[122;133u", b"\x1b[27;5;122~", b"z")] == [True, True, True, False]
    assert [is_press(key) for key in (b"a", b"\x1b[97;1:3u", b"\x1b[57441;2u")] == [True, False, False]
