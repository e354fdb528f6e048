"""What a deployed role keeps in --state: counts and amendments."""

import concurrent.futures
import json
import resource

import pytest
from dialects import DIALECTS
from driver import command_line
from harness import descendants, wait_until
from kms_client import Kms
from llm_rig import DialectGateway, Gateway, question, refused
from origin import Origin
from provider import Provider
from roles import Roles, manifest_of


def killed_and_started(roles, role, *flags, **options):
    process = roles.processes[role]
    (confined,) = descendants(process.pid)
    process.kill()
    wait_until(lambda: not command_line(confined))
    roles.start(role, *flags, **options)


def saved(path):
    heading, _, count = path.read_text().rpartition(" ")
    assert heading == "sharness count 1"
    return int(count)


def test_use_counts_outlive_a_kill_and_a_stop(machine):
    state, secrets = machine.folder / "kept", {"token": "fake-token-value"}
    roles = Kms(machine, {"secrets": {"token": {"for": ["net"], "max_uses": 3}}}, secrets=secrets)
    for _ in range(2):
        killed_and_started(roles, "kms", "--state", state, secrets=secrets)
        assert roles.unwrap("net", secret="token").status == 200
    assert roles.stop("kms") == 0
    roles.start("kms", "--state", state, secrets=secrets)
    assert roles.unwrap("net", secret="token").status == 200
    killed_and_started(roles, "kms", "--state", state, secrets=secrets)
    assert roles.unwrap("net", secret="token").json()["rule"] == "kms.max_uses" and saved(state / "uses-token") == 3
    killed_and_started(roles, "kms", secrets=secrets)
    assert roles.unwrap("net", secret="token").status == 200, "the control: without --state it counts from 0"


def test_the_budget_outlives_a_kill_and_is_exact_between_calls(machine):
    gateway, state = Gateway(machine, token_budget=1), machine.folder / "kept"
    killed_and_started(gateway.roles, "llm", "--state", state)
    assert gateway.post(question()).status == 200
    assert gateway.logged()[0]["tokens"] == saved(state / "tokens") > 0
    killed_and_started(gateway.roles, "llm", "--state", state)
    assert refused(gateway.post(question()), "llm.token_budget", 429) and len(gateway.provider.requests) == 1
    killed_and_started(gateway.roles, "llm")
    assert gateway.post(question()).status == 200, "the control: without --state it counts from 0"


@pytest.mark.once
@pytest.mark.parametrize("dialect", ["messages", "chat"])
def test_a_kill_during_a_reply_counts_the_most_that_it_could_cost(machine, dialect):
    gateway, state = DialectGateway(machine, DIALECTS[dialect], token_budget=5000), machine.folder / "kept"
    killed_and_started(gateway.roles, "llm", "--state", state)
    machine.callback(gateway.feed().put, b"")
    path, body = gateway.dialect.request(stream=True)
    body = body | {"max_tokens": 4000} if dialect == "messages" else body | {"max_completion_tokens": 1000, "n": 4}
    connection = gateway.roles.connection("app", "llm")
    connection.request("POST", path, json.dumps(body | {"user": "x" * 1000} if dialect == "chat" else body).encode())
    assert connection.getresponse().status == 200
    killed_and_started(gateway.roles, "llm", "--state", state)
    assert saved(state / "tokens") == 4000 + len(gateway.provider.requests[0].body)
    if dialect == "chat":
        assert refused(gateway.ask(), "llm.token_budget", 400)


@pytest.mark.once
def test_a_drain_that_cuts_a_reply_counts_the_most_that_it_could_cost(machine):
    gateway, state = DialectGateway(machine, DIALECTS["messages"]), machine.folder / "kept"
    killed_and_started(gateway.roles, "llm", "--state", state, "--drain=0")
    pieces = gateway.feed()
    machine.callback(pieces.put, b"")
    pieces.put(b": begun\n\n")
    stream = gateway.open_stream()
    reserved = saved(state / "tokens")
    assert stream.readline() and gateway.roles.stop("llm") == 0
    assert saved(state / "tokens") == reserved > gateway.logged()[0]["tokens"]


