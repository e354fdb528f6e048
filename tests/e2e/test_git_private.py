"""All of git works in a session, and its work comes out as data."""

import os
import signal
import subprocess
import time

import pytest
from files_rig import App, git, host, listed, make_repository, manifest_with, snapshot, write
from harness import in_own_namespaces, wait_until

LOCAL = "git -c protocol.file.allow=always"


def subjects(machine, ref="HEAD", cwd=None):
    return git(machine, "log", "--format=%s", ref, cwd=cwd).split("\n")[:-1]


def is_sound(machine, cwd=None):
    git(machine, "fsck", "--strict", "--full", cwd=cwd)
    return git(machine, "status", "--porcelain", cwd=cwd) == ""


@pytest.mark.parametrize("form", ["sha1", "sha256"])
def test_commits_go_both_ways(machine, form):
    git(machine, "init", "-q", "-b", "main", "--object-format", form)
    make_repository(machine, {"file": "1"})
    app = App(machine)
    app.ok("echo 2 >file && git commit -qam second && git tag -am tag v1 && git checkout -qb side")
    assert subjects(machine, "v1") == ["second", "first"] and git(machine, "branch", "--show-current") == "side\n"
    assert is_sound(machine) and "second" in git(machine, "reflog", "main")
    host(machine, "echo 3 >file && git commit -qam third && git branch -qD main && git gc -q --prune=now")
    assert app.ok("git log -1 --format=%s; git branch; git status --porcelain; git fsck") == "third\n* side\n"
    wait_until(lambda: app.do("get('.git/HEAD')") == "ref: refs/heads/side\n")
    assert "sharness.launcher" not in app.finish()
    assert not list(machine.state.glob("workspaces/*/sessions/*"))


def test_inert_config_comes_out_and_the_rest_works_inside(machine):
    make_repository(machine, {".gitignore": "remote.git\nran\n"})
    git(machine, "init", "-q", "--bare", "remote.git")
    app = App(machine)
    app.ok("git remote add web https://example.test/a.git && git remote add origin ./remote.git")
    app.ok(
        "git config alias.hi '!echo hi' && git push -qu origin main && git checkout -qb two && git push -qu origin two"
    )
    app.ok("printf '#!/bin/sh\\ntouch ran\\n' >.git/hooks/pre-commit && chmod +x .git/hooks/pre-commit")
    git(machine, "config", "user.email", "later@example.test")
    assert app.ok(
        "git hi && git pull -q && git commit -qm second --allow-empty && rm ran && git config user.email"
    ) == ("hi\nlater@example.test\n")
    settings = git(machine, "config", "--local", "--list")
    assert "remote.web.url=https://example.test/a.git\n" in settings and "branch.two.merge=refs/heads/two\n" in settings
    assert "alias" not in settings and "./remote.git" not in settings
    assert git(machine, "-C", "remote.git", "branch") == "* main\n  two\n"
    git(machine, "commit", "-qm", "third", "--allow-empty")
    assert not (machine.workspace / "ran").exists()
    told = app.finish()
    assert "alias.hi, branch.main.remote, branch.two.remote, remote.origin.url" in told
    assert ".git/hooks/pre-commit was changed in the session only" in told


def test_a_hook_runner_such_as_husky_sets_itself_up(machine):
    make_repository(machine, {".husky/pre-commit": "echo checked >&2\n"})
    app = App(machine)
    app.ok(
        "mkdir .husky/_ && echo '*' >.husky/_/.gitignore && git config core.hooksPath .husky/_ && "
        "printf '#!/bin/sh\\nsh .husky/pre-commit\\n' >.husky/_/pre-commit && chmod +x .husky/_/pre-commit"
    )
    assert app.sh("git commit -qm second --allow-empty").stderr == "checked\n"
    assert machine.run(["git", "commit", "-qm", "third", "--allow-empty"]).stderr == ""
    assert not (machine.workspace / ".husky/_/pre-commit").exists()


