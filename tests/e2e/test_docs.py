"""The manual against the programs: its commands run, its flags exist, and its links lead somewhere."""

import base64
import re
import subprocess

import pytest
from files_rig import git, make_repository
from harness import BUILD, SOURCE, TOOLS, low_port, wait_until
from net_hosts import git_host
from net_rig import github_token, through_proxy
from origin import Origin, make_certificates
from person import fill
from provider import Provider, tool
from screen import Screen

pytestmark = pytest.mark.once
PAGES = [SOURCE / "README.md", SOURCE / "SECURITY.md", *sorted((SOURCE / "docs").glob("*.md"))]


def blocks(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", (SOURCE / f"docs/{page}.md").read_text(), re.S | re.M))


def expected_status(line):
    return int((re.search(r"exits (\d+)$", line) or "00")[1])


def shell(machine, line, **options):
    path = f"{BUILD}:{TOOLS}/bin:{TOOLS}/node_modules/.bin:/usr/bin:/bin"
    return machine.run(["bash", "-c", line], env={"PATH": path, "ANTHROPIC_API_KEY": machine.model_key}, **options)


@pytest.mark.parametrize("page", ["laptop", "manifest", "audit"])
def test_the_commands_run(machine, page):
    """Runs each `sh` block, after one trusted session. A line that ends in "# exits N" must do so."""
    started = shell(machine, "sharness-session true; sharness-ai manifest trust && sharness-session sh -c true")
    assert started.returncode == 0, started.stderr
    (machine.home / "datasets").mkdir()
    lines = blocks(page, "sh").replace("\\\n", "").splitlines()
    assert len(lines) > 3
    for line in lines:
        ran = shell(machine, line)
        assert ran.returncode == expected_status(line), (line, ran.stderr)


@pytest.mark.parametrize("page", ["filter", "policy"])
def test_a_console_example_prints_what_it_shows(machine, page):
    (machine.workspace / "manifests").symlink_to(SOURCE / "manifests")
    command, *shown = blocks(page, "console").splitlines()
    ran = shell(machine, command.removeprefix("$ "))
    keyed = re.compile(r":[0-9a-f]{8}\]")
    assert keyed.sub("", "\n".join(shown)) in keyed.sub("", ran.stdout + ran.stderr)


def test_the_readme_shows_what_the_demonstration_prints(machine):
    ran = machine.run([BUILD / "sharness-demo"])
    assert ran.returncode == 0, ran.stdout + ran.stderr
    shown = re.search(r"^\$ sharness-demo\n(.*?)^```", (SOURCE / "README.md").read_text(), re.S | re.M)[1]
    ids = re.compile(r"(?<=sha256:)\w{64}|(?<=:)\w{8}(?=\])|(?<=\.test:)\d+")
    assert ids.sub("", shown) == ids.sub("", ran.stdout.partition("\nFor a real agent")[0])


class Reader:
    """Types the guide's commands in order, to the real Claude Code. The model and the hosts are scripted."""

    def __init__(self, machine):
        self.machine, self.port, self.token = machine, low_port(), github_token()
        hosts = ("registry.npmjs.org", "github.com", "docs.example.org")
        make_certificates(machine.folder / "origin", hosts)
        self.registry, self.forge, self.docs = (machine.enter_context(Origin(machine.folder, host)) for host in hosts)
        self.model = machine.enter_context(Provider(key=machine.model_key))
        commands = blocks("guide", "sh").replace("3000", str(self.port))
        self.lines = commands.replace("https://api.anthropic.com", self.model.url).splitlines()
        self.env = through_proxy(machine, self.registry, self.forge, self.docs) | {
            "PATH": f"{BUILD}:{machine.home}/bin:{TOOLS}/bin:{TOOLS}/node_modules/.bin:/usr/bin:/bin",
            "ANTHROPIC_API_KEY": machine.model_key,
            "ANTHROPIC_BASE_URL": self.model.url,
            "FORGE_LOGIN": self.token,
        }
        settings = {"permissions": {"allow": ["Bash"], "defaultMode": "default"}}
        fill(machine.home, {"bin/gh": "#!/bin/sh\necho $FORGE_LOGIN\n", ".claude/settings.json": settings})
        self.screen = Screen(machine, self.env)

    def run(self, words):
        """The next command, in another terminal. It must have these words."""
        line = self.lines.pop(0)
        ran = self.machine.run(["bash", "-c", line], env=self.env)
        assert words in line and ran.returncode == expected_status(line), (line, ran.stderr)
        return ran.stdout

    def start(self, words, asks_about=None):
        line = self.lines.pop(0)
        assert words in line
        self.model.script = []
        self.screen.enter(f"clear; {line}")
        if asks_about:
            self.screen.expect("[y/N]")
            assert asks_about in self.screen.text()
            self.screen.enter("y")
        self.screen.expect("❯")

    def ask_for(self, command, answer=None):
        """Has the agent run a command, and returns what the model then sees. `answer` is a card's text and a key."""
        done = f"Finished {len(self.model.requests)}."
        self.model.script += [tool("Bash", command=command), done]
        self.screen.say(f"Do task {len(self.model.requests)}")
        if answer:
            self.screen.expect("SHarness asks", within=self.screen.title)
            self.screen.press("C-]")
            self.screen.expect(f"[{answer[1]}]")
            assert squeezed(answer[0]) <= squeezed(self.screen.text()), self.screen.text()
            self.screen.press(answer[1])
        self.screen.expect(done)
        return self.last_result()

    def last_result(self):
        messages = (message for request in self.model.requests for message in request.json().get("messages", ()))
        parts = (part for message in messages for part in message["content"] if isinstance(part, dict))
        return str([part for part in parts if part["type"] == "tool_result"][-1]["content"])

    def leave(self):
        self.screen.say("/exit")
        self.screen.expect("audit     ")
        wait_until(lambda: self.screen.tmux("display", "-p", "#{pane_current_command}") == "bash\n")


def squeezed(text):
    return {" ".join(line.split()) for line in text.splitlines()}


def follow_the_first_session(reader, machine):
    reader.run("doctor")
    reader.start("sharness-session claude", asks_about="may reach")
    seen = reader.ask_for(
        "curl -s https://registry.npmjs.org/left-pad; cat .env ~/datasets/a; env", (blocks("guide", "text"), "a")
    )
    assert "hello from the origin" in seen and "HOME=" in seen and "No such file" in seen
    assert "not for the agent" not in seen and "a row of data" not in seen
    reader.run("why")
    reader.run("--now")
    assert "a row of data" in reader.ask_for("cat ~/datasets/a")

    server = f"python3 -m http.server {reader.port} >/dev/null 2>&1 &"
    assert machine.run(["bash", "-c", reader.lines[0]]).returncode == 7, "nothing listens there yet"
    reader.ask_for(server, ("", "s"))
    assert "README.md" in reader.run("curl")
    reader.leave()
    assert machine.cli("why", "--host", "registry.npmjs.org").returncode == 0


def follow_the_push(reader, machine):
    remote = machine.folder / "forge/me/app.git"
    git(machine, "init", "-q", "--bare", remote)
    git(machine, "remote", "add", "origin", "https://github.com/me/app.git")
    login = "Basic " + base64.b64encode(f"x-access-token:{reader.token}".encode()).decode()
    reader.forge.default = git_host(machine.folder / "forge", login)
    reader.start("--inject", asks_about="gh auth token")
    work = "echo new | tee README.md main.c; git commit -qam work; sh make-config; git push origin main; env"
    seen = reader.ask_for(work, ("secret | github.com", "y"))
    assert "HOME=" in seen
    reader.leave()
    assert git(machine, "log", "-1", "--format=%s", cwd=remote) == "work\n"
    assert reader.forge.requests[-1].headers["Authorization"] == login and not reader.model.saw(reader.token)
    assert machine.cli("why", "--host", "https://github.com/me/other.git/HEAD").returncode == 1


def follow_the_review(reader, machine):
    readme, source, held = (machine.workspace / name for name in ("README.md", "main.c", ".mcp.json"))
    shown = reader.run("changes")
    assert "-old\n+new" in shown and "work" in shown and "held: added .mcp.json" in shown
    reader.run("undo README.md")
    assert (readme.read_text(), source.read_text()) == ("old\n", "new\n")
    reader.run("undo")
    assert source.read_text() == "old\n" and git(machine, "log", "--format=%s") == "first\n" and not held.exists()
    reader.run("apply")
    assert held.read_text() == "{}\n"

    reader.start("--stage")
    reader.ask_for("echo staged >main.c")
    reader.leave()
    assert "+staged" in reader.run("changes") and source.read_text() == "old\n"
    reader.run("apply")
    assert source.read_text() == "staged\n"


def follow_the_recipe_and_ci(reader, machine):
    fill(machine.workspace, {".sharness.json": blocks("guide", "json").replace("3000", str(reader.port))})
    reader.start("sharness-session claude", asks_about="docs.example.org")
    assert "hello from the origin" in reader.ask_for("curl -s https://docs.example.org/")
    reader.leave()

    fetches = "curl -s https://registry.npmjs.org/left-pad >main.c; curl -s https://docs.example.org/"
    reader.model.script = [tool("Bash", command=fetches), "Fixed."]
    reader.run("manifest new")
    reader.run("manifest trust")
    assert reader.run("claude -p") == "Fixed.\n"
    assert "hello from the origin" in (machine.workspace / "main.c").read_text()
    assert "refused" in reader.last_result() and len(reader.docs.requests) == 1
    assert "finished" in reader.run("audit verify")
    reader.run("audit report")
    assert "docs.example.org" in (machine.folder / "report.html").read_text()


def test_a_reader_can_follow_the_guide(machine):
    files = {"README.md": "old\n", "main.c": "old\n", ".gitignore": ".env\n", "make-config": "echo {} >.mcp.json"}
    make_repository(machine, files)
    fill(machine.folder, {"project/.env": "NOTE=not for the agent\n", "home/datasets/a": "a row of data\n"})
    reader = Reader(machine)
    for follow in (follow_the_first_session, follow_the_push, follow_the_review, follow_the_recipe_and_ci):
        follow(reader, machine)
    assert not reader.lines and not reader.model.rejections and not reader.model.saw(machine.model_key)


def help_of(*words):
    return subprocess.run([BUILD / "sharness-ai", *words, "--help"], capture_output=True, text=True, check=True).stdout


def test_each_command_and_flag_exists():
    usages = {name: help_of(*name.split()) for name in re.findall(r"^  (\w+(?: \w+)?)  ", help_of(), re.M)}
    seen = set()
    for page in PAGES:
        for words in re.findall(r"(?:`|^|\$ )sharness-ai ([a-z][^`#\n|>]*)", page.read_text(), re.M):
            name = next((name for name in usages if re.match(rf"{name}\b", words)), None)
            assert name, (page.name, words)
            seen.add(name)
            flags = set(re.findall(r"--[a-z][\w-]*", words.partition(" -- ")[0])) - {"--help"}
            assert flags <= set(re.findall(r"--[a-z][\w-]*", usages[name])), (page.name, words)
    assert len(seen) > 20


def test_each_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text())]
    assert links
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), (page.name, link)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], (page.name, link)
