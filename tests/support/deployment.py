"""What the tests of deployments share: `deploy`, a network of their own, and the far ends that a session talks to."""

import base64
import contextlib
import ctypes
import json
import os
import re
import socket
import ssl
import subprocess
import threading
from pathlib import Path
from typing import Any

import yaml
from harness import TOOLS, Machine, fake_secret
from origin import Origin, make_certificates
from provider import Provider

AGENT = Path(__file__).with_name("deployed_agent.py")
OUTSIDE = "192.0.2.1"  # exists only in the test's own network namespace
AWKWARD = 'a "b" \\ $HOME $(X) %i {{name}} é \U0001f600\nc: #d\n---\n'
CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)
POD_KINDS = ("Deployment", "Job")
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def slow_tool(name: str) -> Path:
    path = TOOLS / name if name == "base-root" else TOOLS / "conda-platform/bin" / name
    assert path.exists(), f"{path} is missing: run tests/install-slow-tools"
    return path


def deploy(machine: Machine, manifest: dict, target: str, *flags: Any) -> Path:
    """Returns the output folder. Units and objects are named demo-ROLE."""
    out = machine.folder / target
    path = machine.save(manifest)[0]
    done = machine.cli("deploy", "--manifest", path, "--to", target, "--out", out, "--name", "demo", *flags)
    assert done.returncode == 0, done.stderr
    return out


def job_flags(*command: str, repository: str = "https://git.test/project.git", task: str = "Fix it.") -> list[str]:
    return ["--repository", repository, "--task", task, "--", *(command or ["true"])]


def objects_in(text: str) -> dict[tuple[str, str], dict]:
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}


def kubernetes_objects(out: Path) -> dict[tuple[str, str], dict]:
    return {key: each for file in out.glob("*.yaml") for key, each in objects_in(file.read_text()).items()}


def pod_specs(objects: dict[tuple[str, str], dict]) -> dict[str, dict]:
    return {name: each["spec"]["template"]["spec"] for (kind, name), each in objects.items() if kind in POD_KINDS}


def start_job_script(machine: Machine, manifest: dict, *app: Any) -> tuple[subprocess.Popen, Path]:
    """A Job's session on this machine. Also returns the folder that stands for its volume."""
    objects = kubernetes_objects(deploy(machine, manifest, "kubernetes-job", "--job=one", *job_flags(*map(str, app))))
    files, results = machine.folder / "job", machine.folder / "results"
    for folder in (files / "secrets", results / "work"):
        folder.mkdir(parents=True)
    (files / "secrets/model-key").write_text(machine.model_key)
    for name, text in objects["ConfigMap", "one"]["binaryData"].items():
        (files / name).write_text(base64.b64decode(text).decode().replace("/results", str(results)))
    words = pod_specs(objects)["one"]["containers"][0]["args"]
    words = [re.sub("/etc/sharness-ai/job|/run/config/sharness-ai", str(files), word) for word in words]
    return machine.spawn(
        ["sh", files / "session.sh", *words], {"PATH": f"{machine.programs}:{TOOLS}/bin:/usr/bin"}
    ), results


def compose_services(out: Path) -> dict[str, dict]:
    return yaml.safe_load((out / "compose.yaml").read_text())["services"]


def ip(*commands: str, wrapper: tuple = ()) -> None:
    subprocess.run(
        [*wrapper, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True, env={"PATH": SYSTEM_PATH}
    )


def enter_own_network(machine: Machine) -> None:
    """Root only. Until the machine closes, this thread and all that it starts are in a new network namespace."""
    former = machine.enter_context(open("/proc/thread-self/ns/net"))
    if LIBC.unshare(CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    machine.callback(LIBC.setns, former.fileno(), CLONE_NEWNET)
    ip("link set lo up", f"address add {OUTSIDE}/32 dev lo")


def _carry(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def _publish(listener: socket.socket) -> None:
    """Passes connections on to the same port on loopback, where the scripted servers listen."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
        while True:
            near = opened.enter_context(listener.accept()[0])
            far = opened.enter_context(socket.create_connection(("127.0.0.1", listener.getsockname()[1])))
            for ends in ((near, far), (far, near)):
                threading.Thread(target=_carry, args=ends, daemon=True).start()


class World:
    """A model provider and a web host at OUTSIDE, and a manifest that reaches both with a secret from kms."""

    def __init__(self, machine: Machine) -> None:
        enter_own_network(machine)
        self.secrets = {"model-key": machine.model_key, "token": fake_secret("t", 30)}
        files = machine.folder / "origin"
        make_certificates(files, [f"origin.test,IP:{OUTSIDE}"])
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(files / "host.pem", files / "host.key")
        self.provider = machine.enter_context(Provider(["The model's answer."], key=machine.model_key, tls=tls))
        self.origin = machine.enter_context(Origin(machine.folder))
        self.origin.default = lambda exchange: exchange.reply(
            "The page." if exchange.headers["X-Token"] == self.secrets["token"] else "No token."
        )
        self.url = self.origin.url("/")
        for port in (self.provider.port, self.origin.port):
            listener = machine.enter_context(socket.create_server((OUTSIDE, port)))
            machine.callback(listener.shutdown, socket.SHUT_RDWR)
            threading.Thread(target=_publish, args=(listener,), daemon=True).start()

        self.manifest = machine.manifest()
        roles, roots = self.manifest["components"], str(self.origin.ca_file)
        roles["llm"] |= {"upstream": f"https://{OUTSIDE}:{self.provider.port}", "ca_file": roots}
        row = {"host": "origin.test", "port": self.origin.port, "address": OUTSIDE}
        roles["net"] |= {"hosts": [row | {"inject": {"secret": "token", "header": "X-Token"}}], "ca_file": roots}
        # With a limit on uses, a secret is fetched for each request and never cached.
        roles["kms"]["secrets"] = {
            "model-key": {"for": ["llm"], "max_uses": 1000},
            "token": {"for": ["net"], "max_uses": 1000},
        }

    def give_secrets(self, out: Path) -> None:
        for name, value in self.secrets.items():
            (out / "private/secrets" / name).write_text(value + "\n")
            (out / "private/secrets" / name).chmod(0o644)


def failed_steps(line: str, word: str) -> dict[str, str]:
    """The steps of one round of deployed_agent.py that did not give what they should, with what they gave."""
    results = json.loads(line)
    expected = dict.fromkeys(["fs", "bash", "bash-workspace"], word) | dict.fromkeys(["net", "bash-net"], "The page.")
    failed = {step: results[step] for step, text in expected.items() if results[step] != text}
    return failed | ({} if "The model's answer." in results["llm"] else {"llm": results["llm"]})


def play_round(agent: subprocess.Popen) -> dict[str, str]:
    word = "w" + os.urandom(4).hex()
    agent.stdin.write(word + "\n")
    agent.stdin.flush()
    return failed_steps(agent.stdout.readline() or agent.stderr.read(), word)
