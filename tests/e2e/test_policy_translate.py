"""Other enforcers' forms. bubblewrap's is run; the others are parsed as their readers parse them."""

import csv
import json
import socket

import pytest
import yaml
from policies import EXAMPLES, attempt, connect, policy, save

HOSTILE = '/data/it\'s "a", $(touch planted) `x`: #{b} \\ é😀\u2028\u0085'


def translate(machine, rules, target):
    result = machine.cli("policy", "translate", save(machine, rules), "--to", target, "--workspace", machine.workspace)
    assert result.returncode == 0 and f"not enforced by {target}: files.exec" in result.stderr
    return result


def as_script(machine, form):
    script = machine.folder / "form.sh"
    script.write_text(form)
    return ["sh", script]


def test_the_bwrap_form_confines_for_real(machine):
    odd = machine.workspace / HOSTILE.removeprefix("/data/")
    odd.mkdir()
    (odd / "inner").mkdir()
    (machine.home / "note").write_text("")
    rules = policy(read=["/work", "/missing", f"/work/{odd.name}/inner"], write=[f"/work/{odd.name}"])
    prefix = as_script(machine, translate(machine, rules, "bwrap").stdout)
    with socket.create_server(("127.0.0.1", 0)) as host:
        statements = [
            f"open({str(odd / 'inner/new')!r}, 'w')",
            "open('new', 'w')",
            f"open('{machine.home}/note')",
            connect(host),
        ]
        assert attempt(machine, None, *statements, prefix=prefix) == ["ok", "EROFS", "ENOENT", "ECONNREFUSED"]
        assert attempt(machine, None, *statements) == ["ok"] * 4
    digest = machine.cli("policy", "hash", save(machine, rules)).stdout
    shown = machine.run([*prefix, "sh", "-c", "cd /work && ! touch /new && printenv SHARNESS_AI_POLICY_HASH"])
    assert shown.stdout == digest and not (machine.workspace / "planted").exists()


def test_the_bwrap_form_of_a_granted_root_runs(machine):
    prefix = as_script(machine, translate(machine, policy(read=["/"], write=["/work"]), "bwrap").stdout)
    results = attempt(machine, None, "open('new', 'w')", f"open('{machine.home}/new', 'w')", prefix=prefix)
    assert results == ["ok", "EROFS"]


@pytest.mark.once
def test_what_is_not_enforced_is_said_only_when_the_policy_asks_for_it(machine):
    said = translate(machine, EXAMPLES / "p1-agent-session.json", "bwrap").stderr
    quiet = translate(machine, EXAMPLES / "deny-all-example.json", "bwrap").stderr
    assert all(rule in said and rule not in quiet for rule in ("connect_tcp_ports", "max_memory_mb", "max_pids"))
    assert machine.cli("policy", "translate", EXAMPLES / "p4-sgit.json", "--to", "jail").returncode == 2


@pytest.mark.once
def test_the_docker_form_keeps_paths_as_data(machine):
    recorder = machine.folder / "docker"
    recorder.write_text("#!/bin/sh\nprintf '%s\\0' \"$@\"\n")
    recorder.chmod(0o755)
    rules = policy(read=["/work"], write=[HOSTILE], max_memory_mb=64, max_pids=0)
    script = as_script(machine, translate(machine, rules, "docker").stdout)
    words = machine.run([*script, "image", "a b"], env={"PATH": f"{machine.folder}:/usr/bin"}).stdout.split("\0")[:-1]
    mounts = [next(csv.reader([words[index + 1]])) for index, word in enumerate(words) if word == "--mount"]
    assert mounts == [
        ["type=bind", f"source={HOSTILE}", f"target={HOSTILE}"],
        ["type=bind", f"source={machine.workspace}", "target=/work", "readonly"],
    ]
    assert [words[words.index(flag) + 1] for flag in ("--network", "--memory", "--pids-limit")] == ["none", "64m", "1"]
    assert words[-2:] == ["image", "a b"] and not (machine.workspace / "planted").exists()


@pytest.mark.once
def test_the_kubernetes_form_keeps_paths_as_data(machine):
    rules = policy(read=["/work"], write=[HOSTILE], ports=[443], max_memory_mb=64) | {"id": "$(HOME): x"}
    network, pod = yaml.safe_load_all(translate(machine, rules, "kubernetes").stdout)
    container = pod["spec"]["containers"][0]
    assert [(row["mountPath"], row["readOnly"]) for row in container["volumeMounts"]] == [
        (HOSTILE, False),
        ("/work", True),
    ]
    assert [row["hostPath"]["path"] for row in pod["spec"]["volumes"]] == [HOSTILE, str(machine.workspace)]
    assert container["env"][1]["value"] == "$$(HOME): x" and container["resources"] == {"limits": {"memory": "64Mi"}}
    assert network["spec"]["podSelector"]["matchLabels"] == pod["metadata"]["labels"]
    assert network["spec"]["egress"] == [{"ports": [{"protocol": "UDP", "port": 53}, {"protocol": "TCP", "port": 443}]}]
    offline, _ = yaml.safe_load_all(translate(machine, policy(), "kubernetes").stdout)
    assert "egress" not in offline["spec"] and "Egress" in offline["spec"]["policyTypes"]


@pytest.mark.once
def test_the_claude_code_form_never_turns_a_path_into_a_pattern(machine):
    result = translate(machine, policy(write=[HOSTILE, "/work", "/home/*"]), "claude-code")
    sandbox = json.loads(result.stdout)["sandbox"]
    assert sandbox["filesystem"]["allowWrite"] == [HOSTILE, str(machine.workspace)]
    assert sandbox["enabled"] and not sandbox["allowUnsandboxedCommands"]
    assert "/home/* would be read as a pattern" in result.stderr
