"""The installed library, as a program outside the project uses it."""

import os

import pytest
from harness import BUILD, SOURCE
from policies import EXAMPLES


@pytest.mark.once
@pytest.mark.unsanitized  # the outside program is built without ASan's runtime
@pytest.mark.skipif(not os.access(BUILD, os.W_OK), reason="meson install writes its log in the build folder")
def test_an_outside_program_builds_and_agrees_with_the_command_line(machine):
    root = machine.folder / "root"
    installed = machine.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root])
    assert installed.returncode == 0, installed.stdout
    (description,) = root.rglob("sharness-policy.pc")
    (library,) = root.rglob("libsharness-policy.so")
    env = {"PKG_CONFIG_LIBDIR": str(description.parent), "PKG_CONFIG_SYSROOT_DIR": str(root)}
    flags = machine.run(["pkg-config", "--cflags", "--libs", "sharness-policy"], env=env).stdout.split()
    source = SOURCE / "tests/support/outside_program.c"
    built = machine.run(["cc", "-std=c99", "-pedantic", "-Wall", "-Werror", source, "-o", "outside", *flags])
    assert built.returncode == 0, built.stderr

    def outside(*texts):
        return machine.run(["./outside", *texts], env={"LD_LIBRARY_PATH": str(library.parent)}).stdout.splitlines()

    layers = [EXAMPLES / "p1-agent-session.json", EXAMPLES / "p5-web-fetch.json"]
    first, both = (machine.cli("policy", "hash", *files).stdout.strip() for files in (layers[:1], layers))
    assert outside(*(layer.read_text() for layer in layers)) == [
        first,
        both,
        both,
        "p1-agent-session+p5-web-fetch",
        "write 1 0 0, read 1, exec 0",
        "ports 1 0 0, caps 256 16",
    ]
    assert len(outside("{}", "{}")) == 4

    exported = machine.run(["nm", "-D", "--defined-only", "-j", library]).stdout.split()
    assert exported and all(name.startswith("sharness_") for name in exported)
    for name in ("apparmor/sharness-ai", "skills/sharness-check/SKILL.md", "policies/p0-hello-world.json"):
        assert list(root.rglob(f"share/sharness-ai/{name}"))
