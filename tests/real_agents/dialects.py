"""Each agent's model API, and its names for the tools that scripts use."""

import json
from uuid import uuid4

from tests.real_agents.model import INPUT_TOKENS, OUTPUT_TOKENS, example_of


def _prose(parts):
    return "".join(value for kind, value in parts if kind == "say")


def _calls(dialect, parts):
    return [value if kind == "tool" else getattr(dialect, kind)(value) for kind, value in parts if kind != "say"]


def _texts(content):
    return [content] if isinstance(content, str) else [block["text"] for block in content if "text" in block]


class Dialect:
    repeated_call_id = ""
    """If set, every call has this id, as with some providers."""

    def call_id(self):
        return self.repeated_call_id or uuid4().hex


class Messages(Dialect):
    """Anthropic's Messages API."""

    def shell(self, command):
        return "Bash", {"command": command}

    def edit(self, change):
        return "Edit", {"file_path": "calc.py", "old_string": change[0], "new_string": change[1]}

    def history(self, request):
        return request["messages"]

    def own_turns(self, request):
        return [item for item in request["messages"] if item["role"] == "assistant"]

    def user_texts(self, request):
        """A message that was typed during a turn comes in a system message."""
        turns = [turn for turn in request["messages"] if turn["role"] != "assistant"]
        return [text for turn in turns for text in _texts(turn["content"])]

    def side_reply(self, path, request):
        ending = json.dumps(request["messages"][-2:])
        is_side = not request.get("tools") or "SUGGESTION MODE" in ending or "Describe your most recent" in ending
        return '{"title": "A scripted task"}' if is_side or "count_tokens" in path else None

    def encode(self, path, request, parts):
        blocks = [{"type": "text", "text": text}] if (text := _prose(parts)) else []
        blocks += [{"type": "tool_use", "name": name, "input": arguments} for name, arguments in _calls(self, parts)]
        return self.encode_blocks(path, request, blocks, {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS})

    def encode_blocks(self, path, request, blocks, usage):
        if "count_tokens" in path:
            return {"input_tokens": 1000}
        return [{"type": kind, **data} for kind, data in _message_events(blocks, request["model"], usage, self.call_id)]


CUT_SHORT = "This reply ends at max_tokens."


def _message_events(blocks, model, usage, call_id):
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    yield "message_start", {"message": {**message, "content": [], "usage": {**usage, "output_tokens": 1}}}
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            opening, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            opening = {**block, "id": f"toolu_{call_id()}", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield "content_block_start", {"index": index, "content_block": opening}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    reason = "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn"
    reason = "max_tokens" if any(block.get("text") == CUT_SHORT for block in blocks) else reason
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": {"output_tokens": usage["output_tokens"]}}
    yield "message_stop", {}


class Responses(Dialect):
    """OpenAI's Responses API in Codex's code mode: all the calls of a reply are one script."""

    def shell(self, command):
        return "exec_command", {"cmd": command}

    def edit(self, change):
        return "apply_patch", "*** Begin Patch\n*** Update File: calc.py\n@@\n-{}\n+{}\n*** End Patch\n".format(*change)

    def plan(self, task):
        return "update_plan", {"plan": [{"step": task, "status": "in_progress"}]}

    def history(self, request):
        return request["input"]

    def own_turns(self, request):
        return [item for item in request["input"] if item.get("type", "").endswith("_call")]

    def user_texts(self, request):
        return [text for item in request["input"] if item.get("role") == "user" for text in _texts(item["content"])]

    def side_reply(self, path, request):
        schema = ((request.get("text") or {}).get("format") or {}).get("schema")
        return json.dumps(example_of(schema)) if schema else None

    def encode(self, path, request, parts):
        items = []
        if text := _prose(parts):
            content = [{"type": "output_text", "text": text}]
            items.append({"type": "message", "role": "assistant", "id": f"msg_{uuid4().hex}", "content": content})
        calls = _calls(self, parts)
        if calls and calls[0][0] == "spawn_agent":
            call = {"type": "function_call", "call_id": self.call_id(), "namespace": "collaboration"}
            items.append({**call, "name": "spawn_agent", "arguments": json.dumps(calls[0][1])})
        elif calls and calls[0][0] in ("request_user_input", "wait"):
            call = {"type": "function_call", "call_id": self.call_id()}
            items.append({**call, "name": calls[0][0], "arguments": json.dumps(calls[0][1])})
        elif calls and calls[0][0] == "exec":
            items.append({"type": "custom_tool_call", "call_id": self.call_id(), "name": "exec", **calls[0][1]})
        elif calls:
            script = "\n".join(f"text(await tools.{name}({json.dumps(argument)}));" for name, argument in calls)
            items.append({"type": "custom_tool_call", "call_id": self.call_id(), "name": "exec", "input": script})
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        response = {"id": uuid4().hex, "usage": {**usage, "total_tokens": sum(usage.values())}}
        return [
            {"type": "response.created", "response": {"id": response["id"]}},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": response},
        ]


class GenerateContent(Dialect):
    """Google's Gemini API."""

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def edit(self, change):
        old, new = change
        return "replace", {"file_path": "calc.py", "instruction": "Edit it", "old_string": old, "new_string": new}

    def plan(self, task):
        return "write_todos", {"todos": [{"description": task, "status": "in_progress"}]}

    def history(self, request):
        return request["contents"]

    def own_turns(self, request):
        return [item for item in request["contents"] if item["role"] == "model"]

    def user_texts(self, request):
        return [text for turn in request["contents"] if turn["role"] == "user" for text in _texts(turn["parts"])]

    def side_reply(self, path, request):
        if "stream" in path and request.get("tools"):
            return None
        config = request.get("generationConfig", {})
        return json.dumps(example_of(config.get("responseJsonSchema") or config.get("responseSchema") or {}))

    def encode(self, path, request, parts):
        if "countTokens" in path:
            return {"totalTokens": INPUT_TOKENS}
        blocks = [{"text": text}] if (text := _prose(parts)) else []
        named = {"id": self.repeated_call_id} if self.repeated_call_id else {}
        blocks += [{"functionCall": {"name": name, "args": args, **named}} for name, args in _calls(self, parts)]
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        response = {
            "candidates": [{"content": {"role": "model", "parts": blocks}, "finishReason": "STOP"}],
            "usageMetadata": {**usage, "totalTokenCount": sum(usage.values())},
        }
        return [response] if "stream" in path else response


class ChatCompletions(Dialect):
    """OpenAI's Chat Completions API, with the tools of opencode V2."""

    def shell(self, command):
        return "shell", {"command": command}

    def edit(self, change):
        return "edit", {"path": "calc.py", "oldString": change[0], "newString": change[1]}

    def plan(self, task):
        return "todowrite", {"todos": [{"content": task, "status": "in_progress", "priority": "high"}]}

    def history(self, request):
        return request["messages"]

    def own_turns(self, request):
        return [item for item in request["messages"] if item["role"] == "assistant"]

    def user_texts(self, request):
        return [text for turn in request["messages"] if turn["role"] == "user" for text in _texts(turn["content"])]

    def side_reply(self, path, request):
        return None if request.get("tools") else "A scripted task"

    def encode(self, path, request, parts):
        calls = [
            {"index": index, "id": self.call_id(), "function": {"name": name, "arguments": json.dumps(arguments)}}
            for index, (name, arguments) in enumerate(_calls(self, parts))
        ]
        delta = {"role": "assistant", "content": _prose(parts), "tool_calls": calls}
        ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        return [{"choices": [{"index": 0, "delta": delta}]}, {"choices": [ending], "usage": usage}]
