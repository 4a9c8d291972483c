import json

import pytest

from supervisor.choices import Choice, is_chosen, remember
from supervisor.errors import UserError
from supervisor.files import make_folder
from supervisor.places import state_folder


@pytest.fixture
def file():
    return make_folder(state_folder()) / "choices.json"


def test_each_choice_is_kept_beside_the_others(file):
    file.write_text('\ufeff{"version": 1, "from_a_later_release": 3}\r\n')
    remember(Choice.HIDE_PANELS, True)
    remember(Choice.SECOND_OPINION, True)
    remember(Choice.SECOND_OPINION, False)
    assert (is_chosen(Choice.HIDE_PANELS), is_chosen(Choice.SECOND_OPINION)) == (True, False)
    assert json.loads(file.read_text())["from_a_later_release"] == 3


@pytest.mark.parametrize("content", ["", '{"version": 1, "hide_pan', "[1]", '{"hide_panels": "no"}'])
def test_a_damaged_file_chooses_nothing_and_is_replaced(file, content):
    file.write_text(content)
    assert not is_chosen(Choice.HIDE_PANELS)
    remember(Choice.HIDE_PANELS, True)
    assert is_chosen(Choice.HIDE_PANELS)


def test_a_later_version_is_neither_read_nor_overwritten(file):
    file.write_text(content := '{"version": 2, "second_opinion": true}')
    assert not is_chosen(Choice.SECOND_OPINION)
    with pytest.raises(UserError, match="of another release"):
        remember(Choice.HIDE_PANELS, True)
    assert file.read_text() == content


def test_a_choice_that_cannot_be_saved_says_why(file):
    file.mkdir()
    with pytest.raises(UserError, match="cannot be saved: Is a directory"):
        remember(Choice.HIDE_PANELS, True)
