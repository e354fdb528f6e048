"""A session whose app does what a test tells it, and git repositories to run it in.

app = App(machine, mount="bind")
app.do("put('a.txt', 'text')")   # Python in the app: its value, or the name of the errno that it raised
app.sh("git status")             # a command, through sharness.bash: .returncode, .stdout, .stderr
app.finish()                     # the launcher's standard error
"""

import json
import subprocess
import tempfile

from harness import fake_secret

PYTHON = "/usr/bin/python3"
SERVANT = """
import errno, json, os, subprocess, sys
def put(path, text, mode="w"):
    with open(path, mode) as file:
        file.write(text)
def get(path):
    with open(path) as file:
        return file.read()
def sh(command):
    done = subprocess.run(["/bin/sh", "-c", command], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr
for line in sys.stdin:
    source = json.loads(line)
    try:
        try:
            code = compile(source, "test", "eval")
        except SyntaxError:
            code = compile(source, "test", "exec")
        answer = eval(code)
    except OSError as error:
        answer = errno.errorcode[error.errno]
    print(json.dumps(answer), flush=True)
"""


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


class App:
    def __init__(self, machine, flags=(), wrapper=(), **rules):
        self.machine = machine
        self.log = machine.enter_context(tempfile.TemporaryFile("a+", dir=machine.folder))  # noqa: SIM115
        launch = machine.launch_command(manifest_with(machine, **rules), [PYTHON, "-c", SERVANT], flags)
        self.process = machine.spawn([*wrapper, *launch], stderr=self.log)
        assert self.do("1") == 1

    def errors(self):
        self.log.seek(0)
        return self.log.read()

    def do(self, source):
        print(json.dumps(source), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, self.errors()
        return json.loads(answer)

    def sh(self, command):
        return subprocess.CompletedProcess(command, *self.do(f"sh({command!r})"))

    def ok(self, command):
        done = self.sh(command)
        assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout

    def fails(self, command):
        return self.sh(command).returncode != 0

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0, self.errors()
        return self.errors()

    def refusals(self):
        return [
            (line["rule"], line.get("to", line["path"]))
            for line in self.machine.audit()
            if line.get("event") == "file" and line.get("rule")
        ]
