import re
from pathlib import Path

from supervisor.settings.catalogue import catalogue
from supervisor.settings.load import load_settings
from supervisor.settings.reference import with_reference
from supervisor.settings.schema import Settings
from supervisor.settings.trust import PROJECT_TRUST

PAGE = Path(__file__).parents[2] / "docs/settings.md"


def test_the_reference_matches_the_models():
    page = PAGE.read_text(encoding="utf-8")
    assert page == with_reference(page), "Run: python -m supervisor.settings.reference docs/settings.md"


def test_the_examples_load(tmp_path):
    examples = re.findall(r"```toml\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        (tmp_path / "config.toml").write_text(example)
        assert load_settings(tmp_path, tmp_path / "config.toml") != Settings()


def test_a_project_may_restate_every_default():
    for key, trust in PROJECT_TRUST.items():
        assert not trust.refuses(catalogue()[key].default, catalogue()[key].default)
