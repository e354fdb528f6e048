"""Sessions for the tests of the workspace, and git repositories to run them in.

app = App(machine, mount="bind")
app.sh("git status")             # a command, through /bin/sh and sharness.bash: .returncode, .stdout, .stderr
"""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from driver import Driver
from harness import descendants, fake_secret, wait_until


def token(seed=None):
    return fake_secret("gh" + "p_", 36, seed=seed)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def snapshot(folder):
    """Every path beneath a folder, with its content or target and its permissions."""

    def describe(path):
        if path.is_symlink():
            return "link", str(path.readlink())
        return "folder" if path.is_dir() else (path.read_bytes(), path.stat().st_mode & 0o777)

    return {str(path.relative_to(folder)): describe(path) for path in folder.rglob("*")}


def replace(path, text):
    """As an editor saves."""
    path.with_name("saved").write_text(text)
    path.with_name("saved").replace(path)


def host(machine, script, cwd=None):
    """The output of a script that the person runs, and that must succeed."""
    done = machine.run(["bash", "-c", script], cwd=cwd or machine.workspace)
    assert done.returncode == 0, f"{script}: {done.stdout}{done.stderr}"
    return done.stdout


def changes(machine, *arguments, command="changes"):
    return machine.cli(command, *arguments, "--state", machine.state, cwd=machine.folder)


def listed(machine, state="staged"):
    """What `changes` lists as staged, held or done."""
    done = changes(machine, "--json")
    assert done.returncode == 0, done.stderr
    return {change["path"]: change for change in json.loads(done.stdout)["changes"] if change["state"] == state}


def values(text):
    """What a reader of hidden files got, without the comments that cover them."""
    return "".join(line for line in text.splitlines(keepends=True) if not line.startswith("#"))


def git(machine, *arguments, cwd=None):
    done = machine.run(["git", *arguments], cwd=cwd or machine.workspace)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make_repository(machine, files, folder=None):
    folder = folder or machine.workspace
    (machine.home / ".gitconfig").write_text(
        '[user]\nname = "Ada \\"A\\" Person"\nemail = ada@example.test\n[init]\ndefaultBranch = main\n'
        '[protocol "file"]\nallow = always\n'
    )
    write(folder, files)
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "first"]):
        git(machine, *arguments, cwd=folder)


def manifest_with(machine, **rules):
    """The generic manifest with only fs and bash, and these keys of fs changed."""
    manifest = machine.manifest()
    manifest["components"] = {role: manifest["components"][role] for role in ("fs", "bash")}
    manifest["edges"] = [["app", "fs"], ["app", "bash"]]
    for profile in manifest["components"]["bash"]["profiles"].values():
        profile.pop("net", None)
    manifest["components"]["fs"] |= {"mount": "fuse", "exec_bits": False} | rules
    return manifest


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def has_ended(pid):
    try:
        return status_of(pid)["State"][0] == "Z"
    except OSError:
        return True


class App(Driver):
    def __init__(self, machine, flags=(), wrapper=(), **rules):
        super().__init__(machine, manifest_with(machine, **rules), flags, wrapper=wrapper)

    def sh(self, command):
        return subprocess.CompletedProcess(command, *self.call("system", command))

    def named(self, name):
        """The pid of the session's one process of that name, of which the kernel keeps 15 bytes."""
        parents = {}
        for pid in descendants(self.process.pid):
            with contextlib.suppress(OSError):
                if (status := status_of(pid))["Name"] == [name[:15]]:
                    parents[pid] = int(status["PPid"][0])
        # A child has its parent's name until it runs its own program.
        (pid,) = (pid for pid, parent in parents.items() if parent not in parents)
        return pid

    def crash(self):
        """Kills all of the session at once, so that no part of it can tidy up."""
        pids = [self.process.pid, *descendants(self.process.pid)]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        wait_until(lambda: all(map(has_ended, pids)))

    def begin(self, command):
        """Starts a command that runs until `release`, once it has done this."""
        self.send(
            "system", f"{command}; touch reached; until [ -e released ]; do sleep 0.02; done; rm reached released"
        )
        wait_until((self.machine.workspace / "reached").exists)

    def release(self):
        (self.machine.workspace / "released").touch()
        return subprocess.CompletedProcess("", *self.receive())

    def fails(self, command):
        return self.sh(command).returncode != 0

    def refusals(self):
        return [
            (line["rule"], line.get("to", line["path"]))
            for line in self.machine.audit()
            if line.get("event") == "file" and line.get("rule")
        ]
