"""Runs both Kubernetes forms on a real one-node cluster, inside a QEMU guest.

The Job: the printed steps; an edit, a commit, a fetch and model calls; `hide`, `protect` and the app's policy; the log;
a second Job from Helm that fails with the app's status. The roles, installed by Helm: the same work; every edge; the
limits; new certificates and a new secret between calls; a restart of kms; the signed logs.

Debian and conda-forge have no network plugin, so the NetworkPolicies become nftables rules on the node. The volumes are
local and belong to root. It takes about ten minutes under emulation on two cores, and uses KVM where that is offered.
"""

import copy
import json
import platform
import re
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import Cluster, eventually, save_images
from deployment import AGENT, AWKWARD, OUTSIDE, World, deploy, job_flags, play_round
from harness import BUILD, ROLES, Machine, fake_secret, free_port
from provider import tool

pytestmark = [
    pytest.mark.slow,
    pytest.mark.root_only,
    pytest.mark.unsanitized,  # too slow under emulation
    pytest.mark.timeout(3600),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the guest is an x86-64 machine"),
]
TOOL_AGENT = ["python3", "-c", AGENT.with_name("tool_agent.py").read_text()]
HIDDEN = fake_secret("hidden", 20)
LIMITS = ["--memory=512", "--processes=100"]
DIAL = "import socket, sys; socket.create_connection((sys.argv[1], int(sys.argv[2])), 10)"
FORK = """
import os, time
for count in range(400):
    try:
        os.fork() or (os.closerange(0, 3), time.sleep(20), os._exit(0))
    except BlockingIOError:
        break
print(count)
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("cluster")) as shared:
        yield shared


@pytest.fixture(scope="module")
def world(machine):
    """Its web host also serves a repository, to whoever has the token."""
    made = World(machine)
    made.manifest["components"]["fs"]["mount"] = "bind"
    (machine.workspace / "notes.txt").write_text("first\n")
    (machine.workspace / "private.txt").write_text(HIDDEN)
    commit = "git -c user.name=T -c user.email=t@a.test commit -qm"
    steps = f"git init -qb main; git add .; {commit} First; git branch next; {commit} Second --allow-empty"
    machine.run(["sh", "-ec", f"{steps}; git update-server-info"], check=True)

    made.secrets["next"] = fake_secret("t", 30)

    def serve(exchange):
        file = machine.workspace / ".git" / exchange.target.split("?")[0].removeprefix("/project.git/")
        if exchange.headers["X-Token"] not in (made.secrets["token"], made.secrets["next"]):
            exchange.reply(status=403)
        elif exchange.target == "/":
            exchange.reply("The page.")
        else:
            exchange.reply(*([file.read_bytes()] if file.is_file() else [b"", 404]))

    made.origin.default = serve
    return made


@pytest.fixture(scope="module")
def cluster(machine, world):
    (machine.folder / "builder").mkdir()
    with Machine(machine.folder / "builder") as builder:
        save_images(builder, machine.folder / "images")
    booted = Cluster(machine)
    booted.boot(machine.folder / "images")
    secrets = [f"--from-literal={name}={value}" for name, value in world.secrets.items()]
    booted.kubectl("create", "secret", "generic", "demo-secrets", *secrets)
    return booted


def results_of(world, *calls):
    """Has the model make these tool calls, and returns a function that gives what it was last told of each."""
    world.provider.script = [*calls, "All done."]

    def results():
        told = [message["content"] for message in world.provider.requests[-1].json()["messages"][2::2]]
        return [content[0]["content"] for content in told]

    return results


def bash(command):
    return tool("Bash", command=command)


@pytest.fixture(scope="class")
def roles(machine, world, cluster):
    """The roles as Deployments, installed by helm. Gives the output folder."""
    out = deploy(machine, world.manifest, "kubernetes", *LIMITS)
    cluster.kubectl("apply", "--server-side", "--filename", out / "identity.yaml")
    cluster.run("helm", "install", "roles", out / "chart")
    cluster.wait_for_pods(lambda pods: [is_ready(pod) for pod in pods] == [True] * 6)
    yield out
    cluster.run("helm", "uninstall", "roles")


def is_ready(pod):
    return any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", []))


def in_pod(role, *argv):
    return ["exec", "--stdin", f"deployment/demo-{role}", f"--container={role}", "--", *argv]


@pytest.fixture
def agent(world, cluster, roles):
    world.provider.script = ["The model's answer."]
    return cluster.spawn(*in_pod("app", "python3", "-c", AGENT.read_text(), world.url))


class TestRoles:
    def test_a_session_edits_commits_fetches_and_calls_the_model(self, world, cluster, roles):
        url = world.origin.url("/project.git")
        results = results_of(
            world,
            bash(f"git clone -q --branch next {url} . && git log --format=%s"),
            tool("Write", path="notes.txt", text="edited\n"),
            bash("git -c user.name=A -c user.email=a@a.test commit -qam Edit && git log -1 --format=%s --name-only"),
            bash(f"git fetch -q {url} main && git log -1 --format=%s FETCH_HEAD"),
            bash(
                "mkdir -p a/b ~/c /tmp/d && cp -a a /tmp/d ~/c && cp -a ~/c /tmp/d a && cp -a . /tmp/e && echo copied"
            ),
        )
        assert cluster.kubectl(*in_pod("app", *TOOL_AGENT, "0"), input="Edit the notes.").stdout == "All done.\n"
        assert results() == ["First\n", "7", "Edit\n\nnotes.txt\n", "Second\n", "copied\n"]
        # The volumes themselves are as they are in a cloud.
        assert "root 2775" in cluster.shell("stat -c '%U %a' /volumes/*/sharness-1/..")

    def test_every_edge_works_and_no_other_way_is_open(self, world, cluster, agent):
        assert play_round(agent) == {}
        kms = cluster.kubectl("get", "service/demo-kms", "--output=jsonpath={.spec.clusterIP}").stdout

        def dials(role, host, port):
            return cluster.kubectl(*in_pod(role, "python3", "-c", DIAL, host, str(port)), check=False).returncode == 0

        assert dials("llm", kms, 7400) and not dials("app", kms, 7400)
        assert dials("net", OUTSIDE, world.origin.port) and not dials("net", OUTSIDE, world.provider.port)
        assert not dials("app", OUTSIDE, world.origin.port) and not dials("bash", OUTSIDE, world.origin.port)

    def test_new_certificates_and_a_new_secret_fail_no_call(self, machine, world, cluster, roles, agent):
        def logs():
            flags = ["--selector=app.kubernetes.io/instance=demo", "--all-containers", "--tail=-1", "--prefix"]
            return cluster.kubectl("logs", *flags, "--max-log-requests=20").stdout

        identity = ["--identity", roles / "private/identity"]
        renewal = ["pki", "init", "--manifest", machine.save(world.manifest)[0], "--dir", identity[1]]
        assert play_round(agent) == {} and machine.cli(*renewal).returncode == 0
        deploy(machine, world.manifest, "kubernetes", *LIMITS)
        cluster.kubectl("apply", "--server-side", "--filename", roles / "identity.yaml")
        cluster.kubectl(
            "patch", "secret/demo-secrets", "-p", json.dumps({"stringData": {"token": world.secrets["next"]}})
        )

        def all_have_reloaded():
            assert play_round(agent) == {}
            if world.origin.requests[-1].headers["X-Token"] != world.secrets["next"]:
                return False
            signers = set(re.findall(r'"role":"(\w+)".*"cert":"(\w+)"', logs()))
            return len(signers) == 2 * len(["app", *ROLES])

        eventually(all_have_reloaded)
        assert play_round(agent) == {}
        verdict = json.loads(machine.cli("audit", "verify", "--json", *identity, "-", input=logs()).stdout)
        assert verdict["state"] == "cut-short" and {run["role"] for run in verdict["runs"]} == {"app", *ROLES}

    def test_calls_wait_out_a_restart_of_kms_which_keeps_its_counts(self, cluster, agent):
        def uses():
            return int(cluster.shell("cat /volumes/*/uses-model-key").split()[-1])

        assert play_round(agent) == {}
        before, old = uses(), {pod["metadata"]["uid"] for pod in cluster.items("pods")}
        cluster.kubectl("delete", "pod", "--selector=app.kubernetes.io/component=kms", "--wait=false")
        cluster.wait_for_pods(lambda pods: [pod for pod in pods if pod["metadata"]["uid"] not in old])
        with ThreadPoolExecutor() as pool:
            played = pool.submit(play_round, agent)
            cluster.wait_for_pods(lambda _: played.done())
        assert played.result() == {} and uses() == before + 1

    def test_check_edges_passes(self, machine, world, cluster, roles):
        flags = ["--manifest", machine.save(world.manifest)[0], "--identity", roles / "private/identity", "--json"]
        for role in ROLES:
            port = free_port()
            forward = cluster.spawn("port-forward", f"deployment/demo-{role}", f"{port}:7400")
            assert forward.stdout.readline().startswith("Forwarding")
            flags.append(f"--peer={role}=tcp:127.0.0.1:{port}")
        checked = machine.run([BUILD / "sharness-check-edges", *flags], timeout=900)
        checks = json.loads(checked.stdout)["checks"]
        assert checked.returncode == 0, [each for each in checks if each["ok"] is False]
        assert {each["saw"] for each in checks if each["ok"]} == {"accepted", "refused"}

    def test_the_limits_hold(self, world, cluster, roles):
        assert cluster.kubectl(*in_pod("bash", "cat", "/sys/fs/cgroup/memory.max")).stdout == f"{512 << 20}\n"
        results = results_of(world, bash(f"python3 -c {shlex.quote(FORK)}"))
        cluster.kubectl(*in_pod("app", *TOOL_AGENT, "0"), input="Fork.")
        assert 50 < int(results()[0]) < 100


def run_job(cluster, name):
    """Returns the session's exit status, and the folder with what it left."""
    (pod,) = cluster.wait_for_pods(
        lambda pods: [
            pod
            for pod in pods
            if pod["metadata"]["labels"].get("job-name") == name and pod["status"]["phase"] in ("Succeeded", "Failed")
        ]
    )
    states = {each["name"]: each["state"] for each in pod["status"]["containerStatuses"]}
    print(cluster.kubectl("logs", f"job/{name}", "--all-containers", "--ignore-errors", check=False).stdout)
    assert "terminated" in states["session"], pod["status"]
    return states["session"]["terminated"]["exitCode"]


