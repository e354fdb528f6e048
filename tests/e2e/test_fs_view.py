"""The app's own view of the workspace."""

import json
import os
import random
import signal

import pytest
from driver import PYTHON
from files_rig import App, git, listed, make_repository, manifest_with, snapshot, token, values, write
from harness import SOURCE, TOOLS, descendants, in_own_namespaces, proc_files, wait_until
from provider import Provider, tool

READS = ["direct", "served"]


def placeholder_of(app, path):
    shown = app.ok(f"cat {path}")
    return shown[shown.index("[filtered") : shown.index("]") + 1]


def test_refusals_fail_the_call_and_leave_the_old_content(machine):
    work, secret = machine.workspace, token()
    write(work, {"notes": "old", ".git/config": "", "sub/.env": "A=1", "made/tasks.json": ""})
    before = snapshot(work)
    attempts = {
        f"put('notes', 'key {secret}')": ("EACCES", "allow_secrets", "notes"),
        f"put('notes', ' {secret}', 'a')": ("EACCES", "allow_secrets", "notes"),
        f"put('fresh', '{secret}')": ("EACCES", "allow_secrets", "fresh"),
        "put('notes', '[filtered:github-token:00000000]')": ("EACCES", "placeholder", "notes"),
        "put('notes', 'line\\n' * 300000)": ("EFBIG", "max_file_mb", "notes"),
        "os.chmod('notes', 0o755)": ("EPERM", "exec_bits", "notes"),
        "put('.mcp.json', '{}')": ("EACCES", "protect", ".mcp.json"),
        "os.symlink('made', '.claude')": ("EACCES", "protect", ".claude"),
        "os.rename('made', '.vscode')": ("EACCES", "protect", ".vscode"),
        "os.link('notes', '.envrc')": ("EACCES", "protect", ".envrc"),
    }
    app = App(machine, max_file_mb=1)
    assert [app.do(attempt) for attempt in attempts] == [code for code, *_ in attempts.values()]
    assert [values(app.do(call)) for call in ("get('sub/.env')", "put('.git/config', 'x')")] == ["", "EROFS"]
    assert app.do("os.rename('sub', 'other')") in ("EACCES", "EBUSY")
    app.finish()
    assert snapshot(work) == before
    assert app.refusals()[: len(attempts)] == [tuple(line) for _, *line in attempts.values()]

    control = App(machine, mount="bind")
    assert [control.do(attempt) for attempt in attempts] == [None] * len(attempts)
    assert "not to the secret and placeholder checks" in control.finish()


def test_append_only_and_max_bytes_bind_the_app_and_a_stage_but_no_command(machine):
    write(machine.workspace, {"log": "one\n"})
    rules = {"append_only": ["log"], "max_bytes": {"small": 3}}
    app = App(machine, **rules)
    calls = [
        "put('log', 'two\\n', 'a')",
        "put('log', 'new')",
        "os.truncate('log', 1)",
        "os.remove('log')",
        "put('small', 'four')",
    ]
    assert [app.do(call) for call in calls] == [None, "EPERM", "EPERM", "EPERM", "EFBIG"]
    assert (
        app.do("open('log', 'w').close()") in (None, "EPERM") and app.ok("cat log && echo command >log") == "one\ntwo\n"
    )
    app.finish()
    staged = App(machine, flags=["--stage"], **rules)
    staged.ok("echo new >log; echo four >small")
    staged.finish()
    assert {path: change["refused"] for path, change in listed(machine).items()} == {
        "log": "append_only",
        "small": "max_bytes",
    }


def test_editing_a_file_that_holds_a_secret(machine):
    work, secret = machine.workspace, token()
    write(work, {"run.sh": f"key={secret}\nsize=0\n", "other": ""})
    (work / "run.sh").chmod(0o755)
    app = App(machine)
    shown = placeholder_of(app, "run.sh")
    ways = [
        "put('run.sh', TEXT)",
        "put('run.sh.tmp.7.1', TEXT); os.chmod('run.sh.tmp.7.1', 0o755); os.rename('run.sh.tmp.7.1', 'run.sh')",
        "get('run.sh'); put('tmpa1b2c3d4', TEXT); os.replace('tmpa1b2c3d4', 'run.sh')",
        "get('run.sh'); put('.w-1.tmp', TEXT); os.replace('.w-1.tmp', 'run.sh')",
        "f = open('run.sh', 'wb', 0); [(f.write(s), os.fsync(f)) for s in TEXT.encode().splitlines(1)]; f.close()",
        "f = open('run.sh', 'wb', 0); [f.write(bytes([c])) for c in TEXT.encode()]; f.close()",
    ]
    for size, (way, value) in enumerate([(way, value) for way in ways for value in (secret, shown)], 1):
        assert app.do(way.replace("TEXT", repr(f"key={value}\nsize={size}\n"))) is None, way
        assert snapshot(work) == {"other": (b"", 0o644), "run.sh": (f"key={secret}\nsize={size}\n".encode(), 0o755)}, (
            way
        )
    assert app.do("subprocess.call(['sed', '-i', 's/size=.*/size=9/', 'run.sh'])") == 0
    assert snapshot(work)["run.sh"] == (f"key={secret}\nsize=9\n".encode(), 0o755)
    assert app.do(f"os.rename('run.sh', 'run.sh~'); put('run.sh', 'key={shown}'); os.remove('run.sh~')") is None
    assert (work / "run.sh").read_text() == f"key={secret}"
    assert app.refusals() == []

    # What is held for a rename reaches no other file, and not the disk.
    assert app.do(f"put('run.sh.tmp', '{secret}')") is None
    assert (work / "run.sh.tmp").read_text() == ""
    assert app.do("os.rename('run.sh.tmp', 'other')") == app.do(f"put('run.sh.bak', '{secret}')") == "EACCES"
    app.finish()
    assert sorted(snapshot(work)) == ["other", "run.sh"]
    assert (work / "other").read_text() == ""
    assert ("allow_secrets", "run.sh.tmp") in app.refusals()


