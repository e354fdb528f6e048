"""sharness-session, as a newcomer meets it."""

import json
import re

import pytest
from harness import BUILD, TOOLS, fake_secret
from kms_signing import sign
from provider import Provider, tool
from screen import Screen

PATH = f"{BUILD}:{TOOLS}/bin:{TOOLS}/node_modules/.bin:/usr/bin:/bin"


def session(machine, *arguments, env=None, **options):
    env = {"ANTHROPIC_API_KEY": machine.model_key} if env is None else env
    return machine.run([BUILD / "sharness-session", *arguments], env=env, **options)


def offered_hash(refused):
    assert (refused.returncode, refused.stdout) == (125, ""), refused.stderr
    return re.search(r"--expect-hash (sha256:\w+)", refused.stderr)[1]


def test_it_asks_once_and_again_after_a_change(machine):
    screen = Screen(machine, {"ANTHROPIC_API_KEY": machine.model_key, "PATH": f"{BUILD}:/usr/bin:/bin"})

    script = "echo ran >>runs; curl -s https://blocked.test"

    def start(answer=None):
        screen.enter("clear")
        screen.enter(f"sharness-session --panel-key none sh -c '{script}'; echo status=$?=")
        if answer is not None:
            screen.expect("[y/N]")
            screen.enter(answer)
        screen.expect("status=0=" if answer in (None, "y") else "status=125=")
        shown = screen.tmux("capture-pane", "-p", "-J", "-S", "-200")
        screen.enter("clear; echo cleared=$?")
        screen.expect("cleared=0")
        screen.tmux("clear-history")
        return shown

    declined = start("")
    digest = machine.cli("manifest", "hash").stdout.strip()
    assert all(words in declined for words in ("may read", "may write", "may run", "may reach", f"Hash: {digest}"))
    assert not list(machine.workspace.iterdir())
    assert "to allow it: sharness-ai manifest allow --host blocked.test\n" in re.sub(" +\n", "\n", start("y"))
    assert "[y/N]" not in start()
    (machine.workspace / "sub").mkdir()
    assert machine.cli("manifest", "allow", "--host", "new.test", cwd=machine.workspace / "sub").returncode == 0
    changed = start("n")
    assert '+ components.net.hosts: {"host": "new.test"}' in changed and "may read" not in changed
    start("y")
    assert session(machine, "sh", "-c", "echo ran >>runs").returncode == 0
    assert (machine.workspace / "runs").read_text() == "ran\n" * 4


def test_without_a_terminal_it_needs_the_hash(machine):
    digest = offered_hash(session(machine, "echo", "ran", input="y\n"))
    assert session(machine, "--expect-hash", "sha256:" + "0" * 64, "echo", "ran").returncode == 125
    assert session(machine, "--expect-hash", digest, "echo", "ran", "--help").stdout == "ran --help\n"
    assert offered_hash(session(machine, "echo", "ran")) == digest
    assert offered_hash(session(machine, "--preset", "npm", "echo", "ran")) != digest


@pytest.mark.once
def test_what_is_missing_is_named_before_anything_is_made(machine):
    cases = [
        (session(machine, "--app", "claude-code", "true", env={"ANTHROPIC_API_KEY": ""}), 125, "claude setup-token"),
        (session(machine, "no-such-agent"), 127, "no such command"),
        (session(machine, "true", cwd=machine.home), 125, "contains your home"),
        (session(machine, "--manifest", "missing.json", "true"), 125, "missing.json"),
        (session(machine), 2, "usage"),
    ]
    for ran, status, words in cases:
        assert ran.returncode == status and words in ran.stderr, ran.stderr
    assert not list(machine.home.iterdir())
    digest = offered_hash(session(machine, "true"))
    assert "allow --auth bearer" in session(machine, "true", env={"ANTHROPIC_AUTH_TOKEN": "token"}).stderr
    given = ["--secret", "model-key=env:MINE", "--expect-hash", digest]
    assert session(machine, *given, "true", env={"MINE": machine.model_key}).returncode == 0


@pytest.mark.once
@pytest.mark.parametrize("variable", ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"])
def test_claude_code_with_a_key_or_a_subscription(machine, variable):
    subscribes = variable == "CLAUDE_CODE_OAUTH_TOKEN"
    key = fake_secret("sk-ant-" + "oat01-", 93) + "AA" if subscribes else machine.model_key
    claude = ["claude", "--allowedTools", "Bash", "-p", "Go."]
    with Provider([tool("Bash", command="echo it\\'s done >note"), "Finished."], key=key) as provider:
        env = {variable: key, "ANTHROPIC_BASE_URL": provider.url, "PATH": PATH}
        ran = session(machine, "--expect-hash", offered_hash(session(machine, *claude, env=env)), *claude, env=env)
    assert (ran.stdout.strip(), provider.rejections) == ("Finished.", []), ran.stderr
    assert provider.requests[-1].headers["authorization"] == (f"Bearer {key}" if subscribes else None)
    assert (machine.workspace / "note").read_text() == "it's done\n"
    logged = map(json.loads, machine.cli("audit", "show", "--json", "--role", "bash").stdout.splitlines())
    assert "echo it\\'s done >note" in [line.get("command") for line in logged]
    assert machine.cli("audit", "verify").returncode == 0


@pytest.mark.once
def test_a_manifest_signed_by_the_root_key_starts_without_asking(machine):
    path, _ = machine.save(machine.manifest())
    root = sign(machine, path)
    assert session(machine, "--manifest", path, "echo", "ran").returncode == 125
    assert session(machine, "--manifest", path, "--root-key", root, "echo", "ran").stdout == "ran\n"
    path.with_name(path.name + ".sig").unlink()
    refused = session(machine, "--manifest", path, "--root-key", root, "echo", "ran")
    assert (refused.returncode, refused.stdout) == (125, "")


def test_the_first_screen_is_short_and_the_detail_is_a_key_away(machine):
    """With no key for a model, which a shell does not need."""
    screen = Screen(machine, {"PATH": f"{BUILD}:/usr/bin:/bin"})
    flags = "--preset npm,pypi,github,huggingface --read ~ --host-port 5432 --env DATABASE_URL"
    screen.enter(f"clear; sharness-session {flags} bash -c 'echo ran=$((6 * 7))'")
    screen.expect("[y/N]")
    first = screen.text().rstrip()
    assert sum(len(line) // 80 + 1 for line in first.splitlines()) <= 20, first
    assert all(words in first for words in ("ALL OF YOUR HOME", "your port 5432", "$DATABASE_URL", "pypi's downloads"))
    assert "pypi.org" not in first
    screen.enter("d")
    screen.expect("File: ")
    assert "pypi.org" in screen.tmux("capture-pane", "-p", "-S", "-200")
    screen.enter("y")
    screen.expect("ran=42")


@pytest.mark.once
def test_a_named_manifest_says_where_the_key_goes_if_the_base_url_is_another(machine):
    path = machine.folder / "named.json"
    path.write_text(machine.cli("manifest", "new", "--app", "claude-code", "--upstream", "https://a.test").stdout)
    for url, warns in (("https://b.test", True), ("https://a.test/v1", False), ("", False)):
        env = {"ANTHROPIC_API_KEY": machine.model_key, "ANTHROPIC_BASE_URL": url}
        refused = session(machine, "--manifest", path, "true", env=env)
        assert offered_hash(refused) and ("sends your key to https://a.test" in refused.stderr) == warns
