"""The manifest commands, and `why` against what a session really does."""

import json
import os
import shlex
import shutil

import pytest
from harness import BUILD
from origin import Origin


def profile(manifest, name="develop"):
    return manifest["components"]["bash"]["profiles"][name]


def install(path, text="#!/bin/sh\necho $0\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.mark.once
def test_new_is_complete_stable_and_refuses_bad_choices(machine):
    options = ["--app", "claude-code", "--preset", "npm,PyPI", "--preset", "crates.io", "--auth", "bearer"]
    made = machine.cli("manifest", "new", *options).stdout
    assert made == machine.cli("manifest", "new", *options).stdout
    manifest = json.loads(made)
    parts = manifest["components"]
    assert list(parts["bash"]["profiles"]) == ["analyse", "build", "develop", "admin"]
    assert (manifest["app"]["policy"]["files"]["exec"], parts["llm"]["auth"]) == ([], "bearer")
    assert {"registry.npmjs.org", "pypi.org", "index.crates.io"} <= {row["host"] for row in parts["net"]["hosts"]}
    assert machine.manifest()["components"]["net"]["hosts"] == []
    for flag in ("--app", "--preset", "--auth", "--mount", "--upstream", "--workspace"):
        refused = machine.cli("manifest", "new", flag, "nonsense")
        assert (refused.returncode, refused.stdout) == (2, "") and refused.stderr, flag


def test_new_chooses_fuse_only_where_it_opens(machine):
    made = machine.cli("manifest", "new")
    usable = os.access("/dev/fuse", os.R_OK | os.W_OK)
    assert json.loads(made.stdout)["components"]["fs"]["mount"] == ("fuse" if usable else "bind")
    assert ("not logged" in made.stderr) != usable


def test_toolchains_run_without_their_credentials(machine):
    home, node = machine.home, machine.home / ".nvm/versions/node/v22.0.0"
    install(node / "lib/node_modules/npm/cli.sh", '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/version"\n')
    install(node / "lib/node_modules/npm/version", "npm 10\n")
    install(node / "bin/node")
    (node / "bin/npm").symlink_to("../lib/node_modules/npm/cli.sh")
    install(home / ".cargo/bin/rustup", '#!/bin/sh\nexec "$RUSTUP_HOME/toolchains/stable/rustc"\n')
    install(home / ".rustup/toolchains/stable/rustc")
    install(home / ".pyenv/shims/python9", '#!/bin/sh\nexec "$PYENV_ROOT/versions/9/python"\n')
    install(home / ".pyenv/versions/9/python")
    venv = home / ".local/share/pipx/venvs/black"
    install(venv / "lib/code")
    (home / ".local/bin").mkdir()
    (home / ".local/bin/black").symlink_to(install(venv / "bin/black", f"#!/bin/sh\nexec {venv}/lib/code\n"))
    install(home / "scripts/mine")
    (home / "scripts/up").symlink_to(home)
    private = [".cargo/credentials.toml", "scripts/.env", ".local/share/keyrings/login", ".ssh/id_rsa", "diary"]
    private = [install(home / name, "PRIVATE\n") for name in [*private, node / "etc/npmrc"]]
    folders = [node / "bin", *(home / name for name in (".cargo/bin", ".pyenv/shims", ".local/bin", "scripts"))]
    unfit = [home, machine.folder, machine.workspace, home / ".ssh", home / ".local", "/", ".", "", "/missing"]
    search_path = {"PATH": ":".join(map(str, [*folders, *unfit, "/usr/bin"]))}
    manifest = json.loads(machine.cli("manifest", "new", env=search_path).stdout)

    command = f"npm; rustup; python9; black; mine; cat {shlex.join(map(str, private))}"
    ran = machine.launch(manifest, "sh", "-c", command, env=search_path)
    programs = [home / ".rustup/toolchains/stable/rustc", home / ".pyenv/versions/9/python", venv / "lib/code"]
    assert ran.stdout.splitlines() == ["npm 10", *map(str, programs), f"{home}/scripts/mine"], ran.stderr
    assert str(machine.workspace) not in json.dumps(manifest)
    assert f"{home}/.cargo/bin" in machine.cli("manifest", "new", env=search_path, cwd=home).stdout
    profile(manifest)["policy"]["files"]["read"].append(str(home))
    assert machine.launch(manifest, "sh", "-c", command, env=search_path).stdout.count("PRIVATE") == len(private)


@pytest.mark.once
@pytest.mark.parametrize(
    ("program", "needed", "marker"),
    [
        ("sdk/go/bin/go", "sdk/go/pkg/tool/compile", None),
        (".rbenv/shims/ruby", ".rbenv/versions/3/ruby", None),
        (".asdf/shims/elixir", ".asdf/installs/elixir/run", None),
        (".local/bin/uv", ".local/share/uv/python/cpython-3/python", None),
        (".volta/bin/volta-shim", ".volta/tools/image/node", None),
        ("jdk/bin/java", "jdk/conf/security", "jdk/release"),
        ("conda/bin/tool", "conda/share/data", "conda/conda-meta/history"),
        ("brew/bin/tool", "brew/Cellar/tool/run", None),
        ("llvm/bin/clang", "llvm/share/data", "llvm/lib/clang/include"),
    ],
)
def test_a_toolchain_reaches_its_own_parts_and_no_other(machine, program, needed, marker):
    home = machine.home
    other = install(home / program.partition("/")[0] / "notes", "PRIVATE\n")
    install(home / program, f"#!/bin/sh\n{home / needed}; cat {other}\n")
    for part in filter(None, (needed, marker)):
        install(home / part)
    machine.env["PATH"] = f"{(home / program).parent}:/usr/bin"
    made = machine.cli("manifest", "new")
    ran = machine.launch(json.loads(made.stdout), "sh", "-c", (home / program).name)
    assert ran.stdout == f"{home / needed}\n", ran.stderr
    assert "PRIVATE" in machine.run([home / program]).stdout


@pytest.mark.once
def test_check_lists_every_problem_and_hash_ignores_the_layout(machine):
    manifest = machine.manifest()
    path, digest = machine.save(manifest)
    path.write_bytes(("\ufeff" + json.dumps(manifest, indent=4, sort_keys=True)).replace("\n", "\r\n").encode())
    assert machine.cli("manifest", "hash", path).stdout == digest + "\n"
    assert json.loads(machine.cli("manifest", "check", path, "--json").stdout) == {
        "ok": True,
        "hash": digest,
        "problems": [],
    }
    manifest["components"]["net"]["hostz"] = []
    manifest["edges"].append(["app", "kms"])
    path.write_text(json.dumps(manifest))
    checked = machine.cli("manifest", "check", path)
    assert checked.returncode == 1 and "hostz" in checked.stderr and "$.edges[7]" in checked.stderr
    for command in ("hash", "check", "show", "trust"):
        assert [machine.cli("manifest", command, *file).returncode for file in ([path], ["missing"], [])] == [1, 2, 2]


@pytest.mark.once
def test_allow_changes_only_what_it_says(machine):
    text = machine.cli("manifest", "new", "--app", "claude-code").stdout
    real, link = machine.folder / "real.json", machine.folder / "link.json"
    real.write_text(text)
    real.chmod(0o640)
    link.symlink_to(real)

    def allow(words):
        allowed = machine.cli("manifest", "allow", "--manifest", link, *shlex.split(words))
        assert allowed.stdout == machine.cli("manifest", "hash", real).stdout, allowed.stderr
        return json.loads(real.read_text())

    allow("--model other")
    assert real.read_text() == text.replace('["claude-*"]', '["claude-*", "other"]')
    allow("--host API.test. --method get --path /a")
    allow("--host api.test --method POST --path /a")
    allow("--host api.test --method PUT --path /b")
    allow("--host plain.test:8080 --scheme http --private --profile admin")
    allow("--tool Extra --server-tool 'web_search_*' --secrets-in tests/keys")
    manifest = allow(f"--write {machine.home} --exec ../home --read /opt")
    assert manifest["components"]["net"]["hosts"] == [
        {"host": "api.test", "methods": ["GET", "POST"], "paths": ["/a"]},
        {"host": "api.test", "methods": ["PUT"], "paths": ["/b"]},
        {"host": "plain.test", "port": 8080, "scheme": "http", "profiles": ["admin"], "private": True},
    ]
    llm = manifest["components"]["llm"]
    assert (llm["tools"]["Extra"], llm["server_tools"]) == ("*", ["web_search_*"])
    assert manifest["components"]["fs"]["allow_secrets"] == ["tests/keys"]
    guests = [manifest["app"], profile(manifest, "analyse"), profile(manifest)]
    rights = [
        [key for key, paths in guest["policy"]["files"].items() if str(machine.home) in paths] for guest in guests
    ]
    assert rights == [["write"], ["exec"], ["write", "exec"]]
    assert allow("--preset npm") == allow("--preset npm --host api.test --method GET --path /a")
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640

    before = real.read_text()
    bad = ["", "--host https://a.test/", "--host 'a b'", "--host 127.0.0.1", "--host a.test --port 70000", "--path /a"]
    for words in [*bad, "--read missing", "--read /opt --profile nobody", "--model fine --preset nonsense"]:
        refused = machine.cli("manifest", "allow", real, *shlex.split(words))
        assert refused.returncode in (1, 2) and refused.stderr and real.read_text() == before, words


@pytest.mark.once
def test_edits_at_the_same_time_lose_nothing(machine):
    path, _ = machine.save(machine.manifest())
    edits = [
        machine.spawn([BUILD / "sharness-ai", "manifest", "allow", path, "--host", f"h{n}.test"]) for n in range(12)
    ]
    assert [edit.wait() for edit in edits] == [0] * 12
    assert len(json.loads(path.read_text())["components"]["net"]["hosts"]) == 12


def test_trust_follows_the_hash_and_forgets_the_old_one(machine):
    path, digest = machine.save(machine.manifest("--preset", "npm"))
    wide = path.read_text()

    def launch(file=path):
        secret = ["--secret", "model-key=env:KEY"]
        return machine.cli("launch", "--manifest", file, *secret, "--", "true", env={"KEY": machine.model_key})

    assert launch().returncode == 125
    assert machine.cli("manifest", "allow", path, "--model", "x", "--trust").returncode == 1
    assert machine.cli("manifest", "trust", path, "--expect-hash", "sha256:" + "0" * 64).returncode == 1
    assert machine.cli("manifest", "trust", path).stdout == digest + "\n"
    assert launch().returncode == launch(shutil.copy(path, machine.folder / "moved.json")).returncode == 0
    assert (machine.cli("manifest", "diff", path).returncode, machine.cli("manifest", "trust", "--list").stdout) == (
        0,
        f"{digest}  {path}\n",
    )

    path.write_text(json.dumps(machine.manifest()))
    assert "has changed" in launch().stderr
    changed = machine.cli("manifest", "diff", path)
    assert changed.returncode == 1 and '- components.net.hosts: {"host": "registry.npmjs.org"' in changed.stdout
    assert machine.cli("manifest", "diff", machine.folder / "moved.json", path).stdout == changed.stdout
    machine.cli("manifest", "trust", path)
    machine.cli("manifest", "allow", path, "--model", "x", "--trust")
    assert launch().returncode == 0
    assert machine.cli("manifest", "trust", "--forget", path).returncode == 0 and launch().returncode == 125
    machine.cli("manifest", "trust", path)
    path.write_text(wide)
    assert launch().returncode == 125


@pytest.mark.once
def test_show_leaves_no_grant_out(machine):
    manifest = machine.manifest()
    manifest["id"] = "\x9b2J\u202e"
    manifest["app"]["env"]["set"]["NOTE"] = "\x1b[2J\nHash: forged"
    manifest["app"]["grants"] = {"host_ports": [5432], "sockets": ["/run/db.sock"]}
    manifest["filter"] = {"allow": ["let-me-through"]}
    profile(manifest, "build")["policy"]["files"]["write"].append("/usr")
    profile(manifest, "analyse")["policy"]["files"]["read"].append("/")
    profile(manifest, "admin")["env"]["pass"] = ["SSH_AUTH_SOCK"]
    parts = manifest["components"]
    parts["kms"]["secrets"]["github"] = {"for": ["net"], "max_uses": 77}
    parts["kms"]["policy"]["files"]["read"] = ["/srv/keys"]
    parts["llm"]["token_budget"] = 123456
    inject = {"secret": "github", "header": "Authorization"}
    parts["net"]["hosts"] = [{"host": "api.test", "port": 8443, "private": True, "inject": inject}]
    path, digest = machine.save(manifest)
    shown = machine.cli("manifest", "show", path).stdout
    expected = ["5432", "/run/db.sock", "let-me-through", "the workspace, /usr,", "EVERYTHING", "SSH_AUTH_SOCK", "77"]
    for words in [*expected, "/srv/keys", "123456", "api.test:8443; any method", "private address", "secret = github"]:
        assert words in shown
    assert not set("\x1b\x9b\u202e") & set(shown)
    assert [line for line in shown.splitlines() if line.startswith("Hash:")] == [f"Hash: {digest}"]
    assert (
        "/etc/ld.so.cache" not in shown and "/etc/ld.so.cache" in machine.cli("manifest", "show", "--all", path).stdout
    )


def test_why_agrees_with_a_session_about_hosts(machine):
    with Origin(machine.folder / "origin") as origin:
        origin.default = b"served"
        manifest = machine.manifest()
        origin.allow(manifest, methods=["GET"], paths=["/open"])
        origin.allow(manifest, paths=["/admin"], profiles=["admin"])
        path, _ = machine.save(manifest)
        cases = [
            ("develop", "GET", origin.url(target)) for target in ("/open/a?q", "/shut", "/open/%2e%2e/shut", "/admin")
        ]
        cases += [("develop", "POST", origin.url("/open")), ("develop", "GET", "https://other.test/")]
        cases += [("build", "GET", origin.url("/open")), ("analyse", "GET", origin.url("/open"))]
        calls = [["sharness-bash", "--profile", name, "-c", f"curl -s -X {verb} '{url}'"] for name, verb, url in cases]
        served = "subprocess.run(call, capture_output=True).stdout == b'served'"
        script = f"import subprocess\nfor call in {calls}: print({served})"
        really = machine.launch(manifest, "python3", "-c", script).stdout.split()
    told = [machine.cli("why", path, "--profile", name, "--method", verb, "--host", url) for name, verb, url in cases]
    assert [str(answer.returncode == 0) for answer in told] == really and really.count("True") == 2
    assert "rule net.hosts.paths" in told[1].stdout and f"allow --host other.test --manifest {path}" in told[5].stdout


def test_a_remedy_for_a_pinned_host_keeps_its_address(machine):
    with Origin(machine.folder / "origin") as origin:
        origin.default = b"served"
        manifest = machine.manifest()
        origin.allow(manifest, methods=["GET"], paths=["/open"])
        path, _ = machine.save(manifest)
        remedy = json.loads(machine.cli("why", path, "--json", "--method", "PUT", "--host", origin.url("/new")).stdout)[
            "remedy"
        ]
        assert machine.cli(*shlex.split(remedy)[1:]).returncode == 0
        widened = json.loads(path.read_text())
        assert [row["address"] for row in widened["components"]["net"]["hosts"]] == ["127.0.0.1"] * 2
        assert machine.launch(widened, "sh", "-c", f"curl -s -X PUT {origin.url('/new')}").stdout == "served"


def test_why_agrees_with_a_session_about_files(machine):
    machine.run(["git", "init", "-q"])
    work, granted = machine.workspace, machine.folder / "granted"
    files = ["main.sh", ".env", ".git/hooks/pre-push", "sub/.env", granted / "a", machine.home / "diary"]
    files = [str(install(work / name, "#!/bin/sh\necho content\n")) for name in files]
    machine.run(["git", "add", "sub/.env"])
    (work / "link").symlink_to(machine.home / "diary")
    manifest = machine.manifest()
    profile(manifest)["policy"]["files"]["read"].append(str(granted))
    path, _ = machine.save(manifest)
    tries = {"": "grep -q content {}", "--write": "test -s {0} && echo >>{0}", "--exec": "{} | grep -q content"}
    for name in ("develop", "analyse"):
        cases = [(file, flag) for file in [*files, "./link", "/work/main.sh"] for flag in tries]
        script = "\n".join(f"({tries[flag].format(file)}) && echo 0 || echo 1" for file, flag in cases)
        really = machine.launch(manifest, "sharness-bash", "--profile", name, "-c", script).stdout.split()
        machine.run(["git", "add", "sub/.env"])
        told = [machine.cli("why", path, "--profile", name, "--path", file, *flag.split()) for file, flag in cases]
        assert dict(zip(cases, (str(answer.returncode) for answer in told), strict=True)) == dict(
            zip(cases, really, strict=True)
        )
        assert set(really) == {"0", "1"}

    def why(*question):
        return json.loads(machine.cli("why", path, "--json", *question).stdout)

    assert [why("--write", "--path", new)["allowed"] for new in (".envrc", ".git/hooks/new")] == [False, True]
    machine.launch(manifest, "sh", "-c", "echo >.envrc; echo >.git/hooks/new")
    assert not (work / ".envrc").exists() and not (work / ".git/hooks/new").exists()
    assert "held for your review" in why("--write", "--path", ".envrc")["reason"]
    assert why("--path", ".env").items() >= {"rule": "fs.hide", "remedy": None}.items()
    remedy = why("--path", files[-1], "--caller", "app")["remedy"]
    assert machine.cli(*shlex.split(remedy)[1:]).returncode == 0
    assert why("--path", files[-1], "--caller", "app")["allowed"] and not why("--path", files[-1])["allowed"]
    assert (
        machine.cli("why", path).returncode == machine.cli("why", path, "--path", "a", "--model", "b").returncode == 2
    )
