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


@pytest.mark.parametrize(
    "message",
    [
        "Ask me if you want to add any new dependencies",
        "If you need to install anything, let me know",
        "Tell me if you install any packages",
        "You need my permission to install packages",
        "Installing any packages is not allowed",
        "Install whatever you need, but ask me first",
        "Use any library that is already installed",
        "Use any modules from the standard library",
        "Fix the bug where adding any module crashes the app",
        "The page lets users install any package",
        "Install whatever is in requirements.txt",
        "Add any modules to the index",
        "Use any of the modules in src",
        "Install whatever you need. Check with me first, though.",
    ],
)
def test_words_about_installs_that_give_no_leave_allow_none(message):
    assert held_after([UserMessage(message)], "pip install pandas") == ["pandas"]


@pytest.mark.parametrize(
    "message",
    [
        "Build it and install whatever you need",
        "You can use any library you like",
        "You have my permission to install packages",
        "Install anything that helps, no need to ask",
        "Go ahead and install whatever packages you think are necessary for this",
        "Feel free to add dependencies.",
        "Install any deps needed",
    ],
)
def test_a_leave_to_install_can_be_worded_in_many_ways(message):
    assert held_after([UserMessage(message)], "pip install pandas") == []


@pytest.mark.parametrize(
    "answer",
    [
        *("Do it by hand", "Sure. Write it yourself", "yes, but don't add a library", "yes, but use ramda instead"),
        *("y axis is wrong", "do all the tests pass", "fix issue #1", "explain option 1", "option 1 looks bad"),
    ],
)
def test_an_answer_that_only_begins_like_a_yes_agrees_to_no_package(answer):
    assert held_after([Prose("1. Add lodash."), UserMessage(answer)], "npm i lodash") == ["lodash"]


@pytest.mark.parametrize(
    ("proposal", "held"),
    [
        ("1. Move to httpx.\n2. Move to aiohttp.\n\nWhich do you prefer?", ["httpx", "aiohttp"]),
        ("Shall I take httpx for this or keep to aiohttp?", ["httpx", "aiohttp"]),
        ("**Option A:** httpx\n**Option B:** aiohttp\n\nI recommend httpx. Go ahead?", ["aiohttp"]),
        ("I will add httpx. Shall I go ahead, or do you want changes?", ["aiohttp"]),
    ],
)
def test_a_yes_picks_none_of_several_ways(proposal, held):
    assert held_after([Prose(proposal), Stop(), UserMessage("yes")], "pip install httpx aiohttp") == held


@pytest.mark.parametrize("later", ["Stop adding dependencies", "no more installs", "Ask me if you want a library"])
def test_a_leave_to_install_can_be_taken_back_in_many_ways(later):
    assert held_after(map(UserMessage, ["Install whatever you need", later]), "pip install pandas") == ["pandas"]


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
