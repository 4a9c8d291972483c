import json
import subprocess

import pytest

from supervisor.agents.doctor import diagnose
from supervisor.agents.registry import AGENTS
from tests.agents.hooked.played import link_gemini, stand_in
from tests.support.outer_terminal import SUPERVISE

CODEX = 'case $1 in --version) echo codex-cli 0.177.3;; *) echo "{}";; esac'
TRUSTED = '[hooks.state."/<session-flags>/config.toml:pre_tool_use:0:0"]\ntrusted_hash = "sha256:0"\n'


def obstacles(folder, name, program, script, files=None, **env):
    for path, content in (files or {}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content)
    return " ".join(diagnose(AGENTS[name], {**stand_in(folder, program, script), **env}, folder / "project").obstacles)


def test_each_agent_is_listed_found_or_not(tmp_path):
    stand_in(tmp_path, "gemini", "echo 0.99.0")
    env = stand_in(tmp_path, "aider", "echo aider 0.86.2")
    done = subprocess.run([SUPERVISE, "doctor"], env=env, cwd=tmp_path, capture_output=True, text=True, check=True)
    text = " ".join(done.stdout.split())
    for expected in (
        "claude-code: not installed install npm install -g @anthropic-ai/claude-code",
        "gemini 0.99.0: needs attention",
        "tested with 0.72.0",
        "Run `supervise setup gemini`",
        "aider 0.86.2: ready",
        "its screen only",
    ):
        assert expected in text
    assert [path.name for path in tmp_path.iterdir()] == ["bin"]


@pytest.mark.parametrize(
    ("version", "files", "expected"),
    [
        ("2.1.358", {".claude/settings.json": "{ cut"}, ""),
        ("2.1.100", {}, "neither failed edits nor whole turns"),
        ("2.1.200", {}, "runs on if a hook cannot reach us"),
        ("broken", {}, "gave no version"),
        ("2.1.358", {".claude/settings.json": '\ufeff{"disableAllHooks": true}\r\n'}, "disableAllHooks is set in"),
        (
            "2.1.358",
            {
                ".claude/settings.json": '{"disableAllHooks": true}',
                "project/.claude/settings.local.json": '{"disableAllHooks": false}',
            },
            "",
        ),
    ],
)
def test_claude_code(tmp_path, version, files, expected):
    found = obstacles(tmp_path, "claude-code", "claude", f"echo {version} '(Claude Code)'", files)
    assert expected in found if expected else not found


@pytest.mark.parametrize(
    ("features", "config", "expected"),
    [
        ("hooks stable true", TRUSTED, ""),
        ("hooks stable true", TRUSTED + "enabled = false", "not trusted yet"),
        ("hooks stable true", "not toml", "not trusted yet"),
        ("hooks stable false", TRUSTED, "feature is off"),
        ("apps stable true", TRUSTED, "lists no hooks feature"),
    ],
)
def test_codex(tmp_path, features, config, expected):
    found = obstacles(tmp_path, "codex", "codex", CODEX.format(features), {".codex/config.toml": config})
    assert expected in found if expected else not found


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (".gemini/settings.json", {"hooksConfig": {"disabled": ["another"]}}, ""),
        (".gemini/settings.json", {"hooksConfig": {"disabled": ["supervise"]}}, "hooksConfig.disabled names"),
        (".gemini/settings.json", {"hooksConfig": {"enabled": False}}, "hooksConfig.enabled is false"),
        (".gemini/extensions/extension-enablement.json", {"supervise": {"overrides": ["!/*"]}}, "is disabled here"),
        (".gemini/extensions/extension-enablement.json", {"supervise": {"overrides": ["!/*", "/*"]}}, ""),
    ],
)
def test_a_linked_gemini(tmp_path, name, content, expected):
    link_gemini({"HOME": str(tmp_path)})
    found = obstacles(tmp_path, "gemini", "gemini", "echo 0.72.0", {name: f"// Mine.\n{json.dumps(content)}"})
    assert expected in found if expected else not found


@pytest.mark.parametrize(
    ("rules", "is_read"),
    [
        ({}, False),
        ({"project": "TRUST_FOLDER"}, True),
        ({"another": "TRUST_PARENT"}, True),
        ({"": "TRUST_FOLDER", "project": "DO_NOT_TRUST"}, False),
    ],
)
def test_a_projects_gemini_settings_count_only_where_it_is_trusted(tmp_path, rules, is_read):
    link_gemini({"HOME": str(tmp_path)})
    files = {
        "project/.gemini/settings.json": json.dumps({"hooksConfig": {"enabled": False}}),
        ".gemini/trustedFolders.json": json.dumps({str(tmp_path / name): rule for name, rule in rules.items()}),
    }
    assert ("hooksConfig.enabled is false" in obstacles(tmp_path, "gemini", "gemini", "echo 0.72.0", files)) == is_read


def test_opencode(tmp_path):
    assert not obstacles(tmp_path, "opencode", "opencode", "echo opencode v2.2.5")
    assert "switches plugins off" in obstacles(tmp_path, "opencode", "opencode", "echo 1.19.5", OPENCODE_PURE="1")
