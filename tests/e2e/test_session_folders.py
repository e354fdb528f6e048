"""--add-dir: more folders under the workspace's rules."""

import json
import os
import re
import shlex
import signal

import pytest
from attended import allow_now
from driver import Driver
from files_rig import App, git, has_ended, host, listed, make_repository, manifest_with, replace, token, values, write
from harness import BUILD, TOOLS, wait_until
from provider import Provider, tool

HOOK = "#!/bin/sh\n"


def library(machine, name="library"):
    folder = machine.folder / name
    make_repository(machine, {"code": "old\n", ".mcp.json": "{}", ".gitignore": ".env\n"}, folder)
    write(folder, {".env": "KEY=hush\n"})
    return folder


def adding(*folders):
    return [f"--add-dir={folder}" for folder in folders]


def printed(machine, errors, verb, folder):
    """Runs the command that the summary gave for a folder."""
    command = re.search(rf"in {re.escape(str(folder))}: .*`sharness-ai ({verb} [^`]*)`", errors)[1]
    done = machine.cli(*shlex.split(command))
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("mount", ["fuse", "bind"])
def test_a_folder_has_the_workspaces_rules(machine, mount):
    make_repository(machine, {"ours": "old\n"})
    lib, notes, other = library(machine, "my lib"), machine.folder / "notes", library(machine, "other")
    write(notes, {"inner/.env": "KEY=hush\n"})
    (machine.folder / "link").symlink_to("my lib")
    (machine.home / "lib.inc").write_text("[user]\nemail = lib@example.test\n")
    git(machine, "config", "--global", f"includeIf.gitdir:{lib}/.path", "~/lib.inc")
    manifest = manifest_with(machine, mount=mount)
    profiles = manifest["components"]["bash"]["profiles"]
    profiles["build"]["unhide"] = [".env"]
    # A plain grant is the control. One of an added folder, or within it, lifts no rule.
    profiles["develop"]["policy"]["files"]["read"] += [str(other), str(notes / "inner")]
    flags = [*adding("../link", notes / "inner", notes, lib, "."), "--summary"]
    app = Driver(machine, manifest, flags)

    def sh(script, profile="develop"):
        status, output, errors = app.call("sh", f"cd '{lib}'; {script}", profile=profile)
        return status, output.decode(), errors.decode()

    assert sh(f"cat {other}/.env")[1] == sh("cat .env", "build")[1] == "KEY=hush\n"
    covers = [sh(f"cat {path}")[1] for path in (".env", notes / "inner/.env", machine.folder / "link/.env")]
    assert all("# KEY\n" in text and not values(text) for text in [*covers, app.do(f"get('{lib}/.env')")])
    replace(lib / ".env", "LATER=hush\n")
    assert "hush" not in sh("cat .env")[1]

    sh("cp /bin/true program; touch by-build; ./program && touch run-by-build", "build")
    sh("./program && touch run-by-develop; rm program")
    assert sh("cat code; touch by-analyse", "analyse")[1] == "old\n"
    assert sorted(path.name for path in lib.glob("*by-*")) == ["by-build", "run-by-develop"]

    status, _, errors = sh(f"echo new >code; git commit -qam second; echo '{HOOK}' >.git/hooks/pre-commit")
    assert status == 0, errors
    assert git(machine, "log", "-1", "--format=%s %ae", cwd=lib) == "second lib@example.test\n"
    assert sh("ls .git/hooks/pre-commit")[0] == 0 and not (lib / ".git/hooks/pre-commit").exists()
    assert f"in {lib}: .mcp.json is protected" in sh("echo planted >.mcp.json")[2]
    assert (lib / ".mcp.json").read_text() == "{}"
    assert sh("cd /work; echo new >ours; git commit -qam own; git log -1 --format=%ae")[1] == "ada@example.test\n"

    assert app.do(f"put('{notes}/by-app', 'text')") is None and (notes / "by-app").read_text() == "text"
    leaked = app.do(f"put('{lib}/leak', '{token()}')")
    assert app.do(f"put('{lib}/.mcp.json', 'planted')") in ("EACCES", "EROFS")
    assert (leaked, (lib / "leak").exists()) == (("EACCES", False) if mount == "fuse" else (None, True))

    def route(path, body, method="PUT"):
        return app.call("ask", "SHARNESS_AI_FS_URL", f"/v0/files/{path}", body, method)[0]

    assert [route(folder / "routed", "text") for folder in (notes, other)] == [201, 403]
    assert route(notes / ".envrc", "text") == 403
    assert route(notes / "routed/rename", json.dumps({"to": "moved"}), "POST") == 409
    assert route(notes / "routed/rename", json.dumps({"to": f"{notes}/moved"}), "POST") == 201

    errors = app.finish()
    lines = machine.audit()
    assert lines[0]["folders"] == [str(lib), str(notes)]
    files = {(line["path"], line.get("rule")) for line in lines if line["event"] == "file"}
    assert {(f"{notes}/routed", None), (f"{notes}/.envrc", "protect")} <= files
    assert ({(f"{notes}/by-app", None), (f"{lib}/leak", "allow_secrets")} <= files) == (mount == "fuse")
    assert errors.count("  undo      ") == 3 and f"fs: in {notes}: .envrc: is protected" in errors
    assert all(words in printed(machine, errors, "changes", lib) for words in ("+new", "+planted"))
    printed(machine, errors, "undo", lib)
    assert (lib / "code").read_text() == "old\n" and git(machine, "log", "--format=%s", cwd=lib) == "first\n"
    assert (machine.workspace / "ours").read_text() == "new\n" and (notes / "moved").exists()


