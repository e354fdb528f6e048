"""Work on a large tree inside a session, against the same work outside and in the first release."""

import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from files_rig import App, git, make_repository, manifest_with
from harness import BUILD, TOOLS, Machine, wait_until

RELEASE = TOOLS / "release/optimised"
COMMIT = "date +%N >>src/0/0/0.c && git commit -qam more"

WORK = {
    "git status": "git status --porcelain",
    "grep -r": "grep -r --exclude-dir=.git --exclude=.env -c absent . >/dev/null; true",
}
UNTAR = "mkdir out && tar xf sample.tar -C out && rm -r out"
# Timed by the shell that runs it, so that the row shows the file system and not the cost of starting a command.
TIMED = "start=$(date +%s%N); {}; echo $((($(date +%s%N) - start) / 1000))"


def add_history(machine: Machine, count: int) -> None:
    commit = "commit refs/heads/main\ncommitter A <a@example.test> {0} +0000\ndata 0\n"
    commit += "{1}M 644 inline log/{2}\ndata 9\n{0:08}\n"
    stream = "".join(commit.format(n, "" if n else "from refs/heads/main^0\n", n % 50) for n in range(count))
    machine.run(["git", "fast-import", "--quiet"], input=stream, check=True)
    git(machine, "reset", "-q", "--hard")
    git(machine, "gc", "-q")


def make_tree(machine: Machine, count: int, commits: int = 1) -> None:
    # A hundred contents, so that the set-up writes few objects.
    text = "int line_{}(void) {{ return 1; }}\n"
    files = {f"src/{n // 500}/{n // 20 % 25}/{n}.c": text.format(n % 100) * 40 for n in range(count)}
    make_repository(machine, files | {".gitignore": "*.tar\n.env\n"})
    add_history(machine, commits)
    (machine.workspace / ".env").write_text("A=1\n")
    machine.run(["tar", "cf", "sample.tar", "src/0"], check=True)
    time.sleep(1)  # git reads again every file that is as new as its index
    git(machine, "status")


def interleave(ours: Callable[[], float], peer: Callable[[], float], rounds: int) -> dict:
    pairs = [(ours(), peer()) for _ in range(rounds + 1)][1:]
    return {"ours": statistics.median(p[0] for p in pairs), "peer": statistics.median(p[1] for p in pairs)}


def row(name: str, figures: dict, must: float | None, peer_name: str | None = "native") -> dict:
    return {"name": name, "peer_name": peer_name, "unit": "ms", "must": must, "better": "lower"} | figures


def elapsed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def compare(app: App, command: str, rounds: int, through_fuse: bool = False) -> dict:
    script = TIMED.format(command)
    # The app's own `sh` is the shell client, and `git` may be forwarded, so FUSE is timed program by program.
    steps = [("/usr/bin/" + step).removesuffix(" >/dev/null; true").split() for step in command.split(" && ")]
    in_app = f"[subprocess.call(step, stdout=subprocess.DEVNULL) for step in {steps}]"

    def ours() -> float:
        if not through_fuse:
            return int(app.ok(script).split()[-1]) / 1000
        started = time.perf_counter()
        statuses = app.do(in_app)
        if statuses != ([1] if "grep" in command else [0] * len(steps)):
            raise RuntimeError(f"{command}: {statuses}")
        return (time.perf_counter() - started) * 1000

    return interleave(ours, lambda: int(app.machine.run(["sh", "-c", script]).stdout.split()[-1]) / 1000, rounds)


def compare_bindfs(machine: Machine, rounds: int) -> dict:
    """A FUSE view that checks and logs nothing. Like ours it lets the kernel cache no name, so it is never stale."""
    view, script = machine.folder / "view", TIMED.format(UNTAR)
    view.mkdir()
    options = "attr_timeout=0,entry_timeout=0,negative_timeout=0"
    server = machine.spawn(["bindfs", "-f", "--no-allow-other", "-o", options, machine.workspace, view])
    wait_until(view.is_mount)

    def timed_in(folder: Path) -> Callable[[], float]:
        return lambda: int(machine.run(["sh", "-c", script], cwd=folder, check=True).stdout) / 1000

    try:
        return interleave(timed_in(view), timed_in(machine.workspace), rounds)
    finally:
        server.terminate()
        server.wait()


def compare_with_landlock(app: App, command: str, rounds: int) -> dict:
    """The peer has the two walls that the kernel checks at each open, and nothing else."""
    script, workspace = TIMED.format(command), app.machine.workspace
    peer = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", workspace, workspace, sys.executable]
    peer += [Path(__file__).with_name("landlocked.py"), workspace, "/usr", "/etc", "/dev", "--", "sh", "-c", script]
    return interleave(
        lambda: int(app.ok(script).split()[-1]) / 1000,
        lambda: int(app.machine.run(peer, check=True).stdout.split()[-1]) / 1000,
        rounds,
    )


