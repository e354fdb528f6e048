"""The panel shares the person's terminal with the app, which sees none of its keys and can answer nothing."""

import re
import shlex
import signal

import pytest
from attended import HOTKEY, Attended, amendments
from harness import in_own_namespaces, wait_until
from screen import Screen

pytestmark = pytest.mark.once
# Ctrl-] and "s", as each keyboard protocol sends them.
PROTOCOLS = {
    "plain": (HOTKEY, "s"),
    "modifyOtherKeys": ("\x1b[27;5;93~", "s"),
    "kitty": ("\x1b[93;5u", "\x1b[115u"),
    "kitty, with Num Lock on a Cyrillic layout": ("\x1b[1098::93;133u", "\x1b[1099::115;129u"),
}


def received(app, last="."):
    """All that the app has been sent, up to one more key."""
    app.press(last)
    seen = []
    wait_until(lambda: seen.append(app.typed()) or last in "".join(seen))
    return "".join(seen).removesuffix(last)


def test_each_keyboard_protocol_opens_answers_and_sends_the_key_through(machine):
    app = Attended(machine, machine.manifest())
    for number, (hotkey, choice) in enumerate(PROTOCOLS.values()):
        app.begin(f"curl -s https://host{number}.test:1")
        wait_until(app.waiting)
        app.press("before" + hotkey)
        app.expect(f"host{number}.test", "[s]")
        app.press(choice)
        wait_until(lambda number=number: not app.panel() and len(amendments(machine)) == number + 1)
        app.press("\x1b[115;1:3u")  # the key's release, which comes when the panel has closed
        assert received(app) == "before"
        app.press(hotkey)
        app.expect("This session")
        app.press(hotkey)
        wait_until(lambda: not app.panel())
        assert received(app) == hotkey


def test_the_key_can_be_changed_and_is_no_key_in_a_paste(machine):
    app = Attended(machine, machine.manifest(), ["--panel-key", "ctrl-g"])
    others = HOTKEY + "\x1b[200~a\x07b\x1b[201~\x1b[A\x1bxé"
    app.press(others)
    assert received(app) == others and "SHarness (" not in app.read_text()
    app.press("\x07")
    app.expect("SHarness (Ctrl-G)")
    app.press("secret words")
    app.press("\x1b")
    wait_until(lambda: not app.panel())
    assert received(app) == ""
    refused = machine.launch(machine.manifest(), "true", flags=["--panel-key", "ctrl-m"])
    assert refused.returncode == 125 and "the panel's key" in refused.stderr


def test_replies_pastes_and_early_keys_answer_nothing(machine):
    app = Attended(machine, machine.manifest())
    app.begin("curl -s https://new.test:1")
    wait_until(app.waiting)
    # The app leaves the terminal inside a string, with its text hidden and in another alphabet.
    app.draw("\x1b[8m\x1b(0\x1b]0;unfinished")
    wait_until(lambda: app.read_text().endswith("unfinished"))
    app.press(HOTKEY + "s")
    app.expect("new.test", "[s]")
    opening = app.read_text().partition("unfinished")[2].partition("SHarness (")[0]
    assert opening.startswith("\x18\x1b\\") and "\x1b[0m" in opening and "\x1b(B" in opening
    app.draw("false panel")

    replies = ["\x1b]11;rgb:ssss/aaaa/ssss\x1b\\", "\x1bP1$rs\x1b\\", "\x1b[?1;2c", "\x1b[?115u"]
    for sent in [*replies, "\x1b[200~s\x1b[201~", "ss", "\x1b[Msss"]:
        drawn = len(app.output)
        app.press(sent)
        wait_until(lambda sent=sent, drawn=drawn: sent.startswith("\x1b[M") or len(app.output) > drawn)
        app.expect("new.test", "[s]")
    assert "false panel" not in app.read_text()
    app.press("q")
    wait_until(lambda: "\x1b]0;unfinishedfalse panel" in app.read_text())
    assert received(app) == "".join(replies) and len(app.questions()) == 1 and not amendments(machine)
    app.draw("\a")
    app.answer("new.test", "s")
    assert len(amendments(machine)) == 1


def test_messages_wait_in_the_panel_which_can_end_the_session(machine):
    (machine.workspace / ".env").write_text("A=1\n")
    app = Attended(machine, machine.manifest())
    app.draw("\x1b[?1049h\x1b[?1003h\x1b[>5u\x1b[>4;2m\x1b[?25lthe agent")
    app.sh("echo x >.envrc; echo '{}' >.sharness.json; sleep 600 >/dev/null 2>&1 &")
    (machine.workspace / "new").write_text("A=2\n")
    (machine.workspace / "new").rename(machine.workspace / ".env")
    wait_until(lambda: "covered again" in str(machine.audit()))
    assert app.read_text().endswith("the agent")
    app.press(HOTKEY)
    app.expect(".envrc is protected", ".sharness.json is protected", ".env was replaced")
    app.press("Q")
    app.choose("End the session?", "y")
    assert app.close() == 128 + signal.SIGKILL
    after = app.read_text().rpartition("End the session?")[2]
    assert all(reset in after for reset in ("\x1b[?1049l", "\x1b[?1003l", "\x1b[<1u", "\x1b[>4m", "\x1b[?25h"))
    summary = after.partition("\x1b[?1049l")[2]
    assert all(words in summary for words in (".env was replaced", "you ended the session", ".envrc has a change"))


def test_an_app_that_ends_closes_the_panel_and_loses_no_output(machine):
    app = Attended(machine, machine.manifest())
    app.press(HOTKEY)
    app.expect("This session")
    app.draw("last words")
    assert app.close() == 0
    assert re.search(r"\x1b\[\?1049l.*last words.*the session ended", app.read_text(), re.S)


@pytest.mark.parametrize("app", ["seq 30; printf 'a prompt'; cat", "seq 500 | less"])
def test_the_screen_is_whole_afterwards(machine, app):
    screen = Screen(machine)
    screen.run(machine.launch_command(machine.manifest(), ["sh", "-c", app]))
    screen.expect("30")
    before = screen.settled()
    screen.press("C-]")
    screen.expect("This session")
    assert "30" not in screen.text()
    screen.press("Escape")
    screen.expect_picture(before)


@pytest.mark.unsanitized("ASan cannot start under RLIMIT_DATA")
def test_a_warning_about_this_machine_is_given_once_on_a_terminal(machine):
    manifest = machine.manifest()
    manifest["app"]["policy"]["process"] = {"max_pids": 500}
    without_cgroups = in_own_namespaces("mount -t tmpfs none /sys/fs/cgroup")
    launch = [*without_cgroups, *machine.launch_command(manifest, ["true"])]
    on_terminal = ["script", "-qec", shlex.join(map(str, launch)), "/dev/null"]
    assert [machine.run(on_terminal).stdout.count("no cgroup can be made") for _ in range(2)] == [1, 0]
    assert "no cgroup can be made" in machine.run(launch).stderr
