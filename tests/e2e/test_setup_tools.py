"""The tools' settings come without their credentials."""

import json
import shlex
from xml.etree import ElementTree

import pytest
import tomllib
import yaml
from harness import fake_secret
from net_rig import DUMMY
from origin import Origin
from person import SEARCH, fill, remedy, report
from shell_rig import App, grant_node, profiles

pytestmark = pytest.mark.once
# Each @ stands for a secret that has no recognisable format.
FILES = {
    ".npmrc": "; @\nignore-scripts=true ; @\n%team:registry=https://npm.test/\n//npm.test/:_authToken=@\n_auth=@\n"
    "//old.test:4873/:_password=@\nmystery=@\n@\nregistry=https://me:@%mirror.test/\ncafile=/etc/ca.pem\n"
    "%cut:registry=https://me:@#a%cut.test/\n",
    ".npm/_cacache/index": "https://me:@%mirror.test/a",
    ".vimrc": "set number\nexport API_TOKEN=@\n",
    ".yarnrc": '# @\nregistry "https://yarn.test"\n"//yarn.test/:_authToken" "@"\n--install.ignore-scripts true\n',
    ".yarnrc.yml": "enableScripts: false # @\nnpmAuthIdent: me:@\nnpmScopes:\n  team:\n    npmAuthToken: >\n      @\n"
    "    npmRegistryServer: 'https://berry.test'\n  bare:\n    npmAuthToken: '@'\nunsafeHttpWhitelist:\n- a.test\n",
    ".config/pnpm/rc": "node-linker=hoisted\n//pnpm.test/:_authToken=@\n",
    ".config/pnpm/config.yaml": "nodeLinker: hoisted\nregistries: {default: 'https://me:@%pnpm.test'}\n",
    ".config/pip/pip.conf": "[global]\ntimeout = 60\nindex-url = https://me:@/@%pypi.test/simple\n"
    "extra-index-url =\n    https://a.test/simple\n    https://@%b.test/simple?token=@\n# @\npassword: @\n",
    ".config/uv/uv.toml": 'exclude-newer = "2024-01-01" # @\npublish-url = "https://me:@%up.test"\n'
    '[[index]]\nname = "corp"\nurl = "https://me:@%uv.test/simple"\n'
    '[pip]\nextra-index-url = [\n "https://a.test", # @\n]\nnote = """\nx = 1 @\n"""\n',
    ".cargo/config.toml": '[alias]\nb = "build --quiet"\n[registries.corp]\nindex = "sparse+https://crates.test/"\n'
    'token = "@"\n[registries]\nother = { index = "https://o.test", token = "@" }\n'
    '[env]\nDB_PASSWORD = "@"\nDB = "root:@%tcp(db)/x"\n',
    ".cargo/credentials.toml": '[registry]\ntoken = "@"\n[registries.corp]\ntoken = "@"\n',
    ".config/go/env": "GOPROXY=https://me:@%go.test,direct\nGOFLAGS=-mod=mod\nGOAUTH=echo @\n",
    ".m2/settings.xml": '<?xml version="1.0"?>\n<settings xmlns="urn:x"><!-- <a>@</a> --><offline>true</offline>'
    "<servers><server><id>corp</id><username>me</username><password><![CDATA[@]]></password>"
    "<configuration><httpHeaders><property><name>X</name><value>@</value></property></httpHeaders></configuration>"
    "</server></servers><proxies><proxy><port>8</port><password>@</password></proxy></proxies>"
    "<mirrors><mirror><id>corp</id><url>https://maven.test/m2</url><mirrorOf>*</mirrorOf></mirror></mirrors>"
    "<profiles><profile><properties><db.login>@</db.login></properties></profile></profiles></settings>",
    ".gradle/gradle.properties": "org.gradle.jvmargs=-Xmx2g \\\n -XX:+HeapDumpOnOutOfMemoryError\n"
    "org.gradle.project.nexusPw=@\nsigning.key=a\\\n@\n",
    ".gradle/init.d/corp.gradle": "repositories { maven { credentials { password '@' } } }\n",
    ".netrc": "machine a.test password @\n",
}
SAVINGS = {"plain": lambda text: text, "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip()}


@pytest.mark.parametrize("saving", SAVINGS)
def test_settings_come_and_no_secret_is_anywhere_in_the_sandbox(machine, saving):
    word = fake_secret("", 10, "bcdfghjklm")
    fill(
        machine.home, {name: SAVINGS[saving](text.replace("@", word).replace("%", "@")) for name, text in FILES.items()}
    )
    machine.env |= {
        "PIP_EXTRA_INDEX_URL": f"https://me:{word}@env.test/",
        "CARGO_REGISTRY_TOKEN": word,
        "GOFLAGS": "-v",
    }
    manifest = machine.manifest()
    app = App(machine, manifest)
    assert app.ok(SEARCH, input=word.encode()) == "" and app.ok(SEARCH, input=b"maven.test") != ""
    assert app.ok("echo $PIP_EXTRA_INDEX_URL $GOFLAGS") == "https://env.test/ -v\n"

    def inside(name):
        return app.ok(f"cat ~/{name}")

    assert (
        inside(".npmrc")
        == "ignore-scripts=true\n@team:registry=https://npm.test/\nregistry=https://mirror.test/\n@cut:registry=https://me\n"
    )
    assert inside(".yarnrc") == 'registry "https://yarn.test"\n--install.ignore-scripts true\n'
    scopes = {"team": {"npmRegistryServer": "https://berry.test"}}
    assert yaml.safe_load(inside(".yarnrc.yml")) == {
        "enableScripts": False,
        "npmScopes": scopes,
        "unsafeHttpWhitelist": ["a.test"],
    }
    assert "index-url='https://pypi.test/simple'" in app.ok("python3 -m pip config list")
    assert inside(".config/pip/pip.conf").endswith("=\n    https://a.test/simple\n    https://b.test/simple\n")
    uv = tomllib.loads(inside(".config/uv/uv.toml"))
    assert (uv["index"], uv["pip"]) == (
        [{"name": "corp", "url": "https://uv.test/simple"}],
        {"extra-index-url": ["https://a.test"]},
    )
    registries = {"corp": {"index": "sparse+https://crates.test/"}}
    assert tomllib.loads(inside(".cargo/config.toml")) == {"alias": {"b": "build --quiet"}, "registries": registries}
    assert inside(".config/go/env") == "GOPROXY=https://go.test,direct\nGOFLAGS=-mod=mod\n"
    leaves = [
        (node.tag, node.text) for node in ElementTree.fromstring(inside(".m2/settings.xml")).iter() if not len(node)
    ]
    assert [text for _, text in leaves] == ["true", "corp", "corp", "https://maven.test/m2", "*"]
    assert inside(".gradle/gradle.properties") == "org.gradle.jvmargs=-Xmx2g \\\n -XX:+HeapDumpOnOutOfMemoryError\n"

    said = json.dumps(report(machine, manifest)["left_out"])
    offered = "npm old mirror yarn berry pnpm pypi b uv crates go maven env"
    assert all(f"--host {name}.test " in said for name in offered.split()), said
    assert all(name in said for name in ("mystery", "cafile", "nexuspw", "corp.gradle", "CARGO_REGISTRY_TOKEN"))
    errors = app.finish()
    assert word not in said + errors + str(machine.audit()) and errors.count("left out") == 13


def test_the_offered_row_replaces_a_registrys_token(machine):
    token = fake_secret("", 30)
    with Origin(machine.folder) as origin:
        origin.default = lambda exchange: exchange.reply(
            json.dumps(
                {"name": "@team/a", "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": {"version": "1.2.3"}}}
            ),
            200 if exchange.headers["Authorization"] == f"Bearer {token}" else 401,
        )
        settings = (
            f"@team:registry={origin.url()}\n//{origin.authority}/:_authToken=${{NPM_TOKEN}}\nupdate-notifier=false\n"
        )
        fill(machine.home, {".npmrc": settings})
        machine.env["NPM_TOKEN"] = token
        manifest = machine.manifest()
        origin.allow(manifest)
        tools = grant_node(machine, profiles(manifest)["develop"]["policy"])
        launch = machine.launch_command(manifest, ["sh", "-c", f"PATH={tools}:$PATH npm view @team/a version"])
        first = machine.run(launch)
        assert "E401" in first.stderr
        allowed = machine.cli(*shlex.split(remedy(first.stderr, "the credential for origin.test in ~/.npmrc"))[1:])
        launch[5] = allowed.stdout.strip()
        second = machine.run(launch)
        assert second.stdout == "1.2.3\n" and "left out" not in second.stderr, allowed.stderr + second.stderr


