"""sharness.fs alone, through its routes."""

import hashlib
import http.client
import json
import os
import signal
import threading
from pathlib import Path

import pytest
from files_rig import snapshot, token, write
from harness import SANITIZED, SOURCE, descendants, wait_until
from roles import Roles, manifest_of, policy_of

DEFAULTS = json.loads((SOURCE / "manifests/fs-defaults.json").read_text())
del DEFAULTS["dependencies"]


class Files:
    def __init__(self, machine, *flags, name="roles", wrapper=(), **rules):
        section = {"policy": policy_of("fs", write=["/work"])} | rules
        self.roles = Roles(machine, manifest_of(fs=section), name=name)
        self.process = self.roles.start("fs", *flags, wrapper=wrapper)

    def call(self, method, path, body=None):
        return self.roles.call("app", "fs", method, "/v0/files/" + path, body)

    def put(self, path, text):
        return self.call("PUT", path, text.encode())

    def rename(self, path, to):
        return self.call("POST", path + "/rename", {"to": to})

    def mkdir(self, path):
        return self.roles.call("app", "fs", "POST", "/v0/mkdir", {"path": path})


def rule(reply):
    assert reply.status == 403, reply.body
    return reply.json()["rule"]


@pytest.mark.parametrize("flags", [[], ["--outer-sandbox"]])
def test_every_route(machine, flags):
    work, files = machine.workspace, Files(machine, *flags)
    assert files.put("new/folder/a%20b.txt", "one\r\n").status == 201
    assert files.call("POST", "new/folder/a%20b.txt/append", b"two").status == 201
    assert files.call("GET", "new/folder/a%20b.txt").body == b"one\r\ntwo"
    assert (work / "new/folder/a b.txt").stat().st_uid == work.stat().st_uid
    assert files.mkdir("x/y").status == 201
    assert files.rename("new/folder/a%20b.txt", f"{work}/x/y/é").status == 201
    assert files.call("GET", "x/y/").json() == {"entries": [{"name": "é", "type": "file", "size": 8}]}
    assert files.put("empty", "").status == 201
    assert files.call("GET", "empty").body == b""
    assert [files.call("DELETE", path).status for path in ("x", "new/folder", "empty", "empty")] == [409, 204, 204, 404]
    assert [files.call("GET", path).status for path in ("none", "a%", "a%00", "a" * 300)] == [404, 400, 400, 400]
    assert files.put("x", "over a folder").status == 409
    assert files.call("POST", "x/rename", b"{").status == 400
    assert snapshot(work) == {"new": "folder", "x": "folder", "x/y": "folder", "x/y/é": (b"one\r\ntwo", 0o644)}
    assert ("append", "new/folder/a b.txt") in [(line["op"], line["path"]) for line in files.roles.audit("fs", "file")]
    assert files.roles.stop("fs") == 0


def test_no_spelling_of_a_path_leaves_the_workspace(machine):
    work, outside = machine.workspace, machine.folder / "outside"
    write(outside, {"file": "theirs"})
    write(work, {"sub/file": "ours"})
    (work / "out").symlink_to(outside)
    (work / "up").symlink_to("../outside/file")
    (work / "in").symlink_to("sub/file")
    (work / "loop").symlink_to("loop")
    os.link(outside / "file", work / "hard")
    os.mkfifo(work / "pipe")
    # Its policy reaches the other folder, so only fs's own check stands in the way.
    files = Files(machine, policy=policy_of("fs", write=["/work", str(outside)]))
    for path in (
        "../outside/file",
        "%2e%2e/outside/file",
        "sub%2f..%2f..%2foutside/file",
        f"{outside}/file",
        "out/file",
        "up",
        "loop",
    ):
        assert rule(files.call("GET", path)) == rule(files.put(path, "changed")) == "path", path
    assert rule(files.rename("sub/file", "../outside/file")) == rule(files.mkdir("out/new")) == "path"
    assert files.call("GET", "pipe").status == 409
    assert files.put("hard", "changed").status == files.put("in", "through the link").status == 201
    assert (work / "sub/file").read_text() == "through the link"
    assert files.call("DELETE", "up").status == 204
    assert snapshot(outside) == {"file": (b"theirs", 0o644)}