@pytest.mark.once
def test_a_first_start_that_cannot_write_leaves_nothing_damaged(machine):
    roles, flags = Roles(machine, manifest_of(llm={})), ("--state", machine.folder / "kept")
    ran = machine.run(["prlimit", "--fsize=0", *roles.command("llm", *flags)], restore_signals=False)
    assert ran.returncode == 126 and "tokens cannot be used: File too large" in ran.stderr
    roles.start("llm", *flags)


@pytest.mark.once
def test_usage_beyond_what_was_reserved_is_saved_as_it_is_reported(machine):
    gateway, state = DialectGateway(machine, DIALECTS["messages"]), machine.folder / "kept"
    killed_and_started(gateway.roles, "llm", "--state", state)
    pieces = gateway.feed()
    machine.callback(pieces.put, b"")
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 900_000}}}
    pieces.put(f"event: message_start\ndata: {json.dumps(start)}\n\n".encode())
    assert gateway.open_stream().readline() == b"event: message_start\n"
    assert saved(state / "tokens") == 900_000


@pytest.mark.once
@pytest.mark.parametrize("role", ["kms", "llm"])
def test_what_cannot_be_counted_is_not_done(machine, role):
    gateway = Gateway(machine)
    roles, secrets = gateway.roles, {"model-key": gateway.key} if role == "kms" else None
    roles.stop(role)
    argv = roles.command(role, "--state", machine.folder / "kept", "--outer-sandbox", secrets=secrets)
    process = machine.spawn(argv, restore_signals=False)
    assert any('"ready"' in line for line in process.stdout)
    # A size limit stands in for a disk that fails. It does not concern the log, which is a pipe.
    (confined,) = descendants(process.pid)
    resource.prlimit(confined, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    reply = gateway.post(question())
    assert reply.status == 503 and "the count cannot be saved" in reply.message and not gateway.provider.requests
    resource.prlimit(confined, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert gateway.post(question()).status == 200


@pytest.mark.once
@pytest.mark.parametrize(("role", "name"), [("kms", "uses-key"), ("llm", "tokens")])
def test_a_second_replica_and_a_damaged_count_are_refused(machine, role, name):
    roles, state = (
        Roles(machine, manifest_of(kms={"secrets": {"key": {"for": ["llm"]}}}, llm={})),
        machine.folder / "kept",
    )
    roles.start(role, "--state", state)
    del roles.addresses[role]
    (roles.folder / role).rename(roles.folder / "first")
    second = roles.command(role, "--state", state)
    ran = machine.run(second)
    assert ran.returncode == 126 and f"another replica is using {state / name}" in ran.stderr
    assert roles.stop(role) == 0
    whole = (state / name).read_text()
    for damaged in ("", whole[:-5], whole + "0", whole.replace("count 1", "count 2"), whole.replace("000", "-00", 1)):
        (state / name).write_text(damaged)
        ran = machine.run(second)
        assert ran.returncode == 126 and "is damaged, or not a count of version 1" in ran.stderr
    (state / name).write_text(whole)
    roles.start(role, "--state", state)


class Amendable(Roles):
    """net and llm, whose hosts and models may change."""

    def __init__(self, machine):
        self.origin = machine.enter_context(Origin(machine.folder, "localhost", tls=False))
        provider = machine.enter_context(Provider())
        net = {"hosts": [self.origin.row(paths=["/first"])]}
        llm = {"upstream": provider.url, "models": ["claude-test"]}
        super().__init__(machine, manifest_of(net=net, llm=llm) | {"ask": ["hosts", "models", "paths"]})
        self.flags = ("--state", machine.folder / "kept")
        for role in ("net", "llm"):
            self.start(role, *self.flags)

    def operate(self, *words, peers=("net", "llm")):
        target = ["--manifest", self.path, "--identity", self.identity]
        return self.machine.cli(*words, *target, *(f"--peer={role}={self.address(role)}" for role in peers))

    def amend(self, *words, **options):
        return self.operate("manifest", "allow", "--now", *words, **options)

    def fetch(self, path):
        return self.call("app", "net", "POST", "/v0/fetch", {"url": self.origin.url(path)}).status

    def ask(self, model):
        return self.call("app", "llm", "POST", "/v1/messages", question(model=model)).status


def test_amendments_reach_deployed_roles_and_outlive_a_kill(machine):
    roles = Amendable(machine)
    manifest, row = (
        roles.path.read_text(),
        ["--host", roles.origin.host, "--port", str(roles.origin.port), "--scheme=http"],
    )

    def allowed():
        return [roles.fetch("/first"), roles.fetch("/second"), roles.ask("claude-test"), roles.ask("other")]

    assert allowed() == [200, 403, 200, 403]
    for words in (
        ["--remove", *row],
        [*row, "--private", "--path", "/second", "--model", "other"],
        ["--remove", "--model", "claude-test"],
    ):
        amended = roles.amend(*words)
        assert amended.returncode == 0, amended.stderr
    assert allowed() == [403, 200, 403, 200] and roles.path.read_text() == manifest
    last = roles.audit("llm", "amended")[-1]
    assert last["amendment"]["remove"] == {"models": ["claude-test"]}
    for role in ("net", "llm"):
        killed_and_started(roles, role, *roles.flags)
    assert allowed() == [403, 200, 403, 200] and roles.audit("llm", "ready")[-1]["amendment"] == last["hash"]
    status = roles.operate("status")
    assert status.returncode == 0 and f"amended to {last['hash']}" in status.stdout
    for role in ("net", "llm"):
        killed_and_started(roles, role)
    assert allowed() == [200, 403, 200, 403], "the control: without --state the manifest's own rules are back"


@pytest.mark.once
def test_a_deployment_refuses_what_it_cannot_amend(machine):
    roles = Amendable(machine)
    for ran, cause in [
        (roles.amend("--read", "/usr"), "only in a session that a launcher runs"),
        (roles.amend("--tool", "Bash"), "does not list tools"),
        (roles.amend("--model", "other", peers=["net"]), "give --peer llm=ADDRESS"),
        (roles.amend("--remove", "--model", "mistyped"), "no such rule to remove"),
    ]:
        assert ran.returncode == 1 and cause in ran.stderr
    assert roles.operate("manifest", "allow", "--model", "other").returncode == 2 and roles.ask("other") == 403


@pytest.mark.once
def test_saved_amendments_are_checked_and_a_torn_one_is_dropped(machine):
    roles = Amendable(machine)
    assert roles.amend("--model", "one").returncode == 0
    (path,) = (machine.folder / "kept").glob("amendments-llm-*")
    path.write_text(path.read_text() + '{"sharness_amendment": 1, "prev')
    other = path.with_name("amendments-llm-" + "0" * 64)
    other.write_text("of an earlier manifest")
    killed_and_started(roles, "llm", *roles.flags)
    assert not other.exists() and other.with_name("retired-" + other.name).exists()
    assert roles.amend("--model", "two").returncode == 0
    killed_and_started(roles, "llm", *roles.flags)
    assert (roles.ask("one"), roles.ask("two")) == (200, 200) and roles.stop("llm") == 0
    whole = path.read_text()
    for damaged, cause in [
        (whole.replace('"one"', '"any"'), "does not follow"),
        (whole.replace("amendments 1", "amendments 2"), "not of version 1"),
    ]:
        path.write_text(damaged)
        ran = machine.run(roles.command("llm", *roles.flags))
        assert ran.returncode == 126 and cause in ran.stderr and str(path) in ran.stderr


@pytest.mark.once
def test_a_waiting_request_can_be_allowed_for_the_session(machine):
    roles = Amendable(machine)

    def waiting():
        return json.loads(roles.operate("approve", "--json").stdout)["approvals"]

    assert waiting() == []
    with concurrent.futures.ThreadPoolExecutor() as pool:
        asked = pool.submit(roles.ask, "other")
        (request,) = wait_until(waiting)
        always = roles.operate("approve", "--allow", request["id"], "--for", "always")
        assert roles.operate("approve", "--allow", request["id"], "--for", "session").returncode == 0
        assert asked.result() == 200
    assert always.returncode == 1 and "changes only with `deploy`" in always.stderr
    assert roles.ask("other") == 200
