"""What the kernel holds for commands, which write to the workspace directly."""

import json
import os
import signal

import pytest
from files_rig import App, git, make_repository, manifest_with, snapshot, write
from harness import wait_until, with_none_of


def replace(path, text):
    """As an editor saves."""
    path.with_name("saved").write_text(text)
    path.with_name("saved").replace(path)


def test_protect_and_hide_hold_and_git_works(machine):
    work, library = machine.workspace, machine.folder / "library"
    make_repository(machine, {"file": ""}, library)
    make_repository(machine, {".gitignore": ".env\nnested\n", "tools/hooks/README": "", "script": "", "more.inc": ""})
    make_repository(machine, {"file": ""}, work / "nested")
    git(machine, "submodule", "-q", "add", library, "module")
    git(machine, "config", "core.hooksPath", "tools/hooks")
    git(machine, "config", "include.path", "../more.inc")
    write(work, {"a/b/.env": "A=1", "a/b/file": "", "settings/tasks.json": "", "c/file": ""})
    (work / ".git/hooks/post-merge").symlink_to("../../script")
    (work / ".vscode").symlink_to("settings")
    (work / ".envrc").symlink_to("dangling")
    os.link(work / ".git/config", work / "twin")
    targets = [".git/hooks/pre-commit", ".git/config", "tools/hooks/pre-commit", "more.inc", "script", "twin"]
    targets += ["settings/tasks.json", "nested/.git/config", ".git/modules/module/hooks/x", "module/.git", "a/b/.env"]
    attempts = [f"echo >>{path}" for path in targets] + ["grep A a/b/.env", "ln a/b/.env c/link", "rm .envrc .vscode"]
    attempts += [f"mv {path} {path}.moved" for path in ("a/b", "a", "tools", "nested", ".git/modules", ".git")]

    status, app = git(machine, "status", "--porcelain"), App(machine)
    assert [attempt for attempt in attempts if not app.fails(attempt)] == []
    assert app.ok("find /.sharness/pins -type f 2>/dev/null; true") == ""
    assert git(machine, "status", "--porcelain") == app.ok("git status --porcelain") == status
    app.ok("""python3 -c 'import os; os.rename("a/b/file", "c/moved"); os.link("c/moved", "a/b/file")'""")
    app.ok("git add -A && git commit -qm second && cd module && git commit -qm inner --allow-empty")
    app.process.kill()
    assert git(machine, "log", "-1", "--format=%s by %an") == 'second by Ada "A" Person\n'
    assert git(machine, "status", "--porcelain") == " M module\n"

    control = App(machine, protect=[], hide=[])
    assert [attempt for attempt in attempts if control.fails(attempt)] == []


def test_pushing_a_new_branch(machine):
    make_repository(machine, {".gitignore": "remote.git\n"})
    git(machine, "init", "-q", "--bare", "remote.git")
    git(machine, "remote", "add", "origin", "./remote.git")
    app = App(machine)
    app.ok("git checkout -qb one && git push && git checkout -qb two origin/one && git push -u origin two")
    assert git(machine, "-C", "remote.git", "branch") == "  one\n  two\n"
    assert app.fails("git remote add other ./x")


def test_what_the_host_replaces_is_covered_again_in_a_running_command(machine):
    work = machine.workspace
    make_repository(machine, {"file": ""})
    write(work, {"a/.env": "A=1"})
    app = App(machine)
    probe = "cat a/.env b/c/.env; echo >>.git/config || echo held; mv b d || echo pinned; echo >>file && echo free"
    app.ok(f"(until [ -e go ]; do sleep 0.02; done; {probe}; touch done) >seen 2>/dev/null &")
    replace(work / "a/.env", "A=2")
    git(machine, "config", "user.name", "Other")
    write(work, {"b/c/.env": "B=1"})
    wait_until(lambda: app.errors().count("covered") >= 3)
    (work / "go").touch()
    wait_until((work / "done").exists)
    assert (work / "seen").read_text() == app.sh(probe).stdout == "held\npinned\nfree\n"
    assert (work / "a/.env").read_text() == "A=2"


