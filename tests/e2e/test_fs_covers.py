"""`hide`: what the kernel keeps from commands, which read the workspace directly."""

import json
import os

import pytest
from files_rig import App, git, host, make_repository, manifest_with, replace, snapshot, values, write
from harness import in_own_namespaces, wait_until, with_none_of


def test_a_hidden_file_reads_as_a_comment_with_its_names(machine):
    text = '\ufeffexport ONE=secret\r\nTWO = "secret\nINSIDE=secret"\nEMPTY=\nKEY=-----\nsecretAb3=\n# NOTE=secret\n'
    write(machine.workspace, {"a/b/.env": text, "a/b/file": "", "c/file": "", "private.txt": "A=secret"})
    app = App(machine, hide=["**/.env", "private.txt"])
    seen = app.ok("cat a/b/.env private.txt")
    assert seen == app.do("get('a/b/.env')") and "hides this file" in seen and "secret" not in seen
    assert seen.endswith("\n# ONE\n# TWO\n# EMPTY\n# KEY\n")
    attempts = ["echo >>a/b/.env", "grep secret a/b/.env", "ln a/b/.env c/link", "mv a/b a/moved", "mv a moved"]
    assert [attempt for attempt in attempts if not app.fails(attempt)] == []
    assert app.do("put('a/b/.env', '')") == app.do("get('private.txt')") == "EACCES"
    assert app.ok("find /.sharness/pins -type f 2>/dev/null; true") == ""
    app.ok("""python3 -c 'import os; os.rename("a/b/file", "c/moved"); os.link("c/moved", "a/b/file")'""")
    control = App(machine, hide=[])
    assert [attempt for attempt in attempts if control.fails(attempt)] == []


def test_what_the_host_replaces_is_covered_again_in_a_running_command(machine):
    work = machine.workspace
    write(work, {"a/.env": "A=1"})
    app = App(machine)
    probe = "cat a/.env b/c/.env; mv b d || echo pinned; echo >>file && echo free"
    app.ok(f"(until [ -e go ]; do sleep 0.02; done; {probe}; touch done) >seen 2>/dev/null &")
    replace(work / "a/.env", "A=2")
    write(work, {"b/c/.env": "B=1"})
    wait_until(lambda: app.errors().count("covered") >= 2)
    (work / "go").touch()
    wait_until((work / "done").exists)
    assert values((work / "seen").read_text()) == values(app.sh(probe).stdout) == "pinned\nfree\n"
    assert (work / "a/.env").read_text() == "A=2"


def test_a_file_is_not_hidden_while_it_is_the_sessions_own(machine):
    work = machine.workspace
    write(work, {".env.example": "A=\n"})
    app = App(machine)
    assert (
        app.ok("mkdir t && echo T=1 >t/.env && sleep 0.4 && cat t/.env && rm -r t && cp .env.example .env") == "T=1\n"
    )
    assert (
        app.do(
            "put('.env', 'B=2\\n', 'a'), put('.env.tmp', get('.env')), "
            "os.rename('.env.tmp', '.env'), put('.env.local', 'C=3\\n')"
        )
        == [None] * 4
    )
    assert app.ok("echo D=4 >>.env; cat .env .env.local") == "A=\nB=2\nD=4\nC=3\n"
    (work / ".env").write_text("A=secret\n")
    assert "secret" not in app.do("get('.env')") and values(app.ok("cat .env .env.local")) == "C=3\n"
    app.finish()
    assert values(App(machine).ok("cat .env .env.local")) == ""


def test_a_file_that_the_person_moves_in_during_a_command_is_hidden(machine):
    write(machine.folder, {"elsewhere/.env": "A=secret"})
    app = App(machine)
    app.begin("true")
    (machine.folder / "elsewhere").rename(machine.workspace / "here")
    app.release()
    assert "secret" not in app.ok("cat here/.env")


def test_dependencies_are_left_alone(machine):
    make_repository(machine, {"file": ""})
    write(
        machine.workspace, {"node_modules/a/.env": "A=1\n", "node_modules/a/.envrc": "", "b/node_modules/.env": "B=1\n"}
    )
    host(machine, "python3 -m venv --without-pip .env && echo secret >.env/notes")
    app = App(machine)
    assert values(app.ok("cat node_modules/a/.env .env/notes && .env/bin/python -c 'print(1)'")) == "A=1\n1\n"
    assert (
        app.sh(
            "rm -r node_modules && git clean -qfd b && mkdir -p node_modules/c && echo >node_modules/c/.envrc"
        ).stderr
        == ""
    )
    assert App(machine, hide=["**/node_modules/.env", "**/c/.envrc"]).ok("cat node_modules/c/.envrc") == ""


