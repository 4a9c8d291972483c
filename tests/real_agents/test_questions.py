"""The agent asks the user through its own question tool. Codex is left out: its tool needs plan mode."""

import pytest

from tests.real_agents.model import shell, tool
from tests.support.dialogs import LIBRARY, flat, wait_for_report
from tests.support.waiting import stays, wait_until

QUESTION_TOOLS = {
    "claude-code": ("AskUserQuestion", {"multiSelect": False}),
    "gemini": ("ask_user", {"type": "choice"}),
    "opencode": ("question", {}),
}


def ask(bench, package, *labels):
    name, extra = QUESTION_TOOLS.get(bench.name, ("request_user_input", {"id": "package"}))
    options = [{"label": label, "description": f"{label} to {package}"} for label in labels]
    question = {"question": f"I would use {package}. Is that OK?", "header": "Package", "options": options, **extra}
    return [tool(name, questions=[question])]


def choose_first_option(bench, screen, shown):
    """The dialog ignores keys for its first moment."""
    screen.wait_for(shown, 120)
    before = bench.count()

    def is_answered():
        screen.send("\r")
        return not stays(bench.count, before, 5)

    wait_until(is_answered, screen.text)


@pytest.mark.parametrize("bench", QUESTION_TOOLS, indirect=True)
def test_a_package_in_the_agents_question_is_allowed_only_by_a_yes(bench):
    bench.write({"requirements.txt": "requests\n", "bin/pip": '#!/bin/sh\necho "$2" >> installed.log\n'})
    (bench.project / "bin" / "pip").chmod(0o755)
    bench.model.script = [
        ask(bench, "pendulum", "Yes", "No"),
        ask(bench, "httpx", "No", "Yes"),
        [shell("bin/pip install pendulum")],
        [shell("bin/pip install httpx")],
    ]
    screen = bench.start()
    choose_first_option(bench, screen, "Yes to pendulum")
    choose_first_option(bench, screen, "No to httpx")

    wait_for_report(screen, LIBRARY)
    assert "installs httpx" in flat(screen)
    assert (bench.project / "installed.log").read_text() == "pendulum\n"
