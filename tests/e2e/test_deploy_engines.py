"""Runs what `deploy` writes: the compose file on podman, and the units on a systemd that is pid 1 of a container."""

import contextlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from deployment import AGENT, OUTSIDE, World, deploy, play_round, slow_tool
from engine import ROLES_IMAGE, Engine
from harness import ROLES, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.root_only, pytest.mark.timeout(1800)]
DIAL = "import socket, sys; socket.create_connection((sys.argv[1], int(sys.argv[2])), 3)"


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    """SHARNESS_TEST_IMAGES names a folder that keeps the images between runs."""
    if "SHARNESS_TEST_IMAGES" in os.environ:
        yield Path(os.environ["SHARNESS_TEST_IMAGES"])
        return
    folder = tmp_path_factory.mktemp("images")
    folder.chmod(0o711)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def world(machine):
    return World(machine)


@pytest.fixture
def engine(machine, world, storage):
    started = Engine(machine, storage)
    started.build_images()
    # What an earlier test left in the shared storage. Containers that others depend on go in the second round.
    for kind in ("container", "container", "volume"):
        started.podman(kind, "rm", "--all", "--force", "--time=0", check=False)
    return started


def test_the_compose_file_runs_a_session(machine, world, engine):
    out = deploy(machine, world.manifest, "compose", "--wait=0", "--subnet=10.77.0.0/24")
    world.give_secrets(out)
    compose = [slow_tool("docker-compose"), "--project-directory", out]
    variables = {"DOCKER_HOST": f"unix://{engine.socket}"}
    assert machine.run([*compose, "config", "--quiet"], variables).returncode == 0
    compose += ["-f", out / "compose.yaml", "-f", out / "podman.yaml"]
    up = machine.spawn([*compose, "up", "--detach", "--pull=never"], variables, stderr=subprocess.STDOUT)

    def is_up():
        # podman leaves health checks to systemd's timers, which are not here.
        engine.run("sh", "-c", "podman ps -q --filter health=starting | xargs -rn1 podman healthcheck run", check=False)
        with contextlib.suppress(subprocess.TimeoutExpired):
            up.wait(1)
        return up.poll() is not None

    wait_until(is_up, 200)
    logs = "".join(
        engine.podman("logs", "--tail=3", f"demo-{role}-1", check=False).stderr for role in [*ROLES, "bridge"]
    )
    assert up.returncode == 0, up.stdout.read()[-300:] + logs

    agent = engine.spawn("exec", "-i", "demo-app-1", "python3", "-c", AGENT.read_text(), world.url)
    assert play_round(agent) == {}
    for role in [*ROLES, "bridge"]:
        engine.podman("kill", f"demo-{role}-1")
        assert play_round(agent) != {}, role
        engine.podman("start", f"demo-{role}-1")
        wait_until(lambda r=role: engine.podman("healthcheck", "run", f"demo-{r}-1", check=False).returncode == 0)
        assert play_round(agent) == {}, role

    def dials(container, host, port):
        return (
            engine.podman("exec", f"demo-{container}-1", "python3", "-c", DIAL, host, str(port), check=False).returncode
            == 0
        )

    assert dials("net", OUTSIDE, world.origin.port) and dials("llm", "kms", 7400)
    assert not dials("app", "kms", 7400)
    assert not any(dials(container, OUTSIDE, world.origin.port) for container in ("app", "bash", "fs", "kms"))
    shown = "{{.HostConfig.Memory}} {{.HostConfig.PidsLimit}}{{range .NetworkSettings.Networks}} {{.IPAddress}}{{end}}"
    assert re.fullmatch(
        rf"{256 << 20} 64( 10\.77\.0\.\d+){{2}}\n", engine.podman("inspect", "-f", shown, "demo-kms-1").stdout
    )
    # The app's own shell is the client.
    assert engine.podman("exec", "demo-app-1", "sh", "-c", "echo $SHARNESS_AI_POLICY_ID").stdout == "develop\n"
    status = machine.run([*compose, "run", "--rm", "--no-TTY", "operator", "status"], variables)
    assert status.returncode == 0 and all(role in status.stdout for role in ROLES), status.stderr


def test_the_installed_package_needs_no_more_than_the_manual_says(engine):
    run = ["run", "--rm", "--network=none", "--cap-drop=all", "--security-opt=no-new-privileges"]
    needs = ["--security-opt=seccomp=unconfined", "--security-opt=unmask=/proc/*"]
    assert "hello from sharness" in engine.podman(*run, *needs, ROLES_IMAGE, "sharness-demo").stdout
    for only in needs:
        assert engine.podman(*run, only, ROLES_IMAGE, "sharness-demo", check=False).returncode == 1


class SystemdHost:
    """A container of the roles' image with a user namespace of its own, so that its systemd changes nothing outside."""

    def __init__(self, engine):
        self.engine = engine
        flags = """--uidmap=0:200000:65536 --gidmap=0:200000:65536 --user=0 --cap-add=all --systemd=always
            --cgroups=enabled --cgroupns=private --pids-limit=0 --security-opt=seccomp=unconfined
            --security-opt=unmask=ALL"""
        engine.podman("run", "--detach", "--name=host", *flags.split(), ROLES_IMAGE, "/lib/systemd/systemd")
        wait_until(lambda: self.succeeds("systemctl is-active multi-user.target"), 100)

    def run(self, script, *arguments, **options):
        return self.engine.podman("exec", "-i", "host", "sh", "-ec", script, "sh", *arguments, **options).stdout

    def succeeds(self, script):
        return self.run(f"({script}) >/dev/null 2>&1 && echo yes || :") == "yes\n"

    def journal(self):
        return self.run("journalctl --no-pager -u 'demo*' | tail -n 60")


