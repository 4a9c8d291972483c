import subprocess
import sys

import pytest

from supervisor.errors import UserError
from supervisor.ui.keys import Keymap
from supervisor.ui.options import UiOptions, check_options
from supervisor.ui.themes import load_theme, theme_files


def refusal(**options):
    with pytest.raises(UserError) as raised:
        check_options(UiOptions(**options))
    return str(raised.value)


def luminance(colour):
    channels = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_what_runs_before_the_agent_starts_does_not_import_textual():
    program = (
        "import sys, supervisor.ui.options as options;"
        "options.check_options(options.UiOptions()); sys.exit('textual' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_the_default_theme_is_listed_first():
    assert list(theme_files(None)) == ["terminal", "dark", "high-contrast", "light"]


@pytest.mark.parametrize(("name", "least"), [("dark", 4.5), ("light", 4.5), ("high-contrast", 7)])
def test_shipped_themes_meet_the_wcag_contrast_ratio(name, least):
    colours = load_theme(name, None)
    for ink in (colours.text, colours.muted, colours.accent, colours.good, colours.warning, colours.danger):
        for paper in (colours.background, colours.surface):
            darker, lighter = sorted((luminance(ink), luminance(paper)))
            assert (lighter + 0.05) / (darker + 0.05) >= least, (ink, paper)


def test_an_unknown_theme_names_the_known_ones(tmp_path):
    (tmp_path / "mine.toml").write_text("")
    assert "terminal, dark, high-contrast, light, mine" in refusal(theme="drak", theme_folder=tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_users_theme_replaces_a_shipped_one_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "dark.toml").write_bytes('\r\nbackground = "#101010"\r\n'.encode(encoding))
    colours = load_theme("dark", tmp_path)
    assert (colours.background, colours.surface, colours.accent) == ("#101010", "#101010", "cyan")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('acent = "red"', "unknown key 'acent'. The keys are: description, background"),
        ('accent = "rouge"', "is not a colour"),
        ('accent = "dim"', "is not a colour"),
        ("accent = 3", "must be text"),
        ("accent = ", "cannot read this theme"),
        pytest.param("#" * 70_000, "larger than 65,536 bytes", id="huge"),
    ],
)
def test_a_broken_theme_names_its_file_and_the_cause(tmp_path, content, said):
    (tmp_path / "mine.toml").write_text(content)
    message = refusal(theme="mine", theme_folder=tmp_path)
    assert "mine.toml" in message
    assert said in message


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"mneu": "ctrl+b"}, "The actions are: allow_all, allow_all_here, approve"),
        ({"menu": "m"}, "menu cannot be 'm'. Use ctrl+"),
        ({"menu": "ctrl+m"}, "not h, i, j or m"),
        ({"menu": ""}, "menu cannot be ''"),
        ({"keep_going": "k"}, "other keys type into the field"),
        ({"hold": "escape"}, "hold cannot be 'escape'"),
        ({"hold": "x", "quit": "x"}, "hold and quit both have x"),
        ({"copy": "ctrl+\\"}, "Give menu another key"),
    ],
)
def test_a_key_that_cannot_work_is_refused(keys, said):
    assert said in refusal(keys=keys)


def test_keys_may_be_written_as_they_look():
    keymap = Keymap({"menu": "Ctrl+]", "help": "/", "copy": "F5", "hold": "H"})
    assert [keymap.key(name) for name in ("menu", "help", "copy")] == ["ctrl+right_square_bracket", "slash", "f5"]
    assert [keymap.shown(name) for name in ("menu", "help", "copy", "hold")] == ["^]", "/", "F5", "H"]


def test_the_users_binding_beats_a_default_where_both_would_work():
    keymap = Keymap({"menu": "f2", "hold": "q", "ignore": "ctrl+g"})
    assert [keymap.key(name) for name in ("menu", "hold", "ignore")] == ["f2", "q", "ctrl+g"]
    assert [keymap.key(name) for name in ("more", "quit", "keep_going", "approve")] == ["", "", "", "ctrl+g"]
