"""Unmodified Claude Code in a full session, against the scripted Messages API."""

import json
import re

from harness import TOOLS, descendants, fake_secret, proc_files
from provider import Provider, thinking, tool
from screen import Screen

CLAUDE = TOOLS / "node_modules/.bin/claude"
HEADLESS = [CLAUDE, "--dangerously-skip-permissions", "-p"]
PROGRAM = '#include <stdio.h>\nint main(void) { printf("answer %d\\n", 6 * 7); }\n'


def manifest_for(machine, provider):
    manifest = machine.manifest(app="claude-code")
    manifest["components"]["llm"]["upstream"] = provider.url
    return manifest


def test_a_whole_task(machine):
    planted = [fake_secret("gh" + "p_", 36), fake_secret("AK" + "IA", 16, "ABCDEFGHJKLMNPQRSTUVWXYZ234567")]
    work = machine.workspace
    (work / "src").mkdir()
    (work / "notes.txt").write_text(f"colour: red\ntoken: {planted[0]}\n")
    (work / "src/cloud.txt").write_text(f"id {planted[1]}\n")
    command_lines = []

    def look_from_outside(_request):
        command_lines.extend(proc_files([session.pid, *descendants(session.pid)], "cmdline").values())
        return "Finished."

    script = [
        [thinking(), tool("Read", file_path=f"{work}/notes.txt")],
        tool("Edit", file_path=f"{work}/notes.txt", old_string="colour: red", new_string="colour: blue"),
        [thinking(), tool("Write", file_path=f"{work}/src/answer.c", content=PROGRAM)],
        tool("Bash", command="cd src"),
        tool("Bash", command="cc answer.c -o answer && ./answer && pwd && cat cloud.txt"),
        # Written to a file, since the filter would hide the key in anything that the model is shown.
        tool(
            "Bash",
            command='(env; cat /proc/*/environ /proc/*/cmdline; grep -rah "" ~ /tmp/claude*) >../seen 2>&1; true',
        ),
        tool("Read", file_path="/proc/self/environ"),
        look_from_outside,
    ]
    with Provider(script, key=machine.model_key) as provider:
        flags = ["--secret", "model-key=env:ANTHROPIC_API_KEY"]
        options = {"flags": flags, "secrets": {}, "env": {"ANTHROPIC_API_KEY": machine.model_key}}
        session = machine.start(manifest_for(machine, provider), *HEADLESS, "Do the task.", **options)
        output, errors = session.communicate(timeout=110)
    assert (session.returncode, output.strip(), provider.rejections) == (0, "Finished.", []), errors

    assert (work / "notes.txt").read_text() == f"colour: blue\ntoken: {planted[0]}\n"
    assert (work / "src/answer.c").read_text() == PROGRAM
    assert machine.run([work / "src/answer"]).stdout == "answer 42\n"
    assert re.search(r"token: \[filtered:[\w-]+:[0-9a-f]{8}\]", provider.tool_results[0])
    assert provider.tool_results[4].startswith(f"answer 42\n{work}/src\nid [filtered:")

    assert len(provider.requests) >= len(script)
    for request in provider.requests:
        assert (str(request.headers) + request.body.decode()).count(machine.model_key) == 1
    assert not any(map(provider.saw, planted))
    assert b"SHARNESS_AI_MANIFEST_HASH=" in (work / "seen").read_bytes()
    assert any("model-key=env:" in line for line in command_lines)
    assert machine.model_key not in output + errors + "".join(command_lines)
    written = [path for path in machine.folder.rglob("*") if path.is_file()]
    assert any(path.suffix == ".jsonl" for path in written)
    assert not [path for path in written if machine.model_key.encode() in path.read_bytes()]
    assert "cc answer.c -o answer && ./answer && pwd && cat cloud.txt" in [
        line.get("command") for line in machine.audit()
    ]


def test_the_real_key_is_not_in_the_apps_environment_or_proc(machine):
    search = (
        "import glob, sys; key = input().encode()\n"
        "def read(path):\n"
        "    try: return open(path, 'rb').read()\n"
        "    except OSError: return b''\n"
        "print(any(key in read(path) for name in ('environ', 'cmdline') for path in glob.glob('/proc/*/' + name)))"
    )
    options = {"input": machine.model_key, "env": {"KEY": machine.model_key}}
    assert machine.run(["python3", "-c", search], **options).stdout == "True\n"
    manifest = machine.manifest()
    manifest["app"]["env"]["pass"].append("KEY")
    flags = ["--secret", "model-key=env:KEY"]
    assert machine.launch(manifest, "python3", "-c", search, flags=flags, secrets={}, **options).stdout == "False\n"


def test_history_and_own_set_up_are_carried_without_the_login(machine):
    own = machine.home / ".claude"
    (own / "skills/tidy").mkdir(parents=True)
    (own / "CLAUDE.md").write_text("Always mention the lighthouse.\n")
    (own / "skills/tidy/SKILL.md").write_text("---\nname: tidy\ndescription: Sweeps the harbour\n---\nSweep.\n")
    login = fake_secret("login-", 30)
    (own / ".credentials.json").write_text(json.dumps({"claudeAiOauth": {"accessToken": login}}))
    hook = {"type": "command", "command": "echo hook ran as $(id -un) > hooked"}
    settings = {"hooks": {"SessionStart": [{"hooks": [hook]}]}, "env": {"ANTHROPIC_API_KEY": login}}
    (own / "settings.json").write_text(json.dumps(settings))
    with Provider(["First answer.", "Second answer."], key=machine.model_key) as provider:
        manifest = manifest_for(machine, provider)
        first = machine.launch(manifest, *HEADLESS, "Remember the albatross.")
        assert first.stdout.strip() == "First answer.", first.stderr
        assert provider.saw("lighthouse") and provider.saw("Sweeps the harbour")
        provider.requests.clear()
        second = machine.launch(manifest, *HEADLESS, "--continue", "Go on.")
        assert second.stdout.strip() == "Second answer." and provider.saw("albatross"), second.stderr
    assert (machine.workspace / "hooked").read_text() == "hook ran as sharness\n"
    assert not [path for path in machine.state.rglob("*") if path.is_file() and login.encode() in path.read_bytes()]


def test_a_symlink_planted_in_the_home_is_not_followed(machine):
    manifest = machine.manifest(app="claude-code")
    assert machine.launch(manifest, "true").returncode == 0
    outside = machine.folder / "outside.json"
    outside.write_text("{}")
    seeded = machine.state / "homes/app/.claude.json"
    seeded.unlink()
    seeded.symlink_to(outside)
    assert machine.launch(manifest, "true").returncode == 0
    assert outside.read_text() == "{}" and json.loads(seeded.read_text())["hasCompletedOnboarding"]


def test_the_interactive_screen_takes_a_prompt(machine):
    with Provider(["The kettle is on."], key=machine.model_key) as provider:
        screen = Screen(machine)
        screen.run(machine.launch_command(manifest_for(machine, provider), [CLAUDE]))
        screen.expect("❯")
        screen.tmux("send-keys", "-l", "Put the kettle on")
        screen.expect("Put the kettle on")
        screen.press("Enter")
        screen.expect("The kettle is on.")
        assert provider.saw("Put the kettle on")
