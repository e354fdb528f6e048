"""Each maker's SDK, each way to authenticate, and several providers behind one gateway."""

import json
import re
from urllib.parse import parse_qsl

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from dialects import DIALECTS, DialectProvider, send_stream
from harness import SOURCE, TOOLS, fake_secret
from llm_rig import PLACEHOLDER, DialectGateway, github_token, refused
from roles import manifest_of


@pytest.mark.once
@pytest.mark.parametrize(
    ("client", "api", "auth"),
    [
        ("responses", "responses", None),
        ("azure-responses", "responses", "api-key"),
        ("chat", "chat", None),
        ("azure-chat", "chat", "api-key"),
        ("gemini", "gemini", None),
        ("vertex-gemini", "gemini", None),
        ("foundry", "messages", None),
        ("bedrock", "bedrock", None),
        ("vertex", "vertex", None),
    ],
)
@pytest.mark.skipif(not (TOOLS / "agents/bin/node").exists(), reason="without micromamba, no Node.js is new enough")
def test_the_makers_sdk(machine, client, api, auth):
    dialect, secret, key = DIALECTS[api], github_token(), fake_secret("", 40)
    gateway = DialectGateway(machine, dialect, key=key, auth=auth, token_budget=201)
    provider = gateway.provider

    def respond(request, wire):
        if b"cut me" in request.body:
            return send_stream(dialect, wire, dialect.events("Done.")[:-1])
        return provider.answer(request, wire)

    provider.respond = respond
    url = f"http://127.0.0.1:{gateway.bridge()}"
    argv = [TOOLS / "agents/bin/node", SOURCE / "tests/support/sdk_client.js", client, url, dialect.model, secret]
    ran = machine.run(argv, {"NODE_PATH": f"{TOOLS}/node_modules"})
    assert ran.returncode == 0, ran.stderr
    seen = json.loads(ran.stdout)
    assert (seen["whole"], seen["stream"]) == ("Done.", "Done.") and seen["cut"]
    assert seen["refusal"][0] == dialect.refusal and "manifest allow --model other" in seen["refusal"][1]
    assert seen["budget"][0] == dialect.refusal and "llm.token_budget" in seen["budget"][1]
    header, prefix = (auth, "") if auth else dialect.credential
    assert [request.headers[header] for request in provider.requests] == [prefix + key] * 3
    assert not provider.saw(secret) and not any("dummy" in str(request.headers) for request in provider.requests)


def signature_by_botocore(request, credentials, service):
    names = re.search("SignedHeaders=([^,]*)", request.headers["authorization"])[1].split(";")
    again = AWSRequest(
        request.method,
        f"http://{request.headers['host']}{request.path}",
        {name: request.headers[name] for name in names},
        request.body,
        params=parse_qsl(request.target.partition("?")[2], keep_blank_values=True),
    )
    again.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(credentials, service, "eu-west-3")
    signature = signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
    return (
        f"AWS4-HMAC-SHA256 Credential={signer.scope(again)}, "
        f"SignedHeaders={signer.signed_headers(again.headers)}, Signature={signature}"
    )


@pytest.mark.parametrize(
    ("api", "service", "is_temporary", "query"),
    [("bedrock", "bedrock", True, ""), ("messages", "bedrock-mantle", False, "?beta=true&a-b=%2f%20&a=1&a=&z")],
)
def test_sigv4_signs_what_is_sent(machine, api, service, is_temporary, query):
    credentials = Credentials(
        fake_secret("", 20), fake_secret("/+", 40), fake_secret("+/", 900) if is_temporary else None
    )
    printed = {"AccessKeyId": credentials.access_key, "SecretAccessKey": credentials.secret_key}
    key = (
        json.dumps(printed | {"SessionToken": credentials.token}, indent=2)
        if is_temporary
        else ":".join(printed.values())
    )
    dialect, model = DIALECTS[api], "arn:aws:bedrock:eu-west-3:1:inference-profile%2Fclaude-v1:0"
    gateway = DialectGateway(machine, dialect, key=key, auth="sigv4", region="eu-west-3", models=["arn:*"])
    path, body = dialect.request([dialect.said(f"{github_token()} and {credentials.secret_key}")], model=model)
    forged = {"Authorization": "dummy", "x-amz-date": "dummy", "x-amz-security-token": "dummy"}
    arrived = gateway.forwarded(body, path=path + query, headers=forged)
    assert len(PLACEHOLDER.findall(arrived.decode())) == 2
    (seen,) = gateway.provider.requests
    assert seen.headers["authorization"] == signature_by_botocore(seen, credentials, service)
    assert seen.headers["x-amz-security-token"] == credentials.token and "dummy" not in str(seen.headers)

    assert refused(gateway.ask(), "llm.models", 400)

    # AWS quotes the canonical request, token and all, when it refuses a signature.
    gateway.provider.respond = lambda _, wire: wire.whole(403, {"message": f"it had {credentials.token}\n"})
    assert not is_temporary or credentials.token.encode() not in gateway.post(body, path).body


