"""Sessions for the tests of sharness.bash.

    app = App(machine, shell_manifest(machine))
    app.sh("echo hi").stdout
    app.call(function, argument)  # runs the function's source inside the app's sandbox, and returns its result

A function for `call` may use only its arguments and the modules of shell_app.py.
"""

import ast
import base64
import copy
import inspect
import json
import pickle
import subprocess
import textwrap
from pathlib import Path

import shell_app
from harness import BUILD, TOOLS, descendants, wait_until

PYTHON = "/usr/bin/python3"


def shell_manifest(machine, app="generic", roles=("bash",)):
    """What `manifest new` makes, with only these roles. Without fs the app has the workspace itself."""
    manifest = machine.manifest(app=app)
    manifest["components"] = {role: manifest["components"][role] for role in roles}
    manifest["edges"] = [edge for edge in manifest["edges"] if {"app", *roles}.issuperset(edge)]
    return manifest


def profiles(manifest):
    return manifest["components"]["bash"]["profiles"]


def add_profile(manifest, name, like="develop", process=None, **rules):
    profile = copy.deepcopy(profiles(manifest)[like]) | rules
    if process is not None:
        profile["policy"]["process"] = process
    profiles(manifest)[name] = profile
    return profile


def grant_node(machine, policy):
    """Lets a policy run the tests' node and npm, and returns the folder that holds them."""
    # By a link, since a policy reads a checkout under the host's /work as a path in the workspace.
    link = machine.folder / "tools"
    if not link.exists():
        link.symlink_to(TOOLS)
    policy["files"]["exec"].append(str(link))
    return TOOLS / "bin"


class App:
    """A running session whose app is shell_app.py."""

    def __init__(self, machine, manifest, **options):
        self.machine = machine
        self.errors = machine.folder / f"launcher-{machine.manifests_written}.err"
        with open(self.errors, "w") as errors:
            source = Path(shell_app.__file__).read_text()
            self.process = machine.start(manifest, PYTHON, "-c", source, stderr=errors, **options)
        machine.callback(self.close)
        self.call("str")

    def send(self, function, *arguments, **options):
        """Starts a call. `function` may also be the name of one that shell_app.py knows."""
        is_known = isinstance(function, str)
        source = "" if is_known else textwrap.dedent(inspect.getsource(function))
        request = (source, function if is_known else function.__name__, arguments, options)
        print(base64.b64encode(pickle.dumps(request)).decode(), file=self.process.stdin, flush=True)

    def receive(self):
        line = self.process.stdout.readline()
        assert line, f"the session ended: {self.errors.read_text()}"
        succeeded, result = ast.literal_eval(line)
        assert succeeded, result
        return result

    def call(self, function, *arguments, **options):
        self.send(function, *arguments, **options)
        return self.receive()

    def sh(self, script, *arguments, **options):
        """A CompletedProcess with text output."""
        self.send("sh", script, *arguments, **options)
        return self.finished()

    def finished(self):
        status, out, err = self.receive()
        return subprocess.CompletedProcess("sh", status, out.decode(errors="replace"), err.decode())

    def ok(self, script, **options):
        done = self.sh(script, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def post(self, body, path="/v0/run"):
        return self.call("post", path, body)

    def processes(self, word):
        """The host's pids of the session's processes whose command line holds the word."""
        return [pid for pid in descendants(self.process.pid) if word in command_line(pid)]

    def approve(self, *arguments, **options):
        return self.machine.run(
            [BUILD / "sharness-ai", "approve", "--state", self.machine.state, *arguments], **options
        )

    def await_approval(self):
        return wait_until(lambda: json.loads(self.approve("--json").stdout)["approvals"])[0]

    def close(self):
        self.process.stdin.close()
        return self.process.wait(60)


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
    except OSError:
        return ""
