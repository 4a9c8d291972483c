"""Text leaves through the masker. A module that writes or sends in any other way must be named here, with why."""

import ast
from pathlib import Path

import supervisor

PACKAGE = Path(supervisor.__file__).parent
WRITERS = {"replace_file", "AppendOnlyFile", "write_text", "write_bytes", "O_WRONLY", "O_RDWR", "urlopen", "post"}
EXEMPT = {
    "files.py": "It has the plain writers.",
    "masked_files.py": "It has the writers that mask.",
    "choices.py": "It stores which switches are on.",
    "masking.py": "It stores its salt.",
    "agents/": "The adapters write the agents' own settings, and process ids.",
    "demo/": "The demo's agent edits its own sample project.",
    "workspace/": "Snapshots and rewinds are exact by design, and the retry gate masks all of its history.",
    "host/forking.py": "It opens /dev/null.",
    "host/launch.py": "It opens /dev/null.",
    "session/senders.py": "Every sender is wrapped in the masker.",
    "session/briefing.py": "It gives the agent the user's own words, beside the transcript that they came from.",
    "journal/store.py": "It stores a session's id.",
    "journal/writer.py": "A screen recording is exact, and is made only when asked for.",
    "session/never_hold.py": "A rule is a digest, with a description that the session has masked.",
    "session/push.py": "It posts what the wrapped sender gives it.",
    "host/services.py": "It opens the screen recording.",
    "terminal/": "It opens the terminal, and prepares the emulator's library.",
    "client/neighbours.py": "It stores a session's folder, and which of four needs it has.",
    "client/web_links.py": "It stores the hashes of the page's links.",
    "web/running.py": "It stores where the page is served.",
}


def writes(node):
    if isinstance(node, ast.Call) and name_of(node.func) in ("open", "fdopen"):
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        return any(isinstance(each, ast.Constant) and each.value in ("w", "wb", "a", "ab", "x") for each in arguments)
    return name_of(node) in WRITERS


def name_of(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


def test_no_other_module_writes_or_sends_without_the_masker():
    modules = {str(path.relative_to(PACKAGE)): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
    writers = {name for name, tree in modules.items() if any(map(writes, ast.walk(tree)))}
    assert "files.py" in writers
    assert {name for name in writers if not name.startswith(tuple(EXEMPT))} == set(), "Use supervisor.masked_files."
