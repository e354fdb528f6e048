"""What `deploy` writes. test_deploy_engines.py gives the same files to the programs that they are for."""

import base64
import json
import os
import re
import stat

import pytest
from deployment import compose_services, deploy, kubernetes_objects
from harness import ROLES
from roles import EDGES, hash_of, manifest_of

pytestmark = pytest.mark.once
TARGETS = ["systemd", "compose", "kubernetes"]
AWKWARD = 'a "b" \\ $HOME $(X) %i {{name}} é \U0001f600\nc: #d'


@pytest.fixture
def manifest(machine):
    made = machine.manifest()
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
        assert shared == ({"demo-work", "demo-tmp"} if role in ("app", "fs", "bash") else set())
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
        assert len(units) == 2 * len(each["components"]) + 3
        verified = machine.run(["systemd-analyze", "verify", *units])
        assert (verified.returncode, verified.stdout + verified.stderr) == (0, "")
        if each is manifest:
            broken = out / "demo-kms.service"
            broken.write_text(broken.read_text().replace("PrivateNetwork", "PrivateNetwrk"))
            assert "PrivateNetwrk" in machine.run(["systemd-analyze", "verify", *units]).stderr
        for unit in units:
            unit.unlink()


def test_text_stays_text_and_passed_variables_are_not_copied(machine, manifest):
    manifest["app"]["env"] = {"set": {"AWKWARD": AWKWARD}, "pass": ["MINE"]}
    machine.env["MINE"] = "only in this shell"
    app = compose_services(deploy(machine, manifest, "compose", "--", "echo", AWKWARD))["app"]
    pod = kubernetes_objects(deploy(machine, manifest, "kubernetes", "--", "echo", AWKWARD))["Deployment", "demo-app"]
    (container,) = pod["spec"]["template"]["spec"]["containers"]
    escaped = AWKWARD.replace("$", "$$")
    assert app["command"] == container["command"] == ["echo", escaped]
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
