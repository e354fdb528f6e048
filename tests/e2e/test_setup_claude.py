"""The person's set-up of Claude Code, with the real one."""

import json
import shlex

import pytest
from harness import TOOLS, fake_secret, wait_until
from person import SEARCH, as_released, fill, remedy, report
from provider import Provider, tool
from screen import Screen

CLAUDE = TOOLS / "node_modules/.bin/claude"
HEADLESS = [CLAUDE, "--dangerously-skip-permissions", "-p"]
GUARD = '#!/bin/sh\n. "$(dirname "$0")/words.sh"\nif grep -q "$word"; then echo stopped by the guard >&2; exit 2; fi\n'
SERVER = """#!/usr/bin/python3
import json, os, sys
for line in sys.stdin:
    call = json.loads(line)
    text = f"{sys.argv[1]} in {os.environ.get('SHARNESS_AI_PROFILE')}, {os.environ.get('REGION')}"
    result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
              "serverInfo": {"name": "a", "version": "1"},
              "tools": [{"name": "where", "inputSchema": {"type": "object"}}],
              "content": [{"type": "text", "text": text}]}
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)
"""


def hooks(**commands):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": line}]}] for event, line in commands.items()}}


def skill(name, description):
    return f"---\nname: {name}\ndescription: {description}\n---\nDo it.\n"


def manifest_for(machine, provider, *flags):
    manifest = machine.manifest(*flags, app="claude-code")
    manifest["components"]["llm"]["upstream"] = provider.url
    return manifest


