"""A session on a terminal that the test holds, byte for byte. Its app is a Driver's, told what to do on a socket.

app = Attended(machine, manifest)
job = app.begin("curl https://new.test")
app.answer("new.test", "s")
app.result(job).stdout
"""

import contextlib
import fcntl
import json
import os
import re
import socket
import struct
import subprocess
import termios
import threading
from pathlib import Path

import driven_app
from driver import PYTHON
from harness import wait_until
from shell_rig import App

HOTKEY = "\x1d"
BLANK = "\x1b[H\x1b[J"
CONNECT = """import os, socket, sys
driver = socket.socket(socket.AF_UNIX); driver.connect(sys.argv[1])
os.dup2(driver.fileno(), 0); os.dup2(driver.fileno(), 1)
sys.stdout = open(1, "w")
"""


def begin(script, profile=None):
    jobs = globals().setdefault("jobs", [])
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    jobs.append(subprocess.Popen(shell(script, profile=profile), **pipes))  # noqa: F821
    return len(jobs) - 1


def result(job):
    out, err = globals()["jobs"][job].communicate(timeout=100)
    return globals()["jobs"][job].returncode, out, err


def typed():
    """What the app's terminal has received since the last call."""
    import tty

    if termios.tcgetattr(2)[3] & termios.ICANON:
        tty.setraw(2)
    waiting = int.from_bytes(fcntl.ioctl(2, termios.FIONREAD, bytes(4)), "little")
    return os.read(2, waiting).decode() if waiting else ""


def in_own_terminal():
    os.setsid()
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Attended(App):
    def __init__(self, machine, manifest, flags=(), secrets=None, trusted=False, size=(50, 200), **options):
        self.machine, self.output = machine, b""
        path = machine.folder / f"driver-{machine.manifests_written}"
        listener = machine.enter_context(socket.create_server(str(path), family=socket.AF_UNIX))
        listener.settimeout(60)
        manifest = json.loads(json.dumps(manifest))
        manifest["app"].setdefault("grants", {}).setdefault("sockets", []).append(str(path))
        source = CONNECT + Path(driven_app.__file__).read_text()
        launch = machine.launch_command(manifest, [PYTHON, "-c", source, path], flags, secrets)
        self.manifest_path, self.hash = launch[3], launch[5]
        assert not trusted or machine.cli("manifest", "trust", self.manifest_path).returncode == 0
        self.terminal, inner = os.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
        self.process = machine.spawn(launch, preexec_fn=in_own_terminal, **streams, **options)
        os.close(inner)
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()
        self.socket = machine.enter_context(listener.accept()[0])
        self.process.stdin, self.process.stdout = self.socket.makefile("w"), self.socket.makefile("r")
        self.errors_path = self
        machine.callback(self.close)
        self.typed()

    def _read(self):
        with contextlib.suppress(OSError):
            while data := os.read(self.terminal, 1 << 16):
                self.output += data
        os.close(self.terminal)

    def read_text(self):
        return self.output.decode(errors="replace")

    def close(self):
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)
        status = self.process.wait(60)
        self.reader.join(10)
        return status

    def begin(self, script, profile=None):
        return self.call(begin, script, profile)

    def result(self, job):
        self.send(result, job)
        return self.finished()

    def typed(self):
        return self.call(typed)

    def draw(self, text):
        self.do(f"os.write(2, {text.encode()!r})")

    def press(self, keys):
        os.write(self.terminal, keys.encode())

    def panel(self):
        """The text of the panel's latest drawing, or "" once it has closed."""
        frame = self.read_text().rpartition(BLANK)[2]
        lines = re.sub(r"\x1b\[\d+;1H", "\n", frame)
        return re.sub(r"\x1b\[[0-9;]*m", "", lines) if "SHarness (" in lines else ""

    def expect(self, *texts):
        try:
            return wait_until(lambda: (shown := self.panel()) and all(text in shown for text in texts) and shown)
        except AssertionError:
            raise AssertionError(f"no {texts} in the panel:\n{self.panel() or self.read_text()[-2000:]!r}") from None

    def waiting(self):
        """The count of questions in the terminal's title."""
        marks = re.findall(r"\x1b\]2;\[(\d+)\] SHarness|\x1b\[23;2t", self.read_text())
        return int(marks[-1] or 0) if marks else 0

    def open(self, count=1):
        wait_until(lambda: self.waiting() >= count)
        self.press(HOTKEY)

    def choose(self, text, key):
        """Presses the key once the card with that text takes it, and returns the card."""
        shown = self.expect(text, f"[{key}]")
        drawn = len(self.output)
        self.press(key)
        wait_until(lambda: len(self.output) > drawn or self.process.poll() is not None)
        return shown

    def answer(self, text, key):
        """The only question, from opening the panel until it has closed."""
        self.open()
        shown = self.choose(text, key)
        wait_until(lambda: not self.panel() and not self.waiting())
        return shown

    def questions(self):
        return json.loads(self.approve("--json").stdout)["approvals"]


def allow_now(machine, *flags):
    return machine.cli("manifest", "allow", "--now", "--state", machine.state, *flags)


def amendments(machine):
    return [line for line in machine.audit() if line["event"] == "amendment"]
