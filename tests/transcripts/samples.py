"""One stuck session, the same command failing six times, written out in every format."""

import io
import json
import sqlite3
from contextlib import closing

from supervisor.core.events import MAIN, Turn
from supervisor.transcripts.open import stream_transcript

GOAL = "Make the café tests pass"
COMMAND = "pytest -q"
OUTPUT = "FAILED tests/test_menu.py::test_price - assert 3 == 4\n1 failed in 0.02s"
PROSE = "Running the tests."
STEPS = range(6)
ARGUMENTS = {"command": COMMAND}


def claude_row(role, content, id=None, **fields):
    return {"type": role, "message": {"role": role, "content": content, "id": id}, **fields}


def claude_call(id, message_id, tool="Bash", arguments=ARGUMENTS, **fields):
    return claude_row(
        "assistant", [{"type": "tool_use", "id": id, "name": tool, "input": arguments}], message_id, **fields
    )


def claude_result(id, output=f"Exit code 1\n{OUTPUT}", failed=True, **fields):
    block = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
    return claude_row("user", [block], **fields)


def claude_code(**fields):
    fields = fields or {"parentUuid": None}
    yield claude_row("user", GOAL, **fields)
    for n in STEPS:
        said = claude_row("assistant", PROSE, f"msg_{n}", **fields)
        said["message"]["usage"] = {"input_tokens": 90, "cache_read_input_tokens": 5000, "output_tokens": 10}
        yield said
        yield claude_call(f"toolu_{n}", f"msg_{n}", **fields)
        yield claude_result(f"toolu_{n}", **fields)


def claude_stream():
    yield {"type": "system", "subtype": "init", "session_id": "s"}
    yield from claude_code(session_id="s")


def codex_item(kind, envelope="response_item", **fields):
    return {"timestamp": "2026-03-01T10:00:00Z", "type": envelope, "payload": {"type": kind, **fields}}


def codex():
    yield {"type": "session_meta", "payload": {"id": "s"}}
    for text in ("<environment_context>\n</environment_context>", GOAL):
        yield codex_item("message", role="user", content=[{"type": "input_text", "text": text}])
    for n in STEPS:
        yield codex_item("message", role="assistant", content=[{"type": "output_text", "text": PROSE}])
        yield codex_item("function_call", name="exec_command", call_id=f"c{n}", arguments=json.dumps({"cmd": COMMAND}))
        header = f"Chunk ID: a{n}\nWall time: 0.{n} seconds\nProcess exited with code 1\nOutput:\n"
        yield codex_item("function_call_output", call_id=f"c{n}", output=header + OUTPUT)


def gemini():
    yield {"sessionId": "s", "projectHash": "h"}
    yield {"id": "u", "type": "user", "content": [{"text": GOAL}]}
    for n in STEPS:
        call = {"id": f"c{n}", "name": "run_shell_command", "args": ARGUMENTS, "status": "scheduled"}
        message = {"id": f"m{n}", "type": "gemini", "content": PROSE}
        output = f"<untrusted_context>\nOutput: {OUTPUT}\nExit Code: 1\nProcess Group PGID: {n}\n</untrusted_context>"
        result = [{"functionResponse": {"response": {"output": output}}}]
        yield {**message, "toolCalls": [call]}
        yield {**message, "toolCalls": [{**call, "status": "success", "result": result}]}
        yield {"id": f"r{n}", "type": "user", "content": result}
        yield {"$set": {"lastUpdated": "2026-03-01T10:00:00Z"}}


def swe_agent():
    task = {"role": "user", "content": f"Read this.\n<pr_description>\n{GOAL}\n</pr_description>\nBe thorough."}
    yield {
        "trajectory": [{"action": COMMAND, "observation": OUTPUT, "thought": PROSE} for _ in STEPS],
        "history": [task],
    }


