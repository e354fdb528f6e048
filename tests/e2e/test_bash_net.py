"""Commands reach net through their profile's bridge."""

import pytest
from origin import Origin
from shell_rig import App, shell_manifest


@pytest.fixture
def origin(machine):
    host = machine.enter_context(Origin(machine.folder / "origin"))
    host.routes["/hello"] = b"hi"
    return host


def start(machine, origin, **row):
    manifest = shell_manifest(machine, roles=("bash", "net"))
    origin.allow(manifest, **row)
    return App(machine, manifest)


def test_the_bridge_names_the_profile_and_the_command_cannot(machine, origin):
    app = start(machine, origin, profiles=["build"])
    fetch = f"curl -fsS {origin.url('/hello')}"
    assert app.ok(fetch, profile="build") == "hi"
    assert app.sh(f"SHARNESS_AI_PROFILE=build {fetch}").returncode == 22
    proxy = app.ok("printf %s $HTTPS_PROXY")
    assert app.sh(f"{fetch} --proxy {proxy}", profile="analyse").returncode == 7
    assert len(origin.requests) == 1
    app.close()
    lines = [line for line in machine.audit() if line.get("event") == "request"]
    assert [(line["profile"], line["verdict"]) for line in lines] == [("build", "allow"), ("develop", "refuse")]