def test_an_append_to_a_long_file_in_utf16_is_judged(machine):
    (machine.workspace / "wide").write_text("line\n" * 2000, encoding="utf-16")
    app, append = App(machine), "open('wide', 'ab', 0).write('{}'.encode('utf-16-le'))"
    assert [app.do(append.format(text)) for text in ("more ", token())] == [10, "EACCES"]


def test_a_refusal_after_an_early_close_puts_the_old_content_back(machine):
    write(machine.workspace, {"file": "old"})
    app = App(machine)
    assert app.do("fd = os.open('file', os.O_WRONLY | os.O_TRUNC); os.write(fd, b'a '); os.close(os.dup(fd))") is None
    assert (machine.workspace / "file").read_text() == "a "
    assert app.do(f"os.write(fd, b'{token()}')") == app.do("os.close(fd)") == "EACCES"
    assert (machine.workspace / "file").read_text() == "old"


@pytest.mark.parametrize("reads", READS)
def test_others_changes_are_seen_at_once(machine, reads):
    work, app = machine.workspace, App(machine, reads=reads)
    assert app.do("get('file')") == "ENOENT"
    for text in ("one", "two", "a longer one"):
        (work / "file").write_text(text)
        assert app.do("get('file')") == text
    app.ok("echo command >new && mv new file")
    assert app.do("log = open('file', 'ab', 0); log.write(b'app\\n')") is None
    app.ok("echo again >>file")
    assert app.do("log.write(b'last\\n')") == 5
    assert app.ok("cat file") == app.do("get('file')") == "command\napp\nagain\nlast\n"


@pytest.mark.parametrize("mount", ["readonly", "bind"])
def test_views_without_fuse(machine, mount):
    write(machine.workspace, {".env": "A=1", ".git/config": ""})
    app = App(machine, mount=mount)
    assert app.do("put('file', 'x')") == (None if mount == "bind" else "EROFS")
    assert [values(app.do(call)) for call in ("get('.env')", "put('.git/config', 'x')")] == ["", "EROFS"]
    (machine.workspace / "new").write_text("B=2")
    (machine.workspace / "new").rename(machine.workspace / ".env")
    wait_until(lambda: "covered again" in app.errors())
    assert values(app.do("get('.env')")) == ""
    request = "__import__('urllib.request').request"
    put = f"{request}.Request(os.environ['SHARNESS_AI_FS_URL'] + '/v0/files/routed', b'text', method='PUT')"
    assert app.do(f"{request}.urlopen({put}).status") == 201
    assert app.do("get('routed')") == "text"


def random_calls(seed, count):
    chosen = random.Random(seed)
    names = ["a", "b", "c", "d", "d/a", "d/b", "d/e", "d/e/a"]
    for _ in range(count):
        one, other = (repr(chosen.choice(names)) for _ in range(2))
        text, size = repr(chosen.choice("xyz ") * chosen.choice([0, 1, 100, 9000])), chosen.randrange(10000)
        yield chosen.choice(
            [
                f"put({one}, {text}, {chosen.choice('waxw')!r})",
                f"with open({one}, 'r+') as f: f.seek({size}); f.write({text}); f.flush(); f.truncate({size + 50})",
                f"with open({one}, 'w') as f: f.write({text}); f.flush(); os.rename({one}, {other}); f.write('end')",
                f"with open({one}, 'a') as f: os.remove({one}); f.write({text})",
                f"with open({one}, 'w') as f: f.write({text}); f.flush(); seen = get({other})",
                "globals().get('seen')",
                f"get({one})",
                f"os.path.isfile({one}) and os.stat({one}).st_size",
                f"sorted(os.listdir({one}))",
                f"os.truncate({one}, {size})",
                f"os.rename({one}, {other})",
                f"os.mkdir({one})",
                f"os.rmdir({one})",
                f"os.remove({one})",
                f"os.symlink({other}, {one})",
                f"os.path.isfile({one}) and os.chmod({one}, {chosen.choice([0o600, 0o644, 0o755])})",
            ]
        )


