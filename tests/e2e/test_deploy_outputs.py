"""What `deploy` writes. test_deploy_engines.py gives the same files to the programs that they are for."""

import base64
import ipaddress
import json
import os
import re
import stat

import pytest
import yaml
from deployment import AWKWARD, compose_services, deploy, job_flags, kubernetes_objects, pod_specs, start_job_script
from harness import ROLES, free_port, in_own_namespaces
from origin import Origin
from roles import EDGES, hash_of, manifest_of

pytestmark = pytest.mark.once
TARGETS = ["systemd", "compose", "kubernetes"]


@pytest.fixture
def manifest(machine):
    made = machine.manifest("--mount", "bind")
    made["components"]["net"]["hosts"] = [{"host": "a.test"}, {"host": "b.test", "port": 8443}]
    return made


def edge_sets(manifest):
    """The whole manifest, one with edges taken out, one with few roles, and one with none."""
    fewer = [list(edge) for edge in EDGES if edge not in [("app", "net"), ("app", "fs")]]
    return [manifest, manifest | {"edges": fewer}, manifest_of(fs={}), manifest_of()]


def test_network_policies_are_the_edges_in_both_directions(machine, manifest):
    for each in edge_sets(manifest):
        objects = kubernetes_objects(deploy(machine, each, "kubernetes"))
        seen = {"ingress": set(), "egress": set()}
        for role in ["app", *each["components"]]:
            policy = objects["NetworkPolicy", f"demo-{role}"]["spec"]
            labels = objects["Deployment", f"demo-{role}"]["spec"]["template"]["metadata"]["labels"]
            assert policy["podSelector"]["matchLabels"].items() <= labels.items()
            assert policy["policyTypes"] == ["Ingress", "Egress"]
            for direction, side in [("ingress", "from"), ("egress", "to")]:
                for rule in policy[direction]:
                    selector = rule.get(side, [{}])[0].get("podSelector")
                    if selector:
                        other = selector["matchLabels"]["app.kubernetes.io/component"]
                        seen[direction].add((other, role) if direction == "ingress" else (role, other))
                    else:
                        assert role in ("net", "llm") if direction == "egress" else rule["ports"] == [{"port": 7401}]
        assert seen["ingress"] == seen["egress"] == set(map(tuple, each["edges"]))


def test_the_way_out_is_as_wide_as_the_host_rows(machine, manifest):
    def outside_ports():
        rules = kubernetes_objects(deploy(machine, manifest, "kubernetes"))["NetworkPolicy", "demo-net"]["spec"][
            "egress"
        ]
        return [[port["port"] for port in rule["ports"]] for rule in rules[1:]]

    assert outside_ports() == [[53, 53], [443, 8443]]
    manifest["components"]["net"]["hosts"] = []
    assert outside_ports() == []
    assert "net-outside" not in compose_services(deploy(machine, manifest, "compose"))["net"]["networks"]


def test_each_key_is_in_one_secret_that_one_container_mounts(machine, manifest):
    out = deploy(machine, manifest, "kubernetes")
    objects = kubernetes_objects(out)
    for role in ["app", *ROLES]:
        files = objects["Secret", f"demo-{role}-identity"]["data"]
        assert {name for name in files if name.endswith(".key")} - {"filter.key"} == (
            {"net.key", "intercept.key"} if role == "net" else {f"{role}.key"}
        )
        assert base64.b64decode(files[f"{role}.key"]) == (out / f"private/identity/{role}.key").read_bytes()
        pod = objects["Deployment", f"demo-{role}"]["spec"]["template"]["spec"]
        secrets = {volume["secret"]["secretName"] for volume in pod["volumes"] if "secret" in volume}
        assert secrets == {f"demo-{role}-identity"} | ({"demo-secrets"} if role == "kms" else set())
        containers = pod["containers"] + pod.get("initContainers", [])
        holders = [each["name"] for each in containers if any(m["name"] == "identity" for m in each["volumeMounts"])]
        assert holders == ["bridge" if role == "app" else role]
        shared = {
            volume["persistentVolumeClaim"]["claimName"]
            for volume in pod["volumes"]
            if "persistentVolumeClaim" in volume
        }
        assert shared - {f"demo-{role}-state"} == (
            {"demo-work", "demo-tmp"} if role in ("app", "fs", "bash") else set()
        )
    assert hash_of(
        json.loads(base64.b64decode(objects["ConfigMap", "demo-config"]["binaryData"]["manifest.json"]))
    ) == hash_of(manifest)


