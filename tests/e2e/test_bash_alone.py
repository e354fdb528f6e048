"""sharness.bash without a session, and the approvals of deployed roles."""

import concurrent.futures
import os

import pytest
from driver import command_line
from harness import BUILD, descendants, wait_until, with_none_of
from kms_client import Kms
from kms_sealed import VECTORS
from roles import Roles
from shell_rig import shell_manifest

# In a user namespace that may hold no other, as a container's seccomp profile has it.
WITHOUT_NAMESPACES = with_none_of("user_namespaces")


def run(roles, command, **more):
    reply = roles.call("app", "bash", "POST", "/v0/run", {"cmd": command} | more)
    assert reply.status == 200, reply.body
    return reply.json()


def test_it_runs_alone_with_covers_and_lasting_homes(machine):
    (machine.workspace / ".env").write_text("hidden")
    (machine.workspace / "plain").write_text("shown")
    roles = Roles(machine, shell_manifest(machine, roles=("bash", "fs")), tcp=True)
    flags = ["--state", machine.state, "--tmp", machine.folder / "tmp"]
    process = roles.start("bash", *flags)
    assert (
        run(roles, "cat plain; grep hidden$ .env; touch made ~/cache /tmp/shared; setsid sleep 4004 &")["stdout"]
        == "shown"
    )
    assert "held" in run(roles, "echo >.envrc")["stderr"] and not (machine.workspace / ".envrc").exists()
    assert (machine.workspace / "made").stat().st_uid == os.geteuid()
    assert (machine.folder / "tmp/shared").exists()
    pids = descendants(process.pid)
    assert roles.stop("bash") == 0
    wait_until(lambda: not any(map(command_line, pids)))
    assert not list(machine.state.glob("sharness-mounts-*"))
    roles.start("bash", *flags)
    assert run(roles, "ls ~")["stdout"] == "cache\n"


def test_the_client_finds_a_restarted_role_through_a_bridge(machine):
    roles = Roles(machine, shell_manifest(machine))
    address = f"unix:{machine.folder}/shell"
    client = {"argv": [BUILD / "sharness-bash", "-c", "whoami"], "env": {"SHARNESS_AI_SHELL_SOCKET": address}}
    outside = machine.run(**client)
    assert outside.returncode == 126 and "only for the app of a session" in outside.stderr
    roles.start("bash", "--state", machine.state)
    roles.start("app", "--listen", f"shell={address}", "--listen", f"bash=unix:{machine.folder}/http", "--wait=0")
    assert machine.run(**client).stdout == "sharness\n"
    assert roles.stop("bash") == 0
    down = machine.run(**client)
    assert down.returncode == 126 and "cannot reach sharness.bash" in down.stderr
    roles.start("bash", "--state", machine.state)
    assert machine.run(**client).stdout == "sharness\n"


def test_without_namespaces_it_refuses_or_says_what_holds(machine):
    (machine.folder / "outside").write_text("private")
    roles = Roles(machine, shell_manifest(machine))
    refused = machine.run([*WITHOUT_NAMESPACES, *roles.command("bash")])
    assert refused.returncode == 126 and "--outer-sandbox" in refused.stderr
    roles.start("bash", "--outer-sandbox", "--state", machine.state, wrapper=WITHOUT_NAMESPACES)
    assert "Landlock and seccomp only, and no network" in roles.errors("bash")
    assert run(roles, "echo made >file; touch ~/cache $TMPDIR/scratch && cat file")["stdout"] == "made\n"
    for script in (f"cat {machine.folder}/outside", f"cat {roles.identity}/bash.key", "kill -0 $PPID"):
        assert run(roles, script)["exit"] == 1
        assert machine.run(["bash", "-c", script]).returncode == 0
    assert run(roles, "setsid sleep 4005 & sleep 60", timeout_s=0.3)["exit"] == 124
    assert not [pid for pid in descendants(roles.processes["bash"].pid) if "sleep" in command_line(pid)]


def test_without_namespaces_covers_cannot_be_held(machine):
    roles = Roles(machine, shell_manifest(machine, roles=("bash", "fs")))
    refused = machine.run([*WITHOUT_NAMESPACES, *roles.command("bash", "--outer-sandbox")])
    assert refused.returncode == 126 and "fs.hide and fs.protect" in refused.stderr


@pytest.mark.once
def test_approve_reaches_deployed_roles(machine):
    roles = Roles(machine, shell_manifest(machine))
    roles.start("bash", "--state", machine.state)
    flags = ["--manifest", roles.path, "--identity", roles.identity, "--peer", f"bash={roles.address('bash')}"]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(run, roles, "echo approved", profile="admin")
        assert machine.cli("approve", *flags, input="yes\r\n").stdout.endswith("allowed\n")
        assert waiting.result()["stdout"] == "approved\n"


@pytest.mark.once
def test_approve_answers_kms_too(machine):
    keys = VECTORS["derivations"][0]
    vaults = {"ab12cd34": {"ops": ["write"], "approve": ["write"]}}
    kms = Kms(machine, {"vaults": vaults}, secrets={"ab12cd34": keys["vault_key"]})
    flags = ["--manifest", kms.path, "--identity", kms.identity, "--peer", f"kms={kms.address('kms')}"]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(kms.value, "net", vault="ab12cd34", op="write")
        shown = machine.cli("approve", *flags, input="y\n").stdout
        assert "from sharness.kms" in shown and "vault    | ab12cd34" in shown
        assert waiting.result() == keys["write_key"]
