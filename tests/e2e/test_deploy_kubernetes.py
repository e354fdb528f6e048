"""Gives `deploy`'s objects to a real kube-apiserver. There is no node, so no pod runs."""

import json
import subprocess

import pytest
from deployment import deploy, kubernetes_objects, slow_tool
from harness import fake_secret, free_port, wait_until
from roles import manifest_of

pytestmark = [pytest.mark.slow, pytest.mark.once, pytest.mark.timeout(400)]


@pytest.fixture
def kubectl(machine):
    folder, token = machine.folder, fake_secret("", 32)
    store, peers, port = free_port(), free_port(), free_port()
    log = machine.enter_context(open(folder / "servers.log", "w"))
    (folder / "tokens.csv").write_text(f"{token},tester,1,system:masters\n")
    machine.run(["openssl", "genrsa", "-out", folder / "accounts.key", "2048"], check=True)
    etcd = [f"--data-dir={folder}/etcd", f"--listen-peer-urls=http://127.0.0.1:{peers}", "--unsafe-no-fsync"]
    etcd += [f"--{kind}-client-urls=http://127.0.0.1:{store}" for kind in ("listen", "advertise")]
    server = f"""--etcd-servers=http://127.0.0.1:{store} --cert-dir={folder}/certs --secure-port={port}
        --bind-address=127.0.0.1 --advertise-address=192.0.2.1 --endpoint-reconciler-type=none
        --token-auth-file={folder}/tokens.csv --service-cluster-ip-range=198.51.100.0/24
        --service-account-issuer=https://issuer.test --service-account-key-file={folder}/accounts.key
        --service-account-signing-key-file={folder}/accounts.key --disable-admission-plugins=ServiceAccount"""
    for argv in ([slow_tool("etcd"), *etcd], [slow_tool("kube-apiserver"), *server.split()]):
        machine.spawn(argv, stdout=log, stderr=subprocess.STDOUT)
    client = [slow_tool("kubectl"), f"--server=https://127.0.0.1:{port}", f"--token={token}"]
    client += [f"--certificate-authority={folder}/certs/apiserver.crt"]

    def run(*arguments, **options):
        return machine.run([*client, *arguments], **options)

    wait_until(lambda: run("get", "namespace", "default").returncode == 0, 200)
    return run


def test_the_api_server_takes_every_object_and_all_pods_but_bash_are_restricted(machine, kubectl):
    manifest = machine.manifest()
    (machine.folder / "roots.pem").write_text("roots")
    manifest["components"]["net"] |= {"hosts": [{"host": "a.test"}], "ca_file": str(machine.folder / "roots.pem")}
    for number, each in enumerate([manifest_of(), manifest_of(fs={}), manifest]):
        out = deploy(machine, each, "kubernetes", "--", "echo", "$(HOME) é")
        assert kubectl("create", "namespace", f"n{number}").returncode == 0
        apply = ["-n", f"n{number}", "apply", "--server-side", "--validate=strict", "--warnings-as-errors", "-f", out]
        applied = kubectl(*apply)
        assert (applied.returncode, applied.stderr) == (0, "")
        assert len(applied.stdout.splitlines()) == len(kubernetes_objects(out))

    objects = out / "sharness.yaml"
    objects.write_text(objects.read_text().replace("readOnlyRootFilesystem", "readOnlyRoot"))
    assert "readOnlyRoot" in kubectl(*apply).stderr

    assert kubectl("label", "namespace", "n2", "pod-security.kubernetes.io/enforce=restricted").returncode == 0
    for deployment in json.loads(kubectl("-n", "n2", "get", "deployments", "-o", "json").stdout)["items"]:
        name, spec = deployment["metadata"]["name"], deployment["spec"]["template"]["spec"]
        pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
        restricted = kubectl("-n", "n2", "create", "-f", "-", input=pod)
        assert ("violates PodSecurity" in restricted.stderr) if name == "demo-bash" else restricted.returncode == 0
        created = kubectl("create", "-o", "json", "-f", "-", input=pod)
        stored = json.loads(created.stdout)["spec"]["containers"][0]["securityContext"]
        assert stored.get("procMount") == ("Unmasked" if name == "demo-bash" else None)
