"""The roles' metrics and the shipped alert rules, as Prometheus's own promtool judges them."""

import re
import socket
import time
import urllib.error
import urllib.request

import pytest
from harness import BUILD, SOURCE, TOOLS, free_port, wait_until
from llm_rig import Gateway, question
from net_http2 import GrpcHost
from net_rig import Rig
from origin import Origin
from roles import Roles
from shell_rig import shell_manifest

pytestmark = pytest.mark.once
ALERTS = SOURCE / "packaging/prometheus/alerts.yaml"


def promtool(machine, *arguments, **options):
    ran = machine.run([TOOLS / "promtool", *arguments], **options)
    return ran.returncode, ran.stdout + ran.stderr


class Metrics:
    def __init__(self, text):
        self.text = text
        self.series = dict(line.split() for line in text.splitlines() if not line.startswith("#"))

    def __call__(self, name, **labels):
        """The sum of the series that have those labels."""
        wanted = [f"sharness_{name}{{", *(f'{label}="{value}"' for label, value in labels.items())]
        return sum(float(value) for series, value in self.series.items() if all(part in series for part in wanted))

    def errors(self, upstream):
        reasons = ("unreachable", "cut", "429", "5xx")
        return [self("upstream_errors_total", upstream=upstream, reason=reason) for reason in reasons]

    def checked(self, machine):
        assert promtool(machine, "check", "metrics", input=self.text) == (0, "")
        return self


def metrics_of(roles, role):
    return Metrics(roles.call("launcher", role, "GET", "/v0/metrics").body.decode())


class Bridge:
    def __init__(self, roles, *flags):
        self.health = free_port()
        roles.start("app", "--health", f"tcp:127.0.0.1:{self.health}", "--wait", "0", *flags)

    def metrics(self):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.health}/metrics") as reply:
            return Metrics(reply.read().decode())


def test_llm_counts_each_way_in_which_a_provider_fails(machine):
    gateway = Gateway(machine)
    assert gateway.post(question()).status == 200
    assert gateway.post(question(model="another")).status == 403
    assert metrics_of(gateway.roles, "llm").errors("outside") == [0, 0, 0, 0]

    def slowly(_, wire):
        time.sleep(0.3)
        wire.whole(429, {})

    def cut(_, wire):
        wire.head(200, {"Content-Type": "application/json", "Content-Length": 99})
        wire.drop()

    faults = [slowly, cut, *[lambda _, wire: wire.whole(529, {})] * 3, *[lambda _, wire: wire.drop()] * 2]
    for count, gateway.provider.respond in enumerate(faults, 2):
        gateway.open(question())
        wait_until(lambda n=count: len(gateway.roles.audit("llm", "model")) > n)
    llm = metrics_of(gateway.roles, "llm").checked(machine)
    assert llm.errors("outside") == [2, 1, 1, 3] and llm.errors("kms") == [0, 0, 0, 0]
    assert llm("upstream_duration_seconds_count", upstream="outside") == 8
    assert llm("upstream_duration_seconds_bucket", upstream="outside", le="300") == 8
    assert llm("upstream_duration_seconds_bucket", upstream="outside", le="0.25") < 8
    assert 0.299 <= llm("upstream_duration_seconds_sum", upstream="outside") < 300
    assert llm("upstream_duration_seconds_count", upstream="kms") >= 1
    assert llm("reply_duration_seconds_count", code="4xx") == 2
    assert llm("reply_duration_seconds_bucket", code="4xx", le="0.25") < 2
    assert llm("tokens_total") >= 100 and "sharness_secrets_filtered_total" in llm.text
    assert metrics_of(gateway.roles, "kms").checked(machine)("reply_duration_seconds_count", code="2xx") >= 1

    # The rules name only what a role really has.
    assert set(re.findall(r"sharness_\w+", ALERTS.read_text())) <= set(re.findall(r"sharness_\w+", llm.text))
    assert promtool(machine, "check", "metrics", input=llm.text.replace(" 8\n", " eight\n"))[0] != 0


def test_net_counts_each_request_once_and_no_refusal(machine):
    origin, grpc = machine.enter_context(Origin(machine.folder)), GrpcHost(machine, True)
    origin.routes["/broken"] = lambda exchange: exchange.reply(status=503)
    closed = free_port()
    rows = [origin.row(), origin.row() | {"port": closed}, grpc.row(), {"host": "localhost", "port": origin.port}]
    rig = Rig(machine, origin, rows)
    for url, status in [
        (origin.url("/"), "200"),
        (origin.url("/broken"), "503"),
        (f"https://origin.test:{closed}/", "502"),
        (f"https://localhost:{origin.port}/", "403"),
    ]:
        assert rig.curl("--noproxy", "", "-o", "/dev/null", "-w", "%{http_code}", url).stdout == status
    assert next(grpc.channel(rig).stream_stream("/test.Echo/Chat")(iter([]), timeout=60)) == b"hello"
    net = metrics_of(rig.roles, "net").checked(machine)
    assert net.errors("outside") == [1, 0, 0, 1] and net("upstream_duration_seconds_count") == 4
    assert "origin.test" not in net.text


def test_the_bridge_counts_its_callees_and_bash_its_commands(machine):
    roles, port = Roles(machine, shell_manifest(machine, roles=("bash", "fs")), tcp=True), free_port()
    roles.start("fs")
    roles.start("bash", "--state", machine.state)
    shell = f"unix:{machine.folder}/shell"
    places = [f"shell={shell}", f"fs=tcp:127.0.0.1:{port}", f"bash=tcp:127.0.0.1:{free_port()}"]
    bridge = Bridge(roles, *(f"--listen={place}" for place in places))

    def hello():
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/v0/hello").status
        except urllib.error.HTTPError as refusal:
            return refusal.code

    def command(text):
        return machine.spawn([BUILD / "sharness-bash", "-c", text], {"SHARNESS_AI_SHELL_SOCKET": shell})

    assert hello() == 200 and command("sleep 0.3").wait(30) == 0
    assert bridge.metrics().errors("fs") == bridge.metrics().errors("bash") == [0, 0, 0, 0]
    bash = metrics_of(roles, "bash").checked(machine)
    assert (bash("command_duration_seconds_count"), bash("command_duration_seconds_bucket", le="0.25")) == (1, 0)
    metrics_of(roles, "fs").checked(machine)

    running = command("echo begun; sleep 60")
    machine.enter_context(socket.create_connection(("127.0.0.1", port)))
    assert running.stdout.readline() == "begun\n"
    wait_until(lambda: bridge.metrics()("upstream_duration_seconds_count", upstream="fs") == 2)
    for role in ("fs", "bash"):
        roles.processes[role].kill()
    wait_until(lambda: bridge.metrics()("upstream_errors_total", reason="cut") == 2)
    assert hello() == 502
    seen = bridge.metrics().checked(machine)
    assert (seen.errors("fs"), seen.errors("bash")) == ([1, 1, 0, 0], [0, 1, 0, 0])
    assert "reply_duration" not in seen.text


def test_the_alert_rules_pass_their_tests(machine):
    tests = SOURCE / "tests/data/alerts_test.yaml"
    assert set(re.findall(r"alert: (\w+)", ALERTS.read_text())) == set(
        re.findall(r"alertname: (\w+)", tests.read_text())
    )
    for arguments in (["check", "rules", "--lint-fatal", ALERTS], ["test", "rules", tests]):
        status, said = promtool(machine, *arguments)
        assert status == 0 and "SUCCESS" in said, said
