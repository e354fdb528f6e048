"""`launch --stage` and `sharness-ai changes`."""

import re
import shutil
import subprocess

import pytest
from files_rig import App, changes, git, host, listed, make_repository, manifest_with, snapshot, token, values, write
from harness import BUILD, in_own_namespaces, wait_until

STAGE = ["--stage"]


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
    assert (machine.state / "discarded/upper-0/file").read_text() == "one\ntwo\n"
    stage(machine, "echo >other")
    assert changes(machine, "discard").returncode == 0
    assert [path.name for path in (machine.state / "discarded/upper-0").iterdir()] == ["other"]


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


def interrupt_apply(machine):
    applying = machine.spawn([BUILD / "sharness-ai", "changes", "apply", "--state", machine.state])
    while (machine.workspace / "files/005").read_text() == "old\n" and applying.poll() is None:
        pass
    applying.kill()
    applying.wait()


def test_apply_can_be_killed_and_run_again(machine):
    make_repository(machine, {f"files/{number:03}": "old\n" for number in range(300)})
    stage(machine, "for name in files/*; do echo $name >$name; done; git commit -qam second")
    interrupt_apply(machine)
    git(machine, "fsck", "--strict")
    again = changes(machine, "apply")
    assert again.returncode == 0, again.stderr
    assert git(machine, "log", "--format=%s") == "second\nfirst\n"
    assert git(machine, "status", "--porcelain", "--untracked-files=no") == ""


def test_an_interrupted_apply_is_not_taken_for_the_persons_work(machine):
    work = machine.workspace
    write(work, {f"files/{number:03}": "old\n" for number in range(300)})
    stage(machine, "echo new | tee added files/*")
    interrupt_apply(machine)
    stage(machine, "echo more | tee -a added files/*")
    assert changes(machine, "apply").returncode == 0
    assert {path.read_text() for path in (work / "added", *work.glob("files/*"))} == {"new\nmore\n"}


@pytest.mark.parametrize("obstacle", ["token", "size", "edit", "conflict"])
def test_a_move_is_applied_whole_or_not_at_all(machine, obstacle):
    work = machine.workspace
    write(work, {"notes/a": "first", "notes/z": {"token": token(), "size": "x" * 2_000_000}.get(obstacle, "last")})
    stage(
        machine,
        "mv notes docs; echo >other" + (f"; echo {token()} >>docs/z" if obstacle == "edit" else ""),
        max_file_mb=1,
    )
    if obstacle == "conflict":
        write(work, {"docs/z": "theirs"})
    before = snapshot(work)
    assert "deleted notes/a  (not applied: " in changes(machine).stdout
    assert changes(machine, "apply").returncode == 1 and changes(machine, "discard").returncode == 0
    assert snapshot(work) == before | {"other": (b"\n", 0o644)}


def test_a_move_that_meets_a_full_disk_is_taken_back(machine):
    work = machine.workspace
    launch = subprocess.list2cmdline(
        map(str, machine.launch_command(manifest_with(machine), ["/bin/sh", "-c", "mv notes docs"], STAGE))
    )
    apply = f"{BUILD}/sharness-ai changes apply --state {machine.state}"
    script = f"cd {work}; mkdir notes; echo >notes/a; seq 100000 >notes/z; {launch}; {apply}; find . -type f | sort"
    for size, found in (("1m", "./notes/a\n./notes/z\n"), ("2m", "./docs/a\n./docs/z\n")):
        done = machine.run([*in_own_namespaces(f"mount -t tmpfs -o size={size} none {work}"), "sh", "-c", script])
        assert done.stdout == found, done.stderr
        changes(machine, "discard")


def test_changes_prints_the_plan(machine):
    work = machine.workspace
    make_repository(machine, {"file": "", ".gitignore": "build\n"})
    script = """printf '#!/bin/sh\\necho hi\\n\\0' >script
        touch open wide; chmod 777 open; chmod 666 wide; ln -s /etc/x link
        git commit -qm 'a new commit' --allow-empty; git branch objects/x; python3 -m venv --without-pip venv
        (cd venv/lib/*/site-packages; seq 99 >folded.py)
        mkdir build secret; seq 99 | tee build/out >secret/seen; echo secret >>.gitignore; truncate -s 1G sparse"""
    stage(machine, script, exec_bits=machine.manifest()["components"]["fs"]["exec_bits"])
    shown = changes(machine).stdout
    for part in (
        "+echo hi\n+\\x00",
        "open\nnew mode 777",
        "wide\nnew mode 666",
        "+symlink to /etc/x",
        ": a new commit",
        "refs/heads/objects/x",
    ):
        assert part in shown
    assert "/site-packages/  (2 changes" in shown and "changed build/  (2 changes" in shown
    assert "folded.py" not in shown and "secret/seen" in shown
    assert "+99\n" in changes(machine, "show", "build").stdout
    assert changes(machine, "apply").returncode == 0
    assert (work / "open").stat().st_mode & 0o777 == 0o777 and (work / "sparse").stat().st_blocks < 100


def test_apply_takes_only_the_named_paths(machine):
    write(machine.workspace, {"old": "text"})
    stage(machine, "mkdir a; echo | tee a/one b .envrc >c; mv old new")
    assert changes(machine, "apply", "old").returncode == 1
    assert changes(machine, "apply", "a", ".envrc", machine.workspace / "b").returncode == 0
    assert sorted(snapshot(machine.workspace)) == [".envrc", "a", "a/one", "b", "old"]
    assert changes(machine, "apply", "../x").returncode == 2 and changes(machine, "apply", "absent").returncode == 1
    assert changes(machine, "apply").returncode == 0 and "old" not in snapshot(machine.workspace)


