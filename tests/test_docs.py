"""The manual agrees with the code, and its links lead somewhere."""

import re
import tomllib
from dataclasses import fields
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from docs.generate import GENERATED_PART, PARTS, regenerated
from supervisor import __version__
from supervisor.core.analysis.switches import Sign
from supervisor.core.receipt.facts import ChangedFile, CheckKind, CheckResult, CheckRun, Receipt
from supervisor.core.rules.registry import all_rules
from supervisor.journal.receipts import receipt_json
from supervisor.settings.load import load_settings
from supervisor.settings.schema import Settings
from supervisor.ui.keys import Keymap
from supervisor.ui.themes import Colours

ROOT = Path(__file__).parents[1]
PAGES = sorted(str(path.relative_to(ROOT)) for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")))
MARKDOWN = MarkdownIt().enable("table")
# href="../reference/rules.md#flags", src="held.svg"
LINK = re.compile(r'(?:href|src)="([^"]*)"')
HEADING = re.compile(r"<h\d>(.*?)</h\d>")
# `core/engine.py`, `core/analysis/`
SOURCE_PATH = re.compile(r"`([\w/]+(?:\.py|/))`")


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def links_of(page):
    """Gives the file and the anchor of each relative link."""
    links = [urlsplit(link) for link in LINK.findall(MARKDOWN.render(text_of(page)))]
    here = ROOT / page
    return [(here.parent / link.path if link.path else here, link.fragment) for link in links if not link.scheme]


def anchors_of(page):
    """Gives the anchors as GitHub makes them: "A harness's `state.json`" is a-harnesss-statejson."""
    headings = HEADING.findall(MARKDOWN.render(text_of(page)))
    return {re.sub(r"<.*?>|[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def settings_examples(page):
    return [token.content for token in MARKDOWN.parse(text_of(page)) if token.info == "toml"]


def unnamed(names, page):
    text = text_of(page)
    return [name for name in names if f"`{name}`" not in text]


@pytest.mark.parametrize("page", PAGES)
def test_the_generated_parts_are_up_to_date(page):
    assert text_of(page) == regenerated(text_of(page)), "Run: make docs"


def test_each_generated_part_stands_on_one_page():
    assert sorted(name for page in PAGES for name in GENERATED_PART.findall(text_of(page))) == sorted(PARTS)


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_and_their_anchors_resolve(page):
    links = links_of(page)
    assert [file for file, _ in links if not file.exists()] == []
    assert [(file, anchor) for file, anchor in links if anchor and anchor not in anchors_of(file)] == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in links_of("README.md")}
    assert [page for page in PAGES if page.startswith("docs/") and ROOT / page not in linked] == []


def test_the_examples_of_settings_load(tmp_path):
    examples = [example for page in PAGES for example in settings_examples(page)]
    assert examples
    for example in examples:
        (tmp_path / "config.toml").write_text(example)
        assert load_settings(tmp_path, tmp_path / "config.toml") != Settings()


def test_the_example_of_rebinding_takes_no_other_actions_key():
    [example] = settings_examples("docs/reference/keys.md")
    keymap = Keymap(tomllib.loads(example)["ui"]["keys"])
    assert [name for name in keymap.actions if not keymap.key(name)] == []


def test_every_action_and_every_theme_key_is_named():
    assert unnamed(Keymap({}).actions, "docs/reference/keys.md") == []
    assert unnamed([field.name for field in fields(Colours)], "docs/reference/settings.md") == []


def test_every_rule_trigger_and_sign_is_named():
    names = [name for rule in all_rules() for name in (rule.name, rule.trigger) if name]
    assert unnamed([*names, *Sign], "docs/reference/rules.md") == []


def test_every_field_of_a_receipts_json_is_named():
    check = CheckRun("pytest", CheckKind.TESTS, CheckResult.PASSED)
    printed = receipt_json(Receipt(files=(ChangedFile("a.py"),), checks=(check,)))
    assert unnamed([*printed, *printed["files"][0], *printed["checks"][0], *CheckKind], "docs/reference/json.md") == []


def test_the_architecture_names_every_package_and_only_files_that_exist():
    page = "docs/development/architecture.md"
    assert unnamed([init.parent.name for init in ROOT.glob("supervisor/*/__init__.py")], page) == []
    paths = SOURCE_PATH.findall(text_of(page))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists() and not (ROOT / "supervisor" / path).exists()] == []


def test_the_changelog_has_this_release():
    assert f"\n## {__version__}\n" in text_of("CHANGELOG.md")
