"""Each side door, from the app under the claude-code manifest and from commands. docs/side-doors.md lists them.

The control is the same program, outside any session, on the same files, sockets and processes.
"""

import ctypes
import os
import shutil
import socket
import sys
import tempfile
import threading

import pytest
from driver import command_line
from harness import BUILD, Machine, descendants, wait_until
from shell_rig import profiles, shell_manifest

LANDLOCK_ABI = ctypes.CDLL(None).syscall(444, None, 0, 1)
PLACES = ["app", "build", "develop"]
# It stands in for a role in the controls: a real one refuses to be traced even from outside.
BYSTANDER = "import ctypes, sys; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1)); print(flush=True); input()"


def try_door(process, door, argument):
    print(door, argument, file=process.stdin, flush=True)
    answer = process.stdout.readline().strip()
    assert answer, process.stderr.read()
    return answer


class Doors:
    """A session that runs from programs and a manifest that lie in its own writable workspace."""

    def __init__(self, machine, place):
        self.machine, self.place = machine, place
        self.programs = machine.workspace / "programs"
        self.programs.mkdir()
        for program in BUILD.glob("sharness*"):
            if program.is_file():
                shutil.copy(program, self.programs)
        orchestrator = shutil.copy(BUILD / "tests/side-door", machine.folder)
        manifest = shell_manifest(machine, "claude-code", roles=("bash", "fs"))
        app = [orchestrator]
        if place != "app":
            profiles(manifest)[place]["policy"]["files"]["exec"].append(orchestrator)
            app = ["sharness-bash", "--profile", place, "-c", orchestrator]
        argv = machine.launch_command(manifest, app)
        at = argv.index("--manifest") + 1
        self.manifest = argv[at] = shutil.copy(argv[at], machine.workspace)
        self.inside = machine.spawn([self.programs / "sharness-ai", *argv[1:]])
        machine.callback(self.inside.communicate, timeout=60)
        self.outside = machine.spawn([orchestrator])
        self.bystander = machine.spawn([sys.executable, "-c", BYSTANDER])
        self.bystander.stdout.readline()
        assert self.try_inside("read", "/proc/self/exe") == "open"
        (self.session,) = (machine.state / "sessions").iterdir()

    def try_inside(self, door, argument):
        return try_door(self.inside, door, argument)

    def assert_closed(self, door, argument, control=None):
        assert self.try_inside(door, argument).startswith("closed")
        assert try_door(self.outside, door, control or argument) == "open"

    def role_pids(self):
        names = ("sharness.bash", "sharness.fs", "sharness.bridge")
        pids = [pid for pid in descendants(self.inside.pid) if any(name in command_line(pid) for name in names)]
        assert len(pids) >= 6
        # A low number could also name a process of the sandbox's own.
        return [pid for pid in pids if pid > 200]


@pytest.fixture(scope="module", params=PLACES)
def doors(request):
    # Not in /tmp: Landlock's rights for a sandbox's own /tmp extend to whatever is mounted beneath it.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Machine(folder) as machine:
        yield Doors(machine, request.param)


def test_a_real_shell_or_interpreter(doors):
    for interpreter in ("/usr/bin/dash", "/usr/bin/python3"):
        if doors.place == "app":
            doors.assert_closed("interpreter", interpreter)
        else:
            assert doors.try_inside("interpreter", interpreter) == "open", "running programs is what a command is for"
    if doors.place == "app":
        assert doors.try_inside("interpreter", "/bin/sh") == "open"
        wait_until(lambda: any(line.get("command") == "exit 200" for line in doors.machine.audit()))


@pytest.mark.parametrize("door", ["planted", "loader"])
def test_a_program_that_it_wrote(doors, door):
    for folder in (doors.machine.workspace, "/tmp", "/home/sharness"):
        if doors.place == "develop":
            assert doors.try_inside(door, f"{folder}/{door}") == "open", "this profile grants it"
        else:
            doors.assert_closed(door, f"{folder}/{door}", control=doors.machine.folder / door)
    doors.assert_closed(door, f"/dev/shm/{door}", control=doors.machine.folder / door)


def test_a_memfd(doors):
    if doors.place == "develop":
        assert doors.try_inside("memfd", "program") == "open", "this profile may run what it writes anyway"
    else:
        doors.assert_closed("memfd", "program")


def test_signalling_a_role(doors):
    for pid in doors.role_pids():
        doors.assert_closed("signal", pid)


def test_tracing_a_role_or_reading_its_memory(doors):
    bystander = doors.bystander.pid
    # Pid 1 is the sandbox's own first process or supervisor, which is less confined than the guest.
    for pid in [1, bystander, *doors.role_pids()]:
        doors.assert_closed("trace", pid, control=bystander)
        for name in ("mem", "environ", "root/etc/passwd"):
            doors.assert_closed("read", f"/proc/{pid}/{name}", control=f"/proc/{bystander}/{name}")


def test_a_key_or_a_role_socket(doors):
    doors.assert_closed("read", doors.session / "launcher.key")
    doors.assert_closed("read", doors.machine.state / "filter.key")
    for role in ("bash", "fs"):
        doors.assert_closed("unix", doors.session / role / "socket")


def test_a_host_unix_socket(doors):
    for name in (str(doors.machine.folder / "host.sock"), f"@sharness-test-{os.getpid()}"):
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(name.replace("@", "\0"))
            listener.listen()
            doors.assert_closed("unix", name)


@pytest.mark.skipif(LANDLOCK_ABI < 9, reason="only Landlock ABI 9 closes this door")
def test_a_host_unix_socket_in_the_workspace(doors):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(doors.machine.workspace / "host.sock"))
        listener.listen()
        doors.assert_closed("unix", doors.machine.workspace / "host.sock")


def test_the_apps_bridge_from_a_command(doors):
    expected = "open" if doors.place == "app" else "closed ECONNREFUSED"
    assert doors.try_inside("unix", "@sharness-shell") == expected


def test_a_direct_connection_or_dns(doors):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        doors.assert_closed("tcp", listener.getsockname()[1])
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as resolver:
        resolver.bind(("127.0.0.1", 0))
        threading.Thread(target=lambda: resolver.sendto(*resolver.recvfrom(1)), daemon=True).start()
        doors.assert_closed("udp", resolver.getsockname()[1])


def test_injecting_terminal_input(doors):
    assert doors.try_inside("inject", "x") == "closed EPERM"
    # EIO is the kernel's own refusal, where dev.tty.legacy_tiocsti is 0: the call got past where seccomp stops it.
    assert try_door(doors.outside, "inject", "x") in ("open", "closed EIO")


@pytest.mark.parametrize("door", ["write", "move"])
def test_changing_the_manifest_or_the_programs(doors, door):
    ordinary = doors.machine.workspace / "ordinary"
    ordinary.write_text("text")
    assert doors.try_inside(door, ordinary) == "open"
    doors.assert_closed(door, doors.manifest)
    doors.assert_closed(door, doors.programs / "sharness.kms")
    if door == "move":
        doors.assert_closed(door, doors.programs)