def test_containers_share_a_network_only_along_an_edge(machine, manifest):
    for each in edge_sets(manifest):
        services = compose_services(deploy(machine, each, "compose"))
        networks = {role: set(services[role]["networks"]) for role in each["components"]}
        networks["app"] = set(services["app-network"].get("networks", []))
        joined = {frozenset((a, b)) for a in networks for b in networks if a != b and networks[a] & networks[b]}
        assert joined == set(map(frozenset, each["edges"]))
        assert all(service["cap_drop"] == ["ALL"] and service["read_only"] for service in services.values())


def test_systemd_finds_no_fault_in_the_units(machine, manifest):
    manifest["app"]["env"]["set"]["AWKWARD"] = AWKWARD
    for each in edge_sets(manifest):
        out = deploy(machine, each, "systemd", "--", "echo", AWKWARD)
        units = sorted(out.glob("demo*"))
        assert len(units) == 2 * len(each["components"]) + 4
        verified = machine.run(["systemd-analyze", "verify", *units])
        assert (verified.returncode, verified.stdout + verified.stderr) == (0, "")
        if each is manifest:
            broken = out / "demo-kms.service"
            broken.write_text(broken.read_text().replace("PrivateNetwork", "PrivateNetwrk"))
            assert "PrivateNetwrk" in machine.run(["systemd-analyze", "verify", *units]).stderr
        for unit in units:
            unit.unlink()


def limits_of(out):
    """The MiB and the processes of each unit or container."""
    if (out / "compose.yaml").exists():
        return {name: (int(s["mem_limit"][:-1]), s["pids_limit"]) for name, s in compose_services(out).items()}
    found = {}
    for unit in out.glob("*.service"):
        numbers = re.search(r"^MemoryMax=(\d+)M\nTasksMax=(\d+)$", unit.read_text(), re.MULTILINE).groups()
        found[unit.stem.removeprefix("demo-")] = tuple(map(int, numbers))
    for pod in pod_specs(kubernetes_objects(out) if not found else {}).values():
        assert pod["hostUsers"] is False
        for each in pod["containers"] + pod.get("initContainers", []):
            assert each["command"][0] == "prlimit" and each["resources"]["requests"].keys() == {"cpu", "memory"}
            memory = each["resources"]["limits"]["memory"].removesuffix("Mi")
            found[each["name"]] = int(memory), int(each["command"][1].removeprefix("--nproc="))
    return found


@pytest.mark.parametrize("target", [*TARGETS, "kubernetes-job"])
def test_everything_has_a_memory_and_a_process_limit(machine, manifest, target):
    flags, work = (job_flags(), {"clone", "session"}) if target == "kubernetes-job" else ([], {"app", "bash"})
    usual = limits_of(deploy(machine, manifest, target, *flags))
    chosen = limits_of(deploy(machine, manifest, target, "--memory=777", "--processes=99", *flags))
    assert chosen == usual | dict.fromkeys(work, (777, 99)) != usual
    assert flags or usual.keys() >= {*ROLES, "bridge"}


def test_compose_takes_nine_networks_or_one_subnet(machine, manifest):
    def networks(each, *flags):
        written = yaml.safe_load((deploy(machine, each, "compose", *flags) / "compose.yaml").read_text())
        operator = set(written["services"]["operator"]["networks"])
        assert all(operator & set(written["services"][role]["networks"]) for role in each["components"])
        assert operator == {name for name, network in written["networks"].items() if network["internal"]}
        return written["networks"]

    assert [name for name, each in networks(manifest).items() if not each["internal"]] == ["net-outside", "llm-outside"]
    assert networks(manifest | {"edges": [edge for edge in manifest["edges"] if edge[1] != "fs"]})["operator-fs"]
    cut = [each["ipam"]["config"][0]["subnet"] for each in networks(manifest, "--subnet=10.20.30.0/24").values()]
    assert cut == list(map(str, ipaddress.ip_network("10.20.30.0/24").subnets(4)))[:9]


def test_the_health_check_ignores_proxy_variables(machine, manifest):
    check = compose_services(deploy(machine, manifest, "compose"))["kms"]["healthcheck"]["test"][1:]
    server = machine.enter_context(Origin(machine.folder, host="127.0.0.1", tls=False))
    check[-1] = check[-1].replace("7401", str(server.port))
    proxy = {"http_proxy": f"http://127.0.0.1:{free_port()}"}
    assert machine.run(check, proxy).returncode == 0
    assert machine.run(["curl", check[-1]], proxy).returncode != 0


