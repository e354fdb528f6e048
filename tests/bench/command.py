"""The cost of one command inside a session, against bubblewrap."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from harness import Machine
from shell_rig import App, shell_manifest

BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "bash", "-c"]
BATCH = 10


def time_batches(argv: list[str], batches: int, at_once: int, pause: float = 0) -> list[float]:
    """Milliseconds for each batch of commands. It runs inside the app's sandbox too."""
    times = []
    for _ in range(batches):
        time.sleep(pause)
        started = time.perf_counter()
        running = [subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) for _ in range(at_once)]
        if any(process.wait() for process in running):
            raise RuntimeError(f"{argv} failed")
        times.append((time.perf_counter() - started) * 1000)
    return times


def compare(app: App, name: str, profile: str, rounds: int, at_once: int = 1, targets=(0.8, 0.5), pause=0.0) -> dict:
    ours, peer = [], []
    for _ in range(rounds):
        ours += app.call(time_batches, ["sharness-bash", "--profile", profile, "-c", "true"], BATCH, at_once, pause)
        peer += time_batches([*BUBBLEWRAP, "true"], BATCH, at_once, pause)
    return row(name, ours, peer, targets)


def compare_floor(rounds: int) -> dict:
    """A client and then bash, with no sandbox and nothing between them."""
    ours, peer = [], []
    for _ in range(rounds):
        ours += time_batches(["/usr/bin/env", "bash", "-c", "true"], BATCH, 1)
        peer += time_batches([*BUBBLEWRAP, "true"], BATCH, 1)
    return row("floor: env bash -c true, unconfined", ours, peer, (None, None))


def row(name: str, ours: list[float], peer: list[float], targets: tuple) -> dict:
    return {
        "name": name,
        "ours": statistics.median(ours),
        "peer": statistics.median(peer),
        "peer_name": "bubblewrap --unshare-all",
        "unit": "ms",
        "must": targets[0],
        "aim": targets[1],
        "better": "lower",
    }


def measure(folder: Path, quick: bool) -> list[dict]:
    rounds = 10 if quick else 50
    with Machine(folder) as machine:
        app = App(machine, shell_manifest(machine, roles=("bash", "fs")))
        return [
            compare(app, "sharness-bash -c true", "develop", rounds, targets=(0.5, 0.35)),
            compare(app, "the same, 10 ms apart", "develop", rounds // 2, targets=(None, None), pause=0.01),
            compare_floor(rounds),
            compare(app, "sharness-bash -c true, with a fresh pid namespace", "build", rounds),
            compare(app, "sharness-bash -c true, ten at once", "develop", rounds // 5, at_once=10),
        ]
