"""With `mount: fuse` the app reads from a read-only mount, and its init takes the rest to sharness.fs."""

import shutil

import shell_rig
from driver import PYTHON
from files_rig import App, manifest_with, snapshot, token, write

SERVED = "'fuse' in subprocess.check_output(['stat', '-fc%T', '.'], text=True)"


def evaluate(app, *calls):
    return [app.do(call) for call in calls]


def test_reads_are_served_where_direct_ones_would_show_more(machine):
    assert not App(machine).do(SERVED) and App(machine, reads="served").do(SERVED)
    (machine.workspace / "src").mkdir()
    narrow, alone = manifest_with(machine), manifest_with(machine)
    narrow["app"]["policy"]["files"] |= {
        "write": ["/work/src"],
        "read": [*narrow["app"]["policy"]["files"]["read"], "/work"],
    }
    alone["edges"].remove(["app", "bash"])
    assert shell_rig.App(machine, alone).do(SERVED)
    assert evaluate(shell_rig.App(machine, narrow), SERVED, "put('src/a', '')", "put('a', '')") == [True, None, "EROFS"]


def test_every_way_to_name_a_file_is_checked(machine):
    write(machine.workspace, {"d/file": ""})
    (machine.workspace / "dangling").symlink_to(machine.workspace / "d/made")
    app, secret = App(machine), token()
    app.do("d = os.open('d', os.O_RDONLY); r = os.open('d/file', os.O_RDONLY); os.symlink('/work/d', '/tmp/way')")
    names = ["'/work/d/file'", "'/tmp/way/file'", "'d/../d/./file'", "f'/proc/self/fd/{d}/file'", "f'/dev/fd/{r}'"]
    for name in ["'dangling'", *reversed(names)]:
        assert evaluate(app, f"put({name}, '{secret}')", f"put({name}, 'text')") == ["EACCES", None], name
    assert evaluate(app, "os.mkdir('e/', dir_fd=d)", "os.umask(0o027); os.mkdir('d/f')") == [None, None]
    app.do("r = os.open('d/file', os.O_RDONLY)")
    calls = ["os.fchmod(r, 0o755)", "os.fchmod(r, 0o600)", "os.utime(r, (5, 5))", "os.setxattr('d', 'user.a', b'')"]
    assert evaluate(app, *calls) == ["EPERM", None, None, "ENOTSUP"]
    assert evaluate(app, "os.access('d/file', os.W_OK)", "os.rename('/tmp/way', 'way')") == [True, "EXDEV"]
    app.finish()
    assert snapshot(machine.workspace / "d") == {
        "file": (b"text", 0o600),
        "made": (b"text", 0o644),
        "e": "folder",
        "f": "folder",
    }
    assert (machine.workspace / "d/file").stat().st_mtime == 5
    assert (machine.workspace / "d/f").stat().st_mode & 0o777 == 0o750


def test_the_app_reads_what_it_has_not_yet_closed(machine):
    write(machine.workspace, {"old": "before"})
    app = App(machine)
    app.do("f, g = open('old', 'wb', 0), open('new', 'wb', 0); f.write(b'one'); g.write(b'two')")
    app.do("[put(f'other{n}', 'x') for n in range(200)]")
    assert (machine.workspace / "old").read_text() == "before"
    assert evaluate(app, "get('old')", "get('new')") == ["one", "two"]
    app.do("os.rename('old', 'moved'); f.seek(0); f.write(b'O'); os.fsync(g.fileno()); g.write(b' more')")
    assert evaluate(app, "get('moved')", "get('new')") == ["One", "two more"]


def test_a_new_file_is_judged_whole(machine):
    """Only its last line says that the first is a secret, and a write is judged with 4 KiB before it."""
    lines = ['  "value": [', '    "q7Zk2Xw9Vj4Bf6Hm3Ty8",', *["    1,"] * 1500, "  ],", '  "sensitive": true', ""]
    app, text = App(machine), "\n".join(lines).encode()
    code = "f = open('new', 'wb', 0); [f.write(line) for line in t.splitlines(True)]; f.close()"
    assert app.do(f"t = {text!r}; {code}") == "EACCES" and not (machine.workspace / "new").exists()
    assert app.do(f"t = t.replace(b'true', b'false'); {code}") is None


def test_a_hidden_file_is_refused_before_its_cover_is_there(machine):
    app = App(machine, hide=["**/*.key", "vault/**"])
    for number in range(20):
        write(machine.workspace, {f"d{number}/a.key": "secret", f"d{number}/a.txt": "plain"})
        assert evaluate(app, f"get('d{number}/a.key')", f"get('d{number}/a.txt')") == ["EACCES", "plain"]
    write(machine.workspace, {"vault/a": "secret"})
    assert app.do("get('vault/a')") in ("EACCES", "ENOENT")
    app.finish()
    assert ("hide", "d0/a.key") in app.refusals()


def test_a_program_that_hides_its_memory_or_gets_signals_still_writes(machine):
    app = App(machine)
    app.do("import ctypes, signal; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)")
    app.do("signal.signal(signal.SIGALRM, lambda *_: None); signal.siginterrupt(signal.SIGALRM, False)")
    app.do("signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)")
    assert app.do("for n in range(200): os.mkdir(f'd{n}'); put(f'd{n}/file', 'x', 'x')") is None
    assert len(list(machine.workspace.glob("*/file"))) == 200


def test_a_program_in_the_workspace_stays_as_it_is(machine):
    (machine.workspace / "bin").mkdir()
    for name in ("python3", "other"):
        shutil.copy(PYTHON, machine.workspace / "bin" / name)
    script = "import os, sys\ntry: os.remove(sys.argv[1])\nexcept OSError: sys.exit(9)"
    argv = [machine.workspace / "bin/python3", "-c", script]
    assert [
        machine.launch(manifest_with(machine), *argv, f"bin/{name}").returncode for name in ("other", "python3")
    ] == [0, 9]


def test_an_emptied_file_is_empty_at_once_and_can_be_copied(machine):
    app = App(machine)
    emptied = "[(put('d/a', 'old'), put('d/a', ''), os.stat('d/a').st_size, get('d/a'))[2:] for _ in range(50)]"
    assert evaluate(app, "os.mkdir('d')", emptied) == [None, [[0, ""]] * 50]
    app.do("log = open('d/log', 'ab', 0); log.write(b'line')")
    assert app.do("subprocess.call(['cp', '-a', 'd', 'e'])") == 0
    assert snapshot(machine.workspace / "e") == snapshot(machine.workspace / "d")


def test_an_open_without_a_free_descriptor_changes_nothing(machine):
    write(machine.workspace, {"file": "old"})
    app = App(machine)
    app.do("import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)); fds = []")
    assert app.do("while True: fds.append(os.dup(0))") == "EMFILE"
    assert evaluate(app, "put('file', 'new')", "put('fresh', '', 'x')") == ["EMFILE"] * 2
    assert snapshot(machine.workspace) == {"file": (b"old", 0o644)}
    assert evaluate(app, "os.close(fds[3])", "put('file', 'new')") == [None, None]
