"""`protect`: a session's change is held for review."""

import os
import time

import pytest
from files_rig import App, changes, git, host, listed, make_repository, manifest_with, replace, snapshot, write
from harness import wait_until


def test_changes_are_held_by_the_time_the_command_returns(machine):
    work = machine.workspace
    make_repository(
        machine,
        {
            "tools/hooks/README": "",
            "script": "",
            "more.inc": "",
            "settings/tasks.json": "",
            ".mcp.json": "{}",
            "a/.envrc": "",
        },
    )
    host(
        machine,
        "git config core.hooksPath tools/hooks; git config include.path ../more.inc; "
        "ln -s ../../script .git/hooks/post-merge",
    )
    host(machine, "ln -s settings .vscode; ln -s dangling .envrc; ln .mcp.json twin")
    targets = [
        "tools/hooks/pre-commit",
        "more.inc",
        "script",
        "settings/tasks.json",
        "dangling",
        "twin",
        "mise.toml",
        ".pre-commit-config.yaml",
    ]
    attempts = [f"echo >>{path}" for path in targets]
    attempts += [
        "chmod +x .mcp.json",
        "rm .mcp.json; mkdir .mcp.json; echo >.mcp.json/x",
        "rm .vscode .envrc",
        "ln -s a .claude",
    ]
    attempts += [
        "rm a/.envrc; rmdir a; ln -s settings a",
        "mkdir x; echo >x/settings.json; mv x .gemini; rmdir .gemini 2>/dev/null",
    ]

    def files():
        return {
            path: value for path, value in snapshot(work).items() if not path.startswith(".git/") and value != "folder"
        }

    before, app = files(), App(machine)
    for attempt in attempts:
        assert "held for the person's review" in app.sh(attempt).stderr, attempt
        assert files() == before, attempt
    assert set(targets) < set(listed(machine, "held"))
    assert "mise.toml has a change that is held" in app.finish()
    control = App(machine, protect=[])
    control.ok("echo >>mise.toml; rm .vscode")
    assert (work / "mise.toml").exists() and not (work / ".vscode").exists()


def test_a_held_change_is_shown_applied_by_name_or_discarded(machine):
    work = machine.workspace
    write(work, {".envrc": "old\n"})
    app = App(machine)
    app.ok("printf 'new\\033[2J\\n' >.envrc; echo '{}' >.mcp.json")
    shown = changes(machine).stdout
    assert "held: modified .envrc\n" in shown and "-old\n+new" in shown and "\x1b" not in shown
    assert changes(machine, "apply").returncode == 1 and (work / ".envrc").read_text() == "old\n"
    app.begin("true")
    assert changes(machine, "apply", ".envrc").returncode == 0
    app.release()
    assert (work / ".envrc").read_text() == "new\x1b[2J\n" and list(listed(machine, "held")) == [".mcp.json"]
    app.finish()
    dropped = changes(machine, "discard")
    assert listed(machine, "held") == {} and not (work / ".mcp.json").exists()
    assert (machine.folder / dropped.stderr.split()[-1] / ".mcp.json").read_text() == "{}\n"


def test_git_switches_and_merges_across_a_protected_file(machine):
    work = machine.workspace
    make_repository(machine, {".mcp.json": "1", ".vscode/settings.json": "1", "file": ""})
    host(
        machine,
        "git checkout -qb side; printf 2 | tee .mcp.json >.vscode/settings.json; "
        "git commit -qam side; git checkout -q main",
    )
    app = App(machine)
    app.ok("git checkout -q side")
    assert (work / ".mcp.json").read_text() == "1" and git(machine, "show", ":.mcp.json") == "2"
    app.ok("echo 2 >file && git commit -qam more")
    assert git(machine, "show", "--name-only", "--format=") == "file\n"
    app.ok("git checkout -q main")
    assert listed(machine, "held") == {} and git(machine, "status", "--porcelain") == ""
    app.ok("git merge -q side")
    assert sorted(listed(machine, "held")) == [".mcp.json", ".vscode/settings.json"]
    assert changes(machine, "apply", ".").returncode == 0 and git(machine, "status", "--porcelain") == ""


@pytest.mark.parametrize("committer", ["a script", "the same script", "the next session"])
def test_no_later_commit_reverts_what_a_switch_left_held(machine, committer):
    make_repository(
        machine,
        {
            ".mcp.json": "1",
            "file": "",
            ".exrc": "",
            "save": "echo 2 >file; git add -A; git commit -qm more",
            ".gitignore": "both\n",
        },
    )
    host(
        machine,
        "git checkout -qb side; echo 2 | tee .envrc >.mcp.json; rm .exrc; "
        "git add .; git commit -qm side; git checkout -q main",
    )
    write(
        machine.workspace,
        {"both": "git checkout -q side; until grep -q 1 .mcp.json; do sleep 0.1; done; sleep 1; sh save"},
    )
    app = App(machine)
    app.ok("sh both" if committer == "the same script" else "git checkout -q side")
    if committer == "the next session":
        app.finish()
        app = App(machine)
    if committer != "the same script":
        app.ok("sh save" if committer == "a script" else "echo 2 >file; git commit -qam more")
    assert git(machine, "show", "--name-only", "--format=") == "file\n"
    assert "h " not in git(machine, "ls-files", "-v")
    app.ok("git checkout -q main")
    assert listed(machine, "held") == {} and git(machine, "status", "-s", "-uno") == ""


