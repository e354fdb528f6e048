"""The signed log of deployed roles, and `audit verify`, `show` and `report` on it."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
from dataclasses import dataclass

import pytest
from deployment import enter_own_network, slow_tool
from engine import Engine
from harness import Machine, wait_until
from role_logs import AWKWARD, Journal, sign, sign_text, verify
from stand_ins import StandIns


def note(roles, text):
    assert roles.call("app", "llm", "POST", "/note", text if isinstance(text, dict) else {"text": text}).status == 200


def output(roles, role):
    return (roles.folder / f"{role}.out").read_text().splitlines()


def finish(roles, role):
    assert roles.stop(role) == 0
    return output(roles, role)


def renew(roles, *flags):
    renewed = roles.machine.cli("pki", "init", "--manifest", roles.path, "--dir", roles.identity, *flags)
    assert renewed.returncode == 0, renewed.stderr


@dataclass
class Written:
    roles: StandIns
    llm: list[str]  # ready, four notes, end
    kms: list[str]

    def verify(self, log):
        return verify(self.roles.machine, self.roles.identity, log)

    def sign(self, signer, line, **changes):
        return sign(self.roles.identity, signer, line, **changes)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("written")) as machine:
        roles = StandIns(machine)
        roles.start("kms")
        roles.start("llm")
        for word in ("one", "two", "three", "four"):
            note(roles, word)
        yield Written(roles, finish(roles, "llm"), finish(roles, "kms"))


def test_each_line_names_its_session_and_follows_the_format(written):
    named = ["openssl", "x509", "-noout", "-ext", "subjectAltName", "-in", written.roles.identity / "llm.pem"]
    previous = "0" * 64
    for number, text in enumerate(written.llm, 1):
        line = json.loads(text)
        assert (line["format"], line["n"], line["prev"]) == (1, number, previous)
        previous = hashlib.sha256(text.encode()).hexdigest()
    assert f"spiffe://{line['session']}/llm" in written.roles.machine.run(named).stdout
    assert (number, line["event"]) == (6, "end")
    # Another implementation's signature is accepted, which makes it a control for the forgeries below.
    verdict = written.verify([*written.llm[:-1], written.sign("llm", written.llm[-1])])
    assert (verdict["state"], verdict["lines"], verdict["sessions"]) == ("finished", 6, 1)


def replaced(log, index, line):
    return [*log[:index], line, *log[index + 1 :]]


def twice_named(w):
    text = w.sign("kms", w.llm[0], run="0" * 16).rpartition(',"sig"')[0]
    return sign_text(w.roles.identity, "kms", text + ',"role":"kms"')


DAMAGE = {
    "edited": (lambda w: replaced(w.llm, 2, w.llm[2].replace('"two"', '"2"')), 3, "signature does not match"),
    "last edited": (lambda w: replaced(w.llm, 5, w.llm[5].replace('"end"', '"end" ')), 6, "does not match"),
    "added to": (lambda w: replaced(w.llm, 5, w.llm[5][:-1] + ',"exit":0}'), 6, "does not match"),
    "stamped": (lambda w: replaced(w.llm, 2, w.llm[2].replace("two", "t2026-01-01T00:00:00Z wo")), 3, "not match"),
    "made unreadable": (lambda w: replaced(w.llm, 2, w.llm[2][1:]), 4, "1 removed before it"),
    "dropped": (lambda w: w.llm[:2] + w.llm[4:], 3, "2 removed before it"),
    "reordered": (lambda w: [w.llm[n] for n in (0, 1, 3, 2, 4, 5)], 3, "reordered, and line 4 belongs there"),
    "first moved": (lambda w: w.llm[1:] + w.llm[:1], 6, "repeated or reordered"),
    "repeated": (lambda w: w.llm[:3] + w.llm[2:], 4, "repeated or reordered"),
    "replayed": (lambda w: w.llm * 2, 7, "repeated or reordered"),
    "unsigned": (lambda w: [*w.llm, w.llm[1].rpartition(',"sig"')[0] + "}"], 7, "no signature"),
    "of another shape": (lambda w: [*w.llm, 'x | {"event": "unwrap", "role": "kms"}'], 7, "no signature"),
    "with a space after it": (lambda w: [*w.llm, '{"event": "unwrap", "role": "kms"} '], 7, "no signature"),
    "in a prefix": (lambda w: replaced(w.llm, 2, '{"event": "a", "role": "kms"}' + w.llm[2]), 3, "no signature"),
    "edited, with a space": (lambda w: replaced(w.llm, 5, w.llm[5].replace('"end"', '"x"') + " "), 6, "not match"),
    "as another role": (lambda w: replaced(w.llm, 5, w.sign("kms", w.llm[5])), 6, "kms signed it in the name of"),
    "as two roles": (lambda w: [*w.llm, twice_named(w)], 7, "a member twice"),
    "by the operator": (lambda w: [w.sign("launcher", w.llm[0], role="launcher")], 1, "the operator's key"),
    "for another session": (lambda w: [w.sign("llm", w.llm[0], session="other")], 1, "another session"),
    "signed again": (lambda w: replaced(w.llm, 2, w.sign("llm", w.llm[2], text="2")), 4, "was replaced"),
    "after the end": (lambda w: [*w.llm, w.sign("llm", w.llm[1], n=7)], 7, "follows the end"),
    "before the key": (lambda w: [w.sign("llm", w.llm[0], time="2001-01-01T00:00:00.000Z")], 1, "before its cert"),
    "after the key": (lambda w: [w.sign("llm", w.llm[0], time="2201-01-01T00:00:00.000Z")], 1, "had expired"),
    "by a path": (lambda w: [w.sign("llm", w.llm[0], cert="./././././../llm")], 1, "names no certificate"),
    "without a place": (lambda w: [w.sign("llm", w.llm[0], run=None)], 1, "no place in a chain"),
    "newer": (lambda w: [w.sign("llm", w.llm[0], format=2)], 1, "a newer SHarness"),
    "no log": (lambda w: ["-- No entries --"], 1, "no line of a deployed role"),
}


@pytest.mark.once
@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_told_with_its_line(written, name):
    change, at, cause = DAMAGE[name]
    verdict = written.verify(change(written))
    assert (verdict["state"], verdict["fault_line"]) == ("damaged", at) and cause in verdict["message"]


@pytest.mark.once
def test_a_cut_is_told_with_its_role(written):
    for log, cause in [
        (written.llm[:-1] + written.kms, "A run of llm has no end line"),
        (written.llm + written.kms[:1], "A run of kms has no end line"),
        (written.llm[2:], "A run of llm lacks its first lines"),
        ("\n".join(written.llm)[:-9], "Line 6 is torn"),
        # A file that the next run goes on with.
        ("\n".join(written.llm)[:-9] + "\n".join(written.kms), "Line 6 is torn. The 7 lines here are intact"),
        ([*written.kms, written.llm[0][:80] + "x" * 3_000_000], "Line 3 is torn"),
    ]:
        verdict = written.verify(log)
        assert verdict["state"] == "cut-short" and cause in verdict["message"]


@pytest.mark.once
@pytest.mark.parametrize("stamp", ["", "2026-12-31T06:22:49Z ", "2026-12-31T06:22:49.123456789+01:00 "])
@pytest.mark.parametrize("name", ["", "llm-1  | ", "[pod/demo-llm-5c9d/llm] "])
def test_what_an_engine_puts_within_a_line_is_taken_out(written, name, stamp):
    """An engine reads in pieces. The slow test below meets all this by chance."""
    log = [name + stamp + line + "\r" for line in written.llm]
    one, two, three = written.llm[1:4]
    message = stamp + "sharness.llm: cannot reach sharness.kms: it is down"
    log[1] = name + stamp + one[:9] + stamp + one[9:]
    log[2] = f"{name}{stamp}{two[:99]}{message}\n{name}{message}\n{written.kms[0]}\n{name}{stamp}{two[99:]}"
    log[3] = name + stamp + three + message
    assert written.verify(log + written.kms[1:])["state"] == "finished"


@pytest.mark.once
def test_another_deployments_log_is_refused(written, machine):
    other = StandIns(machine)
    verdict = verify(machine, other.identity, written.llm)
    assert verdict["state"] == "damaged" and "another deployment's" in verdict["message"]
    assert verdict["unsigned_lines"] == 6


@pytest.mark.once
def test_bad_input_is_named(written, machine):
    log, identity = machine.folder / "log", written.roles.identity
    log.write_text("\n".join(written.llm))
    (machine.home / "llm.pem").write_text("junk")
    for arguments, status, cause in [
        (["--identity", identity, log], 0, "all 6 lines are intact"),
        ([log], 1, "give the deployment's folder with --identity"),
        (["--identity", identity], 2, "takes a file"),
        (["--identity", identity, log, "--key", log], 2, "no --key"),
        (["--identity", identity, machine.folder / "none"], 2, "cannot be opened"),
        (["--identity", identity, machine.folder], 2, "cannot be read"),
        (["--identity", machine.workspace, log], 2, "holds no role's certificate"),
        (["--identity", machine.home, log], 2, "llm.pem: not a PEM certificate"),
    ]:
        ran = machine.cli("audit", "verify", *arguments)
        assert ran.returncode == status and cause in ran.stdout + ran.stderr


@pytest.mark.once
def test_show_and_report_mark_what_no_role_signed(written, machine):
    def run(command, log, *flags):
        return machine.cli("audit", command, "--identity", written.roles.identity, "-", *flags, input="\n".join(log))

    log = [f"llm-1  | {line}" for line in written.llm] + ["noise"] + written.kms
    shown = run("show", log)
    assert (shown.returncode, shown.stderr, len(shown.stdout.splitlines())) == (0, "", 8)
    assert shown.stdout.splitlines()[2] == f"{json.loads(written.llm[2])['time'][:-1]} llm      note      text two"
    assert run("show", log, "--role", "kms", "--json").stdout.splitlines() == written.kms
    log[2] = log[2].replace('"two"', '"2"')
    shown = run("show", log)
    assert shown.returncode == 1 and "line 3 was edited" in shown.stderr
    assert [line.split()[3:] for line in shown.stdout.splitlines() if "UNV" in line] == [["UNVERIFIED", "text", "2"]]
    data = json.loads(run("report", log, "--json").stdout)
    assert [entry["line"]["n"] for entry in data["entries"] if entry["line"].get("unverified")] == [3]
    assert [run["role"] for run in data["verdict"]["runs"]] == ["llm", "kms"]


def test_one_log_spans_restarts_and_renewals(machine):
    roles = StandIns(machine)
    roles.start("app")
    log = []
    for _ in range(2):
        process = roles.start("llm")
        for count in (1, 2):
            note(roles, "before")
            renew(roles)
            process.send_signal(signal.SIGHUP)
            wait_until(lambda n=count: len(roles.audit("llm", "reload")) == n)
        log += finish(roles, "llm")
    log += finish(roles, "app")
    assert len({json.loads(line)["cert"] for line in log}) == 6

    # An auditor needs no key, and none of the copies that the manual says to delete.
    public = machine.folder / "public"
    shutil.copytree(roles.identity, public, ignore=shutil.ignore_patterns("*.key", "replaced-*"))
    assert not any("PRIVATE" in path.read_text() for path in public.rglob("*.pem"))
    verdict = verify(machine, public, log)
    assert verdict["state"] == "finished" and [run["role"] for run in verdict["runs"]] == ["llm", "llm", "app"]
    (public / "retired" / f"{json.loads(log[0])['cert']}.pem").unlink()
    assert "does not hold" in verify(machine, public, log)["message"]

    process = roles.start("llm")
    note(roles, "last words")
    process.kill()
    verdict = verify(machine, roles.identity, log + output(roles, "llm"))
    assert verdict["state"] == "cut-short" and [run["ended"] for run in verdict["runs"]] == [True] * 3 + [False]


@pytest.mark.once
def test_the_log_is_read_from_journalctl(machine):
    if not os.path.exists("/etc/machine-id"):
        pytest.skip("journald needs /etc/machine-id")
    roles, journal = StandIns(machine), Journal(machine)
    roles.address("kms")
    processes = [
        machine.spawn(roles.command(role, "--outer-sandbox"), stdout=journal.stream(role), stderr=subprocess.STDOUT)
        for role in ("kms", "llm", "app")
    ]
    wait_until(lambda: journal.read().count('"event":"ready"') == 3)
    for details in AWKWARD:
        note(roles, details)
    for process in processes:
        process.terminate()
    wait_until(lambda: journal.read().count('"event":"end"') == 3)

    for form in ("short", "short-iso-precise", "with-unit", "cat"):
        text = journal.read("--output", form)
        verdict = verify(machine, roles.identity, text)
        assert (verdict["state"], verdict["lines"]) == ("finished", 10), (form, verdict)
        assert verdict["other_lines"] >= 3 and len(text.splitlines()) > 10 + verdict["other_lines"] + 8
    shown = machine.cli("audit", "show", "--identity", roles.identity, "-", "--json", input=journal.read())
    notes = [line for line in map(json.loads, shown.stdout.splitlines()) if line["event"] == "note"]
    assert [{key: line[key] for key in sent} for line, sent in zip(notes, AWKWARD, strict=True)] == AWKWARD
    assert "use a plain one" in verify(machine, roles.identity, journal.read("--output=json"))["message"]

    # Another process's lines between the pieces of one, and a piece that is lost.
    lines = journal.read().splitlines()
    piece = next(n for n, line in enumerate(lines) if " llm[" in line and ": {" not in line and len(line) > 40000)
    others = [line for line in lines if " llm[" not in line]
    own = [line for line in lines if " llm[" in line]
    at = own.index(lines[piece])
    assert verify(machine, roles.identity, own[:at] + others + own[at:])["state"] == "finished"
    assert verify(machine, roles.identity, lines[:piece] + lines[piece + 1 :])["state"] == "damaged"


@pytest.mark.slow
@pytest.mark.root_only
@pytest.mark.timeout(600)
def test_the_log_is_read_from_compose(machine):
    """Containers repeat what real roles wrote, which spares building the images."""
    enter_own_network(machine)
    roles = StandIns(machine)
    roles.start("kms")
    roles.start("llm")
    for details in [*AWKWARD, *map(str, range(300))]:
        note(roles, details)
    count = len(finish(roles, "llm") + finish(roles, "kms"))
    (storage := machine.folder / "storage").mkdir()
    machine.callback(shutil.rmtree, storage)
    engine = Engine(machine, storage)
    engine.run("sh", "-c", "tar -ch /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') | podman import - base")
    repeat = [
        "/bin/sh",
        "-c",
        'while read -r line; do printf "%s\\n" "$$line"; echo sharness.llm: some noise >&2; done </log',
    ]
    common = {"image": "localhost/base", "network_mode": "none", "command": repeat}
    services = {role: common | {"volumes": [f"{roles.folder / role}.out:/log"]} for role in ("kms", "llm")}
    (machine.workspace / "compose.yaml").write_text(json.dumps({"services": services}))

    def compose(*arguments):
        argv = [slow_tool("docker-compose"), *arguments]
        return machine.run(argv, {"DOCKER_HOST": f"unix://{engine.socket}"}, stderr=subprocess.STDOUT).stdout

    said = compose("up", "--detach", "--pull=never")
    assert said.count("Started") == 2, said
    engine.podman("wait", "project-kms-1", "project-llm-1")
    for flags in ([], ["--no-log-prefix"], ["--timestamps"]):
        verdict = verify(machine, roles.identity, compose("logs", *flags))
        assert (verdict["state"], verdict["lines"]) == ("finished", count) and verdict["other_lines"], flags
