"""The manual against the programs: its commands run, its flags exist, and its links lead somewhere."""

import re
import subprocess

import pytest
from harness import BUILD, SOURCE, TOOLS

pytestmark = pytest.mark.once
PAGES = [SOURCE / "README.md", SOURCE / "SECURITY.md", *sorted((SOURCE / "docs").glob("*.md"))]


def blocks(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", (SOURCE / f"docs/{page}.md").read_text(), re.S | re.M))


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
        assert ran.returncode == int((re.search(r"exits (\d+)$", line) or "00")[1]), (line, ran.stderr)


@pytest.mark.parametrize("page", ["filter", "policy"])
def test_a_console_example_prints_what_it_shows(machine, page):
    (machine.workspace / "manifests").symlink_to(SOURCE / "manifests")
    command, *shown = blocks(page, "console").splitlines()
    ran = shell(machine, command.removeprefix("$ "))
    keyed = re.compile(r":[0-9a-f]{8}\]")
    assert keyed.sub("", "\n".join(shown)) in keyed.sub("", ran.stdout + ran.stderr)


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