def test_a_key_that_cannot_sign_is_refused_and_not_quoted(machine):
    gateway = DialectGateway(machine, DIALECTS["bedrock"], key=fake_secret("", 40), auth="sigv4", region="eu-west-3")
    reply = gateway.ask()
    assert refused(reply, "llm.secret", 400) and "ID:SECRET" in reply.message and gateway.key not in reply.message
    assert gateway.provider.requests == []


def test_providers_have_their_own_keys_and_models_and_share_the_budget(machine):
    chat, gemini = DIALECTS["chat"], DIALECTS["gemini"]
    local, google = DialectProvider(chat), DialectProvider(gemini, fake_secret("", 39))
    more = [
        {"api": "chat", "upstream": machine.enter_context(local).url, "models": ["test-local*"]},
        {"api": "gemini", "upstream": machine.enter_context(google).url, "secret": "google", "models": ["g-*"]},
    ]
    gateway = DialectGateway(machine, chat, providers=more, token_budget=300, more_keys={"google": google.key})

    def ask(dialect, model, **fields):
        path, body = dialect.request(model=model, **fields)
        return gateway.post(body, path)

    unlisted = ask(gemini, "test-model")
    assert refused(unlisted, "llm.models", 400) and "llm.providers[1].models" in unlisted.message
    assert refused(ask(chat, "g-1"), "llm.models", 400)
    assert refused(ask(chat, "test-local", models=["test-model"]), "llm.models", 400)
    turns = [chat.said(f"{google.key} {gateway.key}")]
    assert ask(chat, "test-model", turns=turns).status == 200 and not gateway.provider.saw(google.key)
    assert [ask(chat, "test-local").status, ask(gemini, "g-1").status] == [200] * 2
    assert [len(provider.requests) for provider in (gateway.provider, local, google)] == [1, 1, 1]
    assert "authorization" not in local.requests[0].headers and gateway.key not in str(google.requests[0].headers)
    assert [line.get("upstream") for line in gateway.logged(6)[3:]] == [None, local.url, google.url]
    assert refused(ask(chat, "test-local"), "llm.token_budget", 400)


def test_a_project_is_pinned(machine):
    for project, status in (("mine", 200), ("other", 400)):
        reply = DialectGateway(machine, DIALECTS["vertex"], project, project=project).ask()
        assert (reply.status, reply.json().get("rule")) == (status, None if status == 200 else "llm.project")


def test_a_key_in_the_query_is_dropped_and_other_parameters_are_refused(machine):
    gateway = DialectGateway(machine, DIALECTS["gemini"])
    path, body = gateway.dialect.request(stream=True)
    assert refused(gateway.post(body, path + "&fields=candidates"), "routes", 400)
    gateway.forwarded(body, path=path.replace("?", "?key=dummy&"), headers={"X-Goog-FieldMask": "candidates"})
    (seen,) = gateway.provider.requests
    assert seen.target == path and "x-goog-fieldmask" not in seen.headers


def test_a_websocket_is_turned_away_quietly(machine):
    gateway = DialectGateway(machine, DIALECTS["responses"])
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    assert gateway.roles.call("app", "llm", "GET", "/v1/responses", None, upgrade).status == 426
    assert gateway.provider.requests == []
    assert gateway.roles.call("app", "llm", "GET", "/v1/models").json()["data"]


def test_tokens_that_only_the_iterations_report_count(machine):
    gateway = DialectGateway(machine, DIALECTS["messages"])
    steps = [
        {"type": "compaction", "input_tokens": 180_000, "output_tokens": 3_000},
        {"type": "advisor_message", "input_tokens": 400, "output_tokens": 100},
        {"type": "message", "input_tokens": 23, "output_tokens": 10},
    ]
    usage = {"input_tokens": 23, "output_tokens": 10, "iterations": steps}
    gateway.provider.respond = lambda _, wire: wire.whole(200, {"usage": usage})
    assert gateway.ask().status == 200 and gateway.logged()[0]["tokens"] == 183_533


@pytest.mark.once
@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ({"api": "openai"}, "llm.api: must be"),
        ({"auth": "sigv4", "secret": "model-key"}, 'needs a "region"'),
        ({"project": "mine"}, '"project" is only for'),
        ({"providers": [{"api": "chat"}]}, "upstream"),
        ({"providers": [{"upstream": "http://api.test"}]}, "llm.providers[0].upstream: may use http only"),
    ],
)
def test_manifest_check_names_the_problem(machine, section, problem):
    path = machine.folder / "manifest.json"
    path.write_text(json.dumps(manifest_of(llm=section)))
    checked = machine.cli("manifest", "check", path)
    assert checked.returncode == 1 and problem in checked.stdout + checked.stderr
