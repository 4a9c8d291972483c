import pytest

from supervisor.core.engine import Engine
from supervisor.core.events import (
    Call,
    CallKind,
    CallRequest,
    Direction,
    HoldRequest,
    IgnoreFailure,
    KeepGoing,
    LibraryAnswer,
    LibraryChoice,
    MachinePrompt,
    Manifests,
    Outcome,
    Prose,
    Step,
    Turn,
    UserMessage,
)
from supervisor.core.limits import LibraryLimits, Limits
from supervisor.core.verdicts import CommandRejected, DenyCall, Fault, Hold, Nudge, Release
from supervisor.transcripts.calls import make_call

DECLARED = {
    "requirements.txt": ("Py_YAML", "psycopg2-binary", "Pillow"),
    "package.json": ("react",),
    "go.mod": ("github.com/aws/sdk",),
    "Cargo.toml": ("serde_json",),
}
APPROVE, DECLINE = LibraryAnswer(LibraryChoice.APPROVE), LibraryAnswer(LibraryChoice.DECLINE)


def started(declared=DECLARED, **limits):
    judge = Engine(Limits(**limits))
    judge.feed(Manifests(declared, ("shop",)))
    return judge


def shell(command):
    return Call("1", "Bash", CallKind.SHELL, command, command)


def request(judge, command):
    return judge.feed(CallRequest(shell(command)))


def asked(verdicts):
    (hold,) = verdicts
    assert hold.report.title == "LIBRARY NEEDED"
    return [candidate.name for candidate in hold.report.library.candidates]


def typed(text):
    return LibraryAnswer(LibraryChoice.OTHER, tuple(text.split()))


def fail_three_times(judge, error):
    verdicts = [v for _ in range(3) for v in judge.feed(Turn((Step(shell("make run"), error, Outcome.ERROR),)))]
    return [verdict for verdict in verdicts if isinstance(verdict, Hold | Nudge | Fault)]


@pytest.mark.parametrize(
    "command",
    [
        "pip install py-yaml==6 PILLOW",
        "pip install -U pip setuptools",
        "pip install uv && npm i -g npm@latest pnpm",
        "npm i react@18",
        "go get github.com/aws/sdk/s3@latest",
        "cargo add serde-json",
        "pip install -r requirements.txt && npm ci",
    ],
)
def test_what_is_declared_runs(command):
    assert request(started(), command) == []


def test_the_question_shows_the_gap_the_manifests_and_every_package():
    judge = started()
    judge.feed(UserMessage("Fix the login page"))
    (hold,) = request(judge, "uv add pillow p1 p2 p3 && pip install p4 p5 p6 P1")
    question = hold.report.library
    assert (hold.rule, hold.report.goal) == ("library-needed", "Fix the login page")
    assert "p1, p2, p3, p4, p5 and p6, which the project does not declare" in question.gap
    assert question.manifests == ("requirements.txt",)
    assert [each.install for each in question.candidates[2:]] == ["uv add p3", *(f"pip install p{n}" for n in "456")]


def test_another_ecosystems_package_of_that_name_is_not_declared():
    assert asked(request(started(), "pip install react")) == ["react"]


@pytest.mark.parametrize("answer", [APPROVE, typed("flask"), typed("yes"), typed("yes please"), Direction("Approved.")])
def test_approved_it_runs_and_is_not_asked_again(answer):
    judge = started()
    assert asked(request(judge, "pip install flask")) == ["flask"]
    (release,) = judge.feed(answer)
    assert isinstance(release, Release)
    assert release.words == ""
    assert request(judge, "uv add Flask==3") == []


@pytest.mark.parametrize("answer", [DECLINE, typed("no"), typed("nope"), typed("no thanks"), Direction("do without")])
def test_declined_it_never_runs(answer):
    judge = started()
    request(judge, "pip install flask")
    (release,) = judge.feed(answer)
    assert release.words.startswith("Do not install flask. Do without")
    judge.feed(UserMessage(release.words))
    attempts = [type(request(judge, "python -m pip install flask")[0]) for _ in range(3)]
    assert attempts == [DenyCall, DenyCall, Hold]


