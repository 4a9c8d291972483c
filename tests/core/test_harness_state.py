import json

import pytest
from click.testing import CliRunner

from supervisor.cli.main import main
from supervisor.core.limits import Limits
from supervisor.core.tasks.harness import check_harness_state


def check(history, **rest):
    return check_harness_state({"taskHistory": history, **rest}, Limits())


def test_one_task_thirty_times_and_seven_empty_names(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "state.json").write_text(json.dumps({"taskHistory": ["Playtest"] * 28 + [""] * 7 + ["Playtest"] * 2}))
    result = CliRunner().invoke(main, ["check", str(tmp_path / "state.json")])
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["status"], answer["recommendation"]) == (1, "IMPASSE", "ESCALATE_TO_USER")
    assert '"Playtest" selected 30 times' in answer["reasons"][0]
    assert "7 empty task names" in answer["reasons"][1]


@pytest.mark.parametrize(
    ("repeats", "advice"),
    [(2, "CONTINUE"), (3, "PAUSE_AND_REFLECT"), (4, "PAUSE_AND_REFLECT"), (5, "ESCALATE_TO_USER")],
)
def test_three_trailing_repeats_are_an_impasse_and_five_escalate(repeats, advice):
    score = check(["Build", "", *["Playtest"] * repeats], completedToday=["Old"], briefing=["Build", "Playtest"])
    assert score.recommendation == advice
    assert "1 empty task name " in score.reasons[-2]
    assert "stale" in score.reasons[-1]


def test_repeats_that_are_over_or_completed_are_clear():
    assert check(["a"] * 4 + ["b"]).status == "CLEAR"
    assert check(["a"] * 9 + ["b"], completedToday=["a"]).status == "CLEAR"
    assert check(["a"] * 9, completedToday=["A "], briefing=["a", "b"]).status == "CLEAR"
    assert check(["a"] * 9, completedToday=["a"], briefing="- [ ] a\n2. b").status == "CLEAR"


def test_a_stale_completed_list_excuses_nothing():
    assert check(["a"] * 3, completedToday=["a"], briefing=["b"]).status == "IMPASSE"


def test_spellings_of_one_name_are_one_task():
    assert check(["Caf\u00e9  menu", "cafe\u0301 menu", "Caf\u00e9 menu."]).status == "IMPASSE"


def test_entries_may_be_objects():
    assert check([{"task": "a"}, {"title": "A"}, {"task": None}, {"name": "a", "at": 1}]).status == "IMPASSE"


def test_an_empty_history_is_unknown():
    assert check([]).status == "UNKNOWN"


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({}, "taskHistory is required"),
        ({"taskHistory": "a"}, "taskHistory must be a list"),
        ({"taskHistory": ["a", {"id": 1}]}, r"taskHistory\[1\] must be a name, or an object with task"),
        ({"taskHistory": [], "completedToday": 3}, "completedToday must be a list"),
    ],
)
def test_a_wrong_shape_is_named(document, message):
    with pytest.raises(ValueError, match=message):
        check_harness_state(document, Limits())


@pytest.mark.parametrize(("later", "status"), [("b", "IMPASSE"), ("bcdefghijk", "CLEAR")])
def test_five_repeats_are_remembered_once_other_tasks_follow(later, status):
    score = check(["a"] * 5 + list(later))
    assert score.status == status
    assert '"a" was selected 5 times' in score.reasons[0]
