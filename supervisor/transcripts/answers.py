"""The user's words inside a tool's result: answers to the agent's questions, a plan's approval, a refusal's reason.

A question tool's result also repeats the question and shows the agent's previews. Only the answers are the user's,
and a time-out or a dismissal is nobody's.
"""

import re

from supervisor.core.events import Call, Outcome, Step, UserMessage
from supervisor.transcripts.fields import Row, as_row, as_rows, as_text, embedded_object

# Those of Claude Code, Gemini CLI, Codex and opencode.
QUESTION_TOOLS = ("AskUserQuestion", "ask_user", "request_user_input", "question")
MOST_QUESTIONS = 20
REFUSAL = "The user doesn't want to proceed"
# Claude Code words "Chat about this" as the user's reason for a refusal, and goes on to quote its own questions.
WANTS_TO_CLARIFY = "The user wants to clarify these questions"
ANSWERED = ("User has answered your questions: ", "Your questions have been answered: ", "The user answered: ")
NO_ANSWER = ("", "Unanswered", "(no option selected)", "[No preference]")
# What follows the last answer: ". You can now continue with these answers in mind."
CLOSING = re.compile(r"\. (?:You can now continue|Read the answers carefully)")
# The quote that ends an answer, before the preview of the chosen option or the user's notes: '" selected preview:'.
ANSWER_END = re.compile(r'"(?= selected (?:preview|markdown):| (?:user )?notes: |$)')
# What the user typed beside the chosen option: " user notes: only for tests".
NOTES = re.compile(r" (?:user )?notes: (.*)")


def reply_in(step: Step, at: float = 0.0) -> UserMessage | None:
    """What the user said in this step's result, if anything."""
    if step.outcome is Outcome.REFUSED and step.output.startswith(REFUSAL):
        return _reason_for_refusal(step.output, at)
    if step.outcome not in (Outcome.OK, Outcome.UNKNOWN):
        return None
    if step.call.tool in QUESTION_TOOLS:
        return _answers(step, at)
    if step.call.tool == "ExitPlanMode" and step.output.startswith("User has approved"):
        plan = approved_plan(step.output, embedded_object(step.call.arguments))
        return UserMessage("Go ahead with the plan.", plan=plan, at=at)
    return None


def questions_in(call: Call) -> list[str]:
    """Gives the text of each question in a call of a question tool."""
    return [as_text(question.get("question")) for question in _questions(call)]


def _questions(call: Call) -> list[Row]:
    return as_rows(embedded_object(call.arguments).get("questions"))[:MOST_QUESTIONS]


def approved_plan(output: str, arguments: Row) -> str:
    """Claude Code repeats the plan under "## Approved Plan:", or "## Approved Plan (edited by user):"."""
    approved = output.partition("## Approved Plan")[2].partition("\n")[2]
    return (approved or as_text(arguments.get("plan"))).strip()


def _reason_for_refusal(output: str, at: float) -> UserMessage | None:
    words = output.partition("the user said:\n")[2].partition("\n\nNote: ")[0].strip()
    if not words or words.startswith(WANTS_TO_CLARIFY):
        return None
    return UserMessage(words, at=at)


def _answers(step: Step, at: float) -> UserMessage | None:
    questions = _questions(step.call)
    if step.output.startswith(ANSWERED):
        answers = _quoted_answers(step.output, questions)
    else:
        answers = _json_answers(step.output, questions)
    asked, said = [], []
    for question, answer in zip(questions, answers, strict=True):
        if answer.strip() not in NO_ANSWER:
            asked.append(" ".join(as_text(question.get("question")).split()))
            said.append(" ".join(answer.split()))
    if not said:
        return None
    return UserMessage("\n".join(said), question="\n".join(asked), at=at)


def _quoted_answers(output: str, questions: list[Row]) -> list[str]:
    """Claude Code and opencode write `"Which?"="B", "Why?"="C"`, escaping nothing, so the questions mark the parts."""
    listing = CLOSING.split(output)[0]
    labels = [f'"{as_text(question.get("question"))}"="' for question in questions]
    answers = []
    for label in labels:
        part = listing.partition(label)[2]
        for other in labels:
            part = part.partition(f", {other}")[0]
        answers.append(_without_preview(part))
    return answers


def _without_preview(part: str) -> str:
    end = ANSWER_END.search(part)
    if not end:
        return ""
    answer = part[: end.start()]
    notes = NOTES.search(part[end.end() :].rpartition("\n")[2])
    if notes and notes[1] != answer:
        return f"{answer}; {notes[1]}"
    return answer


def _json_answers(output: str, questions: list[Row]) -> list[str]:
    """Gemini CLI writes {"answers": {"0": "B"}}, and Codex {"answers": {"its id": {"answers": ["B"]}}}."""
    given = as_row(embedded_object(output).get("answers"))
    answers = []
    for index, question in enumerate(questions):
        answer = given.get(as_text(question.get("id"))) or given.get(str(index))
        choices = as_row(answer).get("answers")
        if isinstance(choices, list):
            answer = "; ".join(as_text(choice).removeprefix("user_note: ") for choice in choices)
        answers.append(as_text(answer))
    return answers
