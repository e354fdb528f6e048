"""A whole session's start and end beside one sandbox-runtime command, an agent's start, and the idle memory."""

import json
import statistics
import time
from pathlib import Path

from harness import TOOLS, Machine, descendants
from provider import Provider

from workspace import interleave, make_tree

CLAUDE = [TOOLS / "node_modules/.bin/claude", "-p", "Say hello."]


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


def compare_agent_start(machine, rounds):
    """Both sides keep their home between rounds, and the first round is left out."""
    make_tree(machine, 20_000)
    arrivals = []

    def answer(_request):
        arrivals.append(time.perf_counter())
        return "Hello."

    def until_request(argv, env=None):
        arrivals.clear()
        start = time.perf_counter()
        done = machine.run(argv, env=env)
        assert done.stdout.strip() == "Hello.", done.stderr
        return (arrivals[0] - start) * 1000

    with Provider([answer], key=machine.model_key) as provider:
        manifest = machine.manifest(app="claude-code")
        manifest["components"]["llm"]["upstream"] = provider.url
        confined = machine.launch_command(manifest, CLAUDE)
        (machine.folder / "peer-home").mkdir()
        direct = {
            "HOME": str(machine.folder / "peer-home"),
            "ANTHROPIC_BASE_URL": provider.url,
            "ANTHROPIC_API_KEY": machine.model_key,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        return interleave(lambda: until_request(confined), lambda: until_request(CLAUDE, direct), rounds)


def measure(folder, quick):
    (folder / "agent").mkdir()
    with Machine(folder / "agent") as machine:
        agent_start = compare_agent_start(machine, 3 if quick else 9)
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
                must=0.2,
                aim=0.1,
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
                name="Claude Code, from start to its first request, 20,000 files",
                peer_name="unconfined",
                must=1.25,
                aim=1.1,
                **agent_start,
                **timed,
            ),
            dict(
                name="an idle session's own processes (PSS)",
                ours=idle_mebibytes(machine, usual),
                unit="MiB",
                must=25,
                aim=15,
                better="lower",
            ),
        ]
