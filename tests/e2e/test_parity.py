"""A day's work on a real project gives the same result in a session as outside one.

The home has settings that name a local registry, a git config with a global ignore file and hook, and a warm cache.
The three runs must agree on each step's status, standard output and downloads, on the workspace's files, and on the
commit. The install must download no package, and the home must be unchanged afterwards. As a control, an install
without the cache must download. rustup, mise, uv and Playwright run their own installers against the mirror, which
serves Debian's Rust and Chromium, conda-forge's Python and the tests' Node.js.
"""

import tempfile

import parity_projects as projects
import pytest
from parity import Person, remove

pytestmark = pytest.mark.ordinary_user

QUICK = [
    projects.npm,
    projects.pnpm_installed_outside,
    projects.pip,
    projects.rustup,
    projects.rustup_outside_the_home,
    projects.go,
    projects.c,
]
SLOW = [
    projects.pnpm,
    projects.yarn,
    projects.yarn_4,
    projects.mise,
    projects.mise_without_shims,
    projects.playwright,
    projects.uv,
    projects.conda,
    projects.cargo,
    projects.go_in_the_home,
    projects.maven,
    projects.gradle,
]


@pytest.fixture
def person():
    # Not in /tmp, where a command may write and run whatever it likes.
    folder = tempfile.mkdtemp(prefix="parity-", dir="/var/tmp")
    try:
        with Person(folder) as fresh:
            yield fresh
    finally:
        remove(folder)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("set_up", [*QUICK, *(pytest.param(each, marks=pytest.mark.slow) for each in SLOW)])
def test_a_project_is_the_same_inside_and_outside(person, set_up):
    project = set_up(person)
    person.did("git init -q && git add -A && git record First")

    inside = {}
    home = person.home_files()
    for mount in ("fuse", "bind"):
        with person.workspace_put_back():
            with person.session(mount) as app:
                steps = person.work(app.sh, project)
            inside[mount] = steps, person.work_left(project)
        assert person.home_files() == home, mount

    if project.caches:
        with person.workspace_put_back(), person.without(project.caches), person.session("fuse") as app:
            cold = person.step(app.sh, project.steps["install"])

    # Last, since it alone changes the home.
    outside = person.work(person.outside, project)
    for name, step in outside.items():
        assert step.status == 0, f"{name}, outside: {step.output}{step.errors}"
    assert project.says in outside["test"].output
    assert "Robin Doe <robin@corp.test> Do the work\n\nChecked: yes" in outside["commit"].output
    assert "install" not in outside or not outside["install"].downloads
    assert "add" not in outside or outside["add"].downloads

    left = person.work_left(project)
    for mount, (steps, files) in inside.items():
        for name, step in steps.items():
            assert step == outside[name], f"{name}, with {mount}: {step.output}{step.errors}"
        assert files == left, mount
    assert not project.caches or (cold.status == 0 and cold.downloads), cold.errors
