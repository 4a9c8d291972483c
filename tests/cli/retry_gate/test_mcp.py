import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from supervisor.cli.mcp_server import build_server
from supervisor.settings.options import Options


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return json.loads(result.content[0].text)


async def test_the_sdks_client_drives_the_gate_over_stdio(project):
    environment = {name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")}
    server = StdioServerParameters(command=sys.executable, args=["-m", "supervisor", "mcp"], env=environment)
    async with Client(server) as client:
        tools = {tool.name for tool in (await client.list_tools()).tools}
        assert tools == {"rigour_record_failure", "rigour_clear_failure", "check_impasse"}

        async def record(**arguments):
            return await call(client, "rigour_record_failure", cwd=str(project), **arguments)

        assert await record(error_message="ETIMEDOUT") == {"category": "network", "count": 1, "status": "PASS"}
        assert (await record(errorMessage="ECONNREFUSED"))["count"] == 2
        third = await record(error_message="TypeError", category="network")
        assert (third["count"], third["fix_packet"]["title"]) == (3, "Retry Loop Detected: network")
        await record(error_message="EACCES")
        cleared = await call(client, "rigour_clear_failure", cwd=str(project), category="all")
        assert cleared == {"cleared": ["network", "permissions"]}


async def test_a_recorded_error_is_masked(project):
    (project / ".env").write_text("LOGIN=Zq7;Zq7Zq7\n")
    async with Client(build_server(Options())) as client:
        await call(client, "rigour_record_failure", cwd=str(project), error_message="no entry with Zq7;Zq7Zq7")
    assert "no entry with MASKED_" in (project / ".rigour/state.json").read_text()


async def test_check_impasse(project):
    state = json.dumps({"taskHistory": ["Build"] * 5})
    (project / "state.json").write_text(state)
    async with Client(build_server(Options())) as client:
        assert (await call(client, "check_impasse", content=state))["recommendation"] == "ESCALATE_TO_USER"
        assert (await call(client, "check_impasse", path="state.json"))["status"] == "IMPASSE"
        assert (await call(client, "check_impasse"))["status"] == "UNKNOWN"


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("rigour_record_failure", {"cwd": "."}, "error_message is required"),
        ("rigour_record_failure", {"cwd": "gone", "error_message": "x"}, "There is no folder at gone"),
        ("rigour_record_failure", {"cwd": ".", "error_message": "x", "category": "all"}, 'is not "all"'),
        ("check_impasse", {"path": "/dev/null"}, "There is no file at"),
    ],
)
async def test_a_wrong_call_is_told_why(project, tool, arguments, message):
    async with Client(build_server(Options())) as client:
        result = await client.call_tool(tool, arguments)
    assert result.is_error
    assert message in result.content[0].text
    assert not (project / ".rigour").exists()