def test_a_folder_that_becomes_a_symlink_during_an_upload(machine):
    work = machine.workspace
    write(work, {"docs/old": "", ".git/config": "safe"})
    files = Files(machine, **DEFAULTS)
    connection = files.roles.connection("app", "fs")
    connection.request("PUT", "/v0/files/docs/config", b"ha", {"Content-Length": "4"})
    assert files.call("GET", "").status == 200  # by now fs has begun the upload
    (work / "docs").rename(work / "elsewhere")
    (work / "docs").symlink_to(".git")
    connection.send(b"lf")
    assert connection.getresponse().status == 403
    assert (work / ".git/config").read_text() == "safe"


def test_protect_and_hide(machine):
    work = machine.workspace
    tree = {".git/config": "[core]\nhooksPath = tools/hooks\n", "app/.env": "A=1", "rc/real": "safe", "free/file": ""}
    write(work, tree)
    (work / ".envrc").symlink_to("rc/real")
    (work / "alias").symlink_to("app/.env")
    os.link(work / "app/.env", work / "twin")
    attempts = {
        "config": lambda files: files.put(".git/config", "x"),
        "new hook": lambda files: files.put(".git/hooks/pre-commit", "x"),
        "hooksPath": lambda files: files.put("tools/hooks/pre-commit", "x"),
        "link's target": lambda files: files.call("POST", "rc/real/append", b"x"),
        "git file": lambda files: files.put("free/.git", "gitdir: x"),
        "onto": lambda files: files.rename("free/file", ".mcp.json"),
        "delete": lambda files: files.call("DELETE", ".envrc"),
        "read": lambda files: files.call("GET", "app/.env"),
        "by symlink": lambda files: files.call("GET", "alias"),
        "by hard link": lambda files: files.call("GET", "twin"),
        "parent": lambda files: files.rename("app", "moved"),
    }
    before, guarded = snapshot(work), Files(machine, **DEFAULTS)
    assert [rule(attempt(guarded)) for attempt in attempts.values()] == ["protect"] * 7 + ["hide"] * 4
    assert snapshot(work) == before
    assert guarded.call("GET", "app").json() == {"entries": []}
    assert guarded.put("made/tasks.json", "{}").status == 201
    assert rule(guarded.rename("made", ".vscode")) == "protect"
    control = Files(machine, name="control")
    assert [name for name, attempt in attempts.items() if attempt(control).status >= 300] == [
        "config",
        "new hook",
        "hooksPath",
        "git file",
    ]


def test_append_only_and_max_bytes(machine):
    write(machine.workspace, {"logs/a": "one\n", "other": "x" * 11})
    attempts = {
        ("replace", "append_only"): lambda files: files.put("logs/a", "two\n"),
        ("onto", "append_only"): lambda files: files.rename("other", "logs/a"),
        ("away", "append_only"): lambda files: files.rename("logs/a", "b"),
        ("folder", "append_only"): lambda files: files.rename("logs", "old"),
        ("delete", "append_only"): lambda files: files.call("DELETE", "logs/a"),
        ("write", "max_bytes"): lambda files: files.put("small.txt", "x" * 11),
        ("append", "max_bytes"): lambda files: files.call("POST", "small.txt/append", b"x"),
        ("rename", "max_bytes"): lambda files: files.rename("other", "small.txt"),
    }
    guarded = Files(machine, append_only=["logs/**"], max_bytes={"*.txt": 20, "small.*": 10})
    assert guarded.call("POST", "logs/a/append", b"more\n").status == guarded.put("logs/new", "").status == 201
    assert guarded.put("logs/a", "one\nmore\nlast\n").status == guarded.put("small.txt", "x" * 10).status == 201
    before = snapshot(machine.workspace)
    assert [rule(attempt(guarded)) for attempt in attempts.values()] == [name for _, name in attempts]
    assert snapshot(machine.workspace) == before
    control = Files(machine, name="control")
    for attempt in attempts.values():
        write(machine.workspace, {"logs/a": "one\n", "other": "x" * 11})
        assert attempt(control).status < 300


