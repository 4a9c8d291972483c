import gzip
import json
import subprocess
import sys

import pytest

from supervisor.transcripts import lines
from supervisor.transcripts import open as reading
from supervisor.transcripts.errors import DamageError, FormatError, LimitError
from tests.transcripts import samples
from tests.transcripts.samples import json_lines, read, steps_of

SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" * 50 + text.replace("\n", "\n \n"),
    "no last newline": str.rstrip,
    "unknown rows": lambda text: '{"type": "novel"}\n' * 300 + text + '{"type": ["odd"]}\n',
    "gzip": lambda text: gzip.compress(text.encode()),
    "a list": lambda text: "[\n" + ",\n".join(text.splitlines()) + "\n]",
    "fenced": lambda text: "```json\n[\n" + ",\n".join(text.splitlines()) + "\n]\n```\n",
    "through jq": lambda text: "\n".join(json.dumps(json.loads(line), indent=2) for line in text.splitlines()),
}
CLAUDE = json_lines(samples.claude_code())


@pytest.mark.parametrize("save", SAVED_AS)
@pytest.mark.parametrize("sample", samples.FORMATS)
def test_how_a_file_was_saved_changes_nothing(sample, save):
    text = json_lines(sample())
    assert read(SAVED_AS[save](text)) == read(text)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_utf_16_is_refused_by_name(encoding, pack):
    with pytest.raises(FormatError, match="only UTF-8 is read"):
        read(pack(CLAUDE.encode(encoding)))


@pytest.mark.parametrize(
    ("damaged", "skipped"),
    [
        (CLAUDE + '{"type": "assis', 1),
        ('sage": "cut"}\n' + CLAUDE, 1),
        ('{"type": "cut\n{"type": "cut\n' + CLAUDE, 2),
        ("Warning: old version\n" + CLAUDE + "42\n", 2),
        ("Warning: old version\n" * 15 + CLAUDE, 15),
    ],
    ids=["last line", "first line", "first lines", "stray lines", "many warnings"],
)
def test_lines_that_do_not_parse_are_counted(damaged, skipped):
    assert read(damaged) == (*read(CLAUDE)[:2], skipped)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("NaN", float("nan")),
        ("1e999", float("inf")),
        (str(2**70 + 1), 2**70 + 1),
        (r'"half \ud83d"', "half \ud83d"),
        ('"a\tb"', "a\tb"),
        ('1, "a": 2', 2),
    ],
    ids=["not a number", "huge float", "huge integer", "half of a pair", "raw tab", "key given twice"],
)
def test_a_line_with_an_unusual_value_is_read_exactly(text, value):
    assert repr(lines.parse_line(f'{{"a": {text}}}\n', 1)) == repr({"a": value})


def test_a_cut_gzip_gives_what_it_has():
    _, events, skipped = read(gzip.compress(CLAUDE.encode())[:-8])
    assert (len(steps_of(events)), skipped) == (6, 1)


def test_a_line_separator_in_a_string_does_not_end_the_line():
    assert read(json_lines([{"role": "user", "content": "a\u2028b\x85c"}]))[1][0].text == "a\u2028b\x85c"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n\n",
        "[12:00] hello",
        "a stray \0 in a log",
        "{name} is missing",
        'It sent\n{"role": "user"}\nand then\nnothing.',
    ],
)
def test_plain_text(text):
    assert read(text) == ("text", [], 0)


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0", DamageError, "not text"),
        (b"\x1f\x8bnot really gzip", DamageError, "damaged gzip"),
        ('\n{\n "steps": [\n', DamageError, "broken JSON.*line 4"),
        ('{"name": "app"}', FormatError, "not in a known transcript format"),
        (CLAUDE + '{"a":' * 100_000, LimitError, "line 20 is nested too deeply"),
        ("[\n" * 100_000, LimitError, "nested too deeply"),
    ],
    ids=["binary", "gzip", "cut document", "other JSON", "deep line", "deep document"],
)
def test_refusals_name_the_cause(content, error, message):
    with pytest.raises(error, match=message):
        read(content)


@pytest.mark.parametrize(
    ("module", "limit", "value", "message"),
    [
        (lines, "LONGEST_LINE", 20, "line . is longer than"),
        (lines, "LARGEST_FILE", 500, "content is larger than"),
        (lines, "MOST_LINES", 5, "more lines than"),
        (lines, "LARGEST_DOCUMENT", 500, "document is larger than"),
        (lines, "MOST_CONTAINERS", 5, "more lists and objects than"),
    ],
)
def test_limits_apply_to_what_was_decompressed(monkeypatch, module, limit, value, message):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(LimitError, match=message):
        read(gzip.compress(json.dumps(list(samples.chat()), indent=1).encode()))


def test_a_huge_file_is_refused_unread(tmp_path):
    path = tmp_path / "sparse.jsonl"
    with path.open("wb") as file:
        file.truncate(lines.LARGEST_FILE + 1)
    with pytest.raises(LimitError, match="file is larger than the limit of 1024 MB"), reading.open_transcript(path):
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="macOS does not enforce a limit on address space")
def test_a_bomb_is_refused_under_a_memory_cap(tmp_path):
    path = tmp_path / "bomb.gz"
    path.write_bytes(gzip.compress(b"a" * lines.MB) * 4000)
    command = ["sh", "-c", 'ulimit -v 500000; exec "$0" -m supervisor audit --json "$1"', sys.executable, path]
    done = subprocess.run(command, capture_output=True, cwd=tmp_path, env={"HOME": str(tmp_path)}, check=False)
    assert json.loads(done.stdout)["error"] == "line 1 is longer than the limit of 64 MB"