def assert_the_app_is_apart(host, world):
    """Each thing is tried from the host, where it works, and from the app's namespace, where it must not."""
    app = host.run("systemctl show -P MainPID demo-app").strip()
    assert host.succeeds(f"test -s /proc/{app}/root/etc/sharness-ai/trust/ca.pem")
    for path in ("/run/demo/kms/socket", "/srv/demo/private/kms/kms.key", "/var/lib/demo/bash"):
        assert host.succeeds(f"test -e {path}") and not host.succeeds(f"test -e /proc/{app}/root{path}")
    dial = f"python3 -c '{DIAL}' {OUTSIDE} {world.origin.port}"
    assert host.succeeds(dial) and not host.succeeds(f"nsenter -t {app} --net {dial}")

    host.run(f"cd \"$(readlink /proc/{app}/cwd)\"; nsenter -t {app} --net sharness-bash -c 'sleep 987 &>/dev/null &'")
    command = wait_until(lambda: host.run("pgrep -xf 'sleep 987' || :").strip())
    as_its_user = f"setpriv $(stat -c '--reuid=%u --regid=%g' /proc/{app}) --clear-groups"
    inside = f"nsenter -t {app} --user $(stat -c '--setuid=%u --setgid=%g' /proc/{app})"
    assert host.succeeds(f"{as_its_user} cat /proc/{command}/environ") and host.succeeds(f"{inside} true")
    assert not host.succeeds(f"{inside} cat /proc/{command}/environ")


@pytest.mark.parametrize("flags", ["", "--workspace '/srv/my project'"])
def test_the_units_run_a_session(machine, world, engine, flags):
    host = SystemdHost(engine)
    for role in ("net", "llm"):
        world.manifest["components"][role]["ca_file"] = "/etc/roots.pem"
    world.manifest["app"]["env"]["set"]["AWKWARD"] = awkward = 'a "b" \\ $HOME %i é\nc'
    host.run("cat >/etc/roots.pem", input=world.origin.ca_file.read_text())
    host.run("cat >/root/manifest.json", input=json.dumps(world.manifest))
    host.run("install -d -o sharness -g sharness '/srv/my project'")
    program = f"import os; assert os.environ['AWKWARD'] == {awkward!r}\n{AGENT.read_text()}"
    write = (
        f'sharness-ai deploy --manifest /root/manifest.json --to systemd --out /srv/demo --name demo {flags} -- "$@"'
    )
    printed = host.run(write + " 2>&1", "python3", "-c", program, world.url)

    # The steps that it prints, as they stand. The agent talks to the test through two named pipes.
    host.run("mkfifo /root/in /root/out; mkdir /etc/systemd/system/demo-app.service.d")
    pipes = "[Service]\nStandardInput=file:/root/in\nStandardOutput=file:/root/out\n"
    host.run("cat >/etc/systemd/system/demo-app.service.d/pipes.conf", input=pipes)
    for step in [line.strip() for line in printed.splitlines() if line.startswith("  ")]:
        host.run("cd /srv/demo; cat >FILE; " + step, input=world.secrets.get(step.rpartition("/")[2], ""))
    assert host.succeeds("for role in kms net fs bash llm bridge; do systemctl is-active demo-$role || exit; done"), (
        host.journal()
    )
    agent = engine.spawn("exec", "-i", "host", "sh", "-c", "cat /root/out & cat >/root/in")
    assert play_round(agent) == {}, host.journal()

    for role in [*ROLES, "bridge"]:
        host.run(f"systemctl kill --kill-whom=main --signal=KILL demo-{role}.service")
        restarted = f"[ $(systemctl show -P NRestarts demo-{role}) = 1 ] && systemctl is-active demo-{role}"
        wait_until(lambda check=restarted: host.succeeds(check), 60)
        assert play_round(agent) == {}, role

    host.run("sharness-ai pki init --manifest /root/manifest.json --dir /srv/demo/private/identity")
    host.run(write, "true")
    for role in [*ROLES, "bridge"]:
        host.run(f"systemctl reload demo-{role}")
        reloaded = f"journalctl -u demo-{role} | grep -q 'reload.,.verdict.:.allow'"
        wait_until(lambda check=reloaded: host.succeeds(check))
        assert play_round(agent) == {}, role
    host.run("test -s /var/lib/demo-llm/tokens")
    assert host.run("curl -s --unix-socket /run/demo/health/llm http://llm/readyz") == "ok\n"
    assert 'upstream="llm"' in host.run("curl -s --unix-socket /run/demo/health/bridge http://bridge/metrics")
    journal = "journalctl " + " ".join(f"-u demo-{role}" for role in [*ROLES, "bridge"])
    verified = host.run(f"{journal} | sharness-ai audit verify --identity /srv/demo/private/identity - --json || :")
    assert json.loads(verified)["state"] == "cut-short" and len(json.loads(verified)["runs"]) == 12, verified

    assert host.run("systemctl show -p MemoryMax -p TasksMax demo-kms") == f"MemoryMax={256 << 20}\nTasksMax=64\n"
    assert_the_app_is_apart(host, world)
    host.run("systemctl stop demo.target")
    wait_until(lambda: not host.succeeds("pgrep -f '^/usr/bin/sharness[.]'"), 60)
    assert "demo" not in host.run("systemctl --failed")