@pytest.fixture(scope="module")
def repository(world, cluster):
    config = f"[http]\nsslCAInfo=/etc/sharness-ai/git/ca.pem\nextraHeader=X-Token: {world.secrets['token']}"
    files = [f"--from-literal=config={config}", f"--from-file={world.origin.ca_file}"]
    cluster.kubectl("create", "secret", "generic", "demo-git", *files)
    return f"https://{OUTSIDE}:{world.origin.port}/project.git"


def test_a_job_holds_a_sessions_rules_and_leaves_its_changes_and_its_log(machine, world, cluster, repository):
    dial = f"python3 -c '{DIAL}' {OUTSIDE} {world.origin.port} 2>&1 | tail -n 1"
    results = results_of(
        world,
        tool("Read", path="notes.txt"),
        tool("Write", path="notes.txt", text="edited\n"),
        bash("git commit -qam Edit && git log --format=%s"),
        bash(f"git fetch -q {world.origin.url('/project.git')} main && git log -1 --format=%s FETCH_HEAD"),
        bash("mkdir -p a/b && cp -a a /tmp && cp -a /tmp/a ~ && echo copied"),
        tool("Read", path="private.txt"),
        bash("cat private.txt"),
        bash("echo '{}' >.mcp.json"),
        tool("Read", path="/run/config/sharness-ai/audit.key"),
        tool("Write", path="/results/audit.jsonl", text=""),
        bash(dial),
    )
    manifest = copy.deepcopy(world.manifest)
    manifest["components"]["fs"]["hide"].append("private.txt")
    out, path = machine.folder / "job", machine.save(manifest)[0]
    flags = ["--manifest", path, "--to=kubernetes-job", "--out", out, "--name=demo", "--job=one", "--branch=next"]
    written = machine.cli("deploy", *flags, *job_flags(*TOOL_AGENT, "0", repository=repository, task=AWKWARD))
    # The steps that it prints, as they stand, but for the Secret that is there.
    _, apply, *collect = re.findall(r"^  (.*)", written.stderr, re.MULTILINE)
    cluster.run("sh", "-c", apply)
    assert run_job(cluster, "one") == 0
    assert world.provider.requests[-1].json()["messages"][0]["content"] == AWKWARD
    assert results()[:5] == ["first\n", "7", "Edit\nFirst\n", "Second\n", "copied\n"]
    causes = ["denied", "denied", "is held", "No such file", "Read-only", "unreachable"]
    assert all(cause in result for cause, result in zip(causes, results()[5:], strict=True)), results()
    assert not world.provider.saw(HIDDEN)

    left = machine.folder / "left"
    left.mkdir()
    printed = cluster.run("bash", "-eo", "pipefail", "-c", "\n".join(collect), cwd=left).stdout
    assert "finished" in printed and 'persistentvolumeclaim "one" deleted' in printed
    assert machine.run(["git", "-C", left / "work", "log", "--format=%s"]).stdout == "Edit\nFirst\n"
    assert (left / "status").read_text() == "0\n" and "+edited" in (left / "changes.txt").read_text()
    changes = {each["path"]: each["state"] for each in json.loads((left / "changes.json").read_text())["changes"]}
    assert changes == {"notes.txt": "done", ".git/refs/heads/next": "done", ".mcp.json": "held"}
    assert not (left / "work/.mcp.json").exists()
    lines = list(map(json.loads, (left / "audit.jsonl").read_text().splitlines()))
    assert {line["event"] for line in lines} >= {"command", "request", "model", "unwrap"}


