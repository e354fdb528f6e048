"""The home at its own path, the PATH of this launch, caches, and what is said about the rest."""

import os
import shlex

import pytest
from harness import BUILD, wait_until
from person import as_released, fill, remedy
from shell_rig import App, profiles

APPROVED = "admin"


def approved(app, script):
    app.send("sh", script, profile=APPROVED)
    assert app.approve("--allow", app.await_approval()["id"]).returncode == 0
    return app.finished()


def grant(manifest, key, *paths):
    for guest in (manifest["app"], *profiles(manifest).values()):
        guest["policy"]["files"][key] += map(str, paths)
    return manifest


def test_the_home_has_its_own_path_and_stays_private(machine):
    home = machine.home
    machine.workspace = home / "src/project"
    fill(home, {"diary": "private", "data/set/one": "granted", "src/project/a": "", "src/other/a": "private"})
    manifest = grant(machine.manifest(), "read", home / "data/set")
    app = App(machine, manifest)
    whereabouts = "echo $HOME; getent passwd $(id -u) | cut -d: -f6; cat ~/data/set/one"
    assert app.ok(whereabouts) == f"{home}\n{home}\ngranted" == approved(app, whereabouts + "; touch ~/left").stdout
    assert approved(app, "ls ~; touch made").stdout == "data\nsrc\n" and (machine.workspace / "made").exists()
    assert app.do("os.environ['HOME']") == str(home) and app.do(f"get('{home}/diary')") == "ENOENT"
    for refused in (
        "cat ~/diary",
        "cat ~/src/other/a",
        "touch ~/data/set/two",
        "mv ~/data ~/moved",
        "mv ~/src ~/moved",
    ):
        assert app.sh(refused).returncode, refused
    assert app.sh("touch new", profile="analyse").returncode
    app.ok("echo mine >~/diary; touch ~/data/beside; ln ~/data/beside ~/linked; chmod 0 ~/src ~")
    app.finish()
    assert machine.launch(manifest, "sh", "-c", "cat ~/src/project/a").returncode == 0
    assert (home / "diary").read_text() == "private" and sorted(os.listdir(home / "data")) == ["set"]

    older = App(machine, as_released(manifest))
    assert older.ok("echo $HOME; cat ~/diary") == "/home/sharness\nmine\n"
    older.ok(f"rm -r ~/data; echo kept >~/data; rm -r ~/src; ln -s /tmp ~/src; cat {home}/data/set/one")
    older.finish()
    assert App(machine, manifest).ok("cat ~/data/set/one ~/data.set-aside-* ~/src/project/a") == "grantedkept\n"


def test_paths_through_a_linked_home_and_workspace(machine):
    home, work = machine.folder / "linked-home", machine.home / "here"
    fill(machine.folder, {"linked-home": "->home", "home/here": "->../project", "project/a": "a", "home/data/b": "b"})
    env = {"HOME": str(home), "PWD": str(home / "here")}
    manifest = grant(machine.manifest(), "read", home / "data")
    done = machine.launch(manifest, "sh", "-c", f"echo $HOME $PWD; cat ~/here/a {work}/a ~/data/b", env=env)
    assert done.stdout == f"{home} {home}/here\naab", done.stderr


def test_a_grant_of_the_whole_home_keeps_its_place(machine):
    fill(machine.home, {"diary": "granted"})
    done = machine.launch(
        grant(machine.manifest(), "read", machine.home), "sh", "-c", f"cat {machine.home}/diary; touch ~/a"
    )
    assert (done.returncode, done.stdout) == (0, "granted") and "left out: ~ as the name of your home" in done.stderr


def test_a_granted_file_that_is_replaced_reaches_later_commands(machine):
    fill(machine.home, {"list": "1", "notes": ""})
    listed, notes = machine.home / "list", machine.home / "notes"
    app = App(machine, grant(grant(machine.manifest(), "read", listed), "write", notes))
    app.ok("echo kept >/dev/shm/mark")
    for number in "234":
        fill(machine.home, {"new": number})
        if number == "3":
            listed.rename(machine.home / "list~")
        (machine.home / "new").rename(listed)
        assert (
            app.ok("cat ~/list /dev/shm/mark") == f"{number}kept\n" == app.ok("cat ~/list", profile="build") + "kept\n"
        )
    fill(machine.home, {"new": "theirs\n"})
    (machine.home / "new").rename(notes)
    app.ok("echo ours >>~/notes")
    assert notes.read_text() == "theirs\nours\n"


