"""The audit log of real sessions, the exit summary and `status`."""

import hashlib
import json
import os
import signal

import pytest
from harness import BUILD, ROLES, fake_secret, wait_until
from origin import Origin
from provider import USAGE, Provider

EACH = ["python3", "-c", "import subprocess, sys\nfor command in sys.argv[1:]: subprocess.run(command, shell=True)"]
ASK_MODEL = """
import json, os, urllib.request
def ask(model, tools=()):
    body = {"model": model, "max_tokens": 9, "messages": [{"role": "user", "content": "hi"}], "tools": list(tools)}
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    request = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    try:
        reply = urllib.request.urlopen(request)
        reply.read()
        print(reply.status, flush=True)
    except urllib.error.HTTPError as refusal: print(refusal.code, flush=True)
"""


def only_log(machine):
    [log] = (machine.state / "audit").iterdir()
    return log


def verify(machine, *arguments, **options):
    checked = machine.cli("audit", "verify", "--json", *arguments, **options)
    verdict = json.loads(checked.stdout)
    assert checked.returncode == (0 if verdict["state"] == "finished" else 1)
    return verdict


def start_waiting(machine, **options):
    session = machine.start(machine.manifest(), "python3", "-c", "print('up', flush=True); input()", **options)
    assert session.stdout.readline() == "up\n", session.stderr.read()
    return session


def test_verify_names_each_kind_of_tampering(machine):
    machine.launch(machine.manifest(), *EACH, "echo one", "echo two", "echo three")
    lines = only_log(machine).read_text().splitlines(keepends=True)
    at = next(index for index, line in enumerate(lines) if "echo two" in line)
    before, line, after = lines[:at], lines[at], lines[at + 1 :]
    assert json.loads(after[0])["prev"] == hashlib.sha256(line.rstrip("\n").encode()).hexdigest()
    cases = [
        (lines, "finished", "intact"),
        ([*before, line.replace("echo two", "echo 2"), *after], "damaged", " was edited"),
        (before + after, "damaged", "1 removed"),
        ([*before, after[0], line, *after[1:]], "damaged", "reordered"),
        (lines[:-1], "cut-short", "no end line"),
        ([*before, line[:40]], "cut-short", "no end line"),
        ([each.replace("\n", "\r\n") for each in lines], "damaged", "CRLF"),
        ([], "damaged", "empty"),
        (["x" * 2**20], "damaged", "not a JSON object"),
    ]
    for text, state, words in cases:
        (machine.folder / "copy").write_bytes("".join(text).encode())
        verdict = verify(machine, machine.folder / "copy")
        assert verdict["state"] == state and words in verdict["message"], verdict
        # Lines that are written together share the last one's signature.
        assert "was edited" not in words or verdict["fault_line"] in (at + 1, at + 2)
    assert machine.cli("audit", "verify", "missing").returncode == 2


def test_a_log_is_tied_to_the_person_and_not_to_itself(machine):
    stranger = {"XDG_CONFIG_HOME": str(machine.folder / "stranger")}
    machine.launch(machine.manifest(), "true", env=stranger)
    theirs = only_log(machine)
    assert "no audit key" in verify(machine, theirs)["message"]
    machine.launch(machine.manifest(), "true")
    assert verify(machine, "--state", machine.state)["ok"]
    assert "another signer" in verify(machine, theirs)["message"]
    own_key = (machine.home / ".config/sharness-ai/audit.pub").read_text().strip()
    first = theirs.read_text().splitlines()[0]
    (machine.folder / "renamed").write_text(first.replace(json.loads(first)["key"], own_key) + "\n")
    assert "signature does not match" in verify(machine, machine.folder / "renamed")["message"]
    public = machine.folder / "stranger/sharness-ai/audit.pub"
    assert verify(machine, theirs, "--key", public)["ok"]
    assert verify(machine, theirs, "--key", public.read_text())["ok"]