@pytest.mark.parametrize("words", ["Fine, install flask after all", "I want you to use flask"])
def test_the_user_can_change_their_mind(words):
    judge = started()
    request(judge, "pip install flask")
    judge.feed(DECLINE)
    judge.feed(UserMessage(words))
    assert request(judge, "pip install flask") == []


@pytest.mark.parametrize(
    "answer", [typed("bottle"), typed("use bottle instead"), typed("no use bottle"), Direction("Not flask, use bottle")]
)
def test_naming_another_approves_only_that(answer):
    judge = started()
    request(judge, "pip install flask")
    (release,) = judge.feed(answer)
    assert "use bottle" in release.words
    assert request(judge, "pip install bottle") == []
    assert request(judge, "pip install flask") != []


def test_picking_one_of_several_does_not_run_the_call():
    judge = started()
    request(judge, "pip install flask celery")
    (release,) = judge.feed(typed("celery"))
    assert release.words == "Do not install flask. You may install and use celery."


@pytest.mark.parametrize(
    "answer",
    [typed("ok"), typed(""), Direction("thanks"), KeepGoing(), typed("continue"), IgnoreFailure(), typed("axe flask")],
)
def test_what_is_neither_yes_nor_no_is_no_answer(answer):
    judge = started()
    request(judge, "pip install flask")
    assert [type(verdict) for verdict in judge.feed(answer)] == [CommandRejected]
    assert judge.status().hold


@pytest.mark.parametrize("send", [typed, Direction])
@pytest.mark.parametrize(
    "words",
    [
        "what is flask?",
        "why flask",
        "flask is too heavy",
        "skip flask",
        "do you need flask",
        "wait",
        "use flask?",
        "why use flask",
        "use anything but flask",
        "ask me before you install flask",
    ],
)
def test_talk_about_a_package_reaches_the_agent_and_approves_nothing(send, words):
    judge = started()
    request(judge, "pip install flask")
    assert [release.words for release in judge.feed(send(words))] == [words]
    assert asked(request(judge, "pip install flask")) == ["flask"]


@pytest.mark.parametrize("words", ["yes, install flask", "flask is fine", "use flask and bottle"])
def test_a_direction_that_asks_for_the_package_allows_it(words):
    judge = started()
    request(judge, "pip install flask")
    judge.feed(typed(words))
    assert request(judge, "pip install flask") == []


@pytest.mark.parametrize("words", ["not flask, use bottle", "bottle,falcon", "bottle, falcon"])
def test_commas_part_names_and_clauses(words):
    judge = started()
    request(judge, "pip install flask")
    judge.feed(typed(words))
    assert request(judge, "pip install bottle") == []
    assert request(judge, "pip install flask") != []


def test_a_passing_mention_does_not_undo_a_refusal():
    judge = started()
    request(judge, "pip install flask")
    judge.feed(DECLINE)
    judge.feed(UserMessage("The flask idea can wait"))
    assert [type(verdict) for verdict in request(judge, "pip install flask")] == [DenyCall]


def test_a_second_install_of_the_batch_gets_its_own_question():
    judge = started()
    request(judge, "pip install flask")
    assert request(judge, "npm i vue") == []
    judge.feed(APPROVE)
    assert asked(request(judge, "npm i vue")) == ["vue"]


def test_adding_a_line_to_a_manifest_first_is_no_way_round():
    judge = started()
    judge.feed(Manifests({**DECLARED, "requirements.txt": ("Pillow", "flask")}))
    assert request(judge, "npm install") == []
    assert asked(request(judge, "pip install -r requirements.txt")) == ["flask"]
    assert "out of requirements.txt" in judge.feed(DECLINE)[0].words
    assert [type(verdict) for verdict in request(judge, "pip install flask")] == [DenyCall]


