"""`sharness-bash --mcp`."""

import json
import shutil

import pytest
from harness import SOURCE, TOOLS, fake_secret
from shell_rig import grant_node, shell_manifest

pytestmark = pytest.mark.once


def test_the_official_client(machine):
    (machine.workspace / "token").write_text(fake_secret("ghp" + "_", 36))
    script = shutil.copy(SOURCE / "tests/support/shell_mcp_client.mjs", machine.workspace)
    manifest = shell_manifest(machine)
    done = machine.launch(manifest, grant_node(machine, manifest["app"]["policy"]) / "node", script, TOOLS)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["server"] == "sharness-bash"
    assert [(tool["name"], tool["inputSchema"]["required"]) for tool in seen["tools"]] == [("run_command", ["command"])]
    assert not seen["plain"]["isError"] and seen["plain"]["content"][0]["text"].startswith('é "😀"\n[filtered:')
    assert seen["plain"]["structuredContent"]["stderr"] == "\0\ufffd"
    assert seen["failing"]["isError"] and "Read-only" in seen["failing"]["content"][0]["text"]
    assert seen["folder"]["structuredContent"]["stdout"] == "/tmp\n"
    assert seen["late"]["structuredContent"]["exit"] == 124
    assert seen["large"]["structuredContent"]["truncated"] and "was cut" in seen["large"]["content"][0]["text"]
    assert seen["bad"]["isError"] and "must be a string" in seen["bad"]["content"][0]["text"]
    assert (seen["unknown"], seen["cancelled"], seen["gone"]["isError"]) == (-32602, "cancelled", False)


def test_bad_lines_get_errors_and_the_server_goes_on(machine):
    call = {
        "id": "last",
        "method": "tools/call",
        "params": {"name": "run_command", "arguments": {"command": "echo 😀"}},
    }
    lines = ["{", "[" * 1000, "", "[]", '{"id": 1, "method": "other"}', '{"method": "other"}', " " * (5 << 20)]
    done = machine.launch(
        shell_manifest(machine), "sharness-bash", "--mcp", input="\r\n".join([*lines, json.dumps(call)])
    )
    *errors, last = map(json.loads, done.stdout.splitlines())
    assert [error["error"]["code"] for error in errors] == [-32700, -32700, -32600, -32601, -32600]
    assert (last["id"], last["result"]["content"][0]["text"]) == ("last", "😀\n")