def test_a_granted_file_is_the_real_one_and_a_copy_is_the_sessions(machine):
    fill(machine.home, {".npmrc": "mystery=words\n", ".config/pip/pip.conf": "[global]\ntimeout = 60\n"})
    manifest = machine.manifest()
    profiles(manifest)["develop"]["policy"]["files"]["read"].append(str(machine.home / ".npmrc"))
    script = "cat ~/.npmrc; python3 -m pip config get global.timeout; python3 -m pip -q config set global.timeout 5"
    for _ in range(2):
        done = machine.launch(manifest, "sh", "-c", script + "; python3 -m pip config get global.timeout")
        assert done.stdout == "mystery=words\n60\n5\n" and "left out" not in done.stderr


def test_a_token_among_a_conda_environments_variables(machine):
    token = fake_secret("gh" + "p_", 36)
    fill(machine.home, {"env/bin/tool": "#!/bin/sh", "env/conda-meta/state": {"env_vars": {"A": token, "B": "kept"}}})
    machine.env["PATH"] += f":{machine.home}/env/bin"
    done = machine.launch(machine.manifest(), "sh", "-c", "cp ~/env/conda-meta/state .")
    assert json.loads((machine.workspace / "state").read_text())["env_vars"] == {"A": DUMMY, "B": "kept"}
    assert "a credential in ~/env/conda-meta/state" in done.stderr


