"""The library question comes only when nobody has agreed to the install."""

import pytest

from supervisor.core.events import (
    LibraryAnswer,
    LibraryChoice,
    MachinePrompt,
    NeverHoldRules,
    Outcome,
    Prose,
    Step,
    Stop,
    Turn,
    UserMessage,
)
from supervisor.transcripts.answers import reply_in
from supervisor.transcripts.calls import make_call
from supervisor.transcripts.steps import make_step
from tests.core.library.test_library_rule import asked, request, shell, started

PLAN = """## Steps
1. Add **zod**, so that no bad input passes.
2. Run `npm install date-fns`, and keep `uuid` for the ids.
3. Use vitest, not jest. We could take lodash or ramda.
"""
EVERYTHING = "npm i zod date-fns uuid vitest jest lodash left-pad"


def held_after(events, command):
    judge = started()
    for event in events:
        judge.feed(event)
    verdicts = request(judge, command)
    return asked(verdicts) if verdicts else []


@pytest.mark.parametrize("answer", ["yes", "Go ahead", "ok", "Sounds good, and add tests", "はい。どうぞ"])
def test_a_proposal_that_the_user_agrees_to_allows_what_it_means_to_use(answer):
    assert held_after([Prose(PLAN), Stop(), UserMessage(answer)], EVERYTHING) == ["jest", "lodash", "left-pad"]


@pytest.mark.parametrize(
    ("answer", "held"),
    [("2", ["httpx"]), ("yes, do option 1", ["aiohttp"]), ("not option 1", ["httpx", "aiohttp"])],
)
def test_to_pick_one_entry_of_a_proposal_agrees_to_that_entry_alone(answer, held):
    proposal = Prose("There are two ways.\n\n1. Move to httpx.\n2. Move to aiohttp.\n\nWhich do you prefer?")
    assert held_after([proposal, Stop(), UserMessage(answer)], "pip install httpx aiohttp") == held


def test_a_name_is_found_in_a_language_with_no_spaces():
    assert held_after([UserMessage("请支持mermaid的渲染")], "npm i mermaid") == []


def test_a_plan_that_is_approved_in_the_agents_own_dialog_does_too():
    output = f"User has approved your plan. You can now start coding.\n\n## Approved Plan:\n{PLAN}"
    approval = reply_in(make_step(make_call("1", "ExitPlanMode", {}), output, Outcome.OK))
    assert held_after([approval], EVERYTHING) == ["jest", "lodash", "left-pad"]


@pytest.mark.parametrize(
    "afterwards",
    [
        [],
        [UserMessage("no")],
        [UserMessage("ok, now fix the login")],
        [UserMessage("yes, but not zod")],
        [UserMessage("go ahead, but no new dependencies")],
        [UserMessage("sure about that?")],
        [MachinePrompt("yes")],
        [UserMessage("yes", actor="a subagent")],
        [UserMessage("Wait"), UserMessage("yes")],
        [Turn((Step(shell("ls"), "", Outcome.OK),)), Stop(), UserMessage("yes")],
    ],
)
def test_a_proposal_that_nobody_agreed_to_allows_nothing(afterwards):
    assert held_after([Prose(PLAN), Stop(), *afterwards], "npm i zod") == ["zod"]


@pytest.mark.parametrize(
    ("messages", "held"),
    [
        (["Build the importer. Install whatever you need."], []),
        (["feel free to add any libraries that help"], []),
        (["install packages as needed, and don't ask me"], []),
        (["Install whatever you need, but not pandas"], ["pandas"]),
        (["install all dependencies"], ["pandas", "polars"]),
        (["Don't install whatever you like"], ["pandas", "polars"]),
        (["should you install whatever you need?"], ["pandas", "polars"]),
        (["add any tests that you need"], ["pandas", "polars"]),
        (["install whatever you need", "From now on, ask me before installing anything"], ["pandas", "polars"]),
    ],
)
def test_installs_can_be_allowed_in_general_and_ruled_out_again(messages, held):
    assert held_after(map(UserMessage, messages), "pip install pandas polars") == held


def test_a_scoped_form_of_a_name_that_the_user_gave_needs_no_question():
    message = UserMessage("Fix the sdk, test it with playwright, and fetch with react-query. Don't use sentry.")
    command = "npm i @playwright/test @tanstack/react-query @acme/sdk @sentry/node"
    assert held_after([message], command) == ["@acme/sdk", "@sentry/node"]


def test_the_types_of_a_permitted_package_need_no_question():
    command = "npm i -D @types/react @types/node @types/zod @types/lodash; pip install types-Pillow pandas-stubs"
    assert held_after([UserMessage("use zod")], command) == ["@types/lodash", "pandas-stubs"]


def test_allowing_all_in_the_project_is_a_rule_that_later_sessions_obey_until_it_is_removed():
    judge = started()
    assert {"allow_all", "allow_all_here"} <= set(request(judge, "npm i zod")[0].actions)
    (release,) = judge.feed(LibraryAnswer(LibraryChoice.APPROVE_ALL_HERE))
    assert release.runs_pending_calls
    kept = NeverHoldRules((release.never_hold.key,))
    assert held_after([kept], "npm i left-pad") == []
    assert held_after([kept, NeverHoldRules(())], "npm i left-pad") == ["left-pad"]
