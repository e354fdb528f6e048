"""A person's terminal: an interactive bash under a tmux server of the test's own."""

import contextlib
import shlex
import tempfile

from harness import settled, wait_until


class Screen:
    def __init__(self, machine, env=None):
        self.machine = machine
        self.socket = machine.enter_context(tempfile.TemporaryDirectory()) + "/tmux"
        self.env = {"TERM": "xterm-256color"} | (env or {})
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", "160", "-y", "50", "exec bash --norc -i")
        machine.callback(self.tmux, "kill-server")

    def tmux(self, *arguments):
        return self.machine.run(["tmux", "-S", self.socket, *arguments], env=self.env).stdout

    def text(self):
        return self.tmux("capture-pane", "-p", "-J")

    def picture(self):
        """The text with its colours, and where the cursor is."""
        return self.tmux("capture-pane", "-p", "-e", ";", "display", "-p", "#{cursor_x} #{cursor_y} #{cursor_flag}")

    def settled(self):
        return settled(self.picture)

    def title(self):
        return self.tmux("display", "-p", "#{pane_title}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, line):
        self.tmux("send-keys", "-l", line)
        self.press("Enter")

    def say(self, line):
        """For an agent's input box, which takes an Enter that comes with the text for part of a paste."""
        self.tmux("send-keys", "-l", line)
        self.expect(line)
        self.press("Enter")

    def expect_picture(self, picture):
        with contextlib.suppress(AssertionError):
            wait_until(lambda: self.picture() == picture)
        assert self.picture() == picture

    def run(self, argv):
        """Runs a long command from a script, so that its text is not on the screen."""
        script = self.machine.folder / "typed.sh"
        script.write_text("exec " + shlex.join(map(str, argv)))
        self.enter(f"sh {script}")

    def expect(self, text, seconds=60, within=None):
        try:
            wait_until(lambda: text in (within or self.text)(), seconds)
        except AssertionError:
            raise AssertionError(f"no {text!r} on the screen:\n{self.text()}") from None