def test_the_watcher_takes_a_quarter_of_the_watches_and_none_for_dependencies(machine):
    def watches(app):
        pids = [app.named("sharness-watch"), app.named("sharness-sync")]
        return machine.run(["sh", "-c", "cat /proc/{}/fdinfo/* /proc/{}/fdinfo/*".format(*pids)]).stdout.count(
            "inotify wd:"
        )

    wrapper = in_own_namespaces("echo 400 >/proc/sys/user/max_inotify_watches")
    make_repository(machine, {f"node_modules/{number}/file": "" for number in range(500)})
    app = App(machine, wrapper=wrapper)
    assert os.geteuid() or watches(app) < 40
    assert "inotify" not in app.finish()
    (machine.workspace / "node_modules").rename(machine.workspace / "src")
    app = App(machine, wrapper=wrapper)
    assert os.geteuid() or 40 < watches(app) <= 100
    write(machine.workspace, {f"src/{number}/.env": "A=secret" for number in range(0, 500, 50)})
    assert "secret" not in app.ok("cat src/*/.env") and "inotify" in app.finish()


def test_thousands_of_the_sessions_own_files_block_nothing(machine):
    app = App(machine)
    app.ok("seq 4001 | xargs mkdir && for i in $(seq 4001); do echo A=1 >$i/.env; done")
    app.finish()
    write(machine.workspace, {"7/.env": "A=secret"})
    assert "secret" not in App(machine).ok("cat 7/.env")


PREPARATIONS = {
    "a link to its folder": "ln -s services/api .env.dev; echo home >services/api/pyvenv.cfg",
    "a link among git's objects": "git init -q new; mkdir new/.git/objects/ab; touch new/.git/objects/ab/cd; "
    "ln new/.git/objects/ab/cd services/api/.env",
    "a link in a dependency": "mkdir node_modules; touch node_modules/x; ln node_modules/x services/api/.env",
    "a folder that leads into a dependency": "mkdir node_modules; mv services node_modules; "
    "ln -s node_modules/services .",
    "a symlink": "ln -s ../../plain services/api/.env",
    "an index entry": "touch services/api/.env; git add services; rm services/api/.env",
    "a stray shared index": "touch services/api/.env; git add services; git update-index --split-index; "
    "git rm -qf services/api/.env",
}


@pytest.mark.parametrize("name", PREPARATIONS)
@pytest.mark.parametrize("by_session", [True, False])
def test_nothing_that_a_session_leaves_unhides_a_later_secret(machine, name, by_session):
    """Not by a session: as an earlier release's may have left it."""
    make_repository(machine, {"services/api/file": ""})
    if by_session:
        first = App(machine)
        first.ok(PREPARATIONS[name])
        first.finish()
    else:
        host(machine, PREPARATIONS[name])
    host(machine, "echo A=secret >services/api/.env")
    search = "grep -Rl secret . /.sharness/objects 2>/dev/null; true"
    assert App(machine, hide=[]).ok(search) != "" and App(machine).ok(search) == ""


def test_a_hidden_path_behind_a_linked_folder_and_a_new_folder(machine):
    write(machine.workspace, {"real/keys.yml": "secret", "real/plain": "seen"})
    (machine.workspace / "config").symlink_to("real")
    app = App(machine, hide=["config/keys.yml", "**/.env"])
    write(machine.workspace, {".env/production": "A=secret"})
    assert values(app.ok("cat .env/production config/keys.yml real/*")) == "seen"


def test_unhide_lets_one_profile_read(machine):
    write(machine.workspace, {".env": "A=1\n", "other/.env": "B=2\n"})
    path, _ = machine.save(manifest_with(machine))
    assert machine.cli("manifest", "allow", path, "--unhide", ".env").returncode == 0
    assert "reads though hidden" in machine.cli("manifest", "show", path).stdout
    script = """import subprocess; print(open('.env').read(), flush=True)
for profile in 'develop', 'analyse':
    subprocess.run(['sharness-bash', '--profile', profile, '-c', 'cat .env other/.env; echo >>.env'])"""
    done = machine.launch(json.loads(path.read_text()), "/usr/bin/python3", "-c", script)
    assert values(done.stdout) == "\nA=1\n" and (machine.workspace / ".env").read_text() == "A=1\n"
    assert machine.cli("manifest", "allow", path, "--unhide", "**/.env", "--profile", "analyse").returncode == 0
    assert (
        values(machine.launch(json.loads(path.read_text()), "/usr/bin/python3", "-c", script).stdout)
        == "\nA=1\nA=1\nB=2\n"
    )


