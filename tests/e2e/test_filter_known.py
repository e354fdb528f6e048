"""What hidden files assign is replaced exactly, and a placeholder never takes a secret's place."""

import base64
import json
import os
import re
import urllib.parse
from pathlib import Path

import pytest
from files_rig import App as FilesApp
from files_rig import replace, token, write
from harness import TOOLS, descendants, proc_files, wait_until
from llm_rig import PLACEHOLDER, question
from origin import Origin
from provider import Provider, thinking, tool
from shell_rig import App, profiles

WORDS = "plum gravel/otter"
ENV = f'PORT=543210\nDB_HOST=db.internal.test\nDB_PASSWORD="{WORDS}"\n'


def ask_model(app, body):
    status, text = app.call("ask", "ANTHROPIC_BASE_URL", "/v1/messages", json.dumps(body))
    assert status == 200, text
    return json.loads(text)


def with_model(machine, provider, app="generic"):
    manifest = machine.manifest(app=app)
    manifest["components"]["llm"]["upstream"] = provider.url
    return manifest


def test_a_hidden_value_is_replaced_everywhere(machine):
    spellings = [WORDS, urllib.parse.quote_plus(WORDS), WORDS.replace("/", "\\/")]
    spellings.append(base64.b64encode(WORDS.encode()).decode())
    notes = "".join(f"see {text} at db.internal.test, 543210\n" for text in spellings)
    write(machine.workspace, {"notes": notes, "api/.netrc": "machine a.test login me password marmoset\n"})
    origin, provider = machine.enter_context(Origin(machine.folder)), machine.enter_context(Provider())
    manifest = with_model(machine, provider)
    origin.allow(manifest, methods=["GET", "POST"])
    profiles(manifest)["develop"]["unhide"] = [".env"]
    sending = [f"curl -sf -d @notes {origin.url('/')}", f"curl -sf {origin.url('/?q=' + spellings[1])}"]
    sending.append(f"curl -sf --data-urlencode 'password={WORDS}' {origin.url('/')}")
    sending.append(f"curl -sf -d 'user=me&password=Otter2031x' {origin.url('/')}")  # a rule names this one too

    control = App(machine, manifest)
    assert control.ok("cat notes") == notes and not any(control.sh(line).returncode for line in sending)
    control.finish()
    sent, logged = len(origin.requests), len(machine.audit())

    write(machine.workspace, {".env": ENV + "OTHER_PASSWORD=Otter2031x\n"})
    app = App(machine, manifest)
    expected = "see § at db.internal.test, 543210\n" * 4
    assert PLACEHOLDER.sub("§", app.ok("cat notes")) == expected
    assert PLACEHOLDER.sub("§", app.ok('. ./.env; echo "$DB_PASSWORD $PORT" marmoset')) == "§ 543210 §\n"
    assert "marmoset" not in app.do("get('api/.netrc')")
    ask_model(app, question(notes))
    assert PLACEHOLDER.sub("§", provider.requests[0].json()["messages"][0]["content"]) == expected
    assert all(app.sh(line).returncode for line in sending)
    # A request's head may have left before its body is judged.
    assert all((seen.target, seen.body) == ("/", b"") for seen in origin.requests[sent:])
    assert app.do(f"put('copy', {WORDS!r})") == "EACCES"
    assert "sharness-values" not in app.ok("ls -l /proc/*/fd/ 2>&1; cat /proc/*/maps 2>&1; true")
    maps = "".join(proc_files(descendants(app.process.pid), "maps").values()) if os.geteuid() == 0 else None
    assert maps is None or sum(" r--s " in line and "sharness-values" in line for line in maps.splitlines()) == 4
    app.finish()
    log = json.dumps(machine.audit()[logged:])
    assert "[filtered:" in log and "gravel" not in log and "marmoset" not in log


def test_values_are_learnt_as_hidden_files_change(machine):
    work, said = machine.workspace, "echo marmoset wallaby echidna pangolin aardvark numbat"
    write(work, {".env": "PASSWORD=marmoset\n", "vault/a/b.json": '{"secret": "wallaby"}'})
    (work / "wide.env").write_text("PASSWORD=axolotl\n", encoding="utf-16")
    app = FilesApp(machine, hide=["**/.env", "vault", "wide.env"])

    def shown():
        return PLACEHOLDER.sub("§", app.ok(said)).split()

    assert shown() == ["§", "§", "echidna", "pangolin", "aardvark", "numbat"]
    (work / ".env").write_text("PASSWORD=echidna\n")
    assert shown() == ["§"] * 3 + ["pangolin", "aardvark", "numbat"]
    replace(work / ".env", "PASSWORD=pangolin\n")
    write(work, {"vault/c/password": "aardvark\n"})
    app.ok("mkdir own; echo PASSWORD=numbat > own/.env")
    assert shown() == ["§"] * 5 + ["numbat"]
    assert "wide.env is hidden, but the filter may not know its values: it is in UTF-16" in app.finish()


