"""Real development work, under the manifest that `manifest new` writes."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import SOURCE, Machine
from shell_rig import App, grant_node, profiles, shell_manifest

GIT_CONFIG = "[user]\nname = Ada Person\nemail = ada@person.test\n"


def open_app(machine):
    (machine.home / ".gitconfig").write_text(GIT_CONFIG)
    manifest = shell_manifest(machine, roles=("bash", "fs"))
    develop = profiles(manifest)["develop"]
    develop["env"]["set"]["PATH"] += f":{grant_node(machine, develop['policy'])}"
    return App(machine, manifest)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("everyday")) as machine:
        yield open_app(machine)


@pytest.fixture
def project(app, request):
    folder = app.machine.workspace / request.node.name
    folder.mkdir()
    return folder


def git(machine, folder, *arguments):
    done = machine.run(["git", "-C", folder, "-c", "protocol.file.allow=always", *arguments])
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("layout", ["plain", "worktree", "submodule"])
def test_git_commits_under_the_persons_name(machine, layout):
    (machine.home / ".gitconfig").write_text(GIT_CONFIG)
    main = machine.workspace if layout == "plain" else machine.folder / "main"
    git(machine, machine.folder, "init", "-q", main)
    (main / "kept").write_text("main's own")
    git(machine, main, "add", ".")
    git(machine, main, "commit", "-qm", "first")
    if layout == "worktree":
        git(machine, main, "worktree", "add", "-q", machine.workspace)
    elif layout == "submodule":
        git(machine, main, "submodule", "add", "-q", main, "inner")
        machine.workspace = main / "inner"
    before = git(machine, machine.workspace, "status", "--porcelain", "--ignored")
    app = open_app(machine)
    assert app.ok("git status --porcelain --ignored") == before
    app.ok("echo new >added && git add added && git commit -qm second")
    assert git(machine, machine.workspace, "log", "-1", "--format=%an %ae %s") == "Ada Person ada@person.test second\n"
    app.sh(f"printf changed >{main}/kept")
    assert (main / "kept").read_text() == ("changed" if layout == "plain" else "main's own")


@pytest.mark.parametrize("dangles", [False, True])
def test_a_protected_symlink_and_git_status_after_a_kill(machine, dangles):
    git(machine, machine.workspace, "init", "-q")
    shutil.rmtree(machine.workspace / ".git/hooks")
    (machine.workspace / ".git/hooks").symlink_to("../own-hooks")
    if not dangles:
        (machine.workspace / "own-hooks").mkdir()
    status = ["status", "--porcelain", "--ignored"]
    before = git(machine, machine.workspace, *status)
    app = open_app(machine)
    assert git(machine, machine.workspace, *status) == before
    app.ok("mkdir other && touch other/pre-commit && rm -r other")
    planted = app.sh("mkdir -p own-hooks && touch own-hooks/pre-commit")
    assert "held" in planted.stderr and not (machine.workspace / "own-hooks/pre-commit").exists()
    app.process.kill()
    app.process.wait()
    assert git(machine, machine.workspace, *status) == before


CRASH = """
#include <stdlib.h>
static int past_the_end(int *numbers) { return numbers[4]; }
int main(void) { int *numbers = calloc(4, sizeof *numbers); past_the_end(numbers); free(numbers); }
"""


def test_make_gcc_gdb_and_a_sanitizer(app, project):
    (project / "main.c").write_text(CRASH)
    (project / "Makefile").write_text(
        "all: plain checked\nplain: main.c\n\tgcc -g -o $@ $<\nchecked: main.c\n\tgcc -g -fsanitize=address -o $@ $<\n"
    )
    app.ok("make -j2 && ./plain && cp plain /tmp && /tmp/plain && cp plain ~ && ~/plain", cwd=project)
    assert "heap-buffer-overflow" in app.sh("./checked", cwd=project).stderr
    debugged = app.ok("gdb -batch -ex 'break past_the_end' -ex run -ex 'print numbers[0]' -ex bt ./plain", cwd=project)
    assert "$1 = 0" in debugged and "in main ()" in debugged


PYTHON_TESTS = """
import asyncio, concurrent.futures, getpass, multiprocessing, socket

def test_pools():
    with multiprocessing.Pool(2) as pool, concurrent.futures.ProcessPoolExecutor(2) as executor:
        assert pool.map(abs, [-1, -2]) == list(executor.map(abs, [-1, -2])) == [1, 2]

def test_threads():
    assert asyncio.run(asyncio.to_thread(getpass.getuser)) == "sharness"

def test_sockets():
    with socket.create_server("/tmp/own.sock", family=socket.AF_UNIX), socket.socket(socket.AF_UNIX) as client:
        client.connect("/tmp/own.sock")
    with socket.create_server(("localhost", 0)) as server:
        socket.create_connection(server.getsockname())
"""


def test_a_python_venv_with_pytest(app, project):
    (project / "test_it.py").write_text(PYTHON_TESTS)
    app.ok("/usr/bin/python3 -m venv --system-site-packages --without-pip venv", cwd=project)
    assert "3 passed" in app.ok(". venv/bin/activate && python -m pytest -q", cwd=project)


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
def test_the_hosts_shared_folders_are_not_visible(app, folder):
    with tempfile.NamedTemporaryFile(dir=folder) as hosts:
        assert app.ok(f"test ! -e {hosts.name} && echo own >{hosts.name} && cat {hosts.name}") == "own\n"
        assert Path(hosts.name).read_text() == ""


@pytest.mark.once
def test_npm_with_a_local_package(app, project):
    (project / "library").mkdir()
    (project / "library/package.json").write_text(json.dumps({"name": "library", "version": "1.0.0", "bin": "cli.js"}))
    (project / "library/cli.js").write_text("#!/usr/bin/env node\nconsole.log('from the library')")
    (project / "package.json").write_text(json.dumps({"name": "project", "scripts": {"test": "library"}}))
    script = "npm pack ./library && npm install --offline --no-audit ./library-1.0.0.tgz && npm test"
    assert "from the library" in app.ok(script, cwd=project)


def test_rename_and_link_across_folders(app, project):
    script = "import os; os.rename('a/file', 'b/file'); os.link('b/file', 'a/link'); os.rename('a', 'b/a')"
    for folder in (project, "/tmp", "~"):
        app.ok(f'cd {folder} && mkdir a b && touch a/file && /usr/bin/python3 -c "{script}" && test -e b/a/link')


def test_a_second_session_finds_the_cache(machine):
    manifest = shell_manifest(machine)
    script = "test -e ~/.cache/built && echo cached || { mkdir -p ~/.cache; touch ~/.cache/built; echo built; }"
    assert [machine.launch(manifest, "sh", "-c", script).stdout for _ in range(2)] == ["built\n", "cached\n"]
    assert not (machine.home / ".cache").exists()


@pytest.mark.once
@pytest.mark.timeout(900)
@pytest.mark.parametrize("target", ["sharness-bash", pytest.param("all", marks=pytest.mark.slow)])
def test_this_projects_own_build(app, project, target):
    shutil.copytree(
        SOURCE, project / "source", ignore=shutil.ignore_patterns("build", "build-*", ".git"), symlinks=True
    )
    built = app.post({"cmd": f"meson setup out && ninja -C out {target}", "cwd": str(project / "source")})[1]
    assert built["exit"] == 0, built["stdout"] + built["stderr"]
    assert "usage: sharness-bash" in app.ok("source/out/sharness-bash --help", cwd=project)