def test_a_stage_cannot_fold_its_own_changes_away(machine):
    make_repository(machine, {"build/tracked": "", "node_modules/kept/tracked": ""})
    write(machine.workspace, {".gitignore": "build\n"})
    files = "build/tracked node_modules/kept/tracked .github/pyvenv.cfg .github/x.yml".split()
    stage(machine, f"mkdir .github build/out; echo new | tee {' '.join(files)} >build/out/folded")
    shown = changes(machine).stdout
    assert all(f"+++ b/{name}\n" in shown for name in files) and "folded" not in shown


def test_the_plan_names_all_that_changes_in_git(machine):
    make_repository(machine, {"file": ""})
    host(machine, "git tag packed; git pack-refs --all; git tag loose")
    commits = "for n in $(seq 53); do git commit -qm $n --allow-empty; done"
    stage(machine, f"git tag -d packed loose; {commits}; echo >gone; git add gone; rm gone")
    shown = changes(machine).stdout
    assert re.findall(r"ref refs/tags/(\w+)  \(\w+ -> none", shown) == ["loose", "packed"]
    assert "and 3 more commits\n" in shown and "index entries gone\n" in shown


def test_naming_a_folder_applies_neither_protected_files_nor_half_of_git(machine):
    make_repository(machine, {"tools/a": ""})
    git(machine, "config", "core.hooksPath", "tools/hooks")
    stage(machine, "git commit -qm ours --allow-empty; mkdir tools/hooks; touch tools/b tools/hooks/pre-commit")
    for path in ("tools", ".git/refs"):
        assert changes(machine, "apply", path).returncode == 1
    assert sorted(snapshot(machine.workspace / "tools")) == ["a", "b"]
    assert git(machine, "log", "--format=%s") == "first\n"
    assert changes(machine, "apply", ".git", "tools/hooks").returncode == 0
    assert (
        git(machine, "log", "--format=%s") == "ours\nfirst\n"
        and (machine.workspace / "tools/hooks/pre-commit").exists()
    )


def test_a_killed_sessions_git_work_must_reach_the_stage_first(machine):
    make_repository(machine, {"file": "old"})
    write(machine.workspace, {"file": "precious"})
    app = App(machine, flags=STAGE)
    app.send("system", "git stash -q; touch reached; sleep 99")
    wait_until((machine.state / "stage/upper-0/reached").exists)
    app.crash()
    refused = changes(machine, "apply")
    assert refused.returncode == 1 and "cannot be applied" in refused.stderr
    stage(machine, "true")
    assert changes(machine, "apply").returncode == 0 and git(machine, "show", "stash:file") == "precious"


def test_a_link_into_a_home_is_not_applied_and_a_refusal_holds_back_no_copy(machine):
    write(machine.workspace, {"a": "old"})
    links = f"ln -s {machine.state}/homes/profile-develop/x trap; ln -s /homes/ada fine"
    stage(machine, f"{links}; cp a a.bak; echo new >a; echo rc >.envrc")
    assert changes(machine, "apply").returncode == 1
    assert host(machine, "ls -A; cat a") == "a\na.bak\nfine\nnew\n"


def test_git_works_in_a_staged_subfolder(machine):
    make_repository(machine, {"part/file": "", "other": ""})
    machine.workspace /= "part"
    stage(machine, "echo >file && git commit -qam ours")
    assert "ref " in changes(machine).stdout and changes(machine, "apply").returncode == 0
    assert git(machine, "log", "--format=%s") == "ours\nfirst\n" and git(machine, "status", "-s") == ""


def test_what_could_run_in_git_is_not_applied_from_any_stage(machine):
    """As an earlier release, or a killed session, leaves it."""
    make_repository(machine, {"src/file": ""})
    stage(machine, "echo >file")
    planted = {
        ".git/hooks/pre-commit": "",
        ".git/config": "[core]\nfsmonitor = x\n",
        ".git/objects/refs/heads/main": "",
    }
    planted |= {"HEAD": "ref: refs/heads/main\n", "commondir": ".git\n", "src/.git": "gitdir: ../node_modules/x\n"}
    write(machine.state / "stage/upper-0", planted | {".git/MERGE_MSG": "plain"})
    (machine.state / "stage/upper-0/.git/FETCH_HEAD").symlink_to(machine.home / "file")
    assert changes(machine, "apply").returncode == 1
    assert set(listed(machine)) == {*planted, ".git/FETCH_HEAD"} | {".git/objects/refs", ".git/objects/refs/heads"}


@pytest.mark.parametrize("verb", ["apply", "discard"])
def test_homes_are_staged(machine, verb):
    def run(command):
        app = App(machine)
        return (app.ok(command), app.finish())[0]

    run("mkdir ~/folder; echo old | tee ~/gone ~/kept >~/folder/old")
    stage(
        machine, "git config --global core.fsmonitor x; rm -r ~/gone ~/folder; mkdir ~/folder; echo new >~/folder/new"
    )
    stage(machine, "git config core.fsmonitor")
    assert "home profile-develop" in changes(machine).stdout
    assert changes(machine, verb).returncode == 0
    seen = run("cd; git config core.fsmonitor; find . -type f | sort; touch folder/* kept")
    assert seen == ("x\n./.gitconfig\n./folder/new\n./kept\n" if verb == "apply" else "./folder/old\n./gone\n./kept\n")


def test_covers_hold_in_a_stage(machine):
    write(machine.workspace, {"a/.env": "A=1", "b/file": ""})
    app = App(machine, flags=STAGE)
    write(machine.workspace, {"b/.env": "B=1", "b/plain": "seen"})
    wait_until(lambda: "b/.env is new" in app.errors())
    assert values(app.ok("cat a/.env b/.env b/plain")) == "seen"
    assert app.fails("mv a c")