def test_a_conversation_goes_on_after_a_value_is_learnt(machine):
    provider = machine.enter_context(Provider([[thinking()], *[[thinking(f"Turn {n}."), "Yes."] for n in range(5)]]))
    manifest, body = with_model(machine, provider), question(f"Try {WORDS} please")

    def turn(app):
        reply = ask_model(app, body)
        body["messages"] += [{"role": "assistant", "content": reply["content"]}, {"role": "user", "content": "On."}]
        return provider.requests[-1].body.decode()

    app = App(machine, manifest)
    assert WORDS in turn(app) and turn(app).count("signature") == 1
    write(machine.workspace, {".env": ENV})
    app.ok("true")
    assert "signature" not in turn(app) and len(provider.rejections) == 1
    assert turn(app).count("signature") == 1 and len(provider.rejections) == 1
    assert not any(WORDS.encode() in request.body for request in provider.requests[2:])
    status, text = app.call("ask", "ANTHROPIC_BASE_URL", "/v1/messages", json.dumps(body | {"max_tokens": 0}))
    assert status == 400 and "are required" in text and len(provider.rejections) == 2
    app.finish()
    assert [line.get("thinking_left_out") for line in machine.audit() if line.get("event") == "model"][:3] == [
        None,
        None,
        2,
    ]
    resumed = App(machine, manifest)
    assert "signature" not in turn(resumed) and "signature" in turn(resumed)


def test_a_password_within_the_models_name_stops_no_request(machine):
    provider, body = machine.enter_context(Provider()), question("Is it marmoset?") | {"model": "claude-marmoset"}
    write(machine.workspace, {".env": "PASSWORD=marmoset\n"})
    ask_model(App(machine, with_model(machine, provider)), body)
    sent = provider.requests[0].json()
    assert sent["model"] == "claude-marmoset"
    assert PLACEHOLDER.sub("§", sent["messages"][0]["content"]) == "Is it §?"


@pytest.mark.parametrize("mount", ["fuse", "bind"])
def test_claude_codes_tools_keep_a_secret(machine, mount):
    secret, path = token(), machine.workspace / "deploy.txt"
    write(machine.workspace, {".env": ENV, "deploy.txt": f"red {secret}\nthen {WORDS}\n"})

    def seen(request):
        return PLACEHOLDER.findall(json.dumps(request.json()["messages"]))[:2]

    def edit(request):
        return tool("Edit", file_path=str(path), old_string=f"red {seen(request)[0]}", new_string="green")

    def rewrite(request):
        return tool("Write", file_path=str(path), content="blue {}\nthen {}\n".format(*seen(request)))

    with Provider([tool("Read", file_path=str(path)), edit, rewrite, "Finished."]) as provider:
        manifest = with_model(machine, provider, "claude-code")
        manifest["components"]["fs"]["mount"] = mount
        done = machine.launch(
            manifest, TOOLS / "node_modules/.bin/claude", "--dangerously-skip-permissions", "-p", "Go"
        )
    assert done.stdout.strip() == "Finished." and not provider.saw(secret) and not provider.saw(WORDS), done.stderr
    assert path.read_text() == f"blue {secret}\nthen {WORDS}\n"


def test_under_bind_a_files_own_secrets_come_back_at_once(machine):
    work, first, later = machine.workspace, token(), token()
    write(work, {"a/conf": f"key {first}\n", "other": "plain\n"})
    (work / "a/conf").chmod(0o640)
    app = FilesApp(machine, mount="bind", flags=["--no-undo"])
    app.ok(f"mkdir b; echo key {later} > b/conf")
    marks = PLACEHOLDER.findall(app.ok("cat a/conf b/conf"))
    app.do(f"put('a/conf', 'one {marks[0]} {marks[1]}')")
    app.do(f"put('other', '{marks[0]}')")
    app.do(f"(put('b/new', 'two {marks[1]}'), os.rename('b/new', 'b/conf'))")
    wait_until(lambda: (work / "a/conf").read_text() == f"one {first} {marks[1]}")
    wait_until(lambda: (work / "b/conf").read_text() == f"two {later}")
    app.ok("exec 3>a/conf; cat other >&3; sleep 0.6; echo end >&3")
    assert (work / "a/conf").read_text() == f"{first}end\n" and (work / "a/conf").stat().st_mode & 0o777 == 0o640
    assert "a/conf was written with a placeholder, and has its secret back" in app.finish()
    assert (work / "other").read_text() == marks[0]


