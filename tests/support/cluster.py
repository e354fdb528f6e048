"""A one-node Kubernetes cluster in a QEMU guest. Only kubectl and helm run outside it."""

import hashlib
import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from deployment import ip, slow_tool
from engine import APP_IMAGE, ROLES_IMAGE, Engine
from harness import BUILD, SOURCE, TOOLS, Machine, fake_secret
from network_policy import rules_for
from origin import make_certificates

NODE = TOOLS / "node"
# As in cluster_node.sh.
HOST, GUEST = "10.0.2.2", "10.0.2.15"
API_PORT, SHELL_PORT, REGISTRY_PORT = 6443, 7000, 5000
VOLUMES = 16
# The guest unpacks the image under emulation, so the base goes without the compilers and the manuals.
UNUSED = """usr/include usr/lib/gcc usr/share/doc usr/share/man usr/share/locale usr/share/perl usr/share/zoneinfo
    usr/lib/systemd usr/lib/x86_64-linux-gnu/perl usr/lib/x86_64-linux-gnu/gconv usr/bin/*-linux-gnu-* *.a
    */lib?san.so* */libhwasan.so* */libubsan.so* */libhs.so* */mesonbuild var/cache/apt/*.bin
    */libnode.* */libicu* */libperl.* *gprofng* */libisl.* usr/share/nodejs usr/lib/x86_64-linux-gnu/systemd
    */scalar */git-shell */git-daemon */git-imap-send */git-http-push */git-http-backend"""


def save_images(machine: Machine, folder: Path) -> None:
    """Runs packaging/Containerfile with the package of this build in place of its first stage."""
    built, storage = machine.folder / "built", machine.folder / "storage"
    storage.mkdir()
    subprocess.run([SOURCE / "packaging/build-deb", "--build", BUILD, built / "out"], check=True, capture_output=True)
    engine = Engine(machine, storage)
    load = 'name=$1 change=$2; shift 2; tar -c "$@" | podman import --change "$change" - "localhost/$name"'
    base = ["-C", slow_tool("base-root"), *(f"--exclude={each}" for each in UNUSED.split()), "."]
    engine.run("sh", "-c", load, "sh", "slim", "ENV PATH=/usr/sbin:/usr/bin", *base)
    engine.run("sh", "-c", load, "sh", "pause", 'CMD ["/busybox", "sleep", "inf"]', "-C", "/bin", "busybox")
    engine.build_targets("--build-arg=BASE=localhost/slim", f"--build-context=build={built}")
    folder.mkdir()
    for image in (ROLES_IMAGE, APP_IMAGE, "localhost/pause:latest"):
        name = image.removeprefix("localhost/").partition(":")[0]
        engine.podman("save", "--format=docker-dir", "--output", folder / name, image)


def serve_images(machine: Machine, folder: Path) -> None:
    """As much of a registry as a pull needs."""

    class Pull(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            _, _, name, kind, reference = self.path.partition("?")[0].split("/")
            file = "manifest.json" if kind == "manifests" else reference.removeprefix("sha256:")
            content = (folder / name / file).read_bytes()
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(content)))
            if kind == "manifests":
                self.send_header("Content-Type", json.loads(content)["mediaType"])
                self.send_header("Docker-Content-Digest", "sha256:" + hashlib.sha256(content).hexdigest())
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        do_HEAD = do_GET

    server = machine.enter_context(ThreadingHTTPServer((HOST, REGISTRY_PORT), Pull))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    machine.callback(server.shutdown)


def accelerator() -> str:
    """A KVM without the processor's support opens, but runs only guests that were built for it."""
    if os.access("/dev/kvm", os.R_OK | os.W_OK) and re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()):
        return "-accel kvm -cpu host -smp 2"
    return "-accel tcg,tb-size=1024 -cpu Westmere"