def test_an_amended_view_keeps_the_folder_and_a_lost_guard_ends_the_session(machine):
    lib = library(machine)
    write(machine.folder, {"beside/file": "text\n"})
    app = App(machine, adding(lib), mount="readonly")
    assert app.do(f"put('{lib}/by-app', 'text')") == "EROFS"
    assert app.fails(f"cat {machine.folder}/beside/file")
    amended = allow_now(machine, "--read", machine.folder / "beside", "--write", lib)
    assert amended.returncode == 0, amended.stderr
    write(lib, {"later/.env": "KEY=hush\n"})
    script = f"cd {lib}; cat ../beside/file .env later/.env; touch marker; git log --format=%s"
    assert values(app.ok(script)) == "text\nfirst\n" and (lib / "marker").exists()

    app.ok(f"cd {lib}; (while :; do echo run >.envrc; sleep 0.0109; done) >/dev/null 2>&1 &")
    wait_until(lambda: "commands were stopped" in app.errors() and not app.processes("0.0109"))

    # The added folder's program starts first.
    guard = app.processes("sharness.workspace --")[0]
    os.kill(guard, signal.SIGKILL)
    assert app.process.wait(60) == 126 and f"in {lib}: sharness.workspace died" in app.errors()
    assert has_ended(guard) and (lib / "marker").exists() and (lib / ".env").read_text() == "KEY=hush\n"


def test_a_session_in_the_folder_finishes_a_killed_ones_import(machine):
    lib = library(machine)
    app = App(machine, adding(lib))
    app.begin(f"(cd {lib}; echo new >code; git commit -qam second)")
    app.crash()
    assert git(machine, "log", "--format=%s", cwd=lib) == "first\n"
    assert machine.launch(manifest_with(machine), "true", cwd=lib).returncode == 0
    assert git(machine, "log", "--format=%s", cwd=lib) == "second\nfirst\n"


def test_subfolders_of_repositories(machine):
    top, far = machine.folder / "top", machine.folder / "far"
    make_repository(machine, {"a/file": "old\n", "b/file": "old\n"}, top)
    make_repository(machine, {"c/file": "old\n", "d/file": "old\n"}, far)
    script = f"""set -e; echo new >file; git commit -qam own; git reset -q --hard; git sparse-checkout reapply
        echo new >../b/made; cd {far}/c; echo new >file; git commit -qam far"""
    flags = [*adding(top / "b", far / "c"), "--summary"]
    done = machine.launch(manifest_with(machine), "sh", "-c", script, flags=flags, cwd=top / "a")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"does not see changes in (\S+),", done.stderr) == [f"{top}/b"]
    assert host(machine, "git status -s; git log --format=%s", top) == "?? b/made\nown\nfirst\n"
    assert host(machine, "git status -s; git show --name-only --format=%s", far) == "far\n\nc/file\n"
    printed(machine, done.stderr, "undo", top / "b")
    assert host(machine, "git status -s; git log --format=%s", top) == "own\nfirst\n"


