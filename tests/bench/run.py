"""`sharness-ai run` on /bin/true beside bubblewrap with the same view, which is `policy translate`'s form of it."""

import json
import shlex
import statistics
import subprocess
import time
from pathlib import Path

from harness import BUILD

CLI = str(BUILD / "sharness-ai")
SYSTEM = ["/usr", "/lib", "/lib64", "/bin", "/sbin", "/etc"]


def commands(folder: Path, extra_paths: int) -> tuple[list[str], list[str]]:
    workspace = folder / "workspace"
    extras = [folder / f"extra-{index}" for index in range(extra_paths)]
    for path in (workspace, *extras):
        path.mkdir(exist_ok=True)
    files = {"read": [str(path) for path in extras], "write": ["/work"], "exec": SYSTEM}
    policy = folder / f"policy-{extra_paths}.json"
    policy.write_text(json.dumps({"pbp": 1, "id": "bench", "files": files, "network": "none"}))
    translate = [CLI, "policy", "translate", str(policy), "--to", "bwrap", "--workspace", str(workspace)]
    script = subprocess.run(translate, capture_output=True, text=True, check=True).stdout
    # Taken out of its script, so that bubblewrap does not pay for a shell.
    peer = shlex.split(script.replace("\\\n", ""), comments=True)[1:-1]
    return [CLI, "run", "--policy", str(policy), "--workspace", str(workspace), "--", "/bin/true"], [*peer, "/bin/true"]


def milliseconds(argv: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - start) * 1000


def measure(folder: Path, quick: bool) -> list[dict]:
    rows = []
    for extra_paths in (0, 63):
        ours, peer = commands(folder, extra_paths)
        pairs = [(milliseconds(ours), milliseconds(peer)) for _ in range(30 if quick else 200)]
        rows.append(
            {
                "name": f"run /bin/true, {len(SYSTEM) + 1 + extra_paths} paths",
                "ours": statistics.median(pair[0] for pair in pairs),
                "peer": statistics.median(pair[1] for pair in pairs),
                "peer_name": "bubblewrap",
                "unit": "ms",
                "must": 0.85,
                "aim": 0.6,
                "better": "lower",
            }
        )
    return rows
