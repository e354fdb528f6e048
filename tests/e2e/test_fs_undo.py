"""`sharness-ai changes` after any session, and `sharness-ai undo`."""

import os
import time

import pytest
from files_rig import App, changes, git, host, listed, make_repository, manifest_with, snapshot, write
from harness import wait_until


def undo(machine, *paths):
    return changes(machine, *paths, command="undo")


def files(machine):
    return {path: value for path, value in snapshot(machine.workspace).items() if ".git/" not in path}


def session(machine, command, **options):
    app = App(machine, **options)
    app.sh(command)
    return app.finish()


def blobs(machine):
    return sum(path.stat().st_size for path in machine.state.glob("workspaces/*/blobs/*"))


def test_everything_comes_back_after_rm_rf(machine):
    work = machine.workspace
    write(work, {"tool": "#!/bin/sh\n", "crlf.txt": "a\r\nb\r\n"})
    host(machine, "chmod 750 tool; ln -s tool link")
    make_repository(
        machine,
        {
            "a/clean": "1",
            "edited": "1",
            "staged": "1",
            ".gitattributes": "*.txt text\n",
            ".gitignore": "nested\n*.log\n",
        },
    )
    make_repository(machine, {"file": "inner"}, machine.folder / "library")
    host(
        machine,
        "git submodule -q add ../library module; git commit -qm module; "
        "git branch side; echo 2 >staged; git add staged",
    )
    write(work, {"edited": "2", "new/odd \udcff\n.name": "new", "module/untracked": "inner"})
    before, status, refs = files(machine), git(machine, "status", "-z", "-uno"), git(machine, "show-ref")
    app = App(machine)
    app.ok("git commit -qam more; git branch -D side; git checkout -qb other")
    app.ok("rm -rf ./* .[!.]*; echo >edited; git init -q made")
    app.finish()
    assert "tool" not in files(machine)
    done = undo(machine)
    assert done.returncode == 0, done.stderr
    assert files(machine) == before and git(machine, "status", "-z", "-uno") == status
    assert git(machine, "show-ref", "--heads") == refs and git(machine, "branch", "--show-current") == "main\n"
    assert git(machine, "log", "-1", "--format=%s", "--glob=refs/sharness/undone/heads/other*") == "more\n"
    git(machine, "fsck", "--strict")
    assert "nothing to undo" in undo(machine).stderr


@pytest.mark.parametrize("has_git", [True, False])
def test_changes_shows_the_session_and_undo_leaves_the_persons(machine, has_git):
    work = machine.workspace
    names = dict.fromkeys(["one", "two", "later", "meanwhile", "gone", "by-app"], "old\n")
    make_repository(machine, names) if has_git else write(work, names)
    app = App(machine)
    app.ok("for name in one two later added; do echo new >$name; done; rm gone")
    assert app.do("put('by-app', 'new')") is None
    time.sleep(0.05)
    write(work, {"meanwhile": "theirs", "their-new": "theirs"})
    assert set(listed(machine, "done")) > {"one", "gone", "added", "by-app"}
    app.finish()
    session(machine, "true")
    write(work, {"later": "theirs"})
    shown = changes(machine).stdout
    assert "modified one\n--- a/one\n+++ b/one\n@@ -1 +1 @@\n-old\n+new\n" in shown and "deleted gone\n" in shown
    assert undo(machine, "absent").returncode == 1
    kept = undo(machine, "one").stderr.split()[-1]
    assert [(folder / name).read_text() for folder, name in ((work, "one"), (work, "two"), (work / kept, "one"))] == [
        "old\n",
        "new\n",
        "new\n",
    ]
    done = undo(machine)
    assert done.returncode == 1 and "left later: you have changed it since" in done.stderr
    now = {path.name: path.read_text() for path in work.iterdir() if path.is_file()}
    assert now == names | dict.fromkeys(["later", "meanwhile", "their-new"], "theirs")
    assert undo(machine, "later").returncode == 0 and (work / "later").read_text() == "old\n"


def test_sessions_are_undone_from_the_latest_back_and_the_store_is_capped(machine):
    for number in range(12):
        session(machine, f"printf {number} >file")
    for number in range(10, 0, -1):
        assert undo(machine).returncode == 0 and (machine.workspace / "file").read_text() == str(number)
    assert "nothing to undo" in undo(machine).stderr


def test_clean_files_are_not_copied_and_what_is_not_recorded_is_named(machine):
    work = machine.workspace
    make_repository(machine, {"clean": "x" * 100_000, ".gitignore": "ignored\n"})
    write(work, {"ignored": "theirs", "large": "", ".env": "SECRET=1"})
    os.truncate(work / "large", 33 << 20)
    told = session(machine, "echo >clean; echo >large; echo >.gitignore; echo >>ignored")
    assert "large is not recorded for undo" in told and "cannot be undone: large, ignored" in told
    assert blobs(machine) < 1000 and "SECRET" not in host(
        machine, f"cat {machine.state}/workspaces/*/blobs/* 2>&1; true"
    )
    done = undo(machine)
    assert done.returncode == 1 and "left large: it was not recorded" in done.stderr
    assert (work / "clean").stat().st_size == 100_000 and (work / "ignored").read_text() == "theirs\n"


