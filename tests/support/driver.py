"""A running session whose app does what the test tells it.

    app = Driver(machine, manifest)
    app.call(function, argument)     # runs the function's source inside the app's sandbox, and returns its result
    app.do("put('a.txt', 'text')")   # one line of Python there: its value, or the name of the errno that it raised
    app.finish()                     # the launcher's standard error

Such code may use only its arguments, and the functions and modules of driven_app.py.
"""

import ast
import base64
import inspect
import pickle
import textwrap
from pathlib import Path

import driven_app
from harness import descendants

PYTHON = "/usr/bin/python3"


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
    except OSError:
        return ""


class Driver:
    def __init__(self, machine, manifest, flags=(), secrets=None, wrapper=(), **options):
        self.machine = machine
        launch = machine.launch_command(manifest, [PYTHON, "-c", Path(driven_app.__file__).read_text()], flags, secrets)
        self.errors_path = machine.folder / f"launcher-{machine.manifests_written}.err"
        with open(self.errors_path, "a") as errors:
            self.process = machine.spawn([*wrapper, *launch], stderr=errors, **options)
        self.call("str")

    def errors(self):
        return self.errors_path.read_text()

    def send(self, function, *arguments, **options):
        """Starts a call. `function` may also be the name of one that driven_app.py knows."""
        is_known = isinstance(function, str)
        source = "" if is_known else textwrap.dedent(inspect.getsource(function))
        request = (source, function if is_known else function.__name__, arguments, options)
        print(base64.b64encode(pickle.dumps(request)).decode(), file=self.process.stdin, flush=True)

    def receive(self):
        line = self.process.stdout.readline()
        assert line, f"the session ended: {self.errors_path.read_text()}"
        succeeded, result = ast.literal_eval(line)
        assert succeeded, result
        return result

    def call(self, function, *arguments, **options):
        self.send(function, *arguments, **options)
        return self.receive()

    def do(self, source):
        return self.call("evaluate", source)

    def ok(self, script, **options):
        """The output of a command that must succeed. A subclass's `sh` chooses how it is run."""
        done = self.sh(script, **options)
        assert done.returncode == 0, f"{script}: {done.stdout}{done.stderr}"
        return done.stdout

    def processes(self, word):
        """The host's pids of the session's processes whose command line holds the word."""
        return [pid for pid in descendants(self.process.pid) if word in command_line(pid)]

    def close(self):
        self.process.stdin.close()
        return self.process.wait(60)

    def finish(self):
        assert self.close() == 0, self.errors_path.read_text()
        return self.errors_path.read_text()
