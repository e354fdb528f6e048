"""The official SDK and unmodified Claude Code, in full sessions against the strict scripted provider."""

import json

import pytest
from harness import TOOLS
from llm_rig import PLACEHOLDER, Gateway, github_token
from provider import Provider, thinking, tool

CLAUDE = [TOOLS / "node_modules/.bin/claude", "--dangerously-skip-permissions", "-p"]

CONVERSATION = """
const Anthropic = require("@anthropic-ai/sdk");
const client = new Anthropic();
const request = {
  model: "claude-test", max_tokens: 100, tools: [{name: "look", input_schema: {type: "object"}}],
  messages: [{role: "user", content: process.env.SECRET}],
};
const failure = (promise) => promise.then(() => "no error", (error) => [error.constructor.name, error.message]);
(async () => {
  const first = await client.messages.stream(request).finalMessage();
  const result = {type: "tool_result", tool_use_id: first.content[1].id, content: "found " + process.env.SECRET};
  request.messages.push({role: "assistant", content: first.content}, {role: "user", content: [result]});
  console.log(JSON.stringify({
    input: first.content[1].input,
    text: (await client.messages.create(request)).content[0].text,
    counted: (await client.messages.countTokens(request)).input_tokens > 0,
    models: (await client.models.list()).data.length,
    refusal: await failure(client.messages.create({...request, model: "other"})),
    cut: await failure(client.messages.stream({...request, system: "cut me"}).finalMessage()),
    budget: await failure(client.messages.create(request)),
  }));
})();
"""


def test_the_sdk(machine):
    provider, secret = machine.enter_context(Provider([[thinking(), tool("look", at="é")], "Seen."])), github_token()

    def respond(request, wire):
        if b"cut me" not in request.body:
            return provider.answer(request, wire)
        wire.start_stream()
        wire.event({"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 100}}})
        return wire.drop()

    provider.respond = respond
    gateway = Gateway(machine, provider, token_budget=250)
    env = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{gateway.bridge()}", "ANTHROPIC_AUTH_TOKEN": "dummy"}
    ran = machine.run(
        [TOOLS / "bin/node", "-e", CONVERSATION], env | {"NODE_PATH": f"{TOOLS}/node_modules", "SECRET": secret}
    )
    assert ran.returncode == 0, ran.stderr
    seen = json.loads(ran.stdout)
    assert (seen["input"], seen["text"], seen["counted"], seen["models"]) == ({"at": "é"}, "Seen.", True, 1)
    assert seen["refusal"][0] == "PermissionDeniedError" and "manifest allow --model other" in seen["refusal"][1]
    assert seen["cut"] != "no error" and seen["budget"][0] == "RateLimitError"
    assert [line["rule"] for line in gateway.logged(5) if "rule" in line] == ["llm.models", "llm.token_budget"]
    assert provider.rejections == [] and not provider.saw(secret) and PLACEHOLDER.search(provider.tool_results[0])


def manifest_for(machine, provider, **section):
    manifest = machine.manifest(app="claude-code")
    manifest["components"]["llm"] |= {"upstream": provider.url} | section
    return manifest


def test_claude_code_resumes_a_conversation_with_a_subscription_token(machine):
    secret, machine.model_key = github_token(), machine.model_key.replace("api03", "oat01")
    script = [[thinking(), tool("Bash", command="echo one")], [thinking(), "First."], [thinking(), "Second."]]
    with Provider(script, key=machine.model_key) as provider:
        manifest = manifest_for(machine, provider)
        first = machine.launch(manifest, *CLAUDE, f"My token is {secret}")
        second = machine.launch(manifest, *CLAUDE, "--continue", f"Again, {secret}")
    assert (first.stdout.strip(), second.stdout.strip(), provider.rejections) == ("First.", "Second.", []), (
        second.stderr
    )
    assert not provider.saw(secret)
    last = provider.requests[-1].body.decode()
    assert '"signature"' in last and len(set(PLACEHOLDER.findall(last))) == 1


@pytest.mark.once
def test_claude_code_shows_a_refusal_and_runs_under_the_logged_pins(machine):
    with Provider([tool("Bash", command="echo one"), "Finished."]) as provider:
        stopped = machine.launch(manifest_for(machine, provider, tools={}), *CLAUDE, "Go.")
        assert stopped.returncode != 0 and "sharness-ai manifest allow --tool" in stopped.stdout
        refusal = next(line for line in machine.audit() if line.get("rule") == "llm.tools")
        pinned = machine.launch(manifest_for(machine, provider, tools=refusal["tools"]), *CLAUDE, "Go.")
    assert (pinned.returncode, pinned.stdout.strip()) == (0, "Finished."), pinned.stderr
