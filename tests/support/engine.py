"""A podman of the test's own, for root: its mounts, processes, images and networks are all gone afterwards."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from deployment import SYSTEM_PATH, slow_tool
from harness import SOURCE, Machine, descendants, wait_until

ROLES_IMAGE, APP_IMAGE = "localhost/sharness:0.1.0", "localhost/sharness-app:0.1.0"
SETTINGS = """
[containers]
cgroups = "disabled"
default_ulimits = []
log_driver = "k8s-file"
[network]
network_backend = "netavark"
network_config_dir = "/run/networks"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "crun"
"""
START = """
echo 0 >"$3/cgroup.procs"
exec unshare --cgroup --mount --pid --fork --kill-child --mount-proc sh -ec "$4" sh "$1" "$2"
"""
INSIDE = """
mount -t tmpfs none /sys/fs/cgroup
mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs none /run
mount -t tmpfs none /dev/shm
mount --bind "$1" /var/lib/containers
podman system service --time 0 "unix://$2" &
wait
"""


def make_cgroup(machine: Machine) -> Path:
    """A group beneath this process's own, in the unified hierarchy. It is removed when the machine closes."""
    mounted = machine.run(["findmnt", "-nft", "cgroup2", "-o", "TARGET"], check=True).stdout.strip()
    own = Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
    group = Path(tempfile.mkdtemp(prefix="sharness-test-", dir=mounted + own))

    def remove() -> None:
        wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text(), 60)
        for folder, _, _ in os.walk(group, topdown=False):
            os.rmdir(folder)

    machine.callback(remove)
    return group


class Engine:
    """Start it inside the test's own network namespace. Engines that are given one `storage` share its images."""

    def __init__(self, machine: Machine, storage: Path) -> None:
        self.machine, self.socket = machine, machine.folder / "engine"
        (machine.folder / "containers.conf").write_text(SETTINGS)
        self.env = {"PATH": SYSTEM_PATH, "CONTAINERS_CONF": str(machine.folder / "containers.conf")}
        Path("/var/lib/containers").mkdir(exist_ok=True)
        self.cgroup = make_cgroup(machine)
        log = machine.enter_context(open(machine.folder / "engine.log", "w"))
        started = machine.spawn(
            ["sh", "-ec", START, "sh", storage, self.socket, self.cgroup, INSIDE], self.env, stderr=log
        )
        wait_until(self.socket.exists, 60)
        self.entrance = [
            "sh",
            "-ec",
            'echo 0 >"$0/cgroup.procs"; exec nsenter --mount --pid --cgroup "$@"',
            self.cgroup,
        ]
        self.entrance += ["--target", str(descendants(started.pid)[0])]

    def run(self, *argv: Any, check: bool = True, **options: Any) -> subprocess.CompletedProcess:
        done = self.machine.run([*self.entrance, *argv], self.env, **({"timeout": 1500} | options))
        assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr
        return done

    def podman(self, *arguments: Any, **options: Any) -> subprocess.CompletedProcess:
        return self.run("podman", *arguments, **options)

    def spawn(self, *arguments: Any) -> subprocess.Popen:
        return self.machine.spawn([*self.entrance, "podman", *arguments], self.env)

    def build_images(self) -> None:
        """Runs packaging/Containerfile on a base image that tests/install-slow-tools made."""
        if self.podman("image", "exists", APP_IMAGE, check=False).returncode == 0:
            return
        load = 'tar -C "$1" -c . | podman import --change "ENV PATH=$PATH" - localhost/base'
        if self.podman("image", "exists", "localhost/base", check=False).returncode != 0:
            self.run("sh", "-c", load, "sh", slow_tool("base-root"))
        self.build_targets("--build-arg=BASE=localhost/base")

    def build_targets(self, *flags: str) -> None:
        build = ["build", "--isolation=chroot", "--pull-never", "--layers", *flags]
        for target, image in [("roles", ROLES_IMAGE), ("app", APP_IMAGE)]:
            self.podman(*build, "-f", SOURCE / "packaging/Containerfile", "--target", target, "-t", image, SOURCE)