def test_the_units_allow_a_link_local_name_server_and_no_other_such_address(machine, manifest):
    lines = ["nameserver 169.254.7.7", "nameserver\tfe80::7%eth0", "nameserver 192.0.2.7", "#nameserver 169.254.8.8"]
    (machine.folder / "resolv.conf").write_text("\n".join([*lines, "nameserver 169.254.0.0/16", "search 169.254.9.9"]))
    inside = in_own_namespaces(f"mount --bind {machine.folder}/resolv.conf /etc/resolv.conf")
    flags = ["--manifest", machine.save(manifest)[0], "--to=systemd", "--name=demo", "--out=out"]
    machine.run([*inside, machine.programs / "sharness-ai", "deploy", *flags], check=True)
    allowed = ["Deny=link-local multicast", "Allow=169.254.7.7", "Allow=fe80::7"]
    for role in ROLES:
        rules = re.findall("^IPAddress(.*)", (machine.workspace / f"out/demo-{role}.service").read_text(), re.MULTILINE)
        assert rules == (allowed if role in ("net", "llm") else [])


def test_a_volumes_content_moves_once_into_a_folder_without_the_setgid_bit(machine, manifest):
    config = kubernetes_objects(deploy(machine, manifest, "kubernetes"))["ConfigMap", "demo-config"]
    volume = machine.folder / "volumes/work"
    script = base64.b64decode(config["binaryData"]["volumes.sh"]).decode().replace("/volumes/", f"{volume.parent}/")
    volume.mkdir(parents=True)
    volume.chmod(0o2775)
    for name in (".git", "a b", "lost+found"):
        (volume / name).mkdir()
    for _ in range(2):
        assert [each.wait() for each in [machine.spawn(["sh", "-c", script]) for _ in range(3)]] == [0, 0, 0]
        setgid = {str(each.relative_to(volume)): bool(each.stat().st_mode & stat.S_ISGID) for each in volume.rglob("*")}
        assert setgid == {"lost+found": True} | dict.fromkeys(
            ["sharness-1", "sharness-1/.git", "sharness-1/a b"], False
        )


def test_a_job_keeps_its_text_and_its_folders_key(machine, manifest):
    (machine.folder / "roots.pem").write_text("roots")
    for role in ("net", "llm"):
        manifest["components"][role]["ca_file"] = str(machine.folder / "roots.pem")
    url = "https://git.test:444/$(X){{name}}\"'.git"
    flags = ["--branch=-$(X)", *job_flags("echo", AWKWARD, repository=url, task=AWKWARD)]
    first = kubernetes_objects(deploy(machine, manifest, "kubernetes-job", *flags))
    out = deploy(machine, manifest, "kubernetes-job", "--job=one", *flags)
    objects = kubernetes_objects(out)
    assert [kind for kind, _ in first.keys() & objects.keys()] == ["Secret"]
    files = {name: base64.b64decode(text).decode() for name, text in objects["ConfigMap", "one"]["binaryData"].items()}
    assert (files["repository"], files["branch"], files["task"]) == (url, "-$(X)", AWKWARD)
    (session,) = pod_specs(objects)["one"]["containers"]
    assert session["args"][-3:] == ["--", "echo", AWKWARD.replace("$", "$$")]
    mounts = [mount["mountPath"] for mount in session["volumeMounts"]]
    assert mounts.count(str(machine.folder / "roots.pem")) == 1 and not any("git" in each for each in mounts)
    way_out = objects["NetworkPolicy", "one"]["spec"]["egress"][1]
    assert [each["port"] for each in way_out["ports"]] == [443, 444, 8443]

    key = base64.b64encode((out / "private/audit.key").read_bytes())
    assert [each.name for each in out.rglob("*.*") if each.is_file() and key in each.read_bytes()] == ["identity.yaml"]
    assert stat.S_IMODE((out / "identity.yaml").stat().st_mode) == 0o600


def test_a_job_that_is_told_to_stop_still_leaves_its_results(machine, manifest):
    app = "import sys, time; open('task', 'w').write(sys.stdin.read()); print(flush=True); time.sleep(100)"
    session, results = start_job_script(machine, manifest, "python3", "-c", app)
    assert session.stdout.readline() == "\n", session.stderr.read()
    session.terminate()
    assert session.wait() == 143 == int((results / "status").read_text())
    assert "+Fix it." in (results / "changes.txt").read_text()
    assert machine.cli("audit", "verify", results / "audit.jsonl").returncode == 0