def test_a_tracked_file_is_never_masked(machine):
    work = machine.workspace
    make_repository(machine, {".env": "TRACKED=1\n"})
    git(machine, "checkout", "-qb", "other")
    make_repository(machine, {"sub/.env.test": "LATER=1\n"})
    git(machine, "checkout", "-q", "main")
    git(machine, "update-index", "--index-version", "4")
    write(work, {"venv/.env/pyvenv.cfg": "home"})
    app = App(machine)
    assert app.ok("cat venv/.env/pyvenv.cfg && rm -r venv && git status --porcelain") == "home"
    write(work, {"venv/.env": "A=1"})
    wait_until(lambda: app.ok("cat venv/.env") == "")
    (work / "venv/.env").unlink()
    app.ok("git checkout -q other")
    wait_until(lambda: app.sh("cat sub/.env.test").stdout == "LATER=1\n" and not app.ok("git status --porcelain"))
    app.ok("echo MORE=2 >>.env && git commit -qam more")
    assert app.do("get('.env')") == git(machine, "show", "HEAD:.env") == "TRACKED=1\nMORE=2\n"
    assert ".env was changed" in app.finish()


def test_a_cover_lifts_when_the_index_changes_before_the_notice_is_read(machine):
    work = machine.workspace
    make_repository(machine, {"file": ""})
    app = App(machine)
    write(work, {"sub/.env.test": "LATER=1\n"})
    wait_until(lambda: "is now covered" in app.errors())
    assert app.ok("cat sub/.env.test") == ""
    app.process.send_signal(signal.SIGSTOP)
    (work / "sub").rename(work / "aside")
    (work / "aside").rename(work / "sub")
    git(machine, "add", "sub/.env.test")
    app.process.send_signal(signal.SIGCONT)
    wait_until(lambda: app.ok("cat sub/.env.test") == "LATER=1\n")
    assert "sub/.env.test is no longer hidden" in app.finish()


@pytest.mark.parametrize("limit", ["instances", "watches"])
def test_without_inotify_a_new_file_is_covered_by_polling(machine, limit):
    app = App(machine, wrapper=with_none_of(f"inotify_{limit}"))
    write(machine.workspace, {"new/.env": "A=1", "new/plain": "B=2"})
    wait_until(lambda: app.ok("cat new/.env new/plain") == "B=2")
    assert "noticed a second late" in app.finish()


def test_adding_a_hidden_file_to_the_index_does_not_unmask_it(machine):
    make_repository(machine, {"private.txt": "tracked"})
    write(machine.workspace, {".env": "A=1"})
    first = App(machine)
    first.ok("git add -f .env")
    first.finish()
    second = App(machine, hide=["**/.env", "private.txt"])
    assert second.ok("cat .env") == ""
    assert second.fails("cat private.txt")
    assert second.fails("git add private.txt")
    assert "private.txt is hidden though git tracks it" in second.finish()
    git(machine, "add", ".env")
    assert App(machine).ok("cat .env") == "A=1"


def test_a_new_protected_path_is_reported_and_a_redirect_is_moved(machine):
    work = machine.workspace
    make_repository(machine, {"file": ""})
    app = App(machine)
    app.ok("mkdir -p a/b && echo true >a/b/.envrc && git init -q fresh && git worktree add -q tree")
    app.ok("echo ../fresh/.git >redirect && mv redirect .git/commondir && mkdir .git/config.worktree")
    wait_until(lambda: app.errors().count("was moved") == 2)
    assert "a/b/.envrc is a protected path" in app.errors()
    assert [path.read_text() for path in (machine.state / "moved").iterdir()] == ["../fresh/.git\n"]
    assert git(machine, "rev-parse", "--git-common-dir") == ".git\n"
    app.ok("rm -rf fresh && git -C tree status")
    app.finish()
    at_exit = [line["path"] for line in machine.audit() if line.get("at_exit")]
    assert "a/b/.envrc" in at_exit
    assert not [path for path in at_exit if path.startswith("fresh")]
    assert (work / "a/b/.envrc").read_text() == "true\n"