def compare_staged_launch(machine: Machine, rounds: int) -> dict:
    def launcher(*flags: str) -> Callable[[], float]:
        argv = machine.launch_command(manifest_with(machine), ["/usr/bin/true"], flags)
        return lambda: elapsed(lambda: machine.run(argv, check=True))

    return interleave(launcher("--stage"), launcher(), rounds)


def compare_launches(machine: Machine, rounds: int) -> list[dict]:
    def launcher(programs: Path, command: str, waits_for_exit: bool, is_first: bool) -> Callable[[], float]:
        machine.programs, machine.state = programs, machine.folder / f"state-{programs.name}"
        state, argv = machine.state, machine.launch_command(manifest_with(machine), command.split())

        def launch() -> float:
            if is_first:
                shutil.rmtree(state, ignore_errors=True)
            started = time.perf_counter()
            process = machine.spawn(argv)
            process.stdout.readline()
            running = time.perf_counter()
            if process.wait():
                raise RuntimeError(process.stderr.read())
            return ((time.perf_counter() if waits_for_exit else running) - started) * 1000

        return launch

    kinds = {
        "launch, until the app runs": ("/usr/bin/echo", False, False),
        "the first launch in a workspace": ("/usr/bin/echo", False, True),
        "launch, one command and exit": ("/bin/sh -c echo", True, False),
    }
    return [
        row(f"{name}, 50,000 files", interleave(launcher(BUILD, *kind), launcher(RELEASE, *kind), rounds), 1.5, "0.1.0")
        for name, kind in kinds.items()
    ]


def compare_with_release(machine: Machine, app: App, rounds: int) -> list[dict]:
    state = machine.state
    machine.programs, machine.state = RELEASE, machine.folder / "state-peer"
    peer = App(machine)
    machine.programs, machine.state = BUILD, state
    commands = interleave(lambda: elapsed(lambda: app.ok("true")), lambda: elapsed(lambda: peer.ok("true")), 300)
    peer.finish()

    def commit_inside() -> float:
        app.ok("true")  # takes in the native commit
        return elapsed(lambda: app.ok(COMMIT))

    def commit_outside() -> float:
        machine.run(["sh", "-c", COMMIT], check=True)  # rebuilds the caches that an imported index lacks
        return elapsed(lambda: machine.run(["sh", "-c", COMMIT], check=True))

    commits = interleave(commit_inside, commit_outside, rounds)
    return [
        row("a command without git, 50,000 files", commands, 1.1, "0.1.0"),
        row("git commit and its import, 50,000 files, 20,000 commits", commits, 2),
    ]


def measure(folder: Path, quick: bool) -> list[dict]:
    rounds, rows = 3 if quick else 7, []
    (folder / "small").mkdir()
    (folder / "large").mkdir()
    with Machine(folder / "small") as small, Machine(folder / "large") as large:
        make_tree(small, 5_000)
        make_tree(large, 50_000, 20_000)
        small_app, app = App(small), App(large)
        figures = interleave(lambda: elapsed(lambda: app.ok("true")), lambda: elapsed(lambda: small_app.ok("true")), 50)
        rows.append(row("one command, 50,000 files", figures, 1.2, "5,000 files"))
        rows += compare_with_release(large, app, rounds)
        rows.append(row("git status, 50,000 files", compare(app, WORK["git status"], rounds), 1.1))
        figures = compare_with_landlock(app, WORK["grep -r"], rounds)
        rows.append(row("grep -r, 50,000 files", figures, 1.05, "Landlock and bind mounts"))
        for name, command in (WORK | {"untar and remove 500 files": UNTAR}).items():
            must, aim = (2, 1.2) if name in WORK else (6, 3)
            figures = compare(small_app, command, 4 * rounds, True)
            rows.append(row(f"the app's own {name}, 5,000 files", figures, must) | {"aim": aim})
        small_app.finish()
        rows.append(row("floor: that untar through bindfs", compare_bindfs(small, 4 * rounds), None))
        app.finish()
        staged = App(large, flags=["--stage"])
        for name, command in WORK.items():
            rows.append(row(f"{name}, staged, 50,000 files", compare(staged, command, rounds), 1.5))
        staged.finish()
        large.cli("changes", "discard", "--state", large.state, check=True)
        rows.append(row("launch and exit, staged, 50,000 files", compare_staged_launch(large, 3), 5, "not staged"))
        rows += compare_launches(large, rounds)
    return rows