def eventually(condition: Callable[[], Any], seconds: int = 900) -> Any:
    """wait_until, at a pace that leaves the guest time to work."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(8)
    return result


class Cluster:
    """Boot it inside the test's own network namespace: that is all that the guest can reach."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.seed = machine, machine.folder / "seed"
        self.env = {"KUBECONFIG": str(self.seed / "kubeconfig")}
        self.rules = ""

    def boot(self, images: Path) -> None:
        self._write_seed()
        ip("tuntap add dev node mode tap vnet_hdr", f"address add {HOST}/24 dev node", "link set node up")
        serve_images(self.machine, images)
        qemu = f"qemu-system-x86_64 {accelerator()} -m 6144 -nodefaults -display none -no-reboot"
        options = ["-nic", "tap,model=virtio-net-pci,ifname=node,script=no,downscript=no"]
        options += ["-device", "nvme,serial=node,drive=node"]
        options += ["-drive", f"file={NODE}/disk,format=raw,if=none,id=node,snapshot=on"]
        options += ["-drive", f"file={self.machine.folder}/seed.disk,format=raw,if=virtio"]
        # Without random addresses, QEMU can use the code that it has translated again. Fine timers are slow too.
        line = "root=/dev/nvme0n1 rootwait rw console=ttyS0 loglevel=3 panic=-1 mitigations=off norandmaps"
        line += " nohz=off highres=off init_on_alloc=0"
        line += ' init=/bin/sh -- -c "mount -t devtmpfs none /dev; /sbin/modprobe virtio_blk;'
        line += ' mount /dev/vda /mnt && exec /mnt/cluster_node.sh"'
        console = self.machine.folder / "console"
        options += ["-kernel", NODE / "vmlinuz", "-append", line, "-serial", f"file:{console}"]
        guest = self.machine.spawn([*qemu.split(), *options], {"TMPDIR": str(self.machine.folder)})

        def is_ready() -> bool:
            assert guest.poll() is None, guest.stderr.read() + console.read_text(errors="replace")
            return " Ready " in self.kubectl("get", "nodes", "--request-timeout=20s", check=False).stdout

        eventually(is_ready, 1800)
        self._add_volumes()

    def _write_seed(self) -> None:
        make_certificates(self.seed, [f"node,IP:{GUEST}"])
        token = fake_secret("", 32)
        (self.seed / "tokens.csv").write_text(f"{token},tester,1,system:masters\n")
        server = {"server": f"https://{GUEST}:{API_PORT}", "certificate-authority": "ca.pem"}
        settings = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        (self.seed / "kubeconfig").write_text(json.dumps({"apiVersion": "v1", "kind": "Config"} | settings))
        shutil.copy(Path(__file__).with_name("cluster_node.sh"), self.seed)
        make_disk = ["/sbin/mke2fs", "-q", "-t", "ext4", "-d", self.seed, self.machine.folder / "seed.disk", "8M"]
        self.machine.run(make_disk, check=True)

    def _add_volumes(self) -> None:
        """Root's own, with a lost+found, as a cloud's new disks are."""
        self.shell(f"seq -f /volumes/%g/lost+found {VOLUMES} | xargs mkdir -p")
        anywhere = [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}]
        spec = {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"]}
        spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": anywhere}}}
        volumes = [
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": f"volume-{number}"}}
            | {"spec": spec | {"local": {"path": f"/volumes/{number}"}}}
            for number in range(1, VOLUMES + 1)
        ]
        self.kubectl("create", "--validate=false", "--filename=-", input="\n".join(map(json.dumps, volumes)))

    def run(self, *argv: Any, check: bool = True, **options: Any) -> subprocess.CompletedProcess:
        """With sharness-ai, kubectl and helm on the path."""
        env = self.env | {"PATH": f"{BUILD}:/usr/bin:{slow_tool('helm').parent}"}
        done = self.machine.run(argv, env, **({"timeout": 1200} | options))
        assert not check or done.returncode == 0, (done.stdout, done.stderr)
        return done

    def kubectl(self, *arguments: Any, **options: Any) -> subprocess.CompletedProcess:
        return self.run("kubectl", *arguments, **options)

    def spawn(self, *arguments: Any) -> subprocess.Popen:
        return self.machine.spawn([slow_tool("kubectl"), *arguments], self.env)

    def items(self, *arguments: str) -> list[dict]:
        return json.loads(self.kubectl("get", "--output=json", *arguments).stdout)["items"]

    def wait_for_pods(self, condition: Callable[[list[dict]], Any]) -> Any:
        """Meanwhile it keeps the node's firewall in step with the pods and their NetworkPolicies."""

        def holds() -> Any:
            objects = self.items("pods,networkpolicies")
            if (rules := rules_for(objects)) != self.rules:
                self.shell(f"nft -f - <<'END'\n{rules}\nEND")
                self.rules = rules
            return condition([each for each in objects if each["kind"] == "Pod"])

        try:
            return eventually(holds)
        except AssertionError:
            print(self.kubectl("describe", "pods").stdout)
            raise

    def shell(self, script: str) -> str:
        """Runs a script on the node, as root."""
        with socket.create_connection((GUEST, SHELL_PORT), 600) as connection:
            connection.sendall(f"(set -e\n{script}\n) </dev/null 2>&1; printf %3d $?; exit\n".encode())
            printed = connection.makefile(errors="replace").read()
        assert printed.endswith("  0"), printed
        return printed[:-3]