def test_no_undo_records_nothing(machine):
    write(machine.workspace, {"file": "old"})
    session(machine, "echo >file", flags=["--no-undo"])
    assert blobs(machine) == 0 and undo(machine).returncode == 1


def test_a_branch_that_the_person_has_moved_since_stays(machine):
    make_repository(machine, {"file": ""})
    session(machine, "git commit -qm ours --allow-empty")
    assert "commit" in (shown := changes(machine).stdout) and ": ours\n" in shown
    git(machine, "commit", "-qm", "theirs", "--allow-empty")
    assert "you have moved it since" in undo(machine).stderr
    assert git(machine, "log", "--format=%s") == "theirs\nours\nfirst\n"


def test_a_killed_session_can_be_undone(machine):
    make_repository(machine, {"file": "old"})
    before, app = files(machine), App(machine)
    app.begin("git rm -q file; git commit -qm ours")
    app.crash()
    assert "nothing was undone" in undo(machine).stderr
    session(machine, "true")
    assert undo(machine).returncode == 0 and files(machine) == before
    assert git(machine, "log", "--format=%s") == "first\n" and git(machine, "status", "-s") == ""


@pytest.mark.parametrize("writer", ["command", "app"])
def test_what_the_person_does_between_commands_stays(machine, writer):
    make_repository(
        machine, dict.fromkeys(["both", "removed", "ours", "src/a", "lib/a"], "old\n") | {".gitignore": "*.o\n"}
    )
    app = App(machine, flags=["--summary"])
    app.ok("true")
    host(machine, "rm removed; mv src moved; echo theirs | tee new >>both; seq 99999 >built.o")
    app.ok("true")
    if writer == "command":
        app.ok("echo ours | tee -a new >>both; rm ours; mv lib other")
    else:
        assert app.do("put('new', 'ours', 'a'), put('both', 'ours'), os.remove('ours'), os.rename('lib', 'other')")
    assert "5 files changed" in app.finish() and blobs(machine) < 1000
    assert undo(machine).returncode == 0
    assert (
        host(machine, "git status -s; cat both new")
        == " M both\n D removed\n D src/a\n?? moved/\n?? new\nold\ntheirs\ntheirs\n"
    )


def test_a_session_with_a_background_process_says_that_it_cannot_tell(machine):
    session(machine, "echo >file")
    assert "count as the session's" not in changes(machine).stderr
    session(machine, "echo 2 >file; sleep 99 >/dev/null 2>&1 &")
    assert "count as the session's" in undo(machine).stderr


@pytest.mark.parametrize(
    ("between", "after", "log", "status"),
    [
        ("echo 2 >b; git commit -qm theirs b", "", "theirs one first", " M a\n"),
        ("echo 2 >b; git add b", "", "first", "M  b\n"),
        ("", "echo 2 >b; git commit -qam theirs", "theirs two one first", " M a\n"),
        ("", "git checkout -qb theirs", "two one first", " M a\n"),
    ],
)
def test_the_index_still_fits_the_persons_head(machine, between, after, log, status):
    make_repository(machine, {"a": "", "b": ""})
    app = App(machine)
    app.ok("git checkout -qb ours; echo 1 >a; git commit -qam one")
    host(machine, between)
    app.ok("echo 2 >a; git commit -qm two a")
    app.finish()
    host(machine, after)
    undo(machine)
    assert git(machine, "log", "--format=%s").split() == log.split() and git(machine, "status", "-s") == status


@pytest.mark.parametrize(
    "command",
    [
        "git stash clear",
        "git stash drop 'stash@{1}'",
        "echo 9 >a; git stash",
        "git sparse-checkout set nothing",
        "git cherry-pick side",
        "git worktree add -q new; git worktree remove tree",
        "git remote add far https://example.test/x; git branch -D side",
    ],
)
def test_gits_own_state_comes_back(machine, command):
    make_repository(machine, {"a": "", "src/b": ""})
    host(
        machine,
        """git checkout -qb side; echo 1 >a; git commit -qam side; git checkout -q main; echo 2 >a; git commit -qam main
        for n in 3 4 5; do echo $n >a; git stash -q; done; git worktree add -q tree""",
    )
    state = "git stash list; git status; git worktree list; cat .git/config; git ls-files -v; "
    state += "grep -c commit .git/logs/*/*/side"
    before = host(machine, state)
    session(machine, command)
    assert host(machine, state + "; true") != before
    done = undo(machine)
    assert done.returncode == 0 and host(machine, state) == before, done.stderr