def test_secrets_and_placeholders(machine):
    work, held, other = machine.workspace, token(), token()
    write(work, {"conf.py": f"key = '{held}'\nsize = 1\n"})
    files = Files(machine, allow_secrets=["fixtures"])
    refused = files.put("copy.py", held)
    assert rule(refused) == "allow_secrets"
    assert held not in refused.message
    placeholder = refused.message[refused.message.index("[") : refused.message.index("]") + 1]
    assert files.roles.audit("fs", "file")[-1]["remedy"].endswith("--secrets-in copy.py")
    assert rule(files.put("conf.py", f"key = '{other}'")) == "allow_secrets"
    assert rule(files.put("copy.py", placeholder)) == "placeholder"
    assert rule(files.put("conf.py", "[filtered:github-token:00000000]")) == "placeholder"
    assert files.put("conf.py", f"key = '{held}'\nsize = 2\n").status == 201
    assert files.put("conf.py", f"# new\nkey = '{placeholder}'\n").status == 201
    assert (work / "conf.py").read_text() == f"# new\nkey = '{held}'\n"

    assert files.put("split", other[:20]).status == 201
    assert rule(files.call("POST", "split/append", other[20:].encode())) == "allow_secrets"
    assert rule(files.put("large", "\n" * (2**20 - 20) + other + "\n" * 2**17)) == "allow_secrets"
    assert files.put("fixtures/key", other).status == 201
    assert rule(files.rename("fixtures/key", "key")) == rule(files.rename("fixtures", "src")) == "allow_secrets"
    assert files.rename("conf.py", "settings.py").status == 201
    assert sorted(snapshot(work)) == ["fixtures", "fixtures/key", "settings.py", "split"]


def test_limits_and_modes(machine):
    work = machine.workspace
    write(work, {"run.sh": "old"})
    (work / "run.sh").chmod(0o750)
    files = Files(machine, max_file_mb=1, max_files=2)
    assert files.put("run.sh", "new").status == files.put("full", "\n" * 2**20).status == 201
    assert snapshot(work)["run.sh"] == (b"new", 0o750)
    assert rule(files.put("run.sh", "\n" * (2**20 + 1))) == "max_file_mb"
    assert rule(files.call("PUT", "run.sh", iter([b"\n" * 2**19] * 3))) == "max_file_mb"
    assert rule(files.call("POST", "full/append", b"x")) == "max_file_mb"
    assert files.put("second", "").status == 201
    assert rule(files.put("third", "")) == rule(files.mkdir("third")) == "max_files"
    assert files.call("DELETE", "second").status == 204
    assert files.put("third", "").status == 201


def test_a_large_file_streams(machine):
    files, block = Files(machine), b"some ordinary line of text\n" * 40000
    assert files.call("PUT", "large", iter([block] * 100)).status == 201
    connection = files.roles.connection("app", "fs")
    connection.request("GET", "/v0/files/large")
    assert hashlib.file_digest(connection.getresponse(), "sha256").digest() == hashlib.sha256(block * 100).digest()
    (inner,) = descendants(files.process.pid)
    peak = int(Path(f"/proc/{inner}/status").read_text().split("VmHWM:")[1].split()[0])
    assert SANITIZED or peak < 50_000


def test_a_kill_loses_nothing_that_was_acknowledged(machine):
    files, acknowledged = Files(machine), []

    def keep_writing():
        try:
            while files.put("file", f"{len(acknowledged):08}" * 50_000).status == 201:
                acknowledged.append(len(acknowledged))
        except (OSError, http.client.HTTPException):
            pass

    unfinished = files.roles.connection("app", "fs")
    unfinished.request("PUT", "/v0/files/file", b"half", {"Content-Length": "8"})
    writer = threading.Thread(target=keep_writing)
    writer.start()
    wait_until(lambda: len(acknowledged) >= 5)
    os.kill(descendants(files.process.pid)[0], signal.SIGKILL)
    writer.join()
    assert (machine.workspace / "file").read_text() in [f"{acknowledged[-1] + step:08}" * 50_000 for step in (0, 1)]


def test_a_full_disk_keeps_the_old_file(machine):
    private = ["--mount"] if os.geteuid() == 0 else ["--mount", "--map-current-user", "--keep-caps"]
    script = f'mount -t tmpfs -o size=1m none "{machine.workspace}" && exec "$@"'
    files = Files(machine, wrapper=["unshare", *private, "sh", "-c", script, "sh"])
    assert files.put("file", "a\n" * 300_000).status == 201
    assert files.put("file", "b\n" * 300_000).status == files.call("POST", "file/append", b"more").status == 507
    assert files.call("GET", "file").body == b"a\n" * 300_000
    assert [entry["name"] for entry in files.call("GET", "").json()["entries"]] == ["file"]
    assert files.put("file", "small").status == 201
