"""What `audit` says that transcripts cost."""

import json

import pytest
from click.testing import CliRunner

from supervisor.cli.main import main
from tests.transcripts.samples import json_lines

SONNET, OPUS = "claude-sonnet-4-5", "claude-opus-4-7"
TOKENS = {"input_tokens": 100_000}
"""They cost $0.30 on Sonnet, $0.50 on Opus and $0.175 on gpt-5.3-codex."""
WHEN = "2026-12-01T00:00:{:02}Z"


@pytest.fixture
def audit(tmp_path):
    def audit(*paths, **files):
        for name, rows in files.items():
            (tmp_path / f"{name}.jsonl").write_text(json_lines(rows))
        result = CliRunner().invoke(main, ["audit", "--json", *map(str, paths or [tmp_path])])
        return list(map(json.loads, result.output.splitlines()))

    return audit


def costs(audits):
    return [(each["cost_usd"], each["uncounted"]) for each in audits]


def claude_reply(number, tool="Read", usage=TOKENS, failure="", **result):
    call = {"type": "tool_use", "id": f"toolu_{number}", "name": tool, "input": {"command": "pytest"}}
    answer = {"type": "tool_result", "tool_use_id": call["id"], "content": failure or "ok", "is_error": bool(failure)}
    message = {"id": f"msg_{number}", "model": SONNET, "content": [call], "usage": usage}
    return [
        {"type": "assistant", "timestamp": WHEN.format(number), "message": message},
        {"type": "user", "timestamp": WHEN.format(number), "message": {"content": [answer]}, "toolUseResult": result},
    ]


def own_total(usd, began=1):
    return {"type": "cost-state", "totalCostUSD": usd, "startTime": began}


COMPACTION = {"type": "system", "subtype": "compact_boundary", "uuid": "c", "compactMetadata": {"preTokens": 100_000}}


def test_the_advisor_is_priced_as_its_own_model(audit):
    half = {"type": "message", "input_tokens": 50_000}
    iterations = [half, {"type": "advisor_message", "model": OPUS, **TOKENS}, half]
    assert costs(audit(a=claude_reply(1, usage={**TOKENS, "iterations": iterations}))) == [(0.8, [])]


def test_searches_and_compactions_count_at_their_least_and_are_marked(audit, tmp_path):
    rows = [*claude_reply(1, "WebSearch", searchCount=3), *claude_reply(2, "WebFetch", failure="Refused"), COMPACTION]
    assert costs(audit(a=rows)) == [(0.66, ["web searches", "compactions"])]
    table = CliRunner().invoke(main, ["audit", str(tmp_path)]).output
    assert "$0.66+.\nThe logs do not show the whole cost of compactions and web searches." in table


def test_the_agents_own_totals_replace_the_mark(audit):
    rows = [*claude_reply(1), COMPACTION, own_total(0.7), *claude_reply(2), own_total(0.4, began=2)]
    assert costs(audit(a=rows)) == [(1.1, [])]


def test_the_agents_total_is_passed_over_where_the_user_has_rates(tmp_path):
    (tmp_path / "config.toml").write_text(f'[prices."{SONNET}"]\ninput = 1\noutput = 1\n')
    (tmp_path / "a.jsonl").write_text(json_lines([*claude_reply(1), own_total(0.3)]))
    result = CliRunner().invoke(main, ["--config", str(tmp_path / "config.toml"), "audit", "--json", str(tmp_path)])
    assert json.loads(result.output)["cost_usd"] == 0.1


def test_a_subagent_counts_once_or_is_marked(audit, tmp_path):
    (tmp_path / "a" / "subagents").mkdir(parents=True)
    files = {"a": [*claude_reply(1, "Skill"), own_total(0.6)], "a/subagents/agent-1": claude_reply(2)}
    assert costs(audit(**files)) == [(0.3, []), (0.3, [])]
    assert costs(audit(tmp_path / "a.jsonl")) == [(0.3, ["subagents whose logs were not audited"])]


@pytest.mark.parametrize("fork", ["a", "z"], ids=["the fork first", "the parent first"])
def test_a_loop_that_a_fork_copied_is_paid_for_once(audit, fork):
    loop = [row for number in range(7) for row in claude_reply(number, "Bash", failure="FAILED a.py::test_a")]
    audits = audit(parent=[*loop[:-2], own_total(2.0)], **{fork: [*loop, own_total(2.4)]})
    totals = {key: sum(each[key] for each in audits) for key in ("cost_usd", "cost_usd_in_loops", "tokens", "turns")}
    assert totals == pytest.approx({"cost_usd": 2.4, "cost_usd_in_loops": 2.1, "tokens": 700_000, "turns": 7})
    assert [each["copied_replies"] for each in audits] == [0, 6]