def test_what_has_no_copy_is_moved_back_or_named(machine):
    work = machine.workspace
    make_repository(machine, {"private/a": "", ".gitignore": "*.db\ndata\n"})
    write(work, {"video": "", "private/my.db": "1", "data/set": "2", "gone.db": ""})
    os.truncate(work / "video", 33 << 20)
    (work / "private").chmod(0o700)
    before = host(machine, "find . -name .git -prune -o ! -name gone.db -printf '%p %m\\n' | sort")
    told = session(machine, "mkdir media; mv video media; mv private lib; mv data dataset; rm gone.db")
    assert "are gone, and `undo` brings back only those that were moved: video, data, gone.db, private/my.db" in told
    done = undo(machine)
    assert done.returncode == 0 and "cannot be brought back: gone.db\n" in done.stderr
    assert host(machine, "find . -name .git -prune -o -printf '%p %m\\n' | sort") == before
    session(machine, "cp video copy; rm video")
    assert "may be the only copy" in undo(machine).stderr and (work / "copy").exists()


@pytest.mark.parametrize("when", ["never", "between", "after"])
def test_a_new_repository_stays_once_the_person_has_committed_in_it(machine, when):
    make_repository(machine, {"file": ""})
    app, commit = App(machine), "git -C new commit -qm theirs --allow-empty"
    app.ok("git init -q new; git -C new commit -qm ours --allow-empty")
    time.sleep(0.05)
    host(machine, commit if when == "between" else "")
    time.sleep(0.05)
    app.finish()
    host(machine, commit if when == "after" else "git -C new status")
    undo(machine)
    assert (machine.workspace / "new/.git").exists() == (when != "never")


def test_after_a_kill_the_persons_checkout_keeps_its_index(machine):
    make_repository(machine, {"a": ""})
    host(machine, "git checkout -qb other; touch b; git add b; git commit -qm other; git checkout -q main")
    app = App(machine)
    app.ok("echo >a; git commit -qam ours")
    app.crash()
    git(machine, "checkout", "-q", "other")
    assert undo(machine).returncode == 1
    session(machine, "true")
    undo(machine)
    assert git(machine, "status", "-s") == "" and git(machine, "log", "--format=%s", "main") == "first\n"


def test_a_config_that_both_have_changed_is_shown_whole_and_left(machine):
    make_repository(machine, {"a": ""})
    app = App(machine)
    app.ok("git remote add far https://example.test/x")
    git(machine, "config", "pull.rebase", "true")
    app.ok("git config user.name Agent")
    app.finish()
    assert "+\turl = https://example.test/x\n" in changes(machine).stdout
    assert undo(machine).returncode == 1 and git(machine, "config", "pull.rebase") == "true\n"


def test_a_file_that_two_sessions_wrote_in_turn_goes_back_to_the_start(machine):
    write(machine.workspace, {"a": "start"})
    first, second = App(machine), App(machine)
    for app in (first, second, first):
        app.ok("echo >>a")
    first.finish(), second.finish()
    undo(machine), undo(machine)
    assert (machine.workspace / "a").read_text() == "start"


def test_undo_goes_on_past_what_it_had_to_leave(machine):
    write(machine.workspace, dict.fromkeys("ab", "old"))
    session(machine, "echo >a")
    session(machine, "echo >b")
    write(machine.workspace, {"b": "theirs"})
    assert [undo(machine).returncode for _ in range(2)] == [1, 0]
    assert host(machine, "cat a b") == "oldtheirs"


@pytest.mark.parametrize("flag", ["--no-undo", "--stage"])
def test_undo_stops_once_at_changes_that_were_not_recorded(machine, flag):
    session(machine, "echo >earlier")
    session(machine, "echo >later", flags=[flag])
    changes(machine, "apply")
    assert "nothing was undone" in undo(machine).stderr and host(machine, "ls") == "earlier\nlater\n"
    assert undo(machine).returncode == 0 and host(machine, "ls") == "later\n"


def test_an_index_is_not_given_blobs_that_git_has_pruned(machine):
    make_repository(machine, {"file": ""})
    host(machine, "echo staged >file; git add file")
    session(machine, "git reset -q --hard")
    git(machine, "gc", "-q", "--prune=now")
    assert "git no longer has all that was staged" in undo(machine).stderr
    git(machine, "fsck")


def test_the_summary_covers_the_apps_own_writes_deeper_environments_and_refs(machine):
    make_repository(machine, {".gitignore": ".tox\n"})
    write(machine.workspace, {".tox/py/lib/site-packages/a.py": ""})
    app = App(machine)
    app.do("put('.tox/py/lib/site-packages/a.pth', '')")
    assert "cannot be undone: .tox/" in app.finish()
    assert "0 files and 1 ref changed" in session(machine, "git tag new", flags=["--summary"])