def test_a_job_from_helm_ends_with_the_apps_status_and_its_memory_is_within_its_request(
    machine, world, cluster, repository
):
    has_measured = threading.Event()
    results_of(world, bash("git log --format=%s"), lambda _: has_measured.wait(900) and "Giving up.")
    world.provider.requests.clear()
    out = deploy(machine, world.manifest, "kubernetes-job", *job_flags(*TOOL_AGENT, "7"))
    cluster.kubectl("apply", "--server-side", "--filename", out / "identity.yaml")
    (machine.workspace / "task").write_text(AWKWARD)
    cluster.run("helm", "install", "two", out / "chart", f"--set=repository={repository}", "--set-file=task=task")

    pods = cluster.wait_for_pods(lambda pods: len(world.provider.requests) == 2 and pods)
    (pod,) = [each for each in pods if each["metadata"]["labels"].get("job-name") == "two"]
    counters = cluster.shell(f"cd /sys/fs/cgroup/kubepods/*/pod{pod['metadata']['uid']}; cat memory.stat memory.peak")
    has_measured.set()
    *pairs, peak = counters.splitlines()
    mib = {name: int(number) / 2**20 for name, number in map(str.split, [*pairs, f"peak {peak}"])}
    print(
        "The pod's memory in MiB:", {name: round(mib[name], 1) for name in ("anon", "kernel", "shmem", "file", "peak")}
    )
    assert pod["spec"]["containers"][0]["resources"]["requests"]["memory"] == "256Mi" and 10 < mib["peak"] < 256

    assert run_job(cluster, "two") == 7
    messages = world.provider.requests[-1].json()["messages"]
    assert (messages[0]["content"], messages[2]["content"][0]["content"]) == (AWKWARD, "Second\nFirst\n")
    cluster.kubectl("wait", "--for=condition=failed", "--timeout=5m", "job/two")
    assert len(cluster.items("pods", "--selector=job-name=two")) == 1