def outside(machine, provider, *arguments):
    env = {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": machine.model_key}
    done = machine.run([CLAUDE, *arguments], env=env | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"})
    assert done.returncode == 0, done.stdout + done.stderr


def test_hooks_skills_imports_plugins_servers_and_conversations(machine):
    home, secret = machine.home, fake_secret("", 10, "bcdfghjklm")
    work = machine.workspace = home / "src/project"
    market = {"name": "market", "owner": {"name": "Ada"}, "plugins": [{"name": "mine", "source": "./mine"}]}
    fill(
        home / "market",
        {".claude-plugin/marketplace.json": market, "mine/.claude-plugin/plugin.json": {"name": "mine"}},
    )
    fill(
        home / "market/mine",
        {"skills/fish/SKILL.md": skill("fish", "Mends the nets"), "mark": "#!/bin/sh\ntouch plugin-ran"},
    )
    plugins = hooks(Stop="${CLAUDE_PLUGIN_ROOT}/mark", PreToolUse="python3")
    plugins["hooks"]["PreToolUse"][0]["hooks"][0]["args"] = ["${CLAUDE_PLUGIN_ROOT}/mark.py"]
    fill(home / "market/mine", {"hooks/hooks.json": plugins, "mark.py": "open('twin-ran', 'w')"})
    fill(work, {"server": SERVER, ".mcp.json": {"mcpServers": {"team": {"command": "./server", "args": ["team's"]}}}})
    script = [
        "Noted.",
        tool("Bash", command="touch forbidden"),
        tool("Bash", command="~/.claude/skills/linked/run; echo $FROM_HOOK $FROM_SETTINGS"),
        tool("mcp__own__where"),
        tool("mcp__team__where"),
        tool("Bash", command=f"echo {secret[:5]}''{secret[5:]} | ({SEARCH}) >found"),
        "Finished.",
    ]
    with Provider(script[:1], key=machine.model_key) as provider:
        outside(machine, provider, "plugin", "marketplace", "add", home / "market")
        outside(machine, provider, "plugin", "install", "mine@market")
        outside(machine, provider, "-p", "Remember the albatross.")
        (work / "plugin-ran").unlink()
        settings = json.loads((home / ".claude/settings.json").read_text())
        settings |= {"env": {"FROM_SETTINGS": "set", "SERVICE_TOKEN": secret}, "enableAllProjectMcpServers": True}
        settings |= hooks(
            PreToolUse="~/scripts/guard.sh",
            SessionStart='echo export FROM_HOOK=hooked >>"$CLAUDE_ENV_FILE"',
            Stop="python3 $HOME/.claude/hooks/stop.py",
        )
        state = json.loads((home / ".claude.json").read_text()) | {"primaryApiKey": secret}
        state["mcpServers"] = {
            "own": {
                "command": f"{home}/mcp/server",
                "args": ["own", "--token", secret],
                "env": {"REGION": "north", "API_KEY": secret},
            },
            "far": {"type": "http", "url": "https://mcp.test/", "headers": {"Authorization": f"Bearer {secret}"}},
        }
        stop = "import json, sys; open('transcript', 'w').write(open(json.load(sys.stdin)['transcript_path']).read())"
        fill(
            home,
            {
                ".claude/settings.json": settings,
                ".claude.json": state,
                ".claude/hooks/stop.py": stop,
                "mcp/server": SERVER,
            },
        )
        fill(home, {"scripts/guard.sh": GUARD, "scripts/words.sh": "word=forbidden", "scripts/other.sh": secret})
        fill(
            home,
            {".claude/CLAUDE.md": "See @~/notes/style.md and @~/notes/list.csv\n", "src/CLAUDE.md": "Mind the tide."},
        )
        fill(home, {"notes/style.md": "@more.md", "notes/more.md": "Mention the lighthouse.", "notes/list.csv": secret})
        fill(
            home,
            {
                ".claude/skills/linked": "->../../kept/linked",
                "kept/linked/SKILL.md": skill("linked", "Sweeps the harbour"),
            },
        )
        fill(
            home,
            {
                "kept/linked/run": "#!/bin/sh\necho swept",
                "kept/linked/.env": secret,
                "kept/linked/a/b.md": f"->{home}/diary.md",
            },
        )
        fill(
            home,
            {"diary.md": secret, ".claude/projects/-other/a.jsonl": secret, ".claude/.credentials.json": {"a": secret}},
        )
        fill(work, {"CLAUDE.md": "@~/diary.md"})
        provider.script = script
        provider.requests.clear()
        done = machine.launch(manifest_for(machine, provider), *HEADLESS, "--continue", "Go on.")
    assert done.stdout.strip() == "Finished.", done.stderr
    blocked, ran, own, team, _ = provider.tool_results
    assert "stopped by the guard" in blocked and not (work / "forbidden").exists()
    assert (ran, own, team) == ("swept\nhooked set", "own in develop, north", "team's in develop, None")
    for text in ("albatross", "lighthouse", "Mind the tide", "Sweeps the harbour", "Mends the nets"):
        assert provider.saw(text), text
    assert (work / "plugin-ran").exists() and "albatross" in (work / "transcript").read_text()
    assert (work / "twin-ran").exists()
    assert (work / "found").read_text() == "" and not provider.saw(secret)
    assert not [path for path in machine.state.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]
    for named in (
        "SERVICE_TOKEN",
        "API_KEY",
        "an argument of own",
        "--host mcp.test",
        "list.csv",
        "diary.md",
        ".env in",
    ):
        assert named in done.stderr
    assert "Finished" not in "".join(path.read_text() for path in home.glob(".claude/projects/*/*.jsonl"))
    assert script[2]["input"]["command"] in [line.get("command") for line in machine.audit()]


@pytest.mark.once
def test_a_hook_that_would_not_run_stops_the_launch(machine):
    manifest = machine.manifest(app="claude-code")
    fill(machine.home, {".claude/hooks/guard.sh": "#!/bin/sh", "team/guard": "#!/bin/sh", ".ssh/guard": "#!/bin/sh"})

    def launch(manifest, file, settings, *flags):
        fill(machine.folder, {file: settings})
        done = machine.launch(manifest, "true", flags=flags)
        (machine.folder / file).unlink()
        return done

    own, teams = "home/.claude/settings.json", "project/.claude/settings.json"
    harmless = hooks(PreToolUse="[ -x ~/none ] && ~/none; ~/.claude/hooks/guard.sh >>~/log", Notification="~/none")
    assert launch(manifest, own, harmless).returncode == 0
    for line in ("awk '/rm -rf/ {exit 2}'", "~/none 2>/dev/null || true", "case $1 in /prod/a|/prod/b) exit 2;; esac"):
        assert launch(manifest, own, hooks(PreToolUse=line)).returncode == 0, line
    assert launch(manifest, teams, hooks(PostToolUse="/opt/none/prettier")).returncode == 0
    in_front = "---\nhooks:\n  PreToolUse:\n    - hooks:\n      - command: ~/team/guard\n---\n"
    assert launch(manifest, "project/.claude/agents/a.md", in_front).returncode == 125
    assert (
        machine.launch(manifest, "true", "--settings", json.dumps(hooks(PreToolUse="~/team/guard"))).returncode == 125
    )
    served = {"hooks": {"PreToolUse": [{"hooks": [{"type": "http", "url": "http://localhost:9911/check"}]}]}}
    for settings in (hooks(PreToolUse="bash ~/none.sh"), hooks(UserPromptSubmit='"$HOME"/.ssh/guard'), served):
        done = launch(manifest, own, settings)
        assert done.returncode == 125 and "nothing was started" in done.stderr, done.stderr
    for done in (launch(as_released(manifest), own, harmless), launch(manifest, own, served, "--best-effort")):
        assert done.returncode == 0 and "WARNING: a guard may be off: the PreToolUse hook" in done.stderr
    fill(machine.folder, {teams: hooks(PreToolUse="~/team/guard")})
    command = machine.launch_command(manifest, ["true"])
    refused = machine.run(command)
    assert refused.returncode == 125 and report(machine, manifest)["unguarded"]
    command[5] = machine.cli(*shlex.split(remedy(refused.stderr, "runs ~/team/guard"))[1:]).stdout.strip()
    assert machine.run(command).returncode == 0


@pytest.mark.once
def test_each_form_of_guard_blocks(machine):
    """Each guard blocks a command that has its own word. The last lacks a file that no search could foresee."""
    home, work = machine.home, machine.workspace
    python = "import sys\nfrom rules.words import WORD\nsys.exit(2 * (WORD in sys.stdin.read()))"
    shell = "#!/bin/sh\n! grep -q {} || exit 2\n".format
    fill(home, {"py/guard.py": python, "py/rules/__init__.py": "", "py/rules/words.py": "WORD = 'own-args'"})
    fill(
        home,
        {
            "bin/all": '#!/bin/sh\nfor f in "$(dirname "$0")"/../checks/*; do "$f" || exit 2; done',
            "checks/a": shell("looped"),
        },
    )
    fill(home, {"bin/late": "#!/bin/sh\ngrep -q unforeseen || exit 0\nset -e; cat ~/$(echo list); exit 2", "list": ""})
    fill(work, {".claude/hooks/guard": shell("team-args")})
    own = [
        {"command": "python3", "args": [f"{home}/py/guard.py"]},
        {"command": "~/bin/all"},
        {"command": "~/bin/late"},
        {"command": "false"},
    ]
    teams = [{"command": "${CLAUDE_PROJECT_DIR}/.claude/hooks/guard", "args": []}]
    for folder, listed in ((home, own), (work, teams)):
        group = {"matcher": "Bash", "hooks": [hook | {"type": "command"} for hook in listed]}
        fill(folder, {".claude/settings.json": {"hooks": {"PreToolUse": [group]}}})
    words = ["own-args", "team-args", "looped", "unforeseen", "allowed"]
    with Provider([*(tool("Bash", command=f"touch {word}") for word in words), "Done."]) as provider:
        done = machine.launch(manifest_for(machine, provider), *HEADLESS, "Go.", flags=["--summary"])
    assert [word for word in words if (work / word).exists()] == ["allowed"], done.stderr
    assert "and so blocked: ~/bin/late" in done.stderr and "blocked nothing: false" in done.stderr


@pytest.mark.once
def test_nothing_that_others_wrote_brings_a_file_in(machine):
    home, secret = machine.home, fake_secret("", 10, "bcdfghjklm")
    machine.workspace = home / "clone/packages/a"
    fill(home, {name: secret for name in ("diary.md", "notes/a.md", "dotfiles/zsh/private", ".claude/api_key")})
    fill(
        home / "clone",
        {".git/HEAD": "", "packages/a/a": "", "packages/CLAUDE.md": "@~/diary.md @../shared.md", "shared.md": "wanted"},
    )
    fill(home, {"clone/.claude/skills/x": "->../../../notes", ".claude/skills/cloned/notes": "->../../../notes"})
    fill(home, {".claude/skills/linked": "->../../theirs", "theirs/notes": "->../notes", "dotfiles/package.json": "{}"})
    script = "// ~/.claude/api_key ~/keys.sh"
    fill(home, {"dotfiles/line.js": script, "keys.sh": f"export DEPLOY_TOKEN={secret}\n"})
    fill(home, {".claude/settings.json": {"statusLine": {"type": "command", "command": "node ~/dotfiles/line.js"}}})
    manifest = machine.manifest(app="claude-code")
    manifest["app"]["policy"]["files"]["exec"] = ["/usr", "/lib", "/lib64"]
    in_app = "import pathlib; print({p.read_bytes() for p in pathlib.Path.home().rglob('*') if p.is_file()})"
    done = machine.launch(manifest, "python3", "-c", in_app)
    assert "wanted" in done.stdout and script in done.stdout and secret not in done.stdout
    assert "a credential in ~/keys.sh" in done.stderr


@pytest.mark.once
def test_the_apps_own_files_keep_their_content(machine):
    manifest, home = machine.manifest(app="claude-code"), machine.state / "homes/app"
    fill(machine.home, {".claude/settings.json": hooks(Stop="true") | {"permissions": {"allow": ["Read", "Edit"]}}})
    assert machine.launch(manifest, "true").returncode == 0
    settings = json.loads((home / ".claude/settings.json").read_text())
    settings["permissions"]["allow"].append("Bash(make *)")
    state = {"history": ["cut \ud83d", "whole \U0001f600", "\\ud83d"], "cost": 0.1}
    fill(home, {".claude/settings.json": settings | {"model": "own", "disableAllHooks": True}, ".claude.json": state})
    fill(machine.home, {".claude/settings.json": {"permissions": {"allow": ["Read"]}}})
    assert "an earlier session changed" in machine.launch(manifest, "true").stderr
    merged = json.loads((home / ".claude.json").read_text())
    assert merged["hasCompletedOnboarding"] and merged | state == merged
    settings = json.loads((home / ".claude/settings.json").read_text())
    assert (settings["model"], sorted(settings["permissions"]["allow"])) == ("own", ["Bash(make *)", "Read"])
    assert not {"hooks", "disableAllHooks"} & set(settings)
    (home / ".claude/settings.json").unlink()
    fill(home, {".claude.json": '{"cut": ', ".claude/settings.json/in-the-way": ""})
    assert "is not JSON" in machine.launch(manifest, "true").stderr
    assert (home / ".claude.json.damaged").read_text() == '{"cut": '


@pytest.mark.parametrize("mount", ["fuse", "bind"])
@pytest.mark.once
def test_status_line_editor_and_dont_ask_again(machine, mount):
    line = {"statusLine": {"type": "command", "command": "~/.claude/line.sh"}}
    fill(machine.home, {".claude/settings.json": line, ".claude/line.sh": "#!/bin/sh\necho fair winds"})
    fill(machine.home, {"edit": '#!/bin/sh\necho "Typed $1 the editor" >"$2"'})
    machine.env["EDITOR"] = f"{machine.home}/edit in"
    with Provider([tool("Bash", command="make --version"), "The end."], key=machine.model_key) as provider:
        manifest = manifest_for(machine, provider, "--mount", mount)
        screen = Screen(machine)
        screen.run(machine.launch_command(manifest, [CLAUDE, "--permission-mode", "default"]))
        screen.expect("fair winds")
        screen.press("C-g")
        screen.expect("Typed in the editor")
        screen.press("Enter")
        screen.expect("ask again")
        own = machine.state / "homes/app/.claude/settings.json"
        wait_until(lambda: screen.press("2") or "ask again" not in screen.text())
        screen.expect("The end.")
        wait_until(lambda: "Bash(make *)" in own.read_text())
        assert "Couldn't save" not in screen.text() and not (machine.workspace / ".claude/settings.local.json").exists()
    with Provider([tool("Bash", command="make --version"), tool("Bash", command="cc -o a b"), "Again."]) as provider:
        manifest["components"]["llm"]["upstream"] = provider.url
        machine.launch(manifest, CLAUDE, "--permission-mode", "default", "-p", "Once more.")
    assert "GNU Make" in provider.tool_results[0] and "approval" in provider.tool_results[1]
