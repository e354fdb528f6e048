"""`launch --stage` and `sharness-ai changes`."""

import json
import shutil

from files_rig import App, git, make_repository, manifest_with, snapshot, token, write
from harness import BUILD, wait_until

STAGE = ["--stage"]


def changes(machine, *arguments):
    return machine.cli("changes", *arguments, "--state", machine.state, cwd=machine.folder)


def listed(machine):
    return {change["path"]: change for change in json.loads(changes(machine, "--json").stdout)["changes"]}


def stage(machine, command, **rules):
    app = App(machine, flags=STAGE, **rules)
    app.ok(command)
    app.finish()


def test_apply_gives_what_the_session_would_have_done(machine):
    work, plain = machine.workspace, machine.folder / "plain"
    names = [
        "edit",
        "gone",
        "same",
        "mode",
        "to-folder",
        "tree/a/b",
        "again/old",
        "again/in/old",
        "to-file/x",
        "to-link/x",
    ]
    write(work, dict.fromkeys(names, "old\n"))
    shutil.copytree(work, plain)
    script = """set -e; printf 'new\\033[2J\\n' >edit; rm gone to-folder; touch same; chmod 755 mode
        rm -r tree again to-file to-link; mkdir -p to-folder again/in empty; echo >again/in/new; echo >to-folder/x
        echo >to-file; ln -s edit to-link; echo >"$(printf 'odd \\377\\n.name')" """
    before, app = snapshot(work), App(machine, flags=STAGE, exec_bits=True)
    assert app.do("put('by-app', 'one')") is None
    assert app.ok("cat by-app") == "one"
    assert "Invalid cross-device link" in app.sh("""python3 -c 'import os; os.rename("tree", "t")'""").stderr
    app.ok(script)
    assert "is using the stage" in changes(machine, "apply").stderr
    assert machine.launch(manifest_with(machine), "/usr/bin/true", flags=STAGE).returncode == 126
    app.finish()
    assert snapshot(work) == before

    shown = changes(machine).stdout
    assert "modified edit\n--- a/edit\n+++ b/edit\n@@ -1 +1 @@\n-old\n+new" in shown
    assert "\x1b" not in shown
    assert "deleted tree/a/b\n" in shown
    assert "same" not in listed(machine)
    applied = changes(machine, "apply")
    assert applied.returncode == 0, applied.stderr
    assert machine.run(["sh", "-c", script + "; printf one >by-app"], cwd=plain).returncode == 0
    assert snapshot(work) == snapshot(plain)
    assert listed(machine) == {}


def test_work_survives_a_kill_goes_on_and_can_be_discarded(machine):
    app = App(machine, flags=STAGE)
    app.ok("echo one >file")
    app.process.kill()
    wait_until(lambda: changes(machine).returncode == 0)
    stage(machine, "echo two >>file")
    assert "+one\n+two\n" in changes(machine).stdout
    assert "still waiting" in App(machine).finish()
    assert changes(machine, "discard").returncode == 0
    assert listed(machine) == snapshot(machine.workspace) == {}
    assert not (machine.state / "stage").exists()


def test_apply_goes_through_the_rules(machine):
    work, held = machine.workspace, token()
    write(work, {"conf": f"{held}\n", "source": token()})
    command = "echo x >>conf; cp source leak; echo true >.envrc; ln -s . .claude; echo >tool; chmod +x tool"
    stage(machine, command)
    assert listed(machine)[".envrc"]["refused"] == "protect"
    applied = changes(machine, "apply")
    assert applied.returncode == 1
    assert "leak: the write would bring a secret" in applied.stderr
    assert sorted(listed(machine)) == [".claude", ".envrc", "leak"]
    assert sorted(snapshot(work)) == ["conf", "source", "tool"]
    assert ((work / "conf").read_text(), snapshot(work)["tool"]) == (f"{held}\nx\n", (b"\n", 0o644))

    stage(machine, "true", protect=[], allow_secrets=["leak"], exec_bits=True)
    assert changes(machine, "apply").returncode == 0
    assert {".claude", ".envrc", "leak"} < set(snapshot(work))


def test_apply_refuses_what_the_person_changed(machine):
    work = machine.workspace
    write(work, dict.fromkeys(["both", "removed", "dropped", "tree/old", "mine", "theirs"], "old"))
    stage(machine, "for name in both removed theirs made; do printf staged >$name; done; rm -r dropped tree")
    write(work, dict.fromkeys(["both", "dropped", "tree/new", "mine", "made"], "own"))
    (work / "removed").unlink()
    conflicts = {"both", "removed", "dropped", "tree/new", "made"}
    assert {path for path, change in listed(machine).items() if change["conflict"]} == conflicts
    for _ in range(2):
        assert changes(machine, "apply").returncode == 1
        kept = {path: value[0] for path, value in snapshot(work).items() if value != "folder"}
        assert kept == dict.fromkeys(["both", "dropped", "tree/new", "mine", "made"], b"own") | {"theirs": b"staged"}
    assert changes(machine, "apply", *[f"--overwrite={path}" for path in conflicts]).returncode == 0
    assert sorted(snapshot(work)) == ["both", "made", "mine", "removed", "theirs"]


def test_commits_in_a_worktree_are_staged(machine):
    main = machine.workspace
    make_repository(machine, {"file": "one"})
    machine.workspace = machine.folder / "linked"
    git(machine, "worktree", "add", "-q", machine.workspace, cwd=main)
    before = snapshot(main)
    stage(machine, "echo two >file && git commit -qam second && git gc -q")
    assert snapshot(main) == before
    git(machine, "update-index", "--index-version", "4")  # rewritten, as by an editor's `git status`
    applied = changes(machine, "apply")
    assert applied.returncode == 0, applied.stderr
    git(machine, "fsck", "--strict")
    assert (git(machine, "log", "--format=%s"), git(machine, "status", "--porcelain")) == ("second\nfirst\n", "")


def test_refs_wait_for_their_objects(machine):
    make_repository(machine, {"file": "one"})
    stage(machine, "head -c 1500000 /dev/urandom >big && git add big && git commit -qm second && rm big", max_file_mb=1)
    assert changes(machine, "apply").returncode == 1
    assert git(machine, "log", "--format=%s") == "first\n"
    git(machine, "fsck", "--strict")
    stage(machine, "true")
    assert changes(machine, "apply").returncode == 0
    assert git(machine, "log", "--format=%s") == "second\nfirst\n"


def test_apply_can_be_killed_and_run_again(machine):
    work = machine.workspace
    make_repository(machine, {f"files/{number:03}": "old" for number in range(300)})
    stage(machine, "for name in files/*; do echo $name >$name; done; git commit -qam second")
    applying = machine.spawn([BUILD / "sharness-ai", "changes", "apply", "--state", machine.state])
    while (work / "files/005").read_text() == "old" and applying.poll() is None:
        pass
    applying.kill()
    applying.wait()
    git(machine, "fsck", "--strict")
    again = changes(machine, "apply")
    assert again.returncode == 0, again.stderr
    assert git(machine, "log", "--format=%s") == "second\nfirst\n"
    assert git(machine, "status", "--porcelain", "--untracked-files=no") == ""


def test_covers_hold_in_a_stage(machine):
    write(machine.workspace, {"a/.env": "A=1", "b/file": "", ".git/config": ""})
    app = App(machine, flags=STAGE)
    write(machine.workspace, {"b/.env": "B=1", "b/plain": "seen"})
    wait_until(lambda: "b/.env is new" in app.errors())
    assert app.ok("cat a/.env b/.env b/plain") == "seen"
    assert app.fails("echo >>.git/config")
    assert app.fails("mv a c")
