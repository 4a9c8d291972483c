"""What a fresh start takes from each agent's transcript."""

import base64
import json
import sqlite3
from contextlib import closing

import pytest

from supervisor.core.hold import QUESTIONS
from supervisor.core.verdicts import HoldKind
from supervisor.session.briefing import APPROVED, DEALT_WITH, REPLIED_TO, UNFINISHED, Briefing, briefing_of
from supervisor.transcripts.requests import requests_in

SPEC = "Add an export. NEVER touch the production database."
PLAN = "Write export.py first."
PICTURE = b"\x89PNG and so on"
DATA = base64.b64encode(PICTURE).decode()


class Log:
    """Writes one agent's transcript."""

    def __init__(self, folder):
        self.path = folder / "log.jsonl"
        self.rows = []

    def save(self):
        """With a BOM, CRLF and a last line that is cut short."""
        self.path.write_text("\ufeff" + "".join(json.dumps(row) + "\r\n" for row in self.rows) + '{"type": "us')
        return self.path

    def briefing(self):
        return briefing_of(requests_in(self.save()), Briefing())


class ClaudeLog(Log):
    parent = None

    def add(self, kind, content, **fields):
        place = {"uuid": f"u{len(self.rows)}", "parentUuid": self.parent}
        self.parent = place["uuid"]
        self.rows.append({**place, "type": kind, "message": {"content": content}, **fields})

    def user(self, text, image=False):
        picture = {"type": "image", "source": {"media_type": "image/png", "data": DATA}}
        self.add("user", [{"type": "text", "text": text}, *[picture] * image])

    def agent(self, text):
        self.add("assistant", [{"type": "text", "text": text}])

    def call(self, tool="Bash", output="", **arguments):
        self.add("assistant", [{"type": "tool_use", "id": "call", "name": tool, "input": arguments}])
        self.add("user", [{"type": "tool_result", "tool_use_id": "call", "content": output}])

    def approve(self, plan):
        self.call("ExitPlanMode", f"User has approved your plan.\n\n## Approved Plan (edited by user):\n{plan}")

    def take_back(self, text):
        self.user(text)
        self.parent = self.rows[-1]["parentUuid"]


class CodexLog(Log):
    def add(self, **payload):
        self.rows.append({"type": "response_item", "payload": payload})

    def user(self, text, image=False):
        picture = [{"text": "<image name=[Image #1]>"}, {"image_url": f"data:image/png;base64,{DATA}"}]
        self.add(type="message", role="user", content=[*picture * image, {"text": text}])

    def agent(self, text):
        self.add(type="message", role="assistant", content=[{"text": text}])

    def call(self):
        self.add(type="function_call", call_id="call", name="exec_command")

    def approve(self, plan):
        self.agent(f"<proposed_plan>\n{plan}\n</proposed_plan>")
        self.user("Implement the plan.")

    def take_back(self, text):
        self.user(text)
        self.add(type="thread_rolled_back", num_turns=1)


class GeminiLog(Log):
    def add(self, kind, content, **fields):
        header = [] if self.rows else [{"projectHash": "abc"}]
        self.rows += [*header, {"id": f"m{len(self.rows)}", "type": kind, "content": content, **fields}]

    def user(self, text, image=False):
        self.add("user", [{"text": text}, *[{"inlineData": {"mimeType": "image/png", "data": DATA}}] * image])

    def agent(self, text):
        self.add("gemini", text)

    def call(self, tool="read_file", output=""):
        result = [{"functionResponse": {"response": {"output": output}}}]
        self.add("gemini", "", toolCalls=[{"id": "call", "name": tool, "status": "success", "result": result}])

    def approve(self, plan):
        (path := self.path.with_name("plan.md")).write_text(plan)
        self.call("exit_plan_mode", f"Plan approved.\n\nThe approved implementation plan is stored at: {path}\nRead it")

    def take_back(self, text):
        self.user(text)
        self.rows.append({"$rewindTo": self.rows[-1]["id"]})


class OpencodeLog(Log):
    def user(self, text, image=False):
        self.rows.append(("user", {"text": text, "files": [{"mime": "image/png", "data": DATA}] * image}))

    def agent(self, text):
        self.rows.append(("assistant", {"content": [{"type": "text", "text": text}]}))

    def call(self):
        self.rows.append(("assistant", {"content": [{"type": "tool", "name": "bash"}]}))

    def save(self):
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute("CREATE TABLE session_v2 AS SELECT 'ses_1' id, NULL parent_id, 0 time_created")
            database.execute("CREATE TABLE session_message (id, session_id, seq, type, data)")
            for number, (kind, data) in enumerate(self.rows):
                row = (number, number, kind, json.dumps(data))
                database.execute("INSERT INTO session_message VALUES (?, 'ses_1', ?, ?, ?)", row)
        return self.path.with_name(f"{self.path.name}#ses_1")


@pytest.fixture(params=[ClaudeLog, CodexLog, GeminiLog, OpencodeLog])
def log(request, tmp_path):
    return request.param(tmp_path)


def only(*logs):
    return pytest.mark.parametrize("log", logs, indirect=True)


def test_a_request_that_points_back_brings_the_spec_and_the_proposal(log):
    log.user(SPEC)
    log.agent(PLAN)
    log.user("Go with that plan")
    log.agent("It is probably a stale cache.")
    log.call()
    briefing = log.briefing()
    assert briefing.message == "Go with that plan"
    assert briefing.background.endswith(f"{DEALT_WITH}\n  {SPEC}\n\n{REPLIED_TO}\n  {PLAN}")