def test_the_summary_names_dotfiles_and_ignored_folders_that_run_code(machine):
    make_repository(machine, {".gitignore": "venv\nold\nlogs\n"})
    write(machine.workspace, {"old/pyvenv.cfg": "", "venv/pyvenv.cfg": "", "venv/lib/a.py": ""})
    script = "echo >.npmrc; echo >venv/lib/a.py; mkdir logs; echo >logs/a; echo >.envrc"
    told = machine.launch(manifest_with(machine), "/bin/sh", "-c", script, flags=["--summary"]).stderr
    assert "may act on: .npmrc\n" in told and "cannot be undone: venv/\n" in told
    assert "check     .envrc has a change that is held" in told and "1 file changed" in told


def test_files_that_the_app_keeps_writing_are_not_taken_for_the_persons(machine):
    """The session looks at what has changed while the app is changing it again."""
    make_repository(machine, {"log": "old\n", "a/b/c/d/e/f/kept": ""})
    before, app = files(machine), App(machine)
    app.do("[(put(f'a/b/c/d/e/f/{n % 500}', '', 'a'), put('log', 'more\\n', 'a')) for n in range(2000)]")
    app.finish()
    assert (machine.workspace / "log").read_text().count("more") == 2000
    assert undo(machine).returncode == 0 and files(machine) == before


@pytest.mark.once
@pytest.mark.parametrize("attempt", range(3))
def test_a_file_that_is_opened_and_only_later_written_is_not_taken_for_the_persons(machine, attempt):
    """The opening alone looks like the person's touch, and the app writes while the session copies what was touched."""
    names = [f"f{n}" for n in range(1000)]
    make_repository(machine, {name: f"old {name}\n" for name in names})
    app = App(machine)
    app.ok("true")
    time.sleep(0.02)
    write(machine.workspace, dict.fromkeys(names, "theirs"))
    before = files(machine)
    app.ok("true")
    touch = f"[open(name, 'r+').close() for name in {names}]"
    app.do(f"{touch}, [put(name, 'new', 'a') if n % 2 else os.remove(name) for n, name in enumerate({names[::-1]})]")
    app.finish()
    assert len(files(machine)) < len(before) - 100
    assert undo(machine).returncode == 0 and files(machine) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps",
    [
        ["os.rename('a', 'b')", "open('b/x', 'r+').close()"],
        ["open('a/x', 'r+').close(), os.rename('a', 'b')"],
        ["open('a/x', 'r+').close(), os.rename('a', 'b'), put('c', ''), os.mkdir('a'), put('a/y', '')"],
        ["os.rename('a', 'b'), os.remove('b/x'), os.rename('b', 'c'), put('c/z', '')"],
        ["os.dup2(os.open('a/x', os.O_RDWR), 99), os.remove('a/x')", "os.close(99)"],
        ["os.mkdir('node_modules'), os.rename('a', 'node_modules/a')", "os.remove('node_modules/a/x')"],
        ["os.link('a/x', 'twin')"],
    ],
)
def test_what_the_app_has_moved_or_removed_is_not_taken_for_the_persons(machine, steps):
    """The kernel tells of a file that was only opened, and the watcher may know its folder by a former name."""
    make_repository(machine, {"a/x": "old", "a/y": "old", "theirs": "old"})
    before, app = files(machine), App(machine)
    app.ok("rm a/y")
    time.sleep(0.02)
    (machine.workspace / "theirs").unlink()
    for step in steps:
        assert not isinstance(app.do(step), str)
        app.ok("true")
    app.finish()
    del before["theirs"]
    host(machine, "rm -rf node_modules")
    assert undo(machine).returncode == 0 and files(machine) == before


def test_the_apps_file_in_a_folder_that_the_person_has_just_made_is_the_apps(machine):
    app = App(machine)
    app.ok("true")
    time.sleep(0.02)
    write(machine.workspace, {"new/theirs": ""})
    time.sleep(0.02)
    assert app.do("put('new/ours', 'text')") is None
    app.finish()
    assert undo(machine).returncode == 0 and set(files(machine)) == {"new", "new/theirs"}


@pytest.mark.slow
def test_the_persons_edits_stay_while_the_app_writes_another_file(machine):
    names = [f"f{n}" for n in range(20)]
    make_repository(machine, dict.fromkeys(["log", *names], ""))
    app = App(machine)
    app.send("evaluate", "any(put('log', 'x', 'a') or os.path.exists('stop') for _ in range(10**6))")
    wait_until((machine.workspace / "log").read_text)
    for name in [*names, "stop"]:
        write(machine.workspace, {name: "theirs"})
        time.sleep(0.01)
    assert app.receive() is True
    app.finish()
    assert undo(machine).returncode == 0 and host(machine, "cat log f*") == "theirs" * len(names)