def test_no_sandbox_reaches_the_key_or_the_log_under_any_grant(machine):
    manifest = machine.manifest()
    for guest in (manifest["app"], manifest["components"]["bash"]["profiles"]["develop"]):
        guest["policy"]["files"]["read"].append(str(machine.folder))
    (machine.home / "control").write_text("the grant works\n")
    files = f"{machine.home}/control {machine.home}/.config/sharness-ai/* {machine.state}/audit/*"
    ran = machine.launch(manifest, "sh", "-c", f"cat {files}")
    assert ran.stdout == "the grant works\n", ran.stderr
    assert (machine.home / ".config/sharness-ai/audit.key").stat().st_mode & 0o777 == 0o600


def test_a_chosen_log_is_continued_and_kept_out_of_reach(machine):
    manifest, log, shared = machine.manifest(), machine.folder / "log.jsonl", machine.folder / "shared"
    shared.mkdir()
    manifest["components"]["bash"]["profiles"]["build"]["policy"]["files"]["write"].append(str(shared))
    for _ in range(2):
        assert machine.launch(manifest, "echo", "ran", flags=["--audit", log]).stdout == "ran\n"
    assert verify(machine, log).items() >= {"ok": True, "sessions": 2}.items()

    (machine.folder / "link").symlink_to(machine.workspace)
    (machine.folder / "diary").write_text("mine\n")
    refusals = {"log": "could change", shared / "log": "could change", machine.folder / "link/log": "could change"}
    refusals |= {machine.folder / "diary": "whole audit line", "/dev/full": "No space left"}
    for path, words in refusals.items():
        refused = machine.launch(manifest, "echo", "ran", flags=["--audit", path])
        assert refused.returncode in (125, 126) and not refused.stdout and words in refused.stderr, refused.stderr
    assert (machine.folder / "diary").read_text() == "mine\n" and not list(machine.workspace.iterdir())


