"""Policies for tests, and commands run under them."""

import ctypes
import errno
import itertools
import json
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from harness import BUILD, SOURCE, Machine

SYSTEM = ["/usr", "/lib", "/lib64", "/bin", "/sbin"]
EXAMPLES = SOURCE / "manifests"
VECTORS = json.loads((SOURCE / "vectors/expected.json").read_text())["cases"]
PYTHON = "/usr/bin/python3"
# Prefixes for a command. Each changes only a namespace that it has just made.
NO_USER_NAMESPACES = ["unshare", "-Ur", "sh", "-c", 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"', "sh"]
HIDE_CGROUPS = ["sh", "-c", 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"', "sh"]

Policy = dict[str, Any]
Paths = Iterable[str | Path]
_numbers = itertools.count()


def policy(read: Paths = (), write: Paths = (), run: Paths = (), ports: list[int] | None = None, **caps: int) -> Policy:
    """The system's programs and /etc, and whatever else is named."""
    files = {"read": ["/etc", *read], "write": write, "exec": [*SYSTEM, *run]}
    return {
        "pbp": 1,
        "id": "test",
        "files": {right: [str(path) for path in paths] for right, paths in files.items()},
        "network": "none" if ports is None else {"connect_tcp_ports": ports},
        "process": caps,
    }


def save(machine: Machine, rules: Policy | Path) -> Path:
    if isinstance(rules, Path):
        return rules
    path = machine.folder / f"policy-{next(_numbers)}.json"
    path.write_text(json.dumps(rules))
    return path


def command(machine: Machine, rules: Any, *argv: Any, flags: Iterable[str] = (), prefix: Iterable[str] = ()) -> list:
    """The argv of `run` in the workspace. `rules` is a policy, a file or a list of layers."""
    layers = rules if isinstance(rules, list) else [rules]
    files = [word for layer in layers for word in ("--policy", save(machine, layer))]
    return [*prefix, BUILD / "sharness-ai", "run", *files, "--workspace", machine.workspace, *flags, "--", *argv]


def run(
    machine: Machine, rules: Any, *argv: Any, flags: Iterable[str] = (), prefix: Iterable[str] = (), **options: Any
) -> subprocess.CompletedProcess:
    """With None for `rules` it is the control: the same command with no sandbox."""
    confined = command(machine, rules, *argv, flags=flags, prefix=prefix) if rules is not None else [*prefix, *argv]
    return machine.run(confined, **options)


def attempt(machine: Machine, rules: Any, *statements: str, **options: Any) -> list[str]:
    """Runs each Python statement in one process, and gives "ok" or the name of its error."""
    script = """
import errno, os, socket, sys
for statement in sys.argv[1:]:
    try:
        exec(statement)
        print("ok", flush=True)
    except OSError as error:
        print(errno.errorcode[error.errno], flush=True)
    except (MemoryError, RuntimeError) as error:
        print(type(error).__name__, flush=True)
"""
    result = run(machine, rules, PYTHON, "-ISc", script, *statements, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def connect(listener: Any) -> str:
    """A statement that connects to a socket of the test's own."""
    return f"socket.socket({int(listener.family)}).connect({listener.getsockname()!r})"


def without_call(name: str) -> Callable[[], None]:
    """A preexec_fn after which one system call does not exist, as on a kernel that lacks it."""
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    allow, fail = 0x7FFF0000, 0x00050000 | errno.ENOSYS

    def load() -> None:
        rules = ctypes.c_void_p(library.seccomp_init(allow))
        assert library.seccomp_rule_add(rules, fail, library.seccomp_syscall_resolve_name(name.encode()), 0) == 0
        assert library.seccomp_load(rules) == 0

    return load
