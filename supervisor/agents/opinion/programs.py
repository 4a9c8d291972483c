"""How each program is run once on a question, with no tool, hook or saved history, and how its output is read.

It is the user's own program, unmodified, and it finds its login by itself.
"""

import json
import os
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from supervisor.agents.programs import before_separator, flags_in, output_of, parse_loose_json
from supervisor.core.events import Usage
from supervisor.errors import UserError
from supervisor.transcripts.codex_usage import usage_of
from supervisor.transcripts.fields import as_count, as_row, as_text, embedded_object

SYSTEM_PROMPT = "You judge whether a coding agent is stuck, and answer with one JSON object."

CODEX_FEATURES = (
    *("hooks", "plugins", "apps", "memories", "goals", "multi_agent", "shell_tool", "unified_exec", "shell_snapshot"),
    *("view_image", "image_generation", "browser_use", "computer_use", "sleep_tool", "tool_suggest"),
)
CODEX_SETTINGS = (
    *(f"features.{name}=false" for name in CODEX_FEATURES),
    *("agents.enabled=false", "tools.update_plan.enabled=false", "tools.experimental_request_user_input.enabled=false"),
    *('web_search="disabled"', 'approval_policy="never"', 'history.persistence="none"', "notify=[]"),
)


class ProgramReply(NamedTuple):
    """What a program printed: its model's words or its own complaint, and what it used if it says so."""

    text: str
    usages: Sequence[Usage] = ()


@dataclass(frozen=True)
class OneShot:
    """A program that takes a question on standard input."""

    argv: Sequence[str]
    read: Callable[[str], ProgramReply] = ProgramReply
    cwd: Path | None = None
    """With None it runs in an empty folder."""


def claude_code(argv: Sequence[str], model: str, project: Path | None) -> OneShot:
    """It runs in the project, whose settings may name the provider. Safe mode leaves the rest of those out."""
    program, *args = argv
    own = _options(args, ("--settings", "--setting-sources", "--managed-settings", *(() if model else ("--model",))))
    once = ("--print", "--safe-mode", "--strict-mcp-config", "--tools=", "--no-session-persistence")
    chosen = [f"--model={model}"] if model else []
    command = [program, *own, *once, *chosen, f"--system-prompt={SYSTEM_PROMPT}", "--output-format=json"]
    return OneShot(command, _read_claude_code, project)


def _read_claude_code(output: str) -> ProgramReply:
    printed = parse_loose_json(output)
    result = as_row(printed[-1] if isinstance(printed, list) and printed else printed)  # `verbose` makes it a list.
    usages = [_claude_usage(model, counts) for model, counts in as_row(result.get("modelUsage")).items()]
    return ProgramReply(as_text(result.get("result")), usages)


def _claude_usage(model: str, counts: object) -> Usage:
    names = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    new, output, read, written = (as_count(as_row(counts).get(name)) for name in names)
    return Usage("", new + output + written, model, new, output, read, written)


def codex(argv: Sequence[str], model: str, project: Path | None) -> OneShot:
    """The user's configuration stays, since it names the provider. Whatever in it could act is switched off.

    Nothing takes `apply_patch` away, but the read-only sandbox refuses it.
    """
    program, *args = argv
    settings = list(_options(args, ("-c", "--config", "-p", "--profile")))
    own = [*_options(args, ("--local-provider", *(() if model else ("-m", "--model")))), *flags_in(args) & {"--oss"}]
    off = [f"--config={setting}" for setting in CODEX_SETTINGS]
    off.append(f"--config={_without_servers([program, *settings, *off])}")
    once = ("--ephemeral", "--skip-git-repo-check", "--sandbox=read-only", "--json")
    chosen = [f"--model={model}"] if model else []
    command = [program, "exec", *settings, *own, *off, *once, *chosen, "-"]
    return OneShot(command, lambda output: _read_codex(output, model))


def _without_servers(command: Sequence[str]) -> str:
    """Codex has no switch for all MCP servers, so each is switched off by name."""
    servers = parse_loose_json(output_of([*command, "mcp", "list", "--json"], os.environ, cwd=Path("/")))
    if not isinstance(servers, list):
        raise UserError("`codex mcp list` failed, so its servers cannot be switched off")
    names = (json.dumps(as_text(as_row(server).get("name")), ensure_ascii=False) for server in servers)
    return "mcp_servers={" + ",".join(name + "={enabled=false}" for name in names) + "}"


def _read_codex(output: str, model: str) -> ProgramReply:
    text, usages = "", []
    for event in map(embedded_object, output.split("\n")):
        item = as_row(event.get("item"))
        if item.get("type") == "agent_message":
            text = as_text(item.get("text"))
        elif event.get("type") == "turn.failed":
            text = as_text(as_row(event.get("error")).get("message"))
        elif event.get("type") == "turn.completed":
            usages.append(usage_of("", model, as_row(event.get("usage"))))
    return ProgramReply(text, usages)


def demo(argv: Sequence[str], model: str, project: Path | None) -> OneShot:
    return OneShot(
        [sys.executable, "-m", "supervisor.demo.opinion"], lambda output: ProgramReply(output, [Usage("", 0)])
    )


def _options(args: Sequence[str], names: Collection[str]) -> Iterator[str]:
    """Gives those of a launch's options that have these names, each with its value."""
    words = iter(before_separator(args))
    for word in words:
        if word in names:
            yield from (word, next(words, ""))
        elif word.partition("=")[0] in names or word[:2] in names:
            yield word


PROGRAMS = {"claude-code": claude_code, "codex": codex, "demo": demo}
"""Each takes the session's command line, the model, and the project's folder. It may run a quick command."""