def test_stash_rebase_sparse_checkout_and_gc(machine):
    make_repository(machine, {"a/file": "1\n", "b/file": "1\n"})
    host(machine, "git checkout -qb side && echo side >a/file && git commit -qam side && git checkout -q main")
    write(machine.workspace, {".env": "A=1\n", "untracked": ""})
    app = App(machine)
    app.ok("echo main >a/file && git stash -qu && test ! -e untracked")
    assert len(git(machine, "stash", "list").splitlines()) == 1
    app.ok("git stash pop -q && git add -A && git commit -qm main && git checkout -q side && ! git rebase -q main")
    assert git(machine, "stash", "list") == "" and ".env" not in git(machine, "ls-files")
    host(machine, "echo both >a/file && git add a && GIT_EDITOR=true git rebase --continue")
    assert (
        app.ok("git status --porcelain -b && git gc -q --prune=now && git sparse-checkout set a && ls")
        == "## side\na\nuntracked\n"
    )
    assert git(machine, "sparse-checkout", "list") == "a\n" and git(machine, "status", "--porcelain") == "?? .env\n"
    app.ok("git sparse-checkout set --sparse-index b && echo 2 >b/file && git commit -qam sparse")
    app.ok(
        "git sparse-checkout disable && git update-index --split-index && git rm -q untracked && git commit -qm split"
    )
    assert subjects(machine) == ["split", "sparse", "side", "main", "first"]
    (machine.workspace / ".env").unlink()
    assert is_sound(machine)