def test_a_file_whose_content_git_has_is_not_hidden(machine):
    work = machine.workspace
    make_repository(machine, {".env": "TRACKED=1\n", "filled/.env": "A=\n"})
    git(machine, "checkout", "-qb", "other")
    make_repository(machine, {"sub/.env.test": "LATER=1\n"})
    git(machine, "checkout", "-q", "main")
    write(work, {"filled/.env": "A=secret\n"})
    app = App(machine)
    assert values(app.ok("git checkout -q other; cat sub/.env.test filled/.env; git status --porcelain")) == "LATER=1\n"
    app.ok("echo MORE=2 >>.env && git add -A && git commit -qam more")
    assert app.do("get('.env')") == git(machine, "show", "HEAD:.env") == "TRACKED=1\nMORE=2\n"
    assert (
        git(machine, "show", "HEAD:filled/.env") == "A=\n"
        and git(machine, "status", "--porcelain") == " M filled/.env\n"
    )
    assert "may act on: .env" in app.finish()


def test_a_cover_lifts_when_the_person_adds_the_file(machine):
    make_repository(machine, {"file": ""})
    app = App(machine)
    write(machine.workspace, {"sub/.env.test": "LATER=1\n"})
    assert values(app.ok("cat sub/.env.test")) == ""
    git(machine, "add", "sub/.env.test")
    assert app.ok("cat sub/.env.test") == app.do("get('sub/.env.test')") == "LATER=1\n"
    assert "sub/.env.test is no longer hidden" in app.finish()


@pytest.mark.parametrize("limit", ["instances", "watches"])
def test_without_inotify_all_is_found_by_looking(machine, limit):
    make_repository(machine, {"file": ""})
    app = App(machine, wrapper=with_none_of(f"inotify_{limit}"))
    write(machine.workspace, {"new/.env": "A=1", "new/plain": "B=2"})
    assert values(app.ok("cat new/.env new/plain; echo >new/.envrc; git commit -qm second --allow-empty")) == "B=2"
    assert not (machine.workspace / "new/.envrc").exists() and git(machine, "log", "--format=%s") == "second\nfirst\n"
    assert "noticed a second late" in app.finish()


def test_adding_a_hidden_file_to_the_index_does_not_unmask_it(machine):
    make_repository(machine, {"private.txt": "tracked"})
    write(machine.workspace, {".env": "A=1"})
    first = App(machine)
    first.ok("git -c filter.hidden-by-sharness.required=false add -f .env")
    first.finish()
    second = App(machine, hide=["**/.env", "private.txt"])
    assert values(second.ok("cat .env")) == "" and second.fails("cat private.txt")
    assert second.ok("git add -A; git diff --cached private.txt") == ""
    assert "private.txt is hidden though git tracks it" in second.finish()
    git(machine, "add", ".env")
    assert App(machine).ok("cat .env") == "A=1"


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
        host(
            machine, f"cd {name}; echo removed >.env; git add .env; git {' '.join(arguments)}; git rm -q --cached .env"
        )
    assert values(App(machine).ok("cat */b/.env* */.env")) == "tracked\n" * len(forms)


def test_a_hidden_file_that_a_clone_brings_is_not_committed_as_empty(machine):
    (machine.folder / "source").mkdir()
    make_repository(machine, {"private.txt": "A=1\n", "file": "1"}, machine.folder / "source")
    git(machine, "bundle", "create", machine.workspace / "bundle", "--all", cwd=machine.folder / "source")
    app = App(machine, hide=["**/private.txt"])
    app.ok("git clone -q bundle clone")
    commit = "cd clone; echo 2 >file; git -c user.name=A -c user.email=a@example.test commit -qm more "
    assert app.sh(commit + "-a").returncode and app.sh(commit + "file").returncode == 0
    assert app.ok("git -C clone show --format= --name-only") == "file\n"
