"""`sharness-ai changes` after any session, and `sharness-ai undo`."""

import os
import time

import pytest
from files_rig import App, changes, git, host, listed, make_repository, manifest_with, snapshot, write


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
    app.begin("rm file")
    app.crash()
    assert undo(machine).returncode == 0 and files(machine) == before


def test_the_summary_names_dotfiles_and_ignored_folders_that_run_code(machine):
    make_repository(machine, {".gitignore": "venv\nold\nlogs\n"})
    write(machine.workspace, {"old/pyvenv.cfg": "", "venv/pyvenv.cfg": "", "venv/lib/a.py": ""})
    script = "echo >.npmrc; echo >venv/lib/a.py; mkdir logs; echo >logs/a; echo >.envrc"
    told = machine.launch(manifest_with(machine), "/bin/sh", "-c", script, flags=["--summary"]).stderr
    assert "may act on: .npmrc\n" in told and "cannot be undone: venv/\n" in told
    assert "check     .envrc has a change that is held" in told and "1 file changed" in told