@pytest.mark.parametrize("mount", ["fuse", "bind"])
def test_a_secret_is_kept_in_a_file_as_windows_saves_it(machine, mount):
    work, secret = machine.workspace, token()
    key = machine.run(["openssl", "genpkey", "-algorithm", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]).stdout
    write(work, {"plain": f"{secret}\n{key}"})
    (work / "key.pem").write_bytes(key.replace("\n", "\r\n").encode())
    (work / "wide.ps1").write_text(f"$a = {secret}", encoding="utf-16")
    app = FilesApp(machine, mount=mount)
    mark, shown = app.ok("cat plain").split("\n", 1)
    assert shown != key
    assert app.do(f"put('key.pem', {shown + 'more'!r})") is None
    assert app.do(f"open('wide.ps1', 'w', encoding='utf-16').write({f'$b = {mark}'!r}) and None") is None
    wait_until(lambda: (work / "key.pem").read_text() == key + "more")
    wait_until(lambda: (work / "wide.ps1").read_text(encoding="utf-16") == f"$b = {secret}")


def test_under_bind_a_secret_follows_a_rename_and_a_loss_is_told(machine):
    work, secret = machine.workspace, token()
    write(work, {"old": secret, "lost": token()})
    app = FilesApp(machine, mount="bind")
    mark = app.ok("cat old")
    app.do(f"(os.rename('old', 'new'), put('new', 'one {mark}'), put('lost', '[filtered:password:{'0' * 8}]'))")
    wait_until(lambda: (work / "new").read_text() == f"one {secret}")
    assert "lost has lost a secret" in app.finish()


def test_half_a_placeholder_is_not_taken_for_a_secret(machine):
    text = "".join(f"{token()}\n" for _ in range(40))
    write(machine.workspace, {"list": text})
    app = FilesApp(machine)
    shown = app.ok("cat list") + "end"
    assert app.do(f"f = open('list', 'wb', 0); [f.write(bytes([c])) for c in {shown.encode()!r}]; f.close()") is None
    assert (machine.workspace / "list").read_text() == text + "end"
    app.do("f = open('short', 'wb', 0); f.write(b'password=k7Zq2x9'); f.close()")
    assert not (machine.workspace / "short").exists() or not (machine.workspace / "short").read_text()


def test_under_bind_a_moved_secret_is_rescued_and_enters_no_other_file(machine):
    work, moved, kept, dropped = machine.workspace, token(), token(), token()
    write(work, {"app.py": moved, "conf": kept, "scratch": dropped})
    app = FilesApp(machine, mount="bind")
    marks = PLACEHOLDER.findall(app.ok("cat app.py; echo; cat conf"))
    app.do(f"put('notes', 'found {marks[0]} and {marks[1]}')")
    assert "notes has the placeholder of a secret of app.py" in app.sh("true").stderr
    app.ok("echo clean >app.py; mv conf renamed; rm scratch")
    rescued = Path(re.search(r"copy it from (.*), and delete", app.finish())[1])
    assert (work / "notes").read_text() == f"found {marks[0]} and {marks[1]}"
    assert rescued.read_text() == f"# {marks[0]} from app.py\n{moved}\n" and rescued.stat().st_mode & 0o777 == 0o600


def test_under_bind_the_sessions_own_env_file_keeps_its_secret(machine):
    secret, app = token(), FilesApp(machine, mount="bind")
    mark = app.ok(f"printf {secret} | tee .env")
    app.do(f"put('.env', 'KEY={mark}')")
    app.finish()
    assert (machine.workspace / ".env").read_text() == f"KEY={secret}"


def test_under_bind_the_model_sees_no_placeholder_before_its_secret_is_remembered(machine):
    """Whichever file is read last, all are read by the time that the model has answered."""
    secrets = {name: token() for name in ["a", "node_modules/x/conf", "site-packages/large", "z"]}
    write(machine.workspace, secrets | {"site-packages/large": secrets["site-packages/large"] + "\n" * 5_000_000})
    write(machine.workspace, {f"m/{n}": "password=" * 100_000 for n in range(6)})  # slow to read
    provider = machine.enter_context(Provider())
    manifest = with_model(machine, provider)
    manifest["components"]["fs"]["mount"] = "bind"
    app = App(machine, manifest, flags=["--no-undo"])
    ask_model(app, question(" ".join(secrets.values())))
    marks = PLACEHOLDER.findall(provider.requests[0].json()["messages"][0]["content"])
    app.do(f"[put(name, mark) for name, mark in {list(zip(secrets, marks, strict=True))}]")
    app.finish()
    assert {name: (machine.workspace / name).read_text() for name in secrets} == secrets


@pytest.mark.root_only
def test_no_role_holds_the_table_in_a_way_that_could_become_writable(machine):
    """net and llm start before it is sealed. The kernel marks "sh" on a mapping whose file was open for writing."""
    app = App(machine, machine.manifest())
    for role in ("net", "llm", "fs", "bash"):
        maps = "".join(proc_files(app.processes(f"/sharness.{role}"), "smaps").values())
        flags = re.findall(r"memfd:sharness-values.*?VmFlags: ([a-z ]*)", maps, re.DOTALL)
        assert flags and not {"sh", "mw"} & set(" ".join(flags).split()), role
