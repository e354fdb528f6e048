"""Sessions for the tests of sharness.bash.

app = App(machine, shell_manifest(machine))
app.sh("echo hi").stdout
"""

import copy
import json
import subprocess

from driver import Driver
from harness import BUILD, TOOLS, wait_until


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


class App(Driver):
    def __init__(self, machine, manifest, **options):
        super().__init__(machine, manifest, **options)
        machine.callback(self.close)

    def sh(self, script, *arguments, **options):
        """A CompletedProcess with text output."""
        self.send("sh", script, *arguments, **options)
        return self.finished()

    def finished(self):
        status, out, err = self.receive()
        return subprocess.CompletedProcess("sh", status, out.decode(errors="replace"), err.decode())

    def post(self, body, path="/v0/run"):
        return self.call("post", path, body)

    def approve(self, *arguments, **options):
        return self.machine.run(
            [BUILD / "sharness-ai", "approve", "--state", self.machine.state, *arguments], **options
        )

    def await_approval(self):
        return wait_until(lambda: json.loads(self.approve("--json").stdout)["approvals"])[0]
