"""probe, hello and doctor, on this machine and on ones that lack something."""

import json
import os
import resource
import shutil

import pytest
from harness import BUILD, fake_secret, in_own_namespaces
from policies import NO_USER_NAMESPACES, without_call

CLI = BUILD / "sharness-ai"


def test_probe_reports_the_facts_and_no_proxy_value(machine):
    password = fake_secret("", 20)
    env = {"https_proxy": f"http://me:{password}@proxy.test", "NO_PROXY": password}
    text, report = machine.cli("probe", env=env).stdout, machine.cli("probe", "--json", env=env).stdout
    facts = json.loads(report)
    with open("/proc/self/status") as lines:
        status = dict(line.rstrip("\n").split(":\t", 1) for line in lines)
    assert (facts["uid"], facts["capabilities"]) == (os.geteuid(), status["CapEff"])
    assert facts["no_new_privs"] == (status["NoNewPrivs"] == "1")
    assert facts["namespaces"] and facts["landlock_abi"] >= 2 and "python3" in facts["tools"]
    assert facts["proxy_variables"] == ["NO_PROXY", "https_proxy"] and password not in text + report
    assert text.endswith(f"\n{facts['reading']}\n") and all(key in text for key in facts.keys() - {"reading"})


def test_probe_notices_what_is_missing(machine):
    facts = json.loads(machine.run([*NO_USER_NAMESPACES, CLI, "probe", "--json"]).stdout)
    assert not facts["namespaces"] and "Landlock and seccomp alone" in facts["reading"]
    facts = json.loads(machine.cli("probe", "--json", preexec_fn=without_call("landlock_create_ruleset")).stdout)
    assert (facts["landlock_abi"], facts["seccomp"], facts["no_new_privs"]) == (0, "filtered", True)


@pytest.mark.unsanitized  # ASan's shadow memory does not fit under hello's memory cap
@pytest.mark.parametrize("prefix", [[], NO_USER_NAMESPACES], ids=["namespaces", "no namespaces"])
def test_hello_holds_and_leaves_nothing(machine, prefix):
    result = machine.run([*prefix, CLI, "hello"], env={"TMPDIR": str(machine.workspace)})
    assert result.returncode == 0 and "6 of 6 held" in result.stdout, result.stdout
    assert "Boundary" in result.stdout and "Setting" in result.stdout
    assert ("Landlock and seccomp alone" in result.stdout) == bool(prefix)
    assert os.listdir(machine.workspace) == os.listdir(machine.home) == []


def test_hello_does_not_count_a_sandbox_that_never_started(machine):
    result = machine.cli("hello", "--json", preexec_fn=without_call("landlock_create_ruleset"))
    assert result.returncode == 1 and not any(row["held"] for row in json.loads(result.stdout)["checks"])


@pytest.mark.unsanitized  # as above
def test_hello_does_not_count_a_refusal_whose_control_fails(machine):
    result = machine.cli("hello", "--json", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**26, 2**26)))
    failed = [row for row in json.loads(result.stdout)["checks"] if not row["held"]]
    assert result.returncode == 1 and [row["name"] for row in failed] == ["allocate 128 MiB"]
    assert "the control failed too" in failed[0]["detail"]


def missing(result):
    checks = json.loads(result.stdout)["checks"]
    assert all(row["ok"] or row["remedy"] for row in checks)
    return {row["name"]: row["remedy"] for row in checks if row["required"] and not row["ok"]}


def test_doctor_passes_where_a_session_starts(machine):
    result = machine.cli("doctor")
    assert result.returncode == 0 and result.stdout.endswith("A full session can hold here.\n"), result.stdout
    assert machine.launch(machine.manifest(), "true").returncode == 0


def test_doctor_names_each_gap_and_its_remedy(machine):
    result = machine.run([*NO_USER_NAMESPACES, CLI, "doctor", "--json"])
    assert result.returncode == 1 and "sysctl user.max_user_namespaces" in missing(result)["namespaces"]
    result = machine.cli("doctor", "--json", preexec_fn=without_call("landlock_create_ruleset"))
    assert result.returncode == 1 and "lsm=" in missing(result)["landlock"]
    result = machine.run([shutil.copy(CLI, machine.folder), "doctor", "--json"])
    assert result.returncode == 1 and set(missing(result)) == {"programs"}


def test_doctor_says_that_undo_needs_git(machine):
    assert "ok       git\n" in machine.cli("doctor").stdout
    hide = "for git in /usr/local/bin/git /usr/bin/git; do ! test -e $git || mount --bind /dev/null $git; done"
    result = machine.run([*in_own_namespaces(hide), CLI, "doctor"])
    assert result.returncode == 0 and "limited  git: no session can be undone" in result.stdout, result.stdout


def test_doctor_points_to_the_apparmor_profile(machine):
    """Ubuntu's setting is imitated in a mount namespace. A covered /proc also makes the kernel refuse a fresh one."""
    script = "mount -t tmpfs none $0 && echo 1 >$0/apparmor_restrict_unprivileged_userns && exec $1 doctor --json"
    remedy = missing(machine.run(["unshare", "-Urm", "sh", "-c", script, "/proc/sys/kernel", CLI]))["namespaces"]
    with open(remedy.split("install -m 644 ")[1].split()[0]) as profile:
        assert "userns," in profile.read() and f'+= "{BUILD}"' in remedy