def test_large_files(machine):
    make_repository(machine, {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    host(machine, "git lfs install && echo old >old.bin && git add -A && git commit -qm old")
    app = App(machine)
    app.ok("rm old.bin && git checkout old.bin && grep -x old old.bin && git lfs install --local")
    app.ok("echo new >new.bin && git add -A && git commit -qm new")
    false_name = "ab" * 32
    app.ok(f"mkdir -p .git/lfs/objects/ab/ab && echo false >.git/lfs/objects/ab/ab/{false_name}")
    assert host(machine, "rm new.bin && git checkout -q new.bin && git lfs fsck >&2 && cat new.bin") == "new\n"
    assert not list(machine.workspace.glob(f".git/lfs/**/{false_name}"))


def test_a_renamed_remote_keeps_its_url_and_its_token_is_not_printed(machine):
    make_repository(machine, {"file": ""})
    url = "https://user:" + "word" * 3 + "@example.test/x"
    host(
        machine,
        f"git clone -q --bare . ../far; git remote add origin ../far; git push -qu origin main; "
        f"git remote add web {url}",
    )
    app = App(machine)
    app.ok("git remote rename origin up; git remote rename web site; git config remote.pushDefault nowhere")
    told = app.finish()
    assert host(machine, "git pull -q; git config remote.site.url; git config remote.pushDefault; true") == url + "\n"
    assert "@example.test" in told and "wordword" not in told


def test_a_url_that_a_branch_uses_is_not_removed_and_a_new_one_shows_its_host(machine):
    make_repository(machine, {"file": ""})
    host(machine, "git remote add origin https://example.test/a; git config branch.main.remote origin")
    app = App(machine)
    app.ok("git config --remove-section remote.origin; git remote add new https://one.test/@two.test/a")
    assert "= https://one.test/@two.test/a" in app.finish()
    assert git(machine, "config", "remote.origin.url") == "https://example.test/a\n"


def test_the_persons_repository_in_a_dependency_folder_is_left_alone(machine):
    host(machine, "git init -q node_modules/x; git -C node_modules/x config alias.old status")
    app = App(machine)
    app.ok("true")
    time.sleep(0.05)
    git(machine, "-C", "node_modules/x", "config", "alias.new", "status")
    assert "held" not in app.finish()
    host(machine, "git -C node_modules/x old && git -C node_modules/x new")


def test_a_dropped_rebase_keeps_its_autostash(machine):
    make_repository(machine, {"file": ""})
    app = App(machine)
    app.sh("git commit -qm more --allow-empty; echo work >file; git rebase --autostash -x false HEAD~1")
    told = app.finish()
    assert "unfinished operation" in told and "msgnum" not in told
    assert (
        host(machine, "git stash apply -q $(git for-each-ref --format='%(refname)' refs/sharness); cat file")
        == "work\n"
    )


def test_head_stays_with_a_branch_whose_objects_the_person_has_pruned(machine):
    make_repository(machine, {"file": ""})
    host(machine, "git checkout -qb old; git commit -qm old --allow-empty; git checkout -q main")
    app = App(machine)
    app.begin("git checkout -qb ours old; git commit -qm ours --allow-empty")
    host(machine, "git branch -qD old; git reflog expire --expire=now --all; git gc -q --prune=now")
    assert "objects are not whole" in app.release().stderr
    assert git(machine, "branch", "--show-current") == "main\n"
    git(machine, "fsck")


def test_the_branch_of_a_worktree_outside_stays_taken(machine):
    make_repository(machine, {"file": ""})
    git(machine, "worktree", "add", "-q", "../outer")
    app = App(machine)
    assert "already" in app.sh("git worktree prune; git checkout outer").stderr
    assert "session only" not in app.finish() and "locked" not in git(machine, "worktree", "list")


def test_the_cover_of_a_hidden_file_cannot_be_staged(machine):
    make_repository(machine, {"file": ""})
    write(machine.workspace, {".env": "A=1\n", "a b/.env": "A=1\n"})
    app = App(machine)
    for command in (
        "git add -f .env",
        "git add -f 'a b'",
        "echo >file; git stash -a",
        "echo '!.env' >.gitignore; git add -A",
    ):
        assert "hidden-by-sharness" in app.sh(command).stderr
    assert git(machine, "ls-files") == "file\n" and git(machine, "stash", "list") == ""
    app.ok("git update-index --add --cacheinfo 100644,$(git rev-parse :file),.env")
    assert "a checkout would overwrite your file" in app.finish()


def test_submodules(machine):
    work = machine.workspace
    make_repository(machine, {".gitignore": "library\n"})
    make_repository(machine, {"file": "1"}, work / "library")
    host(machine, f"git submodule -q add {work}/library old && git commit -qm old")
    app = App(machine)
    app.ok(f"{LOCAL} submodule -q add {work}/library new && git commit -qm new")
    app.ok("for name in old new; do git -C $name commit -qm $name --allow-empty; done; git commit -qam both")
    assert [subjects(machine, cwd=work / name) for name in ("old", "new")] == [["old", "first"], ["new", "first"]]
    assert is_sound(machine) and is_sound(machine, work / "new")
    host(machine, "git -C new commit -qm theirs --allow-empty")
    app.ok(f"git -C new log | grep theirs && {LOCAL} submodule -q update && git submodule -q deinit old")
    app.ok(f"{LOCAL} submodule -q update --init && test -e old/file")
    assert is_sound(machine) and is_sound(machine, work / "old") and listed(machine, "held") == {}


def test_worktrees(machine):
    work, outside = machine.workspace, machine.folder / "outside"
    make_repository(machine, {".gitignore": "trees\n", ".envrc": "true\n"})
    host(machine, f"git worktree add -q trees/old && git worktree add -q {outside}")
    app = App(machine)
    app.ok("git worktree add -q trees/new && cd trees/new && echo >file && git add -A && git commit -qm new")
    assert subjects(machine, cwd=work / "trees/new") == ["new", "first"] and is_sound(machine, work / "trees/new")
    app.ok("git worktree remove trees/old && git worktree prune && git gc -q")
    assert [line.split()[0] for line in git(machine, "worktree", "list").splitlines()] == list(
        map(str, (work, outside, work / "trees/new"))
    )
    assert not (work / "trees/old").exists() and is_sound(machine, outside) and listed(machine, "held") == {}


def test_nested_repositories_and_those_that_a_session_makes(machine):
    work = machine.workspace
    make_repository(machine, {"file": ""}, work / "old")
    app = App(machine)
    app.ok("git -C old commit -qm second --allow-empty && git clone -q old new && git init -q && git init -q gone")
    app.ok("cd new && git config alias.hi '!echo hi' && git remote add web https://example.test/a.git")
    assert app.ok("cd new && git hi && git pull -q && git commit -qm third --allow-empty") == "hi\n"
    assert subjects(machine, cwd=work / "new") == ["third", "second", "first"] and is_sound(machine, work / "new")
    assert (
        "alias" not in (settings := git(machine, "config", "--list", cwd=work / "new")) and "remote.web.url" in settings
    )
    app.ok("rm -rf gone new")
    refused = app.sh("rm -rf old")
    assert refused.returncode and "old/.git cannot be removed" in refused.stderr
    assert subjects(machine, cwd=work / "old") == app.ok("git -C old log --format=%s").split() == ["second", "first"]
    make_repository(machine, {"file": ""}, work / "later")
    host(machine, "git -C later config alias.mine '!echo mine'")
    assert app.ok("git -C later mine && git -C later config alias.ours '!true'") == "mine\n"
    assert git(machine, "config", "--get-regexp", "alias", cwd=work / "later") == "alias.mine !echo mine\n"


@pytest.mark.parametrize("kind", ["worktree", "submodule", "subfolder", "subfolder of a worktree", "borrower"])
def test_a_workspace_whose_git_lies_elsewhere(machine, kind):
    main = machine.workspace
    make_repository(machine, {"file": "main", "part/file": "1", "other/file": "1", ".gitignore": "*.log\n"})
    top = machine.folder / "linked"
    if "worktree" in kind:
        git(machine, "worktree", "add", "-q", top)
    elif kind == "submodule":
        host(machine, f"git clone -q . {top} && git submodule -q add {top} module")
        top = main / "module"
    elif kind == "borrower":
        git(machine, "clone", "-q", "--shared", main, top)
    else:
        top = main
    machine.workspace = top / "part" if "subfolder" in kind else top
    app = App(machine)
    done = app.sh(
        "git status --porcelain && echo new >file && touch a.log && git add -A && git commit -qm second && git gc -q"
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    app.ok(
        "git config alias.hi '!true' && git checkout -qb side && echo more >file && git stash -q && git stash pop -q"
    )
    app.sh(f"git commit -qam third; echo >>{main}/other/file")
    assert subjects(machine) == ["third", "second", "first"] and is_sound(machine, top)
    assert git(machine, "ls-files", "-v", cwd=top) == "H .gitignore\nH file\nH other/file\nH part/file\n"
    assert "alias" not in git(machine, "config", "--list") and (main / "other/file").read_text() == "1"
    assert app.fails("echo gitdir: x >.git") == (kind != "subfolder" and kind != "subfolder of a worktree")


def test_a_repository_above_that_tracks_nothing_here_is_not_shown(machine):
    main = machine.workspace
    make_repository(machine, {"dotfile": ""})
    write(main, {"project/file": ""})
    machine.workspace = main / "project"
    app = App(machine)
    assert app.fails(f"cat {main}/.git/HEAD") and "git will not work in the session" in app.finish()
    git(machine, "add", "file")
    App(machine).ok(f"cat {main}/.git/HEAD")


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


def test_when_both_move_a_branch_the_sessions_commit_is_kept(machine):
    make_repository(machine, {"file": ""})
    app = App(machine)
    app.begin("echo >ours && git add ours && git commit -qm ours")
    host(machine, "echo >theirs && git add theirs && git commit -qm theirs")
    told = app.release().stderr
    (kept,) = git(machine, "for-each-ref", "--format=%(refname)", "refs/sharness").split()
    assert kept in told and subjects(machine, kept) == ["ours", "first"]
    assert subjects(machine) == app.ok("git log --format=%s").split() == ["theirs", "first"]
    assert git(machine, "status", "--porcelain") == app.ok("git status --porcelain") == "A  ours\n"
    assert kept in app.finish()


def test_an_editor_that_refreshes_the_index_is_no_conflict(machine):
    make_repository(machine, {"file": "", "other": ""})
    app = App(machine)
    app.begin("echo 2 >file && git commit -qam second")
    host(machine, "touch other && git status && git update-index --index-version 4")
    assert app.release().stderr == "" and is_sound(machine) and subjects(machine)[0] == "second"


def test_two_sessions_and_the_person_at_once(machine):
    make_repository(machine, {".gitignore": "trees\n"})
    host(machine, "git worktree add -q trees/one && git worktree add -q trees/two")
    apps = {"one": App(machine), "two": App(machine)}
    for number in range(10):
        commit = f"echo {number} >file && git add file && git commit -qm {number}"
        for name, app in apps.items():
            app.send("system", f"cd trees/{name} && {commit}")
        host(machine, f"until {commit}; do sleep 0.01; done")
        assert [app.receive() for app in apps.values()] == [(0, "", "")] * 2
    for branch in ("main", "one", "two"):
        assert len(subjects(machine, branch)) == int(apps["one"].ok(f"git rev-list --count {branch}")) == 11
    assert all(is_sound(machine, machine.workspace / folder) for folder in (".", "trees/one", "trees/two"))


def test_a_lock_of_the_persons_makes_the_commit_wait(machine):
    make_repository(machine, {"file": ""})
    app = App(machine)
    lock = machine.workspace / ".git/index.lock"
    lock.touch()
    assert "a git holds its lock" in app.sh("echo 2 >file && git commit -qam second").stderr
    assert subjects(machine) == ["first"] and lock.exists()
    lock.unlink()
    wait_until(
        lambda: subjects(machine) == ["second", "first"] and git(machine, "--no-optional-locks", "status", "-s") == ""
    )


def test_after_a_kill_the_next_launch_imports_and_holds(machine):
    work = machine.workspace
    make_repository(machine, {"file": "", ".envrc": "theirs\n", ".gitignore": "reached\nnew\n"})
    app = App(machine)
    syncer = app.named("sharness-sync")
    app.send(
        "system",
        "touch reached; until [ -e go ]; do sleep 0.02; done; rm go; echo 2 >file; git commit -qam second; "
        "echo ours >.envrc; echo >.mcp.json; git init -q new; git -C new config core.fsmonitor id; "
        "touch new/done; sleep 99",
    )
    wait_until((work / "reached").exists)
    os.kill(syncer, signal.SIGSTOP)
    (work / "go").touch()
    wait_until((work / "new/done").exists)
    app.crash()
    assert subjects(machine) == ["first"] and (work / ".envrc").read_text() == "ours\n"
    time.sleep(2.1)
    write(work, {"later/.envrc": "theirs\n"})
    App(machine).finish()
    assert subjects(machine) == ["second", "first"] and git(machine, "status", "--porcelain") == "?? later/\n"
    assert sorted(listed(machine, "held")) == [".envrc", ".mcp.json", "new/.git/config"]
    assert "fsmonitor" not in (work / "new/.git/config").read_text()
    assert not list(machine.state.glob("workspaces/*/sessions/*"))


@pytest.mark.parametrize("delay_ms", [0, 3, 6, 10, 15, 25])
def test_a_kill_during_the_import_loses_nothing(machine, delay_ms):
    make_repository(machine, {".gitignore": "done\n"})
    app = App(machine)
    syncer = app.named("sharness-sync")
    app.send("system", "seq 30 | split -l1 && git add -A && git commit -qm second && git branch side && touch done")
    while not (machine.workspace / "done").exists():
        pass
    time.sleep(delay_ms / 1000)
    os.kill(syncer, signal.SIGKILL)
    assert app.process.wait(20) == 126
    git(machine, "fsck", "--strict")
    App(machine).finish()
    assert subjects(machine) == subjects(machine, "side") == ["second", "first"] and is_sound(machine)
    assert not list(machine.workspace.glob(".git/**/*.lock"))


def test_a_full_disk_keeps_the_commit_until_there_is_room(machine):
    make_repository(machine, {"file": ""}, machine.folder / "seed")
    work = machine.workspace
    commit = "head -c 400000 /dev/urandom >big && git add big && git commit -qm second && ! cat /dev/zero >filler"
    launch = subprocess.list2cmdline
    first, second = (
        launch(map(str, machine.launch_command(manifest_with(machine), ["/bin/sh", "-c", script])))
        for script in (commit, "true")
    )
    script = f"cd {work} && {first}; git log --format=%s; git fsck; "
    script += f"rm filler; {second}; git log --format=%s; git fsck; git status -s"
    done = machine.run(
        [*in_own_namespaces(f"mount -t tmpfs -o size=2m none {work} && cp -r ../seed/. {work}"), "sh", "-c", script]
    )
    assert done.stdout == "first\nsecond\nfirst\n", done.stderr
    assert "not all of the session's git work is imported" in done.stderr


def test_objects_are_checked_and_never_replaced(machine):
    make_repository(machine, {"file": "true\n"})
    name = git(machine, "rev-parse", "HEAD:file").strip()
    before, app = snapshot(machine.workspace / ".git/objects"), App(machine)
    forge = """new=$(echo false | git hash-object -w --stdin); cd .git/objects; mkdir -p {0:.2}
        mv $(echo $new | sed 's,..,&/,') {0:.2}/{1}"""
    for target in (name, "1" * 40):
        app.ok(forge.format(target, target[2:]))
    assert "not whole" in app.sh(f"echo {'1' * 40} >.git/refs/heads/broken").stderr
    app.ok("git replace HEAD $(git commit-tree -m other HEAD^{tree})")
    assert app.fails("echo >>/.sharness/objects/1-0/objects/info/packs")
    assert git(machine, "show", "HEAD:file") == "true\n" and subjects(machine) == ["first"] and is_sound(machine)
    assert before.items() <= snapshot(machine.workspace / ".git/objects").items()
