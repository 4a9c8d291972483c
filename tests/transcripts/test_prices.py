import json
import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import pytest
from click.testing import CliRunner

from supervisor.cli.main import main
from supervisor.core.events import Usage
from supervisor.errors import UserError
from supervisor.settings.load import load_launch_settings
from supervisor.transcripts.prices import priced

WHEN = datetime(2026, 6, 1, tzinfo=UTC)
SONNET = "claude-sonnet-4-5-20250929"


def usage(model, read=5000, **fields):
    return Usage("id", 0, model, 100, 200, read, 3000, 4000, at=WHEN.timestamp(), **fields)


@pytest.mark.parametrize("model", [SONNET, "claude-opus-4-6", "gpt-5.2-codex", "gemini-2.5-pro"])
@pytest.mark.parametrize("read", [5000, 400_000])
def test_the_sum_is_the_librarys_own(model, read):
    counts = {"cache_read_tokens": read, "cache_write_tokens": 7000, "cache_write_1h_tokens": 4000, "web_searches": 2}
    theirs = genai_prices.Usage(input_tokens=7100 + read, output_tokens=200, **counts)
    expected = genai_prices.calc_price(theirs, model, genai_request_timestamp=WHEN).total_price
    assert priced(usage(model, read, web_searches=2), {}).cost_usd == pytest.approx(float(expected))


@pytest.mark.parametrize("model", [f"anthropic/{SONNET}", f"my-proxy/{SONNET}", f"global.anthropic.{SONNET}-v1:0"])
def test_a_name_may_have_its_provider_in_it(model):
    assert priced(usage(model), {}).cost_usd == priced(usage(SONNET), {}).cost_usd > 0


@pytest.mark.parametrize("model", ["", "local", "claude-opus-99", "/", "\ud800" * 1000])
def test_an_unknown_model_has_no_price(model):
    assert priced(usage(model), {}).cost_usd is None


def settings_from(folder, user, project=""):
    (folder / "config.toml").write_text(user)
    (folder / ".supervise.toml").write_text(project)
    return load_launch_settings(folder, folder / "config.toml")


def test_only_the_user_sets_prices_and_a_project_only_lowers_ceilings(tmp_path):
    user = "[budget]\nmax_cost = 5\nmax_minutes = 60\n[prices.local]\ninput = 1\noutput = 10\ncache_read = 0\n"
    project = "[budget]\nmax_cost = 0\nmax_minutes = 30\n[prices.local]\ninput = 0\noutput = 0\n"
    settings, notices = settings_from(tmp_path, user, project)
    assert (settings.budget.max_cost, settings.budget.max_minutes, len(notices)) == (5, 30, 2)
    assert priced(usage("ollama/local"), settings.prices).cost_usd == pytest.approx(0.0091)
    assert settings_from(tmp_path, user, "budget.max_cost = 6")[0].budget.max_cost == 5


@pytest.mark.parametrize(
    "text", ["prices.m = 3", "prices.m = {input = 1}", "prices.m = {input = nan, output = 1}", "budget.max_cost = nan"]
)
def test_a_bad_price_or_ceiling_is_named(tmp_path, text):
    with pytest.raises(UserError, match=r'(prices\."m"|max_cost).* must be'):
        settings_from(tmp_path, text)


@pytest.mark.parametrize("option", ["--max-cost=0", "--max-cost=nan", "--max-time=30", "--max-time=1h then"])
def test_a_bad_option_is_named(option):
    result = CliRunner().invoke(main, [option, "ls"])
    assert (result.exit_code, "such as" in result.output) == (2, True)


def looping_transcript(model):
    """Six replies that cost $0.30 each on Sonnet, with the same failure in all."""
    yield {"parentUuid": None, "type": "user", "message": {"content": "Make the tests pass"}}
    for number in range(6):
        call = {"type": "tool_use", "id": f"call{number}", "name": "Bash", "input": {"command": "pytest"}}
        for block in ({"type": "text", "text": "Again."}, call):
            message = {"id": f"m{number}", "model": model, "content": [block], "usage": {"input_tokens": 100_000}}
            yield {"type": "assistant", "message": message}
        result = {"type": "tool_result", "tool_use_id": call["id"], "is_error": True, "content": "FAILED a.py::test_a"}
        yield {"type": "user", "message": {"content": [result]}}


def test_audit_says_what_the_loops_cost(tmp_path):
    for model in (SONNET, "local"):
        (tmp_path / f"{model}.jsonl").write_text("\n".join(map(json.dumps, looping_transcript(model))))
    known, unknown = map(json.loads, CliRunner().invoke(main, ["audit", "--json", str(tmp_path)]).output.splitlines())
    assert (known["cost_usd"], known["cost_usd_in_loops"], known["tokens"]) == (1.8, 1.8, 600_000)
    assert 0 < known["cost_usd_after_hold"] < 1
    assert (unknown["cost_usd"], unknown["cost_usd_in_loops"], unknown["unpriced_models"]) == (None, None, ["local"])
    table = CliRunner().invoke(main, ["audit", str(tmp_path)]).output
    assert "Cost at list price: $1.80+. The loops cost $1.80 of that.\nNo price is known for local" in table


def test_a_launch_does_not_import_the_price_list():
    code = "import sys, supervisor.cli.main, supervisor.host.headless; sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