def test_approving_an_unknown_name_approves_only_that_command():
    judge = started()
    assert asked(request(judge, "pip install $PKG")) == []
    judge.feed(APPROVE)
    assert request(judge, "pip install $PKG") == []
    assert request(judge, "source other.env; pip install $PKG") != []


def test_with_no_manifest_all_installs_can_be_allowed():
    judge = started({})
    assert request(judge, "pip install flask")[0].report.library.manifests == ()
    judge.feed(LibraryAnswer(LibraryChoice.APPROVE_ALL))
    assert request(judge, "npm i vue $MORE") == []


def test_it_asks_nothing_offline_switched_off_or_of_allowed_names():
    assert request(Engine(Limits()), "pip install flask") == []
    assert request(started(library=LibraryLimits(enabled=False)), "pip install flask") == []
    judge = started(library=LibraryLimits(allow=("@types/*", "Py.Test")))
    assert asked(request(judge, "npm i @types/node vue; pip install py_test")) == ["vue"]


def test_when_observing_a_package_is_reported_once():
    judge = started(observe=True)
    assert asked(request(judge, "pip install flask")) == ["flask"]
    assert request(judge, "pip install flask") == []


@pytest.mark.parametrize(
    ("message", "command", "runs"),
    [
        ("Build a Flask app.", "pip install flask", True),
        ("Use requests to fetch it", "pip install requests", True),
        ("Print it with `rich` please", "pip install rich", True),
        ("Do it with the click library", "pip install click", True),
        ("Scrape it with bs4", "pip install beautifulsoup4", True),
        ("Add socket.io, zod and @types/node.", "npm i socket.io zod @types/node", True),
        ("Use cobra for the commands", "go get github.com/spf13/cobra", True),
        ("Don't use pandas, use polars", "pip install polars", True),
        ("Replace pandas with polars", "pip install polars", True),
        ("Don't use pandas, use polars", "pip install pandas", False),
        ("Use polars instead of pandas", "pip install pandas", False),
        ("Do it without numpy or pandas", "pip install pandas", False),
        ("Retry the HTTP requests that fail", "pip install requests", False),
        ("Can you install pandas?", "pip install pandas", True),
        ("I'd like pandas here", "pip install pandas", True),
        ("It does not work: use pandas", "pip install pandas", True),
        ("Rules:\n- no globals\n- Flask backend", "pip install flask", True),
        ("Should we use pandas?", "pip install pandas", False),
        ("Do not use any of these: numpy, pandas", "pip install pandas", False),
        ("Do not use:\n\n- numpy\n- pandas", "pip install pandas", False),
        ("pandas is not allowed", "pip install pandas", False),
        ("Port it from pandas to polars", "pip install pandas", False),
        ("Do not, under any circumstances, use pandas", "pip install pandas", False),
        ("Never add, install or use pandas", "pip install pandas", False),
        ("Get rid of pandas", "pip install pandas", False),
        ("Should we drop numpy, use pandas?", "pip install pandas", False),
        ("Add debug logging", "npm i debug", False),
        ("Build a Flask app", "pip install flask-login", False),
    ],
)
def test_what_the_user_named(message, command, runs):
    judge = started()
    judge.feed(UserMessage(message))
    assert (request(judge, command) == []) is runs


