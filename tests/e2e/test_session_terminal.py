"""The app's terminal behaves like the person's, and is not the person's."""

from screen import Screen

APP = """
import os, signal, sys
signal.signal(signal.SIGWINCH, lambda *_: print('size', *os.get_terminal_size()))
signal.signal(signal.SIGINT, lambda *_: print('interrupted'))
print('ready', *os.get_terminal_size(), os.isatty(0), os.path.exists(os.ttyname(0)))
for line in sys.stdin:
    print('got', line.strip().upper())
sys.exit(5)
"""


def test_size_interrupt_stop_and_resume(machine):
    screen = Screen(machine)
    screen.run(machine.launch_command(machine.manifest(), ["python3", "-uc", APP]))
    screen.expect("ready 160 50 True True")
    screen.tmux("resize-window", "-x", "120", "-y", "40")
    screen.expect("size 120 40")
    screen.press("C-c")
    screen.expect("interrupted")
    screen.press("C-z")
    screen.expect("Stopped")
    screen.enter("echo shell $((6 * 7))")
    screen.expect("shell 42")
    screen.enter("fg")
    screen.enter("again")
    screen.expect("got AGAIN")
    screen.press("C-d")
    screen.expect("the session ended")
    screen.enter('echo "status $? $(stty -a | grep -o -- ".icanon")."')
    screen.expect("status 5  icanon.")


def test_the_app_does_not_hold_the_real_terminal(machine):
    show = ["python3", "-c", "import os; print('device', os.fstat(0).st_dev, os.fstat(1).st_dev, 'end')"]
    devices = []
    screen = Screen(machine)
    for argv in (show, machine.launch_command(machine.manifest(), show)):
        screen.enter("clear; echo cleared")
        screen.expect("cleared\n")
        screen.run(argv)
        # Until the session has ended, what is typed goes to the app's terminal.
        screen.expect(" end" if argv is show else "the session ended")
        devices.append(set(screen.text().split("device")[1].split()[:2]))
        screen.enter("clear; echo $((1000 + 1))")
        screen.expect("1001")
    assert not devices[0] & devices[1]
