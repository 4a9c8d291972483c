"""Who wrote a prompt. Agents log their own notices in the user's role, and those must not count as direction."""

from supervisor.core.events import Event, Interrupt, MachinePrompt, NewConversation, UserMessage
from supervisor.transcripts.fields import as_text, element_text, without_element

OUR_MARK = "[supervise]"
"""What our own nudges and refusals begin with."""

CODEX_OBJECTIVE = '<codex_internal_context source="user_goal"'
_INTERRUPTS = ("[Request interrupted by user", "<turn_aborted>")
_SENT_BACK = (
    "Stop hook feedback",
    "SubagentStop hook feedback",
    "<hook_prompt",
    "<goal_context>",
    '<codex_internal_context source="goal"',
    "Continue working toward the active thread goal",
    "Please continue working on the task",
)
_NOTIFICATIONS = (
    "<task-notification>",
    "<teammate-message",
    "<agent-notification>",
    "<bash-notification>",
    "<subagent_notification>",
    "<scheduled-task",
    "<tick>",
    "System: Potential loop detected",
    "System: Please continue",
)
_NOISE = (
    OUR_MARK,
    "<local-command-",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "<user-prompt-submit-hook>",
    "<user_shell_command>",
    "<environment_context>",
    "<user_instructions>",
    "<session_context>",
    "<permissions",
    "<skill>",
    "<codex_internal_context",
    "<recommended_plugins>",
    "# AGENTS.md instructions",
    "Caveat: The messages below",
    "This session is being continued from a previous conversation",
    "Base directory for this skill",
    "Tool loaded.",
)
_ADDED_CONTEXT = ("system-reminder", "ide_opened_file", "ide_selection", "hook_context")

# They work the agent's own interface and say nothing to the model.
_LOCAL_COMMANDS = (
    "/add-dir /agents /compact /config /context /copy /cost /doctor /effort /exit /export /fast /help /hooks /ide "
    "/login /logout /mcp /memory /model /permissions /plugin /quit /rename /resume /status /tasks /theme /usage"
)


def prompt_event(text: str, at: float = 0.0) -> Event | None:
    """What a prompt in the user's role amounts to, or None if it is only noise."""
    text = as_text(text)
    for tag in _ADDED_CONTEXT:
        text = without_element(text, tag)
    text = text.strip()
    if text.startswith(CODEX_OBJECTIVE):
        inner = text.partition(">")[2].removesuffix("</codex_internal_context>")
        return UserMessage((element_text(inner, "objective") or inner).strip(), at=at)
    if text.startswith(_INTERRUPTS):
        return Interrupt(at=at)
    if text.startswith(_SENT_BACK):
        ours = text.partition("\n")[2].lstrip().startswith(OUR_MARK)
        return None if ours else MachinePrompt(text, sends_back=True, at=at)
    if not text or text.startswith(_NOISE):
        return None
    if text.startswith(_NOTIFICATIONS):
        return MachinePrompt(text, at=at)
    if text.startswith(("<command-name>", "<command-message>")):
        return _slash_command(text, at)
    return UserMessage(text, at=at)


def task_statement(prompt: str) -> str:
    """The task itself, out of the standing instructions that a benchmark harness puts round it."""
    task = element_text(prompt, "pr_description") or element_text(prompt, "issue_description")
    task = task or prompt.partition("\nISSUE:\n")[2].partition("\nINSTRUCTIONS:\n")[0]
    task = task or prompt.partition("\nTask Description:\n")[2].partition("\nCurrent terminal state:")[0]
    return task.removeprefix("Consider the following PR description:").strip() or prompt


def _slash_command(text: str, at: float) -> Event | None:
    name = element_text(text, "command-name")
    if name == "/clear":
        return NewConversation(at=at)
    if not name or name in _LOCAL_COMMANDS.split():
        return None
    return UserMessage(f"{name} {element_text(text, 'command-args')}".strip(), at=at)