@pytest.mark.parametrize("kind", ["worktree", "submodule"])
def test_a_git_folder_outside_the_workspace(machine, kind):
    main = machine.workspace
    make_repository(machine, {"file": "main"})
    if kind == "worktree":
        machine.workspace, common = machine.folder / "linked", main / ".git"
        git(machine, "worktree", "add", "-q", machine.workspace, cwd=main)
    else:
        make_repository(machine, {"file": ""}, machine.folder / "library")
        git(machine, "submodule", "-q", "add", machine.folder / "library", "module")
        machine.workspace, common = main / "module", main / ".git/modules/module"
    app = App(machine)
    app.ok("echo new >file && git add -A && git commit -qm second && git branch extra && git gc -q")
    assert git(machine, "log", "-1", "--format=%s %ae") == "second ada@example.test\n"
    git(machine, "config", "user.name", "Other")
    wait_until(lambda: "covered again" in app.errors())
    app.sh(f"echo >>{main}/file")
    assert (main / "file").read_text() == "main"
    for path in (common / "config", common / "hooks/pre-commit", ".git"):
        assert app.fails(f"echo >>{path}"), path
    app.ok(f"echo >>{common}/description; echo x >{common}/commondir")
    wait_until(lambda: not (common / "commondir").exists())


def test_a_git_file_cannot_claim_another_repository(machine):
    other = machine.folder / "other"
    make_repository(machine, {"file": ""}, other)
    git(machine, "worktree", "add", "-q", machine.folder / "theirs", cwd=other)
    (machine.workspace / ".git").write_text(f"gitdir: {other}/.git/worktrees/theirs\n")
    app = App(machine)
    assert app.fails(f"cat {other}/.git/HEAD")
    assert "git will not work in the session" in app.finish()
    machine.workspace = machine.folder / "theirs"
    App(machine).ok(f"cat {other}/.git/HEAD")


@pytest.mark.once
def test_bad_globs_and_too_many_covers_are_refused(machine):
    for glob in ("/etc/passwd", "./.env", "a/../b", "!keep"):
        path = machine.folder / "bad.json"
        path.write_text(json.dumps(manifest_with(machine, hide=[glob])))
        checked = machine.cli("manifest", "check", path)
        assert (checked.returncode, "fs.hide[0]" in checked.stdout + checked.stderr) == (1, True), glob
    write(machine.workspace, {f"keys/{number}.key": "" for number in range(4001)})
    before = snapshot(machine.workspace)
    done = machine.launch(manifest_with(machine, hide=["**/*.key"]), "/usr/bin/true")
    assert (done.returncode, "the limit is 4000" in done.stderr) == (126, True)
    assert machine.launch(manifest_with(machine, hide=["keys/**"]), "/usr/bin/true").returncode == 0
    assert snapshot(machine.workspace) == before


@pytest.mark.root_only
def test_new_files_belong_to_the_workspaces_owner(machine):
    os.chown(machine.workspace, 4321, 4322)
    app = App(machine)
    app.ok("touch by-command")
    assert app.do("put('by-app', 'x')") is None
    app.finish()
    staged = App(machine, flags=["--stage"])
    staged.ok("mkdir folder && touch folder/staged")
    staged.finish()
    assert machine.cli("changes", "apply", "--state", machine.state).returncode == 0
    assert [(path.stat().st_uid, path.stat().st_gid) for path in machine.workspace.rglob("*")] == [(4321, 4322)] * 4


@pytest.mark.once
def test_every_form_of_index_is_read(machine):
    forms = {
        "three": ["update-index", "--skip-worktree", "a"],
        "split": ["update-index", "--split-index"],
        "sha256": ["status"],
    }
    for name, arguments in forms.items():
        git(machine, "init", "-q", "--object-format", "sha256" if name == "sha256" else "sha1", name)
        make_repository(machine, {"a": "", "b/.env": "tracked\n"}, machine.workspace / name)
        git(machine, "-C", name, *arguments)
        write(machine.workspace / name, {"b/.env.local": "untracked\n"})
    assert App(machine).ok("cat */b/.env*") == "tracked\n" * len(forms)