@pytest.mark.once
def test_changes_finds_a_folder_beside_a_waiting_stage(machine):
    lib, manifest = library(machine), manifest_with(machine)
    assert machine.launch(manifest, "sh", "-c", "touch staged", flags=["--stage"]).returncode == 0
    done = machine.launch(manifest, "sh", "-c", f"touch {lib}/made", flags=[*adding(lib), "--summary"])
    shown = printed(machine, done.stderr, "changes", lib)
    assert "made" in shown and "staged" not in shown and "staged" in listed(machine)


def test_refusals(machine):
    make_repository(machine, {"file": ""})
    top, manifest = machine.folder, manifest_with(machine)
    many = [top / f"many/{number}" for number in range(9)]
    for folder in [*many, machine.home / ".config/sharness-ai", top / "state/inner", top / "outer/project"]:
        folder.mkdir(parents=True)
    (machine.workspace / "planted").symlink_to(many[0])
    git(machine, "worktree", "add", "-q", top / "tree")
    cases = [
        (adding("../missing"), 125, "No such file"),
        (adding(top / "tree/file"), 125, "not a folder"),
        (adding(machine.home), 125, "holds your home"),
        (adding("/"), 125, "holds your home"),
        ([*adding(top / "outer"), "--workspace", top / "outer/project"], 125, "holds the workspace"),
        (adding(machine.home / ".config"), 125, "state or config folder"),
        (adding(top / "state/inner"), 125, "state or config folder"),
        (adding("planted"), 125, "through a symlink"),
        (adding(*many), 125, "at most 8"),
        ([*adding(many[0]), "--stage"], 125, "--stage covers the workspace alone"),
        (adding(top / "tree"), 125, "shares a git folder"),
        ([*adding(many[0]), "--audit", many[0] / "log"], 126, "could change the audit log"),
    ]
    for flags, status, words in cases:
        done = machine.launch(manifest, "sh", "-c", "touch ran", flags=flags)
        assert (done.returncode, words in done.stderr) == (status, True), (flags, done.stderr)
    assert not list(top.glob("**/ran"))
    done = machine.launch(manifest, "sh", "-c", f"touch {top}/many/{{0..8}}/ran", flags=adding(*many[:8]))
    assert sorted(path.parent for path in top.glob("**/ran")) == many[:8], done.stderr


def test_claude_code_works_in_its_own_folders_and_in_ours(machine):
    ours, first, second, joined, unnamed = (machine.folder / name for name in ("ours", "a", "b", "c", "unnamed"))
    for folder in (ours, first, second, joined, unnamed):
        write(folder, {".env": "KEY=hush\n"})
    script = [
        [tool("Write", file_path=f"{folder}/made", content="text") for folder in (ours, first, second, joined)],
        [tool("Read", file_path=f"{first}/.env"), tool("Read", file_path=f"{unnamed}/.env")],
        "Finished.",
    ]
    with Provider(script, key=machine.model_key) as provider:
        manifest = machine.manifest(app="claude-code")
        manifest["components"]["llm"]["upstream"] = provider.url
        path, digest = machine.save(manifest)
        # In this mode it writes unasked only in the folders that it has been told of.
        agent = ["claude", "--add-dir", "../a", second, "--permission-mode", "acceptEdits", "-p", "--add-dir=../c"]
        command = [BUILD / "sharness-session", "--manifest", path, "--expect-hash", digest, "--add-dir", "../ours"]
        env = {"ANTHROPIC_API_KEY": machine.model_key, "PATH": f"{TOOLS}/node_modules/.bin:/usr/bin:/bin"}
        terminal, inner = os.openpty()
        machine.callback(os.close, terminal)
        done = machine.run([*command, *agent, "--", f"--add-dir={unnamed}"], env=env, stderr=inner)
        os.close(inner)
    errors = os.read(terminal, 1 << 16).decode()
    assert (done.returncode, done.stdout.strip()) == (0, "Finished."), errors
    assert sorted(path.parent for path in machine.folder.glob("*/made")) == [first, second, joined, ours]
    assert provider.saw("# KEY") and not provider.saw("hush")
    assert f"--add-dir ../ours claude {' '.join(adding(first, second, joined))} --resume" in errors
    assert "+text" in printed(machine, errors, "changes", ours)
    assert "made" in machine.cli("changes", "--names", cwd=first).stdout
