"""Installed copies: they work outside the checkout, and bring their man pages and completions."""

import os
import re
import shutil
import subprocess

import pytest
from harness import BUILD, SOURCE
from screen import Screen

PROGRAMS = {f"sharness.{name}" for name in "cli launcher bridge keeper kms net fs bash llm workspace".split()} | {
    f"sharness-{name}" for name in "ai bash session check-edges demo".split()
}
# `meson install` writes its log in the build folder.
pytestmark = [pytest.mark.once, pytest.mark.unsanitized(reason="a package is never made from a sanitizer build")]
# The checkout and the build folder are covered, so that an installed program cannot lean on them.
HIDE = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(
        ["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", folder / "root"], check=True
    )
    (program,) = folder.glob("root/**/bin/sharness-ai")
    return program.parents[1].rename(folder / "any prefix é")


def assert_demonstration_runs(machine, programs):
    apart = ["unshare", "--mount"] + (["--map-root-user"] if os.geteuid() else [])
    shown = machine.run([*apart, "sh", "-c", HIDE, "sh", BUILD, SOURCE, programs / "sharness-demo"])
    assert shown.returncode == 0 and "hello from sharness" in shown.stdout, shown.stdout + shown.stderr


def test_an_installed_copy_runs_the_demonstration(machine, prefix):
    assert {path.name for path in (prefix / "bin").iterdir()} == PROGRAMS
    assert_demonstration_runs(machine, prefix / "bin")


def test_the_package_runs_the_demonstration_and_names_what_it_needs(machine):
    built = machine.run([SOURCE / "packaging/build-deb", "--build", BUILD, machine.folder])
    assert built.returncode == 0, built.stderr
    package, root = built.stdout.strip(), machine.folder / "root"
    machine.run(["dpkg-deb", "--extract", package, root], check=True)
    assert {path.name for path in (root / "usr/bin").iterdir()} == PROGRAMS
    assert_demonstration_runs(machine, root / "usr/bin")
    for line in machine.run(["dpkg-deb", "--contents", package]).stdout.splitlines():
        assert re.match(r"[-d]rw[-x]r-[-x]r-[-x] root/root .* \./(usr/.*)?$|l", line)
    depends = machine.run(["dpkg-deb", "--field", package, "Depends"]).stdout
    assert all(name in depends for name in ("libssl3", "libsodium", "libcurl4", "libfuse3", "python3"))
    # Any later version of each will do. The scanner's library, whose databases suit one version, is not among them.
    assert not re.search(r"\((=|<)|vectorscan|hyperscan", depends)
    assert "scan (= " in machine.run(["dpkg-deb", "--field", package, "Static-Built-Using"]).stdout
    assert machine.run(["dpkg-checkbuilddeps", "-d", depends.strip(), "/dev/null"]).returncode == 0


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_fresh_clone_installs_to_its_own_prefix(machine):
    clone, prefix = machine.folder / "clone", machine.folder / "prefix"
    for argv in (
        ["git", "-c", "safe.directory=*", "clone", "-q", SOURCE, clone],
        ["meson", "setup", clone / "build", clone, "--prefix", prefix],
        ["meson", "install", "-C", clone / "build"],
    ):
        done = machine.run(argv, timeout=1500)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    shutil.rmtree(clone)
    assert_demonstration_runs(machine, prefix / "bin")


def options_in(text):
    return set(re.findall(r"--[a-z][a-z-]+", text)) - {"--help"}


def test_each_program_has_a_man_page_with_its_options(machine, prefix):
    variables = {"MANPATH": str(prefix / "share/man"), "MANWIDTH": "1000", "LANG": "C"}
    for name in PROGRAMS:
        page = machine.run(["man", "--warnings", name], variables)
        assert (page.returncode, page.stderr) == (0, "") and name in page.stdout
        if name not in ("sharness.launcher", "sharness.cli"):
            assert options_in(machine.run([prefix / "bin" / name, "--help"]).stdout) <= options_in(page.stdout), name
    page = machine.run(["man", "sharness-ai"], variables).stdout
    assert "deploy --manifest FILE --to systemd|compose|kubernetes" in page and "kms seal_to" in page


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab_completes_commands_options_choices_and_files(machine, prefix, shell):
    (machine.workspace / "rules.json").touch()
    setup = {
        "bash": f"source '{prefix}/share/bash-completion/completions/sharness-ai'",
        "zsh": f"fpath=('{prefix}/share/zsh/site-functions' $fpath); autoload compinit; compinit -u -D",
    }[shell]
    screen = Screen(machine, {"PATH": f"{prefix}/bin:/usr/bin:/bin"})
    if shell == "zsh":
        screen.enter("exec zsh -f -o emacs")
    screen.enter(f"{setup}; echo $((6 * 7))")
    screen.expect("\n42")
    for typed, completed in [
        ("sharness-ai depl\t--mani\trul\t--to kub\t", "sharness-ai deploy --manifest rules.json --to kubernetes"),
        ("sharness-ai manif\tne\t--app cla\t", "sharness-ai manifest new --app claude-code"),
        ("sharness-session --expe\t", "sharness-session --expect-hash"),
    ]:
        screen.tmux("send-keys", "-l", typed)
        screen.expect(completed, 20)
        screen.press("C-u")