def test_a_bad_job_is_refused_with_its_cause(machine, manifest):
    def refusal(*flags):
        done = machine.cli("deploy", "--manifest", machine.save(manifest)[0], "--to=kubernetes-job", "--out=o", *flags)
        assert bool(done.returncode) != bool(done.stdout)
        return done.stderr if done.returncode else None

    def with_file(content):
        (machine.workspace / "task").write_bytes(content)
        return refusal("--repository=https://git.test/a", "--task-file=task", "true")

    assert with_file(b"x" * 131072) is None
    assert "--task-file" in with_file(b"x" * 131073)
    assert all("UTF-8 text of 1 to" in with_file(content) for content in (b"", b"a\0b", b"\xff"))
    for url in ("http://git.test/a", "ext::sh", "--upload-pack=x", "https:///a", "https://git.test/a\nb"):
        assert "must be an https URL" in refusal(*job_flags(repository=url))
    assert "names a user" in refusal(*job_flags(repository="https://me:password@git.test/a"))
    assert "port" in refusal(*job_flags(repository="https://git.test:65536/a"))
    assert "needs --repository" in refusal(*job_flags()[2:])
    assert "app's command" in refusal(*job_flags()[:-1])
    for flag, cause in [("--task-file=task", "either"), ("--job=A", "--job must"), ("--branch=a b", "--branch must")]:
        assert cause in refusal(flag, *job_flags())
    assert "takes no --sealed" in refusal("--sealed=model-key", *job_flags())
    (machine.folder / "roots.pem").write_text("x" * 800_000)
    manifest["components"]["net"]["ca_file"] = str(machine.folder / "roots.pem")
    assert "768 KiB together" in refusal(*job_flags())
    manifest["components"]["fs"]["mount"] = "fuse"
    assert "no /dev/fuse" in refusal(*job_flags())


def test_text_stays_text_and_passed_variables_are_not_copied(machine, manifest):
    manifest["app"]["env"] = {"set": {"AWKWARD": AWKWARD}, "pass": ["MINE"]}
    machine.env["MINE"] = "only in this shell"
    app = compose_services(deploy(machine, manifest, "compose", "--", "echo", AWKWARD))["app"]
    pod = kubernetes_objects(deploy(machine, manifest, "kubernetes", "--", "echo", AWKWARD))["Deployment", "demo-app"]
    (container,) = pod["spec"]["template"]["spec"]["containers"]
    escaped = AWKWARD.replace("$", "$$")
    assert app["command"] == container["args"] == ["echo", escaped]
    assert app["environment"] == {each["name"]: each["value"] for each in container["env"]}
    assert app["environment"]["AWKWARD"] == escaped and "MINE" not in app["environment"]


@pytest.mark.parametrize("mount, writable", [("bind", True), ("readonly", False), ("fuse", False)])
def test_the_app_writes_the_workspace_itself_only_with_a_bind_mount(machine, manifest, mount, writable):
    manifest["components"]["fs"]["mount"] = mount
    out = deploy(machine, manifest, "compose")
    assert compose_services(out)["app"]["volumes"][0].get("read_only", False) != writable
    assert ("Not held: fs.protect" in (out / "compose.yaml").read_text()) == writable


@pytest.mark.parametrize("target", TARGETS)
def test_no_key_lies_where_others_or_git_would_find_it(machine, manifest, target):
    out = deploy(machine, manifest, target)
    key = (out / "private/identity/kms.key").read_bytes()
    holders = [
        f
        for f in out.rglob("*")
        if f.is_file() and re.search(b"PRIVATE KEY|" + base64.b64encode(key[:90]).replace(b"+", rb"\+"), f.read_bytes())
    ]
    assert len(holders) > 7
    machine.run(["git", "init", "-q", out])
    listed = machine.run(["git", "-C", out, "ls-files", "--others", "--exclude-standard"]).stdout.split()
    assert listed and not {out / name for name in listed} & set(holders)
    for file in holders:
        assert stat.S_IMODE((out / file.relative_to(out).parts[0]).stat().st_mode) & 0o077 == 0


def test_certificates_are_kept_until_the_manifest_changes(machine, manifest):
    def files():
        out = deploy(machine, manifest, "compose")
        return [(out / "private/llm" / name).read_text() for name in ("llm.pem", "filter.key")]

    first = files()
    assert files() == first
    manifest["id"] = "changed"
    certificate, filter_key = files()
    assert certificate != first[0] and filter_key == first[1]


def test_a_sealed_secret_needs_no_file(machine, manifest):
    for flags, mounted in [([], True), (["--sealed", "model-key"], False)]:
        assert (
            "secrets" in json.dumps(compose_services(deploy(machine, manifest, "compose", *flags))["kms"])
        ) == mounted