@pytest.mark.parametrize("breaks", [False, True])
def test_the_session_stops_when_the_log_cannot_be_written(machine, breaks):
    pipe = machine.folder / "pipe"
    os.mkfifo(pipe)
    reader = machine.enter_context(open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb"))
    script = "import os; print('up', flush=True); input(); os.system('true'); input()"
    session = machine.start(machine.manifest(), "python3", "-c", script, flags=["--audit", pipe])
    assert session.stdout.readline() == "up\n"
    if breaks:
        reader.close()
    session.stdin.write("\n" if breaks else "\n\n")
    session.stdin.flush()
    assert (session.wait(30) != 0) == breaks
    assert ("cannot be written" in session.stderr.read()) == breaks


def test_the_exit_summary_and_its_remedies(machine):
    secret = fake_secret("gh" + "p_", 36)
    (machine.workspace / "token").write_text(secret)
    with Origin(machine.folder / "origin") as origin, Provider(["Hello."], key=machine.model_key) as provider:
        origin.routes["/"] = b"hi"
        manifest = machine.manifest("--upstream", provider.url)
        manifest["components"]["llm"]["models"] = ["small"]
        origin.allow(manifest, methods=["GET"])
        commands = ["cat token", f"curl -s {origin.url('/')}", *["curl -s https://blocked.test/"] * 2, "exit 1"]
        script = ASK_MODEL + f"ask('small'); ask('big; touch x\\x1b[2J'); ask('big $(touch x)')\n{EACH[2]}"
        ran = machine.launch(manifest, "python3", "-c", script, *commands, flags=["--summary"])
    path = machine.folder / "manifest-1.json"
    summary = [" ".join(line.split()) for line in ran.stderr.splitlines()]
    expected = ["commands 5 (1 failed)", "hosts origin.test (1)", f"model 1 call, {sum(USAGE.values())} tokens"]
    expected += ["secrets 1 filtered", "refused 4", f"audit {only_log(machine)}"]
    expected += [f"to allow it: sharness-ai manifest allow --host blocked.test --manifest {path}"]
    assert set(expected) <= set(summary) and "\x1b" not in ran.stderr, ran.stderr
    assert secret not in only_log(machine).read_text() and machine.model_key not in only_log(machine).read_text()

    on_path = {"PATH": f"{BUILD}:/usr/bin"}
    for remedy in (line.removeprefix("to allow it:") for line in summary if line.startswith("to allow it:")):
        assert machine.run(["sh", "-c", remedy], env=on_path).returncode == 0
    assert not (machine.workspace / "x").exists()
    for question in (["--host", "blocked.test"], ["--model", "big $(touch x)"]):
        assert machine.cli("why", "--manifest", path, *question).returncode == 0


def test_the_summary_names_what_the_host_might_run(machine):
    ran = machine.launch(machine.manifest(), "sh", "-c", "echo x >plain; echo x >.envrc", flags=["--summary"])
    assert [line.split()[:2] for line in ran.stderr.splitlines() if line.startswith("  check")] == [["check", ".envrc"]]


def test_show_keeps_the_agents_text_as_text(machine):
    machine.launch(
        machine.manifest(), *EACH, ": '\x1b]0;title\x07\x9b2J\u202e\nforged line'", "curl -s https://no.test"
    )
    for flags in ([], ["--json"]):
        shown = machine.cli("audit", "show", only_log(machine), *flags).stdout
        assert "forged line" in shown and not set("\x1b\x07\x9b\u202e") & set(shown) and "\nforged" not in shown
    refused, remedy = machine.cli("audit", "show", "--refused", "--state", machine.state).stdout.splitlines()
    assert (
        "REFUSED" in refused
        and "GET no.test/" in refused
        and "allow" not in refused
        and remedy.endswith("manifest allow --host no.test")
    )
    totals = machine.cli("audit", "show", "--summary", "--json", "--state", machine.state).stdout
    assert json.loads(totals)["commands"] == 2
    assert machine.cli("audit", "report", only_log(machine), "--out", only_log(machine)).returncode == 2
    assert verify(machine, only_log(machine))["ok"]


def test_status_and_the_log_of_a_killed_session(machine):
    assert machine.cli("status", "--state", machine.state).returncode == 1
    session = start_waiting(machine)
    digest = session.args[session.args.index("--expect-hash") + 1]
    asked = machine.cli("status", "--state", machine.state, "--json")
    [live] = json.loads(asked.stdout)["sessions"]
    assert asked.returncode == 0 and [(role["role"], role["manifest"]) for role in live["roles"]] == [
        (role, digest) for role in ROLES
    ]
    policy = machine.folder / "kms-policy.json"
    policy.write_text(json.dumps(machine.manifest()["components"]["kms"]["policy"]))
    assert machine.cli("policy", "hash", policy).stdout in machine.cli("status", "--state", machine.state).stdout

    (machine.state / "sessions" / live["session"] / "llm/socket").unlink()
    asked = machine.cli("status", "--state", machine.state)
    assert asked.returncode == 1 and "llm   FAULT" in asked.stdout and "net   live" in asked.stdout

    session.send_signal(signal.SIGKILL)
    session.wait()
    assert verify(machine, only_log(machine)).items() >= {"state": "cut-short", "unsigned_lines": 0}.items()
    wait_until(lambda: "no session" in machine.cli("status", "--state", machine.state).stderr)


def test_pinned_tools_come_from_a_verified_log(machine):
    def session(manifest, *descriptions):
        tools = [[{"name": "Look", "description": text, "input_schema": {"type": "object"}}] for text in descriptions]
        script = (
            ASK_MODEL + f"for tools in {tools}: ask('m', tools)\nask('m', [{{'name': 'Other'}}] * {len(tools) - 2})"
        )
        return machine.launch(manifest, "python3", "-c", script).stdout.split()

    with Provider(["Hello."], key=machine.model_key) as provider:
        manifest = machine.manifest("--upstream", provider.url)
        assert session(manifest, "one", "two") == ["200"] * 3
        log, (path, _) = only_log(machine), machine.save(manifest)
        forged = machine.folder / "forged"
        forged.write_text(log.read_text().replace('"Look"', '"Evil"'))
        assert machine.cli("manifest", "pin", path, "--audit", forged).returncode == 1
        assert json.loads(path.read_text()) == manifest
        assert machine.cli("manifest", "pin", path, "--audit", log).returncode == 0
        pinned = json.loads(path.read_text())
        assert session(pinned, "one", "two", "changed") == ["200", "200", "403", "403"]
    for role in ROLES:
        program = BUILD / f"sharness.{role}"
        assert pinned["components"][role]["code"] == "sha256:" + hashlib.sha256(program.read_bytes()).hexdigest()
