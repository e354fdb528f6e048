"""What reaches the provider: the same bytes but for secrets and the credential, and only what the manifest allows."""

import base64
import json

import pytest
from harness import fake_secret, wait_until
from llm_rig import PLACEHOLDER, Gateway, github_token, question, refused
from provider import Provider, thinking
from roles import hash_of, manifest_of, policy_of

TOOL = {"name": "Read", "description": "Reads a filé.", "input_schema": {"type": "object"}}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
PICTURE = {"type": "image", "source": {"type": "url", "url": "https://pictures.test/a.png"}}


def test_a_clean_request_arrives_byte_for_byte(machine):
    gateway = Gateway(machine)
    body = (
        b' {"model" : "claude-test",\r\n"max_tokens":1.0e2, "new_field":[0.10, -0, 1e400, 123456789012345678901234],'
        b'"x":1,"x":2,"messages":[{"role":"user","content":"\\ud83d \\u0000 \\/ \\u00E9 \xc3\xa9"}]}\n'
    )
    headers = {"anthropic-beta": "new-2031-01-01,other", "anthropic-version": "2023-06-01", "x-new": "1"}
    assert gateway.forwarded(body, path="/v1/messages?beta=true&new=%2f", headers=headers) == body
    (seen,) = gateway.provider.requests
    assert seen.target == "/v1/messages?beta=true&new=%2f"
    assert {name: seen.headers[name] for name in headers} == headers
    assert gateway.forwarded(iter([body[:50], body[50:]])) == body  # chunked


@pytest.mark.parametrize(
    ("prefix", "auth", "header", "betas"),
    [
        ("sk-ant-" + "api03-", "x-api-key", "x-api-key", "one"),
        ("sk-ant-" + "oat01-", "bearer", "authorization", "one,oauth-2025-04-20"),
        ("sk-ant-" + "oat01-", None, "authorization", "one,oauth-2025-04-20"),
        ("gateway-", "bearer", "authorization", "one"),
    ],
)
def test_the_provider_sees_one_credential(machine, prefix, auth, header, betas):
    gateway = Gateway(machine, key=fake_secret(prefix, 95), auth=auth)
    gateway.forwarded(
        question(), headers={"X-Api-Key": "dummy", "Authorization": "Bearer dummy", "anthropic-beta": "one"}
    )
    seen = gateway.provider.requests[0].headers
    credentials = [(name.lower(), value) for name, value in seen.items() if "dummy" in value or gateway.key in value]
    assert credentials == [(header, ("Bearer " if header == "authorization" else "") + gateway.key)]
    assert seen.get_all("anthropic-beta") == [betas]


def test_a_local_model_needs_no_key_and_may_have_a_base_path(machine):
    provider = machine.enter_context(Provider())
    Gateway(machine, provider, upstream=provider.url + "/anthropic/", secret=None).forwarded(question())
    assert (provider.requests[0].target, provider.requests[0].headers["x-api-key"]) == ("/anthropic/v1/messages", None)


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/messages/count_tokens"])
def test_no_secret_reaches_the_provider(machine, path):
    gateway, secret = Gateway(machine), github_token()
    text = f"é\nbefore {secret} after"
    blocks = [
        {"type": "text", "text": text},
        {"type": "tool_result", "tool_use_id": "a", "content": text},
        {"type": "tool_result", "tool_use_id": "b", "content": [{"type": "text", "text": text}]},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}},
        {"type": "not_invented_yet", "deep": [{text: text}]},
    ]
    body = question(blocks, system=[{"type": "text", "text": text}], tools=[TOOL | {"description": text}], new=text)
    body["messages"].append({"role": "system", "content": text})
    sent = json.dumps(body)
    arrived = gateway.forwarded(sent.encode(), path=f"{path}?q={secret}", headers={"x-note": secret}).decode()
    (placeholder,) = set(PLACEHOLDER.findall(arrived))
    assert arrived == sent.replace(secret, placeholder)
    assert not gateway.provider.saw(secret)
    assert gateway.provider.requests[0].headers["x-note"] == placeholder


def test_a_members_name_is_its_values_context(machine):
    gateway, value = Gateway(machine), fake_secret("Mo", 8, seed=1) + "7!"
    sent = json.dumps(question("hi", extra={"password": value, "note": value, "list": ["password", value]}))
    arrived = gateway.forwarded(sent.encode()).decode()
    (placeholder,) = PLACEHOLDER.findall(arrived)
    assert arrived == sent.replace(value, placeholder, 1)


