"""A whole session's start and end beside one sandbox-runtime command, and an idle session's memory."""

import json
import statistics
import time
from pathlib import Path

from harness import TOOLS, Machine, descendants


def milliseconds(machine, argv, env=None):
    start = time.perf_counter()
    done = machine.run(argv, env=env, timeout=None)  # with a timeout, Python polls for the exit
    assert done.returncode == 0, done.stderr
    return (time.perf_counter() - start) * 1000


def idle_mebibytes(machine, manifest):
    session = machine.start(manifest, "cat")
    session.stdin.write("up\n")
    session.stdin.flush()
    assert session.stdout.readline() == "up\n"
    total = 0
    for pid in [session.pid, *descendants(session.pid)]:
        if Path(f"/proc/{pid}/comm").read_text() != "cat\n":
            total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    session.communicate()
    return total / 1024


def with_hosts_and_rules(machine, hosts, rules):
    manifest = machine.manifest()
    manifest["components"]["net"]["hosts"] = [{"host": f"host{n}.test"} for n in range(hosts)]
    manifest["filter"] = {
        "rules": [
            {"name": f"corp{n}", "keyword": f"corp{n}_", "pattern": f"corp{n}_[a-z0-9]{{32}}"} for n in range(rules)
        ]
    }
    return manifest


def measure(folder, quick):
    with Machine(folder) as machine:
        settings = folder / "peer.json"
        files = {"denyRead": [], "allowWrite": ["."], "denyWrite": []}
        settings.write_text(json.dumps({"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": files}))
        peer = [TOOLS / "node_modules/.bin/srt", "--settings", settings, "/bin/true"]
        peer_env = {"PATH": f"{TOOLS}/bin:{machine.env['PATH']}"}
        usual, large = with_hosts_and_rules(machine, 20, 2), with_hosts_and_rules(machine, 200, 20)
        commands = [machine.launch_command(manifest, ["/bin/true"]) for manifest in (usual, large)]
        rounds = [
            [*(milliseconds(machine, argv) for argv in commands), milliseconds(machine, peer, peer_env)]
            for _ in range(3 if quick else 30)
        ]
        ours, ours_large, theirs = map(statistics.median, zip(*rounds, strict=True))
        timed = {"unit": "ms", "better": "lower"}
        return [
            dict(
                name="a whole session around /bin/true",
                ours=ours,
                peer=theirs,
                peer_name="sandbox-runtime",
                must=0.25,
                aim=0.12,
                **timed,
            ),
            dict(
                name="the same with 200 hosts and 20 filter rules",
                ours=ours_large,
                peer=ours,
                peer_name="a tenth of those",
                must=10,
                **timed,
            ),
            dict(
                name="an idle session's own processes (PSS)",
                ours=idle_mebibytes(machine, usual),
                unit="MiB",
                must=30,
                aim=15,
                better="lower",
            ),
        ]
