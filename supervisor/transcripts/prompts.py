"""Who wrote a prompt. Agents log their own notices in the user's role, and those must not count as direction."""

from supervisor.core.events import Event, Interrupt, MachinePrompt, NewConversation, UserMessage
from supervisor.transcripts.fields import as_text, element_text, without_element
from supervisor.transcripts.formats import phrases

OUR_MARK = "[supervise]"
"""What our own nudges and refusals begin with."""
FRESH_START = "An earlier attempt at this task was stopped, and you are starting afresh."
"""Follows the mark in what we tell a new conversation."""

CODEX_OBJECTIVE = '<codex_internal_context source="user_goal"'
_GOAL_LEAD = 'User set the goal: "'
_INTERRUPTS = ("[Request interrupted by user", "<turn_aborted>")
_ADDED_CONTEXT = ("system-reminder", "ide_opened_file", "ide_selection", "hook_context")
# What follows these in the user's message is not theirs: for opencode, what tools printed before a fresh start, and in
# Gemini CLI, the files that the message names.
_APPENDED = (f"\n\n{OUR_MARK} {FRESH_START}", "\n--- Content from referenced files ---")

# They work the agent's own interface and say nothing to the model.
_LOCAL_COMMANDS = (
    "/add-dir /agents /compact /config /context /copy /cost /doctor /effort /exit /export /fast /help /hooks /ide "
    "/login /logout /mcp /memory /model /permissions /plugin /quit /rename /resume /status /tasks /theme /usage"
)


def _objective_in(context: str) -> str:
    """From 'User set the goal: "Ship it"', or an element. Pausing or resuming a goal gives only its status."""
    words = (element_text(context, "objective") or context).partition("User set goal status:")[0].strip()
    if words.startswith(_GOAL_LEAD):
        return words.removeprefix(_GOAL_LEAD).removesuffix('"')
    return words


def prompt_event(text: str, at: float = 0.0) -> Event | None:
    """What a prompt in the user's role amounts to, or None if it is only noise."""
    text = as_text(text)
    for tag in _ADDED_CONTEXT:
        text = without_element(text, tag)
    for start in _APPENDED:
        text = text.partition(start)[0]
    text = text.strip()
    if text.startswith(CODEX_OBJECTIVE):
        objective = _objective_in(text.partition(">")[2].removesuffix("</codex_internal_context>"))
        return UserMessage(objective, at=at) if objective else None
    if text.startswith(_INTERRUPTS):
        return Interrupt(at=at)
    if text.startswith(phrases("sent_back")):
        ours = text.partition("\n")[2].lstrip().startswith(OUR_MARK)
        return None if ours else MachinePrompt(text, sends_back=True, at=at)
    if not text or text.startswith((OUR_MARK, *phrases("noise"))):
        return None
    if text.startswith(phrases("notifications")):
        return MachinePrompt(text, at=at)
    if text.startswith(("<command-name>", "<command-message>")):
        return _slash_command(text, at)
    return UserMessage(text, at=at)


def _slash_command(text: str, at: float) -> Event | None:
    name = element_text(text, "command-name")
    if name == "/clear":
        return NewConversation(at=at)
    if not name or name in _LOCAL_COMMANDS.split():
        return None
    return UserMessage(f"{name} {element_text(text, 'command-args')}".strip(), at=at)
