"""Real Claude Code under tmux, from an empty config folder to a push, in one terminal and one session."""

import base64
import re
import urllib.request

import pytest
from files_rig import git, make_repository
from harness import BUILD, TOOLS, low_port, wait_until
from net_hosts import git_host, publish_npm
from net_rig import github_token, through_proxy
from origin import Origin
from provider import Provider, tool
from screen import Screen

SERVER = "require('http').createServer((_, reply) => reply.end('a dev server')).listen(process.argv[1])"
# Claude Code turns on both protocols, so Ctrl-] comes in a form that depends on the terminal.
PLAIN, OTHER_KEYS, KITTY = ["C-]"], ["-l", "\x1b[27;5;93~"], ["-l", "\x1b[93;5u"]


def answer(screen, hotkey, text, key):
    screen.expect("SHarness asks", within=screen.title)
    screen.press(*hotkey)
    screen.expect(f"[{key}]")
    shown = screen.text()
    assert text in shown and "Claude Code" not in shown, shown
    screen.press(key)
    screen.expect("❯")
    return shown


@pytest.mark.timeout(240)
def test_an_install_a_dev_server_and_a_push(machine):
    registry, forge = (
        machine.enter_context(Origin(machine.folder, host)) for host in ("registry.npmjs.org", "origin.test")
    )
    env, token, port = through_proxy(machine, registry, forge), github_token(), low_port()
    publish_npm(registry, f"module.exports = () => {SERVER}")
    registry.routes["/-/npm/v1/security/advisories/bulk"] = "{}"
    remote = machine.folder / "forge/repo.git"
    machine.run(["git", "init", "-q", "--bare", "-b", "main", remote], check=True)
    forge.default = git_host(remote.parent, "Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode())
    make_repository(machine, {"package.json": "{}", ".gitignore": "node_modules\n"})
    git(machine, "remote", "add", "origin", "https://origin.test/repo.git")
    tools = machine.home / "bin"
    tools.mkdir()
    for name in ("node", "npm"):
        (tools / name).symlink_to(TOOLS / "bin" / name)
    (tools / "gh").write_text("#!/bin/sh\necho $FORGE_LOGIN\n")
    (tools / "gh").chmod(0o755)

    script = [
        tool("Bash", command="npm install @scope/greet"),
        tool("Bash", command=f"node -e 'require(\"@scope/greet\")()' {port} >/dev/null 2>&1 &"),
        "The server is up.",
        tool("Bash", command="git add -A && git commit -qm greet && git push origin HEAD:refs/heads/main"),
        "It is pushed.",
        "Welcome back.",
    ]
    provider = machine.enter_context(Provider(script, key=machine.model_key))
    path = f"{BUILD}:{tools}:{TOOLS}/node_modules/.bin:/usr/bin:/bin"
    env |= {"ANTHROPIC_API_KEY": machine.model_key, "ANTHROPIC_BASE_URL": provider.url, "FORGE_LOGIN": token}
    screen = Screen(machine, env | {"PATH": path})
    forge_rule = "--host origin.test --inject 'cmd:gh auth token' --approve"
    screen.enter(f"clear; sharness-session {forge_rule} claude --permission-mode default --allowedTools Bash")
    screen.expect("[y/N]")
    first = screen.text().rstrip()
    assert sum(len(line) // 80 + 1 for line in first.splitlines()) <= 20 and "gh auth token" in first, first
    screen.enter("y")
    screen.expect("❯")
    screen.say("Set it up")

    shown = answer(screen, PLAIN, "GET https://registry.npmjs.org/", "a")
    assert re.search(r"preset +\| npm", shown)
    answer(screen, OTHER_KEYS, f"port {port}", "s")
    assert urllib.request.urlopen(f"http://127.0.0.1:{port}", timeout=30).read() == b"a dev server"
    screen.expect("The server is up.")
    before = screen.settled()
    screen.press("C-]")
    screen.expect(f"port {port} is at http://127.0.0.1:{port}")
    screen.press("Escape")
    screen.expect_picture(before)

    screen.say("Push it")
    answer(screen, KITTY, "create refs/heads/main at", "y")
    screen.expect("It is pushed.")
    assert machine.run(["git", "-C", remote, "log", "-1", "--format=%s"]).stdout == "greet\n"
    assert provider.saw("You work in a SHarness sandbox") and not provider.saw(token) and not provider.rejections
    assert "SHarness asks" not in screen.title()

    screen.say("/exit")
    screen.expect("audit     ")
    summary = screen.text()
    assert re.search(r"commands  3, and \d+ for the agent's own housekeeping", summary), summary
    (state,) = (machine.home / ".local/state/sharness-ai").glob("project-*")
    wait_until(lambda: not list((state / "sessions").iterdir()))
    assert len(list(state.glob("audit/*.jsonl"))) == 1
    screen.enter("clear; " + re.search(r"resume    (sharness-session claude --resume \S+)", summary)[1])
    screen.expect("It is pushed.")
    assert machine.cli("why", "--host", "registry.npmjs.org").returncode == 0