def test_the_remedy_for_a_moved_file_works(machine):
    fill(machine.folder, {"cargo/config.toml": 'mystery = "words"\n'})
    machine.env["CARGO_HOME"] = str(machine.folder / "cargo")
    launch = machine.launch_command(machine.manifest(), ["sh", "-c", "cat ~/.cargo/config.toml"])
    launch[5] = machine.cli(*shlex.split(remedy(machine.run(launch).stderr, "mystery"))[1:]).stdout.strip()
    assert machine.run(launch).stdout == 'mystery = "words"\n'


def test_a_file_that_cannot_come_is_named_with_the_cause(machine):
    fill(machine.home, {".m2/settings.xml": "<settings><a></settings>", ".yarnrc": "#" * (1 << 20 | 1), "diary": "a=1"})
    fill(
        machine.home,
        {".config/go/env": f"->{machine.workspace}/env", ".pip/pip.conf": "[global]\nfind-links = ~/diary"},
    )
    fill(machine.workspace, {"env": "->../home/diary"})
    (machine.home / ".npmrc").write_text("fund=false\n", encoding="utf-16")
    machine.run(["mkfifo", machine.home / ".yarnrc.yml"])
    found = report(machine, machine.manifest(), env={"PIP_CACHE_DIR": str(machine.home)})
    causes = [
        "UTF-16",
        "larger than 1 MiB",
        "no plain file",
        "the cache ~,",
        "a session could have made",
        "tags do not match",
        "~/diary, which",
    ]
    assert [cause in row["message"] for cause, row in zip(causes, found["left_out"], strict=True)] == [True] * len(
        causes
    )
    assert [name for name in found["carried"] if name.startswith("~")] == ["~/.pip/pip.conf"]


def test_a_local_port_that_commands_cannot_reach_is_named(machine):
    alias = "[alias]\nping = !curl http://localhost:8125/\n"
    fill(machine.home, {".npmrc": "registry=http://localhost:4873/\n", ".gitconfig": alias})
    manifest = machine.manifest()
    rows = {row["message"]: row.get("remedy") for row in report(machine, manifest)["left_out"]}
    assert rows["your port 4873, which registry in ~/.npmrc names"].endswith("--host-port 4873")
    assert rows["your port 8125, which ~/.gitconfig calls"].endswith("--host-port 8125")
    for profile in profiles(manifest).values():
        profile.setdefault("grants", {})["host_ports"] = [4873, 8125]
    assert not [row for row in report(machine, manifest)["left_out"] if "your port" in row["message"]]
