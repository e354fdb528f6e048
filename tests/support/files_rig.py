"""Sessions for the tests of the workspace, and git repositories to run them in.

app = App(machine, mount="bind")
app.sh("git status")             # a command, through /bin/sh and sharness.bash: .returncode, .stdout, .stderr
"""

import subprocess

from driver import Driver
from harness import fake_secret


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


class App(Driver):
    def __init__(self, machine, flags=(), wrapper=(), **rules):
        super().__init__(machine, manifest_with(machine, **rules), flags, wrapper=wrapper)

    def sh(self, command):
        return subprocess.CompletedProcess(command, *self.call("system", command))

    def fails(self, command):
        return self.sh(command).returncode != 0

    def refusals(self):
        return [
            (line["rule"], line.get("to", line["path"]))
            for line in self.machine.audit()
            if line.get("event") == "file" and line.get("rule")
        ]