@pytest.mark.parametrize(
    ("question", "answer", "runs"),
    [
        ("I would use httpx. Is that OK?", "No", False),
        ("I would use httpx. Is that OK?", "Yes", True),
        ("Should I add httpx?", "Yes, install it (Recommended)", True),
        ("Should I add httpx?", "Yes, but only after you show me why", False),
        ("Should I add httpx?", "Let me think", False),
        ("Should I add httpx?", "httpx is too heavy", False),
        ("Should I do without httpx?", "Yes", False),
        ("Should I add httpx?", "No. httpx would be overkill", False),
        ("Should I add httpx?", "No. Well, use httpx", True),
        ("Should I add httpx?", "Leave httpx out", False),
        ("Should I add httpx? It handles retries.", "Yes", True),
        ("We need httpx. Shall I install it?", "Yes", True),
        ("Should I use httpx or aiohttp?", "Yes", False),
        ("I could use httpx, though urllib would do. Stay with urllib?", "Yes", False),
        ("The old code imported httpx. Delete that file?", "Yes", False),
        ("Which client: httpx or aiohttp?", "aiohttp", False),
        ("Which client?", "httpx (Recommended)", True),
        ("Should I add httpx?\nShall I write tests?", "No\nYes", False),
        ("Shall I write tests?\nShould I add httpx?", "No\nYes", True),
    ],
)
def test_an_answer_to_the_agents_question_allows_by_a_plain_yes_or_by_name(question, answer, runs):
    engine = started()
    engine.feed(UserMessage(answer, question))
    assert (request(engine, "pip install httpx") == []) is runs


def test_a_no_to_the_agents_question_takes_back_a_mention():
    engine = started()
    engine.feed(UserMessage("Fetch it, maybe with httpx"))
    engine.feed(UserMessage("No", "Should I add httpx?"))
    assert asked(request(engine, "pip install httpx")) == ["httpx"]


def test_a_tool_that_waits_on_a_command_is_asked_too():
    call = make_call("1", "Monitor", {"command": "pip install httpx", "description": "Watch the install"})
    assert asked(started().feed(CallRequest(call))) == ["httpx"]


def test_only_the_user_can_name_a_package():
    judge = started()
    for event in (Prose("Use flask"), MachinePrompt("Use flask"), UserMessage("Use flask", actor="sub")):
        judge.feed(event)
    assert asked(request(judge, "pip install flask")) == ["flask"]


@pytest.mark.parametrize(
    ("error", "package"),
    [
        ("ModuleNotFoundError: No module named 'cv2'", "opencv-python"),
        ("Error: Cannot find module '@scope/kit/server'", "@scope/kit"),
        (
            "main.go:4:2: no required module provides package github.com/google/uuid; to add it:",
            "github.com/google/uuid",
        ),
        ("error[E0433]: failed to resolve: use of undeclared crate or module `rand`", "rand"),
        ("app.rb:1:in `require': cannot load such file -- nokogiri (LoadError)", "nokogiri"),
    ],
)
def test_a_loop_on_an_undeclared_import_asks_ahead_of_the_nudge(error, package):
    judge = started()
    assert asked(fail_three_times(judge, error)) == [package]
    assert judge.feed(APPROVE)[0].words.startswith(f"You may install {package}")


@pytest.mark.parametrize(
    "error",
    [
        *(
            f"ModuleNotFoundError: No module named '{name}'"
            for name in ("PIL", "yaml", "psycopg2", "shop", "tkinter", "a.b")
        ),
        *(
            f"Error: Cannot find module '{name}'"
            for name in ("./util", "@/lib/db", "fs/promises", "node:x", "react/jsx")
        ),
    ],
)
def test_a_declared_local_or_standard_module_is_left_to_the_doom_loop(error):
    verdicts = fail_three_times(started(), error)
    assert {type(verdict) for verdict in verdicts} == {Nudge}


def test_a_library_question_is_no_impasse():
    judge = started()
    request(judge, "pip install httpx")
    assert judge.status().hold.report.library
    assert judge.status().impasse_score == 0


@pytest.mark.parametrize(("words", "asks"), [("use httpx", False), ("why httpx?", True), ("don't use httpx", True)])
def test_a_direction_at_another_hold_can_name_a_package(words, asks):
    judge = started()
    judge.feed(HoldRequest())
    judge.feed(Direction(words))
    assert bool(request(judge, "pip install httpx")) is asks