def mini_swe_agent():
    reply = {"role": "assistant", "content": f"THOUGHT: {PROSE}\n\n```bash\n{COMMAND}\n```"}
    result = {"role": "user", "content": f"<returncode>1</returncode>\n<output>\n{OUTPUT}\n</output>"}
    messages = [{"role": "user", "content": GOAL}, *(dict(each) for _ in STEPS for each in (reply, result))]
    yield {"messages": messages, "trajectory_format": "mini-swe-agent-1"}


def openhands():
    history = [{"id": 0, "source": "user", "action": "message", "args": {"content": GOAL}}]
    for n in STEPS:
        extras = {"metadata": {"exit_code": 1}}
        history.append({"id": n + 1, "source": "agent", "action": "run", "args": {**ARGUMENTS, "thought": PROSE}})
        history.append({"source": "agent", "observation": "run", "cause": n + 1, "content": OUTPUT, "extras": extras})
    yield {"instance_id": "cafe-1", "history": history}


def openhands_sdk():
    yield {"kind": "MessageEvent", "source": "user", "llm_message": {"content": [{"text": GOAL}]}}
    for n in STEPS:
        call = {"tool_name": "terminal", "tool_call_id": f"c{n}", "llm_response_id": f"r{n}"}
        yield {"kind": "ActionEvent", "thought": [{"text": PROSE}], "action": {"kind": "Action", **ARGUMENTS}, **call}
        yield {"kind": "ObservationEvent", "observation": {"content": [{"text": OUTPUT}], "exit_code": 1}, **call}


def atif():
    def entry(id):
        return {
            "source": "agent",
            "message": PROSE,
            "tool_calls": [{"tool_call_id": id, "function_name": "Bash", "arguments": ARGUMENTS}],
            "observation": {
                "results": [{"source_call_id": id, "content": f"{OUTPUT}\n\n[error] tool reported failure"}]
            },
        }

    yield {
        "schema_version": "ATIF-v1.2",
        "steps": [{"source": "user", "message": GOAL}, *(entry(f"c{n}") for n in STEPS)],
    }


def chat():
    yield {"role": "user", "content": GOAL}
    for n in STEPS:
        call = {"id": f"c{n}", "function": {"name": "bash", "arguments": json.dumps(ARGUMENTS)}}
        yield {"role": "assistant", "content": PROSE, "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": f"c{n}", "content": OUTPUT}


def opencode_v1():
    state = {"status": "completed", "input": ARGUMENTS, "output": OUTPUT, "metadata": {"exit": 1}}
    parts = [{"type": "text", "text": PROSE}, {"type": "tool", "callID": "c", "tool": "bash", "state": state}]
    prompt = {"info": {"role": "user"}, "parts": [{"type": "text", "text": GOAL}]}
    replies = [{"info": {"role": "assistant"}, "parts": parts} for _ in STEPS]
    yield {"info": {"projectID": "p"}, "messages": [prompt, *replies]}


def opencode_v2():
    state = {"status": "completed", "input": ARGUMENTS, "content": [{"text": OUTPUT}], "metadata": {"exit": 1}}
    content = [{"type": "text", "text": PROSE}, {"type": "tool", "id": "c", "name": "shell", "state": state}]
    replies = [{"type": "assistant", "content": content} for _ in STEPS]
    yield {"info": {"projectID": "p"}, "messages": [{"type": "user", "text": GOAL}, *replies]}


def opencode_database(path, version):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode = WAL")
        sessions = "session_v2" if version == 2 else "session"
        database.execute(f"CREATE TABLE {sessions} AS SELECT 'ses_1' id, NULL parent_id, 1 time_created")
        if version == 2:
            database.execute("CREATE TABLE session_message (id, session_id, type, seq, data)")
            for n, message in enumerate(next(opencode_v2())["messages"]):
                values = [n, message.pop("type"), n, json.dumps(message)]
                database.execute("INSERT INTO session_message VALUES (?, 'ses_1', ?, ?, ?)", values)
            return
        database.execute("CREATE TABLE message (id, session_id, time_created, data)")
        database.execute("CREATE TABLE part (id INTEGER PRIMARY KEY, message_id, data)")
        for n, message in enumerate(next(opencode_v1())["messages"]):
            database.execute("INSERT INTO message VALUES (?, 'ses_1', 1, ?)", [n, json.dumps(message["info"])])
            parts = [(n, json.dumps(part)) for part in message["parts"]]
            database.executemany("INSERT INTO part VALUES (NULL, ?, ?)", parts)