def test_ssh_accepts_a_granted_config_of_roots(machine):
    folder = machine.folder / "etc" if os.geteuid() == 0 else "/etc/ssh"
    if os.geteuid() == 0:
        fill(folder, {"ssh_config": "Port 2222\n", "host_key": "private"})
        (folder / "host_key").chmod(0o600)
    fill(machine.workspace, {"config": f"Include {folder}/ssh_config\n"})
    command = "ssh -G -F config example.test | grep -e ^port -e ^hashknown"
    app = App(machine, grant(machine.manifest(), "read", folder))
    assert app.ok(command) == (
        "port 2222\nhashknownhosts no\n" if os.geteuid() == 0 else "port 22\nhashknownhosts yes\n"
    )
    assert app.ok(f"stat -c %U {folder} {folder}/ssh_config") == "nobody\nsharness\n"
    assert app.sh(f"cat {folder}/host_key").returncode


def test_the_path_and_venv_are_those_of_this_launch(machine):
    tools = {f"{place}/bin/tool": f"#!/bin/sh\necho {place}" for place in ("home/old", "home/new", "project/.venv")}
    fill(
        machine.folder, tools | {"home/private/tool": "#!/bin/sh\necho private", "project/planted": "->../home/private"}
    )
    old, new, venv = (str((machine.folder / name).parent) for name in tools)
    system = machine.env["PATH"]
    machine.env["PATH"] = f"{old}:{system}"
    manifest = machine.manifest()

    def tool(manifest, path, **env):
        return machine.launch(manifest, "sh", "-c", "tool; echo $VIRTUAL_ENV", env={"PATH": path} | env).stdout.split()

    assert tool(manifest, f"{new}:{old}:{system}") == ["home/new"]
    assert tool(as_released(manifest), f"{new}:{old}:{system}") == ["home/old"]
    fill(
        machine.home,
        {"other/.git/HEAD": "", "other/venv/bin/a": "#!/bin/sh", "other/venv/bin/b": "->../../../private/tool"},
    )
    fill(machine.home, {"links/tool": "->../../project/planted/tool", "plain/venv/bin": "->../../private"})
    path = f"{machine.home}/links:{machine.home}/other/venv/bin:{machine.home}/plain/venv/bin:{system}"
    seen = machine.launch(manifest, "sh", "-c", "cat ~/other/venv/bin/a ~/private/tool", env={"PATH": path})
    assert seen.stdout == "#!/bin/sh"
    assert tool(manifest, f"{machine.workspace}/planted:{system}") == ["home/old"]
    fill(machine.home, {"linked": "->../project"})
    path = f"{machine.home}/linked/.venv/bin:{venv}:{new}:{system}"
    app = App(machine, manifest, env={"PATH": path, "VIRTUAL_ENV": os.path.dirname(venv), "PYTHONPATH": "."})
    assert app.ok("tool; echo $VIRTUAL_ENV").split() == ["project/.venv", os.path.dirname(venv)]
    assert approved(app, "tool; echo $PYTHONPATH$VIRTUAL_ENV").stdout == "home/new\n\n"