@pytest.mark.parametrize(
    "target, name", [("compose", "compose.yaml"), ("kubernetes", ".gitignore"), ("systemd", "private/manifest.json")]
)
def test_a_file_of_the_persons_own_is_never_replaced(machine, manifest, target, name):
    assert deploy(machine, manifest, target) == deploy(machine, manifest, target)
    own = machine.workspace / name
    own.parent.mkdir(exist_ok=True)
    own.write_text("mine")
    refused = machine.cli("deploy", "--manifest", machine.save(manifest)[0], "--to", target, "--out", ".")
    assert (refused.returncode, refused.stdout) == (1, "") and "choose another --out" in refused.stderr
    assert own.read_text() == "mine"


def test_any_id_gives_a_usable_name(machine, manifest):
    path = machine.save(manifest | {"id": "Ünï/../My Project 2 - with a long name"})[0]
    written = machine.cli("deploy", "--manifest", path, "--to", "systemd", "--out", "out").stdout.split()
    assert str(machine.workspace / "out/sharness-n-my-project-2.target") in written


def test_bad_input_is_refused_with_its_cause(machine, manifest):
    good = machine.save(manifest)[0]
    (machine.folder / "empty.json").write_text("{}")
    manifest["components"]["net"]["ca_file"] = "/absent/roots.pem"
    for path, flags, status, cause in [
        (good, ["--to", "nomad"], 2, "--to must be"),
        (good, ["--to", "compose", "--name", "../x"], 2, "--name must be"),
        (good, ["--to", "kubernetes", "--workspace", "."], 2, "takes no --workspace"),
        (good, ["--to", "systemd", "--image", "x"], 2, "takes no --image"),
        (good, ["--to", "kubernetes", "--task", "x"], 2, "takes no --task"),
        (good, ["--to", "compose", "--memory", "4g"], 2, "--memory must be a whole number from 256"),
        (good, ["--to", "compose", "--processes", "63"], 2, "--processes must be a whole number from 64"),
        (good, ["--to", "compose", "--subnet", "10.1.2.3/24"], 2, "--subnet must"),
        (good, ["--to", "compose", "--subnet", "10.1.2.0/25.0/24"], 2, "--subnet must"),
        (good, ["--to", "compose", "--", os.fsdecode(b"\xff")], 2, "not UTF-8"),
        (good, ["--to", "compose", "--workspace", "."], 1, "--out lies in the workspace"),
        (good, ["--to", "compose", "--workspace", "/usr"], 1, "belongs to root"),
        (good, ["--to", "compose", "--sealed", "other"], 1, "no such secret"),
        (machine.folder / "absent.json", ["--to", "compose"], 2, "absent.json"),
        (machine.folder / "empty.json", ["--to", "compose"], 1, "pbp_manifest"),
        (machine.save(manifest)[0], ["--to", "compose"], 1, "$.components.net.ca_file"),
    ]:
        refused = machine.cli("deploy", "--manifest", path, "--out", "out", *flags)
        assert (refused.returncode, refused.stdout) == (status, "") and cause in refused.stderr


def test_roles_get_a_drain_a_wait_and_state_where_they_have_something_to_keep(machine):
    secrets = {"key": {"for": ["llm"], "max_uses": 5}}
    counting = manifest_of(kms={"secrets": secrets}, llm={"token_budget": 9}, net={}) | {"ask": ["hosts"]}
    for manifest, keeps in [(counting, True), (manifest_of(kms={}, llm={}, net={}), False)]:
        services = compose_services(deploy(machine, manifest, "compose"))
        objects = kubernetes_objects(deploy(machine, manifest, "kubernetes", "--drain=600"))
        units = deploy(machine, manifest, "systemd", "--drain=10", "--wait=5")
        for role in ("kms", "llm", "net"):
            service, unit = services[role], (units / f"demo-{role}.service").read_text()
            pod = objects["Deployment", f"demo-{role}"]["spec"]["template"]["spec"]
            words = pod["containers"][0]["args"]
            assert {"--drain=300", "--wait=330"} < set(service["command"]) and service["stop_grace_period"] == "305s"
            assert {"--drain=600", "--wait=630"} < set(words) and pod["terminationGracePeriodSeconds"] == 605
            assert "--drain=10 --wait=5" in unit and "TimeoutStopSec=15\n" in unit
            assert {
                "--state=/var/lib/sharness-ai" in service["command"],
                f"{role}-state:/var/lib/sharness-ai" in service["volumes"],
                "--state=/var/lib/sharness-ai" in words,
                ("PersistentVolumeClaim", f"demo-{role}-state") in objects,
                f"--state=/var/lib/demo-{role} " in unit,
                f"StateDirectory=demo-{role}\n" in unit,
            } == {keeps}
