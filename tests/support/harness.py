"""Runs the built programs as a person would, with a fresh home and a clean environment."""

import contextlib
import fcntl
import json
import os
import random
import re
import socket
import string
import subprocess
import sys
import termios
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SHARNESS_TEST_BUILD", SOURCE / "build")).resolve()
# Holds the node_modules of tests/support/package.json, and bin/ with node and npm.
TOOLS = Path(os.environ.get("SHARNESS_TEST_TOOLS", SOURCE / "build-tools")).resolve()
SANITIZED = bool(os.environ.get("SHARNESS_TEST_SANITIZED"))
ROLES = ["kms", "net", "fs", "bash", "llm"]


def fake_secret(prefix, length, alphabet=string.ascii_letters + string.digits, seed=None):
    return prefix + "".join(random.Random(seed).choices(alphabet, k=length))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def low_port():
    """A free one beneath those that the kernel hands out, as a dev server's is."""
    while True:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", random.randrange(10000, 30000))) as found:
            return found.getsockname()[1]


def in_own_namespaces(set_up):
    """A prefix for a command: it runs as an ordinary user, in user and mount namespaces that a script has changed."""
    script = f'{set_up} && exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
    return ["unshare", "-Um", "--map-user=1000", "--map-group=1000", "--keep-caps", "sh", "-c", script, "sh"]


def with_none_of(resource):
    return in_own_namespaces(f"echo 0 >/proc/sys/user/max_{resource}")


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def settled(read):
    """The value of a counter once it has stopped rising."""
    before = None
    while (now := read()) != before or not now:
        before = now
        time.sleep(0.2)
    return now


def unread_bytes(stream):
    """What waits in a pipe or a socket."""
    return int.from_bytes(fcntl.ioctl(stream, termios.FIONREAD, bytes(4)), sys.byteorder)


def descendants(pid):
    """The pids of every process beneath one."""
    found = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            for child in map(int, proc_files([pid], f"task/{thread}/children").get(pid, "").split()):
                found += [child, *descendants(child)]
    return found


def proc_files(pids, name):
    """Each process's file of that name in /proc. A session starts short-lived helpers, and those gone are left out."""
    found = {}
    for pid in pids:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found[pid] = Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    return found


def statuses(pids):
    """The fields of each one's status, for those that still run."""
    texts = proc_files(pids, "status").items()
    fields = {pid: dict(re.findall(r"^(\w+):\s*(.*)$", text, re.MULTILINE)) for pid, text in texts}
    return {pid: status for pid, status in fields.items() if "VmHWM" in status}


def peak_memory_mib(*pids):
    """The largest peak resident size among these processes and those beneath them."""
    pids = [each for pid in pids for each in (pid, *descendants(pid))]
    return max(int(status["VmHWM"].split()[0]) for status in statuses(pids).values()) / 1024


class Machine(contextlib.ExitStack):
    """One person's home, workspace and state folder. Whatever it started is killed when it closes."""

    def __init__(self, folder):
        super().__init__()
        self.folder = Path(folder).resolve()
        self.home, self.workspace, self.state = (self.folder / name for name in ("home", "project", "state"))
        self.home.mkdir()
        self.workspace.mkdir()
        self.model_key = fake_secret("sk-ant-" + "api03-", 93) + "AA"
        self.env = {"HOME": str(self.home), "PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.env |= {name: os.environ[name] for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS") if name in os.environ}
        self.manifests_written = 0
        self.programs = BUILD

    def _options(self, env, options):
        return {"cwd": self.workspace, "env": self.env | (env or {}), "text": True} | options

    def run(self, argv, env=None, **options):
        """subprocess.run in the workspace, with text output captured."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 100} | options
        return subprocess.run(argv, **self._options(env, options))

    def spawn(self, argv, env=None, **options):
        """subprocess.Popen in the workspace, with three text pipes."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.enter_context(subprocess.Popen(argv, **self._options(env, pipes | options)))
        self.callback(process.kill)
        return process

    def cli(self, *arguments, **options):
        return self.run([self.programs / "sharness-ai", *arguments], **options)

    def manifest(self, *arguments, app="generic"):
        """What `manifest new` prints, as a dict to change."""
        made = self.cli("manifest", "new", "--app", app, *arguments)
        assert made.returncode == 0, made.stderr
        manifest = json.loads(made.stdout)
        # Where a test takes the cgroup away, the cap is RLIMIT_DATA, under which ASan can map no more memory.
        for profile in manifest["components"]["bash"]["profiles"].values() if SANITIZED else ():
            profile["policy"].get("process", {}).pop("max_memory_mb", None)
        return manifest

    def save(self, manifest):
        """Writes a manifest outside the workspace, and returns its path and hash."""
        self.manifests_written += 1
        path = self.folder / f"manifest-{self.manifests_written}.json"
        path.write_text(json.dumps(manifest, indent=1))
        hashed = self.cli("manifest", "hash", path)
        assert hashed.returncode == 0, hashed.stderr
        return path, hashed.stdout.strip()

    def launch_command(self, manifest, app, flags=(), secrets=None):
        """The argv of a launch. `secrets` maps names to values; by default it is the fake model key."""
        path, digest = self.save(manifest)
        if secrets is None:
            listed = manifest["components"].get("kms", {}).get("secrets", {})
            secrets = {"model-key": self.model_key} if "model-key" in listed else {}
        argv = [self.programs / "sharness-ai", "launch", "--manifest", path, "--expect-hash", digest]
        argv += ["--state", self.state]
        for name, value in secrets.items():
            (self.folder / f"{name}.secret").write_text(value)
            argv += ["--secret", f"{name}=file:{self.folder / name}.secret"]
        return [*argv, *flags, "--", *app]

    def launch(self, manifest, *app, flags=(), secrets=None, **options):
        """Runs a whole session."""
        return self.run(self.launch_command(manifest, app, flags, secrets), **options)

    def start(self, manifest, *app, flags=(), secrets=None, **options):
        """Starts a session and leaves it running."""
        return self.spawn(self.launch_command(manifest, app, flags, secrets), **options)

    def audit(self):
        """Every line of the state folder's audit logs, oldest first."""
        logs = sorted((self.state / "audit").glob("*.jsonl"))
        return [json.loads(line) for log in logs for line in log.read_text().splitlines()]