def test_a_stream_takes_its_output_tokens_from_the_result_or_is_marked(audit):
    rows = claude_reply(1, usage={**TOKENS, "output_tokens": 1})
    stream = [{**row, "session_id": "s", "parent_tool_use_id": None} for row in rows]
    assert costs(audit(a=[*stream, {"type": "result", "usage": {"output_tokens": 10_000}}])) == [(0.45, [])]
    assert costs(audit(a=stream)) == [(0.300015, ["replies whose output the stream does not count"])]


def test_a_provider_that_gives_every_reply_one_id(audit):
    first, second = (claude_reply(1) for _ in range(2))
    first[0]["requestRef"], second[0]["requestRef"] = "a", "b"
    assert costs(audit(a=[*first, *second])) == [(0.6, [])]


def codex_row(row_type, second=0, **payload):
    return {"timestamp": WHEN.format(second), "type": row_type, "payload": payload}


def codex_start(thread, model="gpt-5.3-codex", tier=None):
    settings = codex_row("event_msg", type="thread_settings_applied", thread_settings={"service_tier": tier})
    return [codex_row("session_meta", id=thread), codex_row("turn_context", model=model), settings]


def codex_reply(call_id, number, second=0, recorded=False):
    info = {"last_token_usage": TOKENS, "total_token_usage": {"total_tokens": number * 100_000}}
    return [
        codex_row("response_item", second, type="function_call", name="shell", call_id=call_id, arguments="{}"),
        *[codex_row("token_usage_record", second, response_id=f"for {call_id}", usage=TOKENS)] * recorded,
        codex_row("response_item", second, type="function_call_output", call_id=call_id, output="ok"),
        *[codex_row("event_msg", second, type="token_count", info=info)] * 2,
    ]


@pytest.mark.parametrize("recorded", [False, True])
def test_codex_forks_pay_only_for_their_own_replies(audit, recorded):
    def fork(name):
        copied = [*codex_start("parent"), *codex_reply("first", 1, 30, recorded)]
        return [codex_row("session_meta", id=name), *copied, *codex_reply(name, 2, 40, recorded)]

    audits = audit(a=[*codex_start("parent"), *codex_reply("first", 1, 0, recorded)], b=fork("b"), c=fork("c"))
    assert costs(audits) == [(0.175, [])] * 3


@pytest.mark.parametrize(
    ("model", "tier", "expected"),
    [
        ("gpt-5.3-codex", "priority", (0.35, [])),
        ("gpt-5.3-codex", "default", (0.175, [])),
        ("gpt-5.5", "flex", (0.25, [])),
        ("gpt-4-turbo", "priority", (1.0, ["the fast tier's premium"])),
    ],
)
def test_codexs_tier_has_its_own_price(audit, model, tier, expected):
    assert costs(audit(a=[*codex_start("a", model, tier), *codex_reply("first", 1)])) == [expected]


def test_codexs_searches_are_counted_and_a_compaction_with_no_usage_is_marked(audit):
    searches = [
        codex_row("response_item", type="web_search_call", action={"type": each}) for each in ("search", "open_page")
    ]
    rows = [*codex_start("a", "gpt-5.5"), *searches, *codex_reply("first", 1)]
    assert costs(audit(a=[*rows, codex_row("compacted", message="A summary")])) == [(0.51, [])]
    assert costs(audit(a=[*rows, codex_row("compacted", message="")])) == [(0.51, ["compactions"])]


def test_opencodes_own_cost_is_taken_and_its_compaction_counts(audit):
    def message(id, **more):
        info = {"id": id, "role": "assistant", "modelID": "local", "tokens": {"input": 10}, "cost": 0.25, **more}
        return {"info": info, "parts": []}

    export = {"info": {"id": "ses_1", "projectID": "p"}, "messages": [message("1"), message("2", summary=True)]}
    assert costs(audit(a=[export])) == [(0.5, [])]


def test_geminis_search_is_marked(audit):
    call = {"id": "1", "name": "google_web_search", "args": {}, "status": "success"}
    reply = {"id": "r", "type": "gemini", "model": "gemini-2.5-pro", "tokens": {"input": 10}, "toolCalls": [call]}
    (result,) = audit(a=[{"sessionId": "s", "projectHash": "h", "kind": "main"}, reply])
    assert result["uncounted"] == ["web searches"]