def test_a_cache_is_warm_and_what_is_written_there_stays_private(machine):
    fill(machine.home, {".cache/pip/old": "warm", ".cache/pip/gone": "", ".cache/other/file": "private"})
    fill(machine.folder, {"elsewhere/registry/index": "moved", "elsewhere/credentials": "private"})
    machine.env["CARGO_HOME"] = str(machine.folder / "elsewhere")
    manifest = machine.manifest()
    app = App(machine, manifest)
    assert app.ok("cat ~/.cache/pip/old ~/.cargo/registry/index; echo $CARGO_HOME") == "warmmoved\n"
    app.ok("cd ~/.cache/pip; echo poisoned >old; echo new >new; rm gone; ! cat ../other/file")
    assert app.ok("cat ~/.cache/pip/old", profile="build") == "warm"
    assert approved(app, "cat ~/.cache/pip/old").stdout == ""
    beside = App(machine, manifest)
    assert beside.ok("cat ~/.cache/pip/old; echo other >~/.cache/pip/new") == "warm"
    assert "left out" not in app.finish() + beside.finish()
    assert {path.name: path.read_text() for path in (machine.home / ".cache/pip").iterdir()} == {
        "old": "warm",
        "gone": "",
    }

    def listing(manifest, *flags):
        return machine.launch(
            manifest, "sh", "-c", "cat ~/.cache/pip/*; echo later >~/.cache/pip/new", flags=flags
        ).stdout

    assert (
        listing(manifest, "--stage") == "warm"
        and machine.cli("changes", "discard", "--state", machine.state).returncode == 0
    )
    assert listing(manifest) == "new\npoisoned\n"
    assert machine.cli("homes", "remove", "caches", "--state", machine.state).returncode == 0
    assert listing(manifest) == "warm"
    assert listing(manifest | {"setup": ["home", "pip"]}) == ""


@pytest.mark.once
def test_the_summary_names_what_a_failed_command_lacked(machine):
    fill(machine.home, {"data/in.csv": "rows", "tools/lint": "#!/bin/sh\necho linted", ".ssh/id_rsa": "", "seen/a": ""})
    machine.env |= {"DATABASE_URL": "db", "DEPLOY_TOKEN": "a"}
    script = (
        "cat ~/data/in.csv ~/data/none ~/.ssh/id_rsa; ~/tools/lint; touch ~/seen/b 2>/dev/null; echo ${DATABASE_URL:?}"
    )
    manifest = grant(machine.manifest(), "read", machine.home / "seen")
    app = App(machine, manifest, flags=["--summary"])
    for failing in (
        script,
        "touch ~/seen/b",
        "echo DEPLOY_TOKEN or OTHER_NAME is not set; false",
        "cat ~/seen/a; false",
    ):
        assert app.sh(failing).returncode
    app.ok(f"echo {machine.home}/tools $LANG")
    lines = [line.strip() for line in app.finish().partition("refused")[2].splitlines()]
    named = [line.split()[2].strip(",") for line in lines if line.startswith("left out")]
    assert sorted(named) == [
        "$DATABASE_URL",
        "$DEPLOY_TOKEN",
        "~/.ssh/id_rsa",
        "~/data/in.csv",
        "~/seen",
        "~/tools/lint",
    ]
    commands = [shlex.split(line)[3:] for line in lines if line.startswith("to allow it")]
    assert len(commands) == 4
    for command in commands:
        assert machine.run([BUILD / command[0], *command[1:]]).returncode == 0
    launch = machine.launch_command(manifest, ["sh", "-c", script])
    launch[3], launch[5] = commands[0][-1], machine.cli("manifest", "hash", commands[0][-1]).stdout.strip()
    assert machine.run(launch).stdout == "rowslinted\ndb\n" and wait_until((machine.home / "seen/b").exists)


@pytest.mark.once
def test_an_older_manifest_says_once_what_an_upgrade_brings(machine):
    fill(machine.home, {".npmrc": "fund=false\n", ".config/git/ignore": "notes\n"})
    launch = machine.launch_command(as_released(machine.manifest()), ["sh", "-c", "cat ~/.npmrc"])
    first = machine.run(launch)
    command = shlex.split(remedy(first.stderr, "left out: your settings for git, npm"))
    assert first.returncode and "left out" not in machine.run(launch).stderr
    assert sum(line["event"] == "left_out" and not line["at_exit"] for line in machine.audit()) == 2
    launch[5] = machine.cli(*command[1:]).stdout.strip()
    assert machine.run(launch).stdout == "fund=false\n"
    launch[5] = machine.cli("manifest", "allow", launch[3], "--remove", "--setup", "npm").stdout.strip()
    assert machine.run(launch).stdout == ""
    assert "must be one of home, path" in machine.cli("manifest", "allow", launch[3], "--setup", "nmp").stderr