@pytest.mark.parametrize("person", ["undo", "switch"])
def test_a_held_change_that_the_index_lacks_enters_no_later_commit(machine, person):
    make_repository(machine, {".envrc": "theirs", "file": ""})
    app = App(machine)
    app.ok("echo ours >.envrc; git commit -qam ours")
    if person == "undo":
        app.finish()
        changes(machine, command="undo")
        app = App(machine)
    else:
        host(machine, "git checkout -qfb other HEAD~1")
    app.ok("echo >file; git commit -qam more")
    assert git(machine, "show", "HEAD:.envrc") == "theirs"


def test_an_earlier_held_version_is_kept_too(machine):
    for app, text in ((App(machine), "one"), (App(machine), "two")):
        app.ok(f"echo {text} >.envrc")
    kept = machine.folder / changes(machine, "discard").stderr.split()[-1]
    assert sorted(path.read_text() for path in kept.iterdir()) == ["one\n", "two\n"]


@pytest.mark.parametrize("ending", ["", " >/dev/null 2>&1 &"])
def test_a_command_that_keeps_putting_it_back_is_stopped(machine, ending):
    app = App(machine)
    done = app.sh("(while :; do echo run >.envrc; sleep 0.0107; done)" + ending)
    assert ending or (done.returncode == -9 and "commands were stopped" in done.stderr)
    wait_until(lambda: "commands were stopped" in app.errors() and not app.processes("0.0107"))
    app.ok("true")
    assert not (machine.workspace / ".envrc").exists()


@pytest.mark.parametrize("company", ["none", "server", "bind", "another session"])
def test_the_persons_own_edit_stays(machine, company):
    path = machine.workspace / ".envrc"
    path.write_text("1")
    app = App(machine, mount="bind" if company == "bind" else "fuse")
    other = App(machine) if company == "another session" else app
    if company == "server":
        app.ok("sleep 99 >/dev/null 2>&1 &")
    for number, save in enumerate((replace, type(path).write_text, replace), 2):
        save(path, str(number))
        assert app.ok("cat .envrc") == str(number)
        other.ok("echo ours >.envrc")
        assert path.read_text() == str(number)


def test_what_outlives_a_command_cannot_pass_for_the_person(machine):
    work = machine.workspace
    write(work, {"a/.envrc": "old", "b/.envrc": "old", "c/.envrc": "old", "d/.envrc": "old"})
    app = App(machine)
    late = (
        "echo new >&3; echo new >b/.envrc; echo new >>twin; mv d e; mkdir d; echo new >d/.envrc; touch done; sleep 99"
    )
    app.ok(f"ln c/.envrc twin; exec 3>>a/.envrc; (until [ -e go ]; do sleep 0.02; done; {late}) >/dev/null 2>&1 &")
    (work / "go").touch()
    wait_until((work / "done").exists)
    app.ok("true")
    assert [path.read_text() for path in sorted(work.glob("*/.envrc"))] == ["old"] * 4


def test_a_second_session_does_not_adopt_the_firsts_change(machine):
    path = machine.workspace / ".envrc"
    path.write_text("old")
    first = App(machine)
    first.begin("git --version; echo new >.envrc")
    second = App(machine)
    assert path.read_text() == "new\n"
    first.release()
    second.ok("echo newer >.envrc")
    assert path.read_text() == "old"


def test_a_profile_with_one_folder_cannot_move_the_guards_away(machine):
    write(machine.workspace, {"src/a/.envrc": "old", "src/b/.env": "A=1"})
    manifest = manifest_with(machine)
    files = manifest["components"]["bash"]["profiles"]["develop"]["policy"]["files"]
    for key in ("read", "write", "exec"):
        files[key] = ["/work/src" if path == "/work" else path for path in files[key]]
    script = f"cd {machine.workspace}/src; mv a x && mkdir a && echo new >a/.envrc && echo moved; mv b y"
    done = machine.launch(manifest, "/bin/sh", "-c", script)
    assert done.stdout == "moved\n" and "busy" in done.stderr
    assert (machine.workspace / "src/a/.envrc").read_text() == "old"


def test_the_manifest_stays_read_only_when_the_person_edits_it(machine):
    path, saved = machine.workspace / "sharness.json", machine.save

    def save_in_workspace(manifest):
        outside, digest = saved(manifest)
        return outside.rename(path), digest

    machine.save = save_in_workspace
    app = App(machine)
    assert machine.cli("manifest", "allow", path, "--secrets-in", "x").returncode == 0
    edited = path.read_text()
    assert app.fails("echo >>sharness.json") and app.fails("rm sharness.json") and not app.fails("echo >>other.json")
    assert app.do("put('sharness.json', '')") in ("EACCES", "EROFS") and path.read_text() == edited


def test_a_large_protected_folder_and_a_link_to_gits_config_are_read_only(machine):
    make_repository(machine, {f"vendor/{number}": "" for number in range(501)} | {"small/file": ""})
    os.link(machine.workspace / ".git/config", machine.workspace / "twin")
    app = App(machine, protect=["vendor", "small"])
    assert app.fails("echo >vendor/new") and app.fails("echo >>twin") and not app.fails("echo >small/new")


def test_the_app_cannot_make_a_git_folder(machine):
    make_repository(machine, {"src/file": ""})
    app = App(machine)
    assert app.do("os.mkdir('src/.git')") == app.do("put('src/.git', 'gitdir: x')") == "EACCES"
    assert app.do("put('.git/hooks/pre-commit', '')") is None
    assert app.do("os.mkdir('src/objects'), os.mkdir('src/refs'), put('src/HEAD', 'ref: refs/heads/a')") == [None] * 3
    wait_until(lambda: not (machine.workspace / "src/HEAD").exists())
    time.sleep(0.1)
    assert not (machine.workspace / ".git/hooks/pre-commit").exists()
