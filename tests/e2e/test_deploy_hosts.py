"""A whole session with each role on a host of its own: network namespaces on a bridge."""

import json
import os
import signal
from pathlib import Path

import pytest
from deployment import AGENT, World, compose_services, deploy, ip, play_round
from harness import BUILD, ROLES, descendants, wait_until
from role_logs import verify
from roles import Roles

pytestmark = pytest.mark.root_only

BROKEN_WITHOUT = {
    "kms": {"llm", "net", "bash-net"},
    "net": {"net", "bash-net"},
    "fs": {"fs", "bash-workspace"},
    "bash": {"bash", "bash-workspace", "bash-net"},
    "llm": {"llm"},
    "app": {"fs", "llm", "net", "bash", "bash-workspace", "bash-net"},
}


class Hosts(Roles):
    def __init__(self, machine, world):
        super().__init__(machine, world.manifest)
        self.world, self.entrances, self.tmp = world, {}, machine.folder / "tmp"
        self.tmp.mkdir()
        ip("link add switch type bridge", "address add 198.51.100.1/24 dev switch", "link set switch up")
        for number, role in enumerate([*ROLES, "app"], 2):
            holder = machine.spawn(["unshare", "--net", "sh", "-c", "echo; exec cat"])
            holder.stdout.readline()
            self.entrances[role] = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
            self.addresses[role] = f"tcp:198.51.100.{number}:7400"
            ip(f"link add to-{role} type veth peer eth0 netns {holder.pid}", f"link set to-{role} master switch up")
            address = f"address add 198.51.100.{number}/24 dev eth0"
            route = "route add default via 198.51.100.1"
            ip("link set lo up", address, "link set eth0 up", route, wrapper=self.entrances[role])

    def boot(self, role, wait=0):
        flags = ["--tmp", self.tmp, "--state", self.machine.state] if role == "bash" else []
        flags.append(f"--wait={wait}")
        self.start(role, *flags, secrets=self.world.secrets if role == "kms" else None, wrapper=self.entrances[role])

    def kill(self, role):
        """SIGKILL for the process that a supervisor knows. Nothing of the role may outlive it."""
        process = self.processes[role]
        others = descendants(process.pid)
        process.send_signal(signal.SIGKILL)
        process.wait()
        wait_until(lambda: not any(os.path.exists(f"/proc/{pid}/fd/0") for pid in others))

    def start_agent(self):
        """With the variables that `deploy` gives the app's container."""
        variables = compose_services(deploy(self.machine, self.manifest, "compose"))["app"]["environment"]
        variables |= {"SHELL": str(BUILD / "sharness-bash"), "SSL_CERT_FILE": str(self.identity / "intercept.pem")}
        argv = [*self.entrances["app"], "/usr/bin/python3", AGENT, self.world.url]
        return self.machine.spawn(argv, env=variables | {"SHARED_TMP": str(self.tmp)})


@pytest.fixture
def hosts(machine):
    started = Hosts(machine, World(machine))
    for role in [*ROLES, "app"]:
        started.boot(role)
    return started


def test_a_session_outlives_the_death_of_each_role(hosts):
    agent = hosts.start_agent()
    assert play_round(agent) == {}
    for role, broken in BROKEN_WITHOUT.items():
        hosts.kill(role)
        failed = play_round(agent)
        assert set(failed) == broken, (role, failed)
        hosts.boot(role)
        assert play_round(agent) == {}, role
    assert hosts.world.provider.rejections == []
    assert len({Path(f"/proc/{process.pid}/ns/net").readlink() for process in hosts.processes.values()}) == 6
    written = json.dumps([hosts.audit(role) for role in ROLES])
    assert "origin.test" in written and not any(secret in written for secret in hosts.world.secrets.values())
    assert [hosts.stop(role) for role in ["app", *ROLES]] == [0] * 6
    log = "".join(path.read_text() for path in hosts.folder.glob("*.out"))
    verdict = verify(hosts.machine, hosts.identity, log)
    assert verdict["state"] == "finished" and {run["role"] for run in verdict["runs"]} == {"app", *ROLES}


def test_only_the_edges_cross_a_network_that_is_open_to_all(hosts):
    for caller in ["app", *ROLES]:
        for callee in ROLES:
            if [caller, callee] in hosts.manifest["edges"]:
                assert hosts.call(caller, callee, "GET", "/v0/hello").json()["role"] == callee
            else:
                with pytest.raises(OSError):
                    hosts.call(caller, callee, "GET", "/v0/hello")
    peers = [f"--peer={role}={hosts.address(role)}" for role in ROLES]
    checked = hosts.machine.run(
        [BUILD / "sharness-check-edges", "--manifest", hosts.path, "--identity", hosts.identity, *peers]
    )
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_status_asks_a_deployment_and_names_the_role_that_is_elsewhere(hosts):
    def status(**addresses):
        peers = [f"--peer={role}={addresses.get(role, hosts.address(role))}" for role in ROLES]
        asked = hosts.machine.cli("status", "--manifest", hosts.path, "--identity", hosts.identity, *peers, "--json")
        return asked.returncode, {role["role"]: role["ok"] for role in json.loads(asked.stdout)["sessions"][0]["roles"]}

    assert status() == (0, dict.fromkeys(ROLES, True))
    assert status(llm=hosts.address("net")) == (1, dict.fromkeys(ROLES, True) | {"llm": False})