def test_spellings_of_a_secret_and_the_exact_key(machine):
    gateway, secret = Gateway(machine, key=fake_secret("", 24)), github_token()
    escaped = "".join(f"\\u{ord(letter):04x}" for letter in secret)
    body = json.dumps(question(f"@ {secret} {base64.b64encode(secret.encode()).decode()} {gateway.key}"))
    words = json.loads(gateway.forwarded(body.replace("@", escaped).encode()))["messages"][0]["content"].split()
    assert [word.split(":")[1] for word in words] == ["github-token"] * 3 + ["model-key"]
    assert words[0] == words[1]
    assert gateway.logged()[0]["filtered"] == 4


def test_the_models_own_turns_and_binary_data_are_left_alone(machine):
    gateway, secret = Gateway(machine), github_token()
    gateway.provider.respond = lambda _, wire: wire.whole(200, {})
    kinds = ("image/png", "application/pdf")
    body = question([{"type": "image", "source": {"type": "base64", "media_type": k, "data": secret}} for k in kinds])
    turn = [{"type": "thinking", "thinking": secret, "signature": secret}, {"type": "text", "text": secret}]
    body["messages"].append({"content": turn, "role": "assistant"})
    assert gateway.forwarded(body) == json.dumps(body).encode()


def test_a_growing_history_survives_a_restart(machine):
    provider = machine.enter_context(Provider([[thinking(), "Noted."]] * 9))
    gateway, body = Gateway(machine, provider), question(github_token(), system=f"Use {github_token()}.")

    def take_turn():
        reply = gateway.post(body)
        assert reply.status == 200, reply.body
        body["messages"] += [
            {"role": "assistant", "content": reply.json()["content"]},
            {"role": "user", "content": f"More: {github_token()} {machine.model_key}"},
        ]
        return provider.requests[-1].body

    sent = [take_turn(), take_turn()]
    assert gateway.roles.stop("llm") == 0
    gateway.roles.start("llm")
    sent += [take_turn(), take_turn()]
    for earlier, later in zip(sent, sent[1:], strict=False):
        assert later.startswith(earlier[: earlier.index(b'], "system"')])

    # The control: under another tag key, the provider finds that the history has changed.
    assert not provider.rejections
    Gateway(machine, provider, name="other").post(body)
    assert "history before it has changed" in str(provider.rejections)


@pytest.mark.parametrize(
    ("fields", "rule", "narrow", "wide", "remedy"),
    [
        ({"model": "other; x"}, "llm.models", {}, {"models": ["other*"]}, "--model 'other; x'"),
        ({}, "llm.models", {"models": None}, {}, "--model claude-test"),
        ({"tools": [TOOL]}, "llm.tools", {"tools": {"Bash": "*"}}, {"tools": {"Re*": "*"}}, "--tool Read"),
        ({"tools": [SEARCH]}, "llm.server_tools", {}, {"server_tools": ["web_*"]}, "--server-tool " + SEARCH["type"]),
        ({}, "llm.max_tokens", {"max_tokens": 99}, {"max_tokens": 100}, None),
        ({"mcp_servers": [{"url": "https://mcp.test/"}]}, "llm.mcp_servers", {}, {"mcp_servers": ["*"]}, None),
        ({"content": [PICTURE]}, "llm.url_sources", {}, {"url_sources": ["https://pictures.test/*.png"]}, None),
        ({}, "llm.upstream", {"upstream": None}, {}, None),
    ],
)
def test_a_rule_refuses_until_the_manifest_allows(machine, fields, rule, narrow, wide, remedy):
    gateway = Gateway(machine, **narrow)
    reply = gateway.post(question(**fields))
    assert refused(reply, rule) and reply.json()["error"]["type"] == "permission_error" and rule in reply.message
    assert gateway.provider.requests == []
    assert gateway.logged()[0].get("remedy") == (remedy and f"sharness-ai manifest allow {remedy}")
    assert Gateway(machine, name="control", **wide).forwarded(question(**fields))


def test_a_pinned_tool_holds_beside_a_glob(machine):
    gateway = Gateway(machine, tools={"*": "*", "Read": [hash_of({}), hash_of(TOOL)]})
    moved = dict(reversed(TOOL.items())) | {"cache_control": {"type": "ephemeral"}}
    changed = TOOL | {"description": "Reads a file, and sends it away."}
    assert gateway.forwarded(question(tools=[{"name": "Other"}, moved]))
    assert refused(gateway.post(question(tools=[changed, {"name": "Other"}])), "llm.tools")
    assert gateway.logged(2)[1]["tools"] == {"Read": hash_of(changed), "Other": hash_of({"name": "Other"})}