def pi():
    yield {"type": "session", "id": "s", "cwd": "/app"}
    yield {"type": "message", "message": {"role": "user", "content": GOAL}}
    call = {"type": "toolCall", "id": "c", "name": "bash", "arguments": ARGUMENTS}
    result = {"toolCallId": "c", "content": f"{OUTPUT}\n\nCommand exited with code 1", "isError": True}
    for _ in STEPS:
        yield {"type": "message", "message": {"role": "assistant", "content": [{"text": PROSE}, call]}}
        yield {"type": "message", "message": {"role": "toolResult", **result}}


def copilot():
    yield {"type": "user.message", "data": {"content": GOAL}}
    for n in STEPS:
        result = {"content": f"{OUTPUT}\n<shellId: {n} completed with exit code 1>"}
        yield {"type": "assistant.message", "data": {"content": PROSE}}
        yield {"type": "tool.execution_start", "data": {"toolCallId": "c", "toolName": "bash", "arguments": ARGUMENTS}}
        yield {"type": "tool.execution_complete", "data": {"toolCallId": "c", "success": True, "result": result}}


def gemini_stream():
    yield {"type": "init", "session_id": "s"}
    yield {"type": "message", "role": "user", "content": GOAL}
    for _ in STEPS:
        for piece in (PROSE[:5], PROSE[5:]):
            yield {"type": "message", "role": "assistant", "content": piece, "delta": True}
        yield {"type": "tool_use", "tool_name": "run_shell_command", "tool_id": "c", "parameters": ARGUMENTS}
        yield {"type": "tool_result", "tool_id": "c", "status": "success", "output": OUTPUT}


def codex_stream():
    yield {"type": "thread.started", "thread_id": "t"}
    item = {"id": "i", "type": "command_execution", "command": f"/bin/bash -lc '{COMMAND}'"}
    for _ in STEPS:
        yield {"type": "item.completed", "item": {"type": "agent_message", "text": PROSE}}
        yield {"type": "item.started", "item": item}
        yield {"type": "item.completed", "item": {**item, "aggregated_output": OUTPUT, "exit_code": 1}}


def opencode_stream():
    for message in next(opencode_v1())["messages"][1:]:
        yield {"type": "step_start", "sessionID": "s", "part": {"type": "step-start"}}
        yield {"type": "text", "sessionID": "s", "part": message["parts"][0]}
        yield {"type": "tool_use", "sessionID": "s", "part": message["parts"][1]}


FORMATS = {
    opencode_v1: "opencode",
    opencode_v2: "opencode",
    opencode_stream: "opencode-stream",
    codex_stream: "codex-stream",
    gemini_stream: "gemini-stream",
    pi: "pi",
    copilot: "copilot-cli",
    claude_code: "claude-code",
    claude_stream: "claude-stream",
    codex: "codex",
    gemini: "gemini-cli",
    swe_agent: "swe-agent",
    mini_swe_agent: "mini-swe-agent",
    openhands: "openhands",
    openhands_sdk: "openhands",
    atif: "atif",
    chat: "chat",
}


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def read(content):
    """The format, the events and the count of skipped lines."""
    with stream_transcript(io.BytesIO(content if isinstance(content, bytes) else content.encode())) as transcript:
        return transcript.format, list(transcript.events), transcript.skipped


def events_of(rows):
    return read(json_lines(rows))[1]


def steps_of(events, actor=MAIN):
    return [step for event in events if isinstance(event, Turn) and event.actor == actor for step in event.steps]


def kinds_of(events):
    return [type(event).__name__ for event in events]