@pytest.mark.parametrize(("seed", "reads"), enumerate(READS, 1))
def test_random_calls_match_a_plain_folder(machine, seed, reads):
    calls, plain = list(random_calls(seed, 1500)), machine.folder / "plain"
    plain.mkdir()
    lines = "".join(json.dumps(call) + "\n" for call in calls)
    script = "from driven_app import *\nfor line in sys.stdin: print(json.dumps(evaluate(json.loads(line))))"
    variables = {"PYTHONPATH": str(SOURCE / "tests/support")}
    expected = machine.run([PYTHON, "-Bc", script], variables, input=lines, cwd=plain).stdout.splitlines()
    app = App(machine, exec_bits=True, reads=reads)
    for number, (call, answer) in enumerate(zip(calls, expected, strict=True)):
        assert app.do(call) == json.loads(answer), (number, call[:200])
    app.finish()
    assert snapshot(machine.workspace) == snapshot(plain)


def test_git_as_the_app(machine):
    make_repository(machine, {"file": "one"})
    app = App(machine)
    assert app.do("put('file', 'two'); put('new', 'three')") is None
    for arguments in (["add", "-A"], ["commit", "-qm", "second"], ["checkout", "-qb", "old", "HEAD~"], ["gc", "-q"]):
        assert app.do(f"subprocess.call(['/usr/bin/git', *{arguments}])") == 0, app.errors()
    app.finish()
    git(machine, "fsck", "--strict")
    assert (git(machine, "status", "--porcelain"), git(machine, "show", "main:new")) == ("", "three")


def test_killing_fs_during_a_write(machine):
    work = machine.workspace
    write(work, {"open": "old"})
    app = App(machine)
    assert app.do("put('closed', 'acknowledged'); f = open('open', 'wb', 0); f.write(b'half')") is None
    serving = [pid for pid, name in proc_files(descendants(app.process.pid), "comm").items() if name == "sharness.fs\n"]
    os.kill(serving[-1], signal.SIGKILL)
    assert app.process.wait(60) == 126
    assert snapshot(work) == {"open": (b"old", 0o644), "closed": (b"acknowledged", 0o644)}


@pytest.mark.once
def test_claude_codes_write_and_edit(machine):
    work, secret = machine.workspace, token()
    write(work, {"run.sh": f"key={secret}\nsize=1\n"})
    (work / "run.sh").chmod(0o755)

    def write_back(_request):
        shown = provider.tool_results[0]
        placeholder = shown[shown.index("[filtered") : shown.index("]") + 1]
        return tool("Write", file_path=f"{work}/run.sh", content=f"# whole\nkey={placeholder}\nsize=2\n")

    script = [
        tool("Read", file_path=f"{work}/run.sh"),
        write_back,
        tool("Edit", file_path=f"{work}/run.sh", old_string="size=2", new_string="size=3"),
        tool("Write", file_path=f"{work}/deep/new.txt", content="fine"),
        tool("Write", file_path=f"{work}/leak.txt", content=token()),
        tool("Write", file_path=f"{work}/.envrc", content="true"),
    ]
    with Provider(script, key=machine.model_key) as provider:
        manifest = machine.manifest(app="claude-code")
        manifest["components"]["llm"]["upstream"] = provider.url
        done = machine.launch(
            manifest, TOOLS / "node_modules/.bin/claude", "--dangerously-skip-permissions", "-p", "Go"
        )
    assert done.returncode == 0, done.stderr
    assert snapshot(work) == {
        "run.sh": (f"# whole\nkey={secret}\nsize=3\n".encode(), 0o755),
        "deep": "folder",
        "deep/new.txt": (b"fine", 0o644),
    }, provider.tool_results
    assert ["EACCES" in result for result in provider.tool_results] == [False] * 4 + [True] * 2


def test_without_fuse_nothing_runs_unless_best_effort_says_what_is_lost(machine):
    no_fuse = in_own_namespaces("mount --bind /dev/null /dev/fuse")
    write(machine.workspace, {".env": "A=1"})
    refused = machine.run([*no_fuse, *machine.launch_command(manifest_with(machine), ["/bin/echo", "ran"])])
    assert (refused.returncode, refused.stdout) == (126, "") and "/dev/fuse cannot be used" in refused.stderr
    app = App(machine, flags=["--best-effort"], wrapper=no_fuse)
    assert values(app.do("get('.env')")) == "" and app.do("open('note', 'w').write('x')") == 1
    assert "not held: fs.mount" in app.finish() and (machine.workspace / "note").read_text() == "x"
