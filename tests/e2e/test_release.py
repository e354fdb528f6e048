"""Today's build against the last release: what that one stored opens whole, and what it offered is still there."""

import contextlib
import json
import re

import pytest
from files_rig import git, make_repository, snapshot, token, write
from harness import BUILD, ROLES, SOURCE, TOOLS
from roles import Roles

RELEASE = TOOLS / "release/build"
pytestmark = pytest.mark.skipif(
    not (TOOLS / "release/commit").exists(), reason="tests/build-release has not built the last release"
)
FULL_MANIFEST = SOURCE / "tests/data/every-key.json"


@contextlib.contextmanager
def released(machine):
    machine.programs = RELEASE
    yield
    machine.programs = BUILD


def ok(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def both(machine, ask):
    """What the release answers, and what today's build does."""
    with released(machine):
        before = ask()
    return before, ask()


def launch(machine, path, *flags, script="echo ran"):
    return machine.cli("launch", "--manifest", path, "--state", machine.state, *flags, "--", "sh", "-c", script)


@pytest.mark.parametrize("app", ["generic", "claude-code"])
def test_a_manifest_keeps_its_hash_its_trust_and_its_signature(machine, app):
    key = machine.folder / "root.key"
    with released(machine):
        path, digest = machine.save(machine.manifest("--preset", "npm", app=app))
        assert launch(machine, path).returncode == 125
        ok(machine.cli("manifest", "trust", path))
        ok(machine.cli("keygen", "--out", key))
        ok(machine.cli("manifest", "sign", "--key", key, path))
    assert ok(machine.cli("manifest", "hash", path)).strip() == digest
    assert ok(launch(machine, path)) == "ran\n"
    ok(machine.cli("manifest", "trust", "--forget", path))
    assert launch(machine, path).returncode == 125
    assert ok(launch(machine, path, "--root-key", key.with_suffix(".k1"))) == "ran\n"
    ok(machine.cli("manifest", "sign", "--key", key, path))


def test_a_kept_manifest_starts_without_a_question(machine):
    def session():
        argv = [machine.programs / "sharness-session", "sh", "-c", "echo ran"]
        return machine.run(argv, env={"ANTHROPIC_API_KEY": machine.model_key})

    with released(machine):
        assert session().returncode == 125
        ok(machine.cli("manifest", "trust"))
    assert ok(session()) == "ran\n"


@pytest.mark.once
def test_every_example_policy_keeps_its_hash(machine):
    policies = sorted((TOOLS / "release/source/manifests").glob("p[0-9]-*.json"))
    before, after = both(machine, lambda: [ok(machine.cli("policy", "hash", path)) for path in policies])
    assert len(before) == 6 and before == after


def test_a_state_folder_keeps_its_homes_its_key_and_what_was_hidden(machine):
    make_repository(machine, {"token": token()})
    write(machine.workspace, {".env": "A=1"})
    with released(machine):
        manifest = machine.manifest()
        placeholder = ok(machine.launch(manifest, "sh", "-c", "echo kept >~/note; git add -f .env; cat token"))
        ok(machine.launch(manifest, "python3", "-c", "open('/home/sharness/note', 'w').write('the app')"))
    assert placeholder.startswith("[filtered:")
    assert (
        ok(machine.launch(manifest, "sh", "-c", "cat ~/note; grep -v '^#' .env; cat token")) == "kept\n" + placeholder
    )
    assert ok(machine.launch(manifest, "cat", "/home/sharness/note")) == "the app"
    git(machine, "add", ".env")
    assert ok(machine.launch(manifest, "sh", "-c", "cat .env")) == "A=1"


def test_an_audit_log_verifies_and_is_continued(machine):
    log = machine.folder / "log.jsonl"
    with released(machine):
        manifest = machine.manifest()
        ok(machine.launch(manifest, "sh", "-c", "curl -s https://no.test", flags=["--audit", log]))
    for words in (["verify"], ["show"], ["show", "--summary"], ["report"]):
        before, after = both(machine, lambda words=words: ok(machine.cli("audit", *words, "--json", log)))
        assert before == after
    ok(machine.launch(manifest, "sh", "-c", "true", flags=["--audit", log]))
    for verdict in both(machine, lambda: json.loads(ok(machine.cli("audit", "verify", "--json", log)))):
        assert (verdict["state"], verdict["sessions"]) == ("finished", 2)


def test_a_stage_is_shown_continued_and_applied(machine):
    make_repository(machine, {"changed": "old\n", "gone/file": "", "theirs": "old\n"})
    script = "echo new >changed; rm -r gone; ln -s changed link; git add -A; git commit -qm staged; echo new >theirs"
    with released(machine):
        manifest = machine.manifest()
        ok(machine.launch(manifest, "sh", "-c", script, flags=["--stage"]))
    write(machine.workspace, {"theirs": "the person's\n"})
    git(machine, "status")
    before, after = both(machine, lambda: ok(machine.cli("changes", "--state", machine.state)).splitlines())
    assert "modified changed" in before and [line for line in after if line in before] == before
    assert any(line.endswith(": staged") for line in after)
    before, after = both(
        machine, lambda: json.loads(ok(machine.cli("changes", "--json", "--state", machine.state)))["changes"]
    )
    assert all(old.items() <= new.items() for old, new in zip(before, after, strict=True))
    assert [change["path"] for change in after if change["conflict"]] == ["theirs"]
    assert ok(machine.launch(manifest, "sh", "-c", "cat changed | tee more", flags=["--stage"])) == "new\n"
    ok(machine.cli("changes", "apply", "--overwrite", "theirs", "--state", machine.state))
    files = {name: state[0] for name, state in snapshot(machine.workspace).items() if not name.startswith(".git")}
    assert files == {"changed": b"new\n", "link": "link", "more": b"new\n", "theirs": b"new\n"}
    assert git(machine, "log", "-1", "--format=%s") == "staged\n"
    git(machine, "fsck", "--strict")


def released_routes(role):
    """The method and path of each row of the release's route tables, and whether it is the operator's."""
    source = TOOLS / "release/source"
    text = (source / role / "routes.c").read_text() + (source / "common/role/routes.c").read_text()
    text = text.replace("FILES,", '"/v0/files/name",').replace("SHELL_PATH,", '"/v0/shell",')
    return re.findall(r'\{"([A-Z]+)", "(/[^"]*)", (true)?', text)


def test_an_identity_folder_serves_and_each_route_answers_as_before(machine):
    with released(machine):
        roles = Roles(machine, machine.manifest("--upstream", "http://127.0.0.1:9"))

    def outline(reply):
        is_json = reply.body and reply.headers["content-type"] == "application/json"
        return (reply.status, reply.json().get("rule"), set(reply.json())) if is_json else (reply.status, None, set())

    def answers():
        for role in ROLES:
            roles.start(role)
        found = {}
        for role in ROLES:
            for method, path, operator in released_routes(role):
                caller = "launcher" if operator else "llm" if role == "kms" else "app"
                body = {} if method in ("POST", "PUT") else None
                found[role, method, path] = outline(roles.call(caller, role, method, path, body))
        assert [roles.stop(role) for role in ROLES] == [0] * len(ROLES)
        return found

    before, after = both(machine, answers)
    assert len(before) > 45
    for route, (status, rule, keys) in before.items():
        assert after[route][:2] == (status, rule) and after[route][2] >= keys, route


@pytest.mark.once
def test_each_program_command_and_flag_is_still_offered(machine):
    def offered():
        programs = [path for path in machine.programs.glob("sharness[.-]*") if path.is_file()]
        asked = [[path] for path in programs if not re.search(r"\.\d$", path.name)]
        names = re.findall(r"^  (\w+(?: \w+)?)  ", ok(machine.cli("--help")), re.M)
        asked += [[machine.programs / "sharness-ai", *name.split()] for name in names]
        helps = {(argv[0].name, *argv[1:]): ok(machine.run([*argv, "--help"])) for argv in asked}
        return {(*words, flag) for words, text in helps.items() for flag in ["", *re.findall(r"--[a-z][\w-]*", text)]}

    before, after = both(machine, offered)
    assert len(before) > 250 and before - after == set()


def test_each_variable_keeps_its_value(machine):
    with released(machine):
        manifest = machine.manifest()
    for app in (["env"], ["sh", "-c", "env"]):
        before, after = both(machine, lambda app=app: set(ok(machine.launch(manifest, *app)).splitlines()))
        longer_lists = {old for old in before for new in after if new.startswith(f"{old},")}
        assert len(before) > 20 and before - after == longer_lists
        assert {line.partition("=")[0] for line in longer_lists} <= {"NO_PROXY", "no_proxy"}


@pytest.mark.once
def test_why_and_show_say_what_they_said(machine):
    questions = [["--host", "https://api.example.test:8443/v1/a", "--method", "POST", "--profile", "admin"]]
    questions += [["--host", "api.example.test"], ["--host", "other.test"], ["--model", "claude-x"], ["--tool", "Read"]]
    questions += [["--path", ".env"], ["--path", "a", "--write", "--caller", "app"], ["--path", "/usr/bin", "--exec"]]
    manifest = json.loads(FULL_MANIFEST.read_text())
    fs, admin = manifest["components"]["fs"], manifest["components"]["bash"]["profiles"]["admin"]
    del fs["append_only"], fs["max_bytes"], fs["reads"], admin["unhide"]  # newer than the release, as are the next
    del manifest["ask"], manifest["setup"], manifest["components"]["kms"]["secrets"]["token"]["source"]
    del manifest["app"]["agent"], manifest["app"]["provider"], manifest["app"]["unpacks"]
    del manifest["components"]["kms"]["secrets"]["token"]["refresh_s"]
    for key in "api", "region", "project", "stored_state", "providers":
        del manifest["components"]["llm"][key]
    net = manifest["components"]["net"]
    net["hosts"] = [row for row in net["hosts"] if row.get("scheme") != "tcp"]
    for row in net["hosts"]:
        row.pop("approve", None)
        row.pop("get_body", None)
        row.pop("websocket", None)
    write(machine.workspace, {".env": "A=1", "full.json": json.dumps(manifest)})
    for question in questions:
        before, after = both(machine, lambda q=question: machine.cli("why", "full.json", "--json", *q).stdout)
        assert json.loads(before) == json.loads(after)

    def rows():
        sections = json.loads(ok(machine.cli("manifest", "show", "full.json", "--json")))["sections"]
        return {(section["title"], row["label"], *row["items"]) for section in sections for row in section["rows"]}

    before, after = both(machine, rows)
    assert len(before) > 60 and before == after


@pytest.mark.once
@pytest.mark.unsanitized(reason="the outside program is built without ASan's runtime")
def test_a_program_built_against_the_released_library_runs_with_todays(machine):
    source = TOOLS / "release/source"
    old, new = (next(folder.rglob("libsharness-policy.so")) for folder in (RELEASE, BUILD))
    program = [source / "tests/support/outside_program.c", "-I", source / "common/policy/library"]
    ok(machine.run(["cc", *program, "-o", "outside", "-L", old.parent, "-lsharness-policy"]))
    layers = [(source / "manifests" / name).read_text() for name in ("p1-agent-session.json", "p5-web-fetch.json")]
    printed = [ok(machine.run(["./outside", *layers], env={"LD_LIBRARY_PATH": str(it.parent)})) for it in (old, new)]
    assert printed[0] == printed[1]
    before, after = (set(ok(machine.run(["nm", "-D", "--defined-only", "-j", it])).split()) for it in (old, new))
    assert before and before <= after