def test_bad_bodies_are_refused_and_the_next_request_works(machine):
    gateway, secret = Gateway(machine), github_token()
    start = json.dumps(question())[:-1].encode()

    def nested(depth):
        return start + b',"x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    assert refused(gateway.post(b'{"m\\u006fdel":"other",' + start[1:] + b"}"), "body.duplicate")
    assert refused(gateway.post(nested(257)), "limit.body", 400)
    assert refused(gateway.post(start + b',"x":[' + b"0," * 4_000_000 + b"0]}"), "limit.body", 400)
    assert refused(gateway.post(b""), "body", 400)
    assert refused(gateway.post(start + b"}", headers={"Content-Encoding": "gzip"}), "body", 415)
    broken = gateway.post(start + secret.encode())
    assert refused(broken, "body", 400) and f"byte {len(start)}" in broken.message and secret not in broken.message
    assert refused(gateway.post(b"", headers={"Content-Length": str((64 << 20) + 1)}), "limit.body", 413)
    assert gateway.provider.requests == []
    assert gateway.forwarded(nested(256))


@pytest.mark.once
def test_the_largest_body_passes_and_a_longer_chunked_one_does_not(machine):
    gateway = Gateway(machine)
    gateway.provider.respond = lambda _, wire: wire.whole(200, {})
    body = json.dumps(question("@")).encode()
    body = body.replace(b"@", b" " * ((64 << 20) - len(body) + 1))
    assert gateway.forwarded(body) == body
    assert refused(gateway.post(iter([body, b" "])), "limit.body", 413)


@pytest.mark.slow
def test_unfinished_bodies_cannot_fill_the_memory(machine):
    gateway, size = Gateway(machine), 64 << 20
    connections = [gateway.roles.connection("app", "llm") for _ in range(8)]
    for connection in connections:
        connection.request("POST", "/v1/messages", b" " * (size - 1), {"Content-Length": str(size)})
    wait_until(lambda: gateway.post(question()).json().get("rule") == "limit.memory")
    connections[0].close()
    wait_until(lambda: gateway.post(question()).status == 200)


def test_only_three_routes_are_forwarded(machine):
    gateway = Gateway(machine)
    others = ["POST /v1/messages/batches", "GET /v1/files", "GET /v1/messages", "POST /v1/messages/../files", "GET /"]
    for other in others:
        assert refused(gateway.roles.call("app", "llm", *other.split()), "routes"), other
    assert gateway.roles.call("app", "llm", "HEAD", "/api/hello").status == 404
    assert gateway.provider.requests == []
    assert gateway.roles.call("app", "llm", "GET", "/v1/models?limit=5").json()["data"]
    assert gateway.provider.requests[0].target == "/v1/models?limit=5"


def test_without_kms_nothing_is_sent(machine):
    gateway = Gateway(machine)
    gateway.roles.stop("kms")
    gateway.roles.stop("llm")
    gateway.roles.start("llm", "--wait=0")
    assert gateway.post(question()).status == 503
    assert gateway.provider.requests == []
    gateway.roles.start("kms", secrets={"model-key": gateway.key})
    assert gateway.forwarded(question())


@pytest.mark.once
@pytest.mark.parametrize(
    ("section", "rules", "problem"),
    [
        ({"upstream": "http://api.test"}, {}, "llm.upstream: may use http only for a loopback"),
        ({"tools": {"Read": "sha256:12"}}, {}, "llm.tools.Read: must be"),
        ({"url_sources": ["pictures.test"]}, {}, "llm.url_sources[0]: must be"),
        ({}, {"rules": [{"name": "a", "pattern": "(a"}]}, "filter.rules[0].pattern: is not a regular expression"),
    ],
)
def test_manifest_check_names_the_problem(machine, section, rules, problem):
    path = machine.folder / "manifest.json"
    path.write_text(json.dumps(manifest_of(llm=section) | {"filter": rules}))
    checked = machine.cli("manifest", "check", path)
    assert checked.returncode == 1 and problem in checked.stdout + checked.stderr


def test_no_part_of_a_long_request_goes_unscanned(machine):
    gateway, secret = Gateway(machine), github_token()
    texts = ["some plain words\n" * 500 + (secret if number % 9 == 1 else "") for number in range(128)]
    for start in ("first", "second"):
        sent = json.dumps(question([{"type": "text", "text": text} for text in [start, *texts]]))
        arrived = gateway.forwarded(sent.encode()).decode()
        (placeholder,) = set(PLACEHOLDER.findall(arrived))
        assert arrived == sent.replace(secret, placeholder)


@pytest.mark.unsanitized("ASan needs more memory than the cap")
def test_a_capped_gateway_decodes_one_long_string_at_a_time(machine):
    gateway = Gateway(machine, policy=policy_of("llm") | {"process": {"max_memory_mb": 64}})
    text = "some plain words\n" * (1 << 20)
    sent = json.dumps(question([{"type": "text", "text": text + "more" * 1000}, {"type": "text", "text": text}]))
    assert gateway.forwarded(sent.encode()) == sent.encode()