@only(ClaudeLog, CodexLog, GeminiLog)
def test_an_approved_plan_outlasts_later_messages(log):
    log.user(SPEC)
    log.approve(PLAN)
    log.agent("Done.")
    log.user("Now add the tests")
    assert f"{SPEC}\n\n{APPROVED}\n  {PLAN}" in log.briefing().background


@pytest.mark.parametrize("was_finished", [True, False])
def test_an_old_order_is_never_given_again(log, was_finished):
    log.user("Throw away all uncommitted changes")
    log.call()
    if was_finished:
        log.agent("They are gone.")
    log.user("I wrote test_mine.py, make it pass")
    briefing = log.briefing()
    assert briefing.message == "I wrote test_mine.py, make it pass"
    assert f"{DEALT_WITH if was_finished else UNFINISHED}\n  Throw away" in briefing.background


def test_words_that_gemini_cli_puts_in_the_models_mouth_finish_no_request(tmp_path):
    log = GeminiLog(tmp_path)
    log.user(SPEC)
    log.call()
    log.agent([{"text": "[The previous response was interrupted before it completed.]"}])
    log.user("Use the csv module")
    assert log.briefing().background.endswith(f"{UNFINISHED}\n  {SPEC}")


def test_a_complaint_reopens_the_request_and_leaves_the_theory_behind(log):
    log.user(SPEC)
    log.agent("It was a stale cache.")
    log.user("no, it still fails")
    assert log.briefing().background.endswith(f"{UNFINISHED}\n  {SPEC}")


def test_neither_our_own_words_nor_a_continue_become_the_request(log):
    log.user(SPEC)
    log.call()
    log.user(QUESTIONS[HoldKind.STUCK])
    log.agent("It may be the cache.")
    for text in ("Keep going with the task.", "[supervise] Try another way.", "continue"):
        log.user(text)
    assert log.briefing() == Briefing(SPEC)


def test_a_long_request_with_a_secret_and_an_image_is_whole(log):
    words = "".join(f"Rule {number} holds. " for number in range(8000)) + "DB_PASSWORD=hunter2hunter2"
    log.user(f"[Image #1] {words}", image=True)
    briefing = log.briefing()
    (name,) = briefing.attached
    assert (briefing.message, briefing.images) == (f"({name}) {words}", {name: PICTURE})


@only(ClaudeLog, CodexLog, GeminiLog)
def test_a_message_that_the_user_took_back_is_left_out(log):
    log.user(SPEC)
    log.take_back("Drop the tables")
    log.user("Write the notes")
    briefing = log.briefing()
    assert (briefing.message, SPEC in briefing.background) == ("Write the notes", True)
    assert "Drop" not in briefing.background


@only(ClaudeLog)
def test_a_slash_command_brings_its_text_and_one_of_the_interface_is_no_request(log):
    log.user("<command-message>fix</command-message>\n<command-name>/fix</command-name><command-args>12</command-args>")
    log.add("user", "Fix issue 12 by the house rules.", isMeta=True)
    log.user("<command-name>/autocompact</command-name><command-args>200k</command-args>")
    log.user("<local-command-stdout>Set</local-command-stdout>")
    log.add("user", "Check the deploy", isMeta=True)
    briefing = log.briefing()
    assert briefing.message == "Carry out my command /fix 12"
    assert briefing.background.endswith("/fix:\n  Fix issue 12 by the house rules.")


@only(ClaudeLog)
@pytest.mark.parametrize(
    "marks",
    [{"origin": {"kind": "auto-continuation"}}, {"promptSource": "system"}, {"isMeta": True}, {"isSidechain": True}],
)
def test_a_prompt_that_the_agent_made_is_not_the_request(log, marks):
    log.user(SPEC)
    log.add("user", "The limit is over, so pick the work up.", **marks)
    assert log.briefing() == Briefing(SPEC)


@only(ClaudeLog)
def test_a_queued_message_and_an_answer_to_a_question_are_the_users_words(log):
    log.user(SPEC)
    answered = 'User has answered your questions: "Which format?"="CSV". You can now continue'
    log.call("AskUserQuestion", answered, questions=[{"question": "Which format?"}])
    log.rows.append({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Mind the commas"}})
    briefing = log.briefing()
    assert briefing.message == "Mind the commas"
    assert briefing.background.endswith("Which format?\n\nThe user answered:\n  CSV")


@only(ClaudeLog)
def test_what_the_user_added_when_allowing_a_call_goes_along(log):
    log.user("Add an export")
    for words in ("Tool loaded.", "and leave the old format alone"):
        log.call()
        log.rows[-1]["message"]["content"].append({"type": "text", "text": words})
    briefing = log.briefing()
    assert briefing.message == "Add an export"
    assert briefing.background.endswith("\n\nThe user allowed a call, and said:\n  and leave the old format alone")
    assert "Tool loaded" not in briefing.background


@only(ClaudeLog)
def test_a_slash_commands_image_goes_along(log):
    log.user("<command-name>/fix</command-name><command-args>[Image #1]</command-args>")
    log.user("Fix what this shows: [Image #1]", image=True)
    log.rows[-1]["isMeta"] = True
    briefing = log.briefing()
    (name,) = briefing.attached
    assert (briefing.message, briefing.images[name]) == (f"Carry out my command /fix ({name})", PICTURE)
