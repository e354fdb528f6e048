"""A whole session's start and end beside one sandbox-runtime command, an agent's start, and the idle memory."""

import json
import statistics
import subprocess
import time
from pathlib import Path

from harness import BUILD, TOOLS, Machine, descendants
from provider import Provider

from workspace import interleave, make_tree

CLAUDE = [TOOLS / "node_modules/.bin/claude", "-p", "Say hello."]
# A command, a write, a model request, and a request to a host that net refuses. Then it echoes a line, as cat does.
USE_EACH_ROLE = """
import contextlib, json, os, subprocess, sys, urllib.request as web
subprocess.run(["sh", "-c", "true"], check=True)
open("note", "w").write("some text")
body = {"model": "claude-test", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello"}]}
web.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode()).read()
with contextlib.suppress(OSError):
    web.urlopen("https://unlisted.test")
print(input(), flush=True)
sys.stdin.read()
"""


def milliseconds(machine, argv, env=None):
    start = time.perf_counter()
    done = machine.run(argv, env=env, timeout=None)  # with a timeout, Python polls for the exit
    assert done.returncode == 0, done.stderr
    return (time.perf_counter() - start) * 1000


def idle_mebibytes(machine, manifest, *app):
    session = machine.start(manifest, *app)
    session.stdin.write("up\n")
    session.stdin.flush()
    assert session.stdout.readline() == "up\n"
    total = 0
    for pid in [session.pid, *descendants(session.pid)]:
        if Path(f"/proc/{pid}/comm").read_text() not in ("cat\n", "python3\n"):
            total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    session.communicate()
    return total / 1024


def used_mebibytes(machine, manifest):
    with Provider(["Hello."], key=machine.model_key) as provider:
        manifest["components"]["llm"]["upstream"] = provider.url
        return idle_mebibytes(machine, manifest, "/usr/bin/python3", "-c", USE_EACH_ROLE)


def floor_milliseconds():
    """All at once: a session's programs print their usage, in as many bubblewrap sandboxes as a session has."""
    bubblewrap = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    roles = ["kms", "net", "llm", "fs", "bash", "bridge"]
    commands = [[BUILD / f"sharness.{name}", "--help"] for name in ("launcher", "workspace")]
    commands += [[*bubblewrap, BUILD / f"sharness.{name}", "--help"] for name in roles]
    commands += [[*bubblewrap, "/bin/true"]] * 6  # four profiles, the app and the enclosure
    start = time.perf_counter()
    running = [subprocess.Popen(argv, stdout=subprocess.DEVNULL) for argv in commands]
    assert not any([process.wait() for process in running])
    return (time.perf_counter() - start) * 1000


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
            [
                *(milliseconds(machine, argv) for argv in commands),
                milliseconds(machine, peer, peer_env),
                floor_milliseconds(),
            ]
            for _ in range(3 if quick else 30)
        ]
        ours, ours_large, theirs, floor = map(statistics.median, zip(*rounds, strict=True))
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
                name="floor: its programs and sandboxes, doing nothing",
                ours=floor,
                peer=theirs,
                peer_name="sandbox-runtime",
                **timed,
            ),
            dict(
                name="a session with 200 hosts and 20 filter rules",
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
                ours=idle_mebibytes(machine, usual, "cat"),
                unit="MiB",
                must=25,
                aim=15,
                better="lower",
            ),
            dict(
                name="the same once each role has been used",
                ours=used_mebibytes(machine, usual),
                unit="MiB",
                better="lower",
            ),
        ]
