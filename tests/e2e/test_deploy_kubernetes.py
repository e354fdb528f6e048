"""Gives `deploy`'s objects to a real kube-apiserver, and its charts to helm. test_deploy_cluster.py runs the pods."""

import base64
import json
import re
import subprocess

import pytest
from deployment import (
    AWKWARD,
    deploy,
    job_flags,
    kubernetes_objects,
    objects_in,
    pod_specs,
    slow_tool,
    start_job_script,
)
from harness import TOOLS, descendants, fake_secret, free_port, proc_files, wait_until
from provider import Provider, tool
from roles import manifest_of

pytestmark = [pytest.mark.slow, pytest.mark.once, pytest.mark.timeout(400)]
BUILDERS = ("demo-bash", "job")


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


def test_the_api_server_takes_every_object_and_all_pods_but_those_that_build_sandboxes_are_restricted(machine, kubectl):
    manifest = machine.manifest("--mount", "bind")
    (machine.folder / "roots.pem").write_text("roots")
    manifest["components"]["net"] |= {"hosts": [{"host": "a.test"}], "ca_file": str(machine.folder / "roots.pem")}
    roles, job = ["kubernetes", "--", "echo", "$(HOME) é"], ["kubernetes-job", "--job=job", *job_flags()]
    cases = [
        (manifest_of(), roles),
        (manifest_of(fs={}), roles),
        (manifest, roles),
        (manifest_of(), job),
        (manifest, job),
    ]
    for number, (each, form) in enumerate(cases):
        out = deploy(machine, each, *form)
        assert kubectl("create", "namespace", f"n{number}").returncode == 0
        apply = ["-n", f"n{number}", "apply", "--server-side", "--validate=strict", "--warnings-as-errors", "-f", out]
        applied = kubectl(*apply)
        assert (applied.returncode, applied.stderr) == (0, "")
        assert len(applied.stdout.splitlines()) == len(kubernetes_objects(out))

    objects = out / "sharness.yaml"
    objects.write_text(objects.read_text().replace("readOnlyRootFilesystem", "readOnlyRoot"))
    assert "readOnlyRoot" in kubectl(*apply).stderr

    assert kubectl("label", "namespace", "n2", "pod-security.kubernetes.io/enforce=restricted").returncode == 0
    stored = [kubectl("-n", space, "get", "deployments,jobs", "-o", "json").stdout for space in ("n2", "n4")]
    for deployment in [each for listed in stored for each in json.loads(listed)["items"]]:
        name, spec = deployment["metadata"]["name"], deployment["spec"]["template"]["spec"]
        pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
        restricted = kubectl("-n", "n2", "create", "-f", "-", input=pod)
        assert ("violates PodSecurity" in restricted.stderr) if name in BUILDERS else restricted.returncode == 0
        created = kubectl("create", "-o", "json", "-f", "-", input=pod)
        context = json.loads(created.stdout)["spec"]["containers"][0]["securityContext"]
        assert context.get("procMount") == ("Unmasked" if name in BUILDERS else None)


def helm_template(machine, out, *flags):
    return machine.run([slow_tool("helm"), "template", "job", out / "chart", *flags])


@pytest.mark.parametrize(
    "form", [["kubernetes", "--", "echo", AWKWARD], ["kubernetes-job", "--job=job", *job_flags(AWKWARD, task=AWKWARD)]]
)
def test_a_chart_gives_the_same_objects_until_a_value_is_set(machine, form):
    manifest = machine.manifest("--mount", "bind")
    manifest["app"]["env"]["set"]["AWKWARD"] = AWKWARD
    out = deploy(machine, manifest, *form)
    linted = machine.run([slow_tool("helm"), "lint", "--strict", out / "chart"])
    assert linted.returncode == 0, linted.stdout
    assert objects_in(helm_template(machine, out).stdout) == objects_in((out / "sharness.yaml").read_text())

    name = "bash" if form[0] == "kubernetes" else "session"
    limits = {"processes": 2_000_000, "resources": {"limits": {"cpu": 2}}}
    values = {"image": AWKWARD + '"', "storageClass": AWKWARD, "storage": "3Gi", "containers": {name: limits}}
    (machine.workspace / "values.json").write_text(json.dumps(values, ensure_ascii=False))
    objects = objects_in(helm_template(machine, out, "--values=values.json").stdout)
    (container,) = pod_specs(objects)["demo-bash" if name == "bash" else "job"]["containers"]
    assert (container["image"], container["command"][1]) == (values["image"], "--nproc=2000000")
    assert container["resources"]["limits"] == {"cpu": 2, "memory": "4096Mi"}
    claim = objects["PersistentVolumeClaim", "demo-work" if name == "bash" else "job"]["spec"]
    assert (claim["storageClassName"], claim["resources"]["requests"]["storage"]) == (AWKWARD, "3Gi")


def test_the_jobs_chart_takes_a_task_as_text_and_refuses_bad_values(machine):
    out = deploy(machine, manifest_of(), "kubernetes-job", *job_flags())
    (machine.workspace / "task").write_text(AWKWARD)
    done = helm_template(machine, out, "--set-file=task=task", "--set=repository=https://git.test/b,branch=next")
    files = objects_in(done.stdout)["ConfigMap", "job"]["binaryData"]
    given = [base64.b64decode(files[name]).decode() for name in ("task", "repository", "branch")]
    assert given == [AWKWARD, "https://git.test/b", "next"]
    bad = "repository=http://git.test/a repository=https://me:password@git.test/a task= tsak=x storage=big"
    for value in [*bad.split(), "containers.session.processes=x"]:
        refused = helm_template(machine, out, "--set", value)
        assert refused.returncode == 1 and value.partition("=")[0].rpartition(".")[2] in refused.stderr


@pytest.mark.unsanitized  # it measures memory
def test_claude_code_takes_a_jobs_task_and_fits_its_request(machine):
    kib = {}

    def measure(_request):
        for report in proc_files(descendants(session.pid), "smaps_rollup").values():
            for name, number in re.findall(r"^(Pss_\w+):\s*(\d+)", report, re.MULTILINE):
                kib[name] = kib.get(name, 0) + int(number)
        return "Finished."

    provider = machine.enter_context(Provider([tool("Bash", command="echo made >new"), measure], key=machine.model_key))
    manifest = machine.manifest("--mount", "bind", app="claude-code")
    manifest["components"]["llm"]["upstream"] = provider.url
    claude = [TOOLS / "node_modules/.bin/claude", "--dangerously-skip-permissions", "-p"]
    session, results = start_job_script(machine, manifest, *claude)
    printed, errors = session.communicate()
    assert (session.returncode, printed) == (0, "Finished.\n"), errors
    assert provider.saw("Fix it.") and "+made" in (results / "changes.txt").read_text()
    print("The session's memory in MiB:", {name: number >> 10 for name, number in kib.items()})
    assert 32 << 10 < kib["Pss_Anon"] + kib["Pss_Shmem"] < 256 << 10
