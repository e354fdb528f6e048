"""Runs what `deploy` writes: the compose file on podman, and the units on a systemd that is pid 1 of a container."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from deployment import AGENT, OUTSIDE, World, deploy, failed_steps, play_round, slow_tool
from engine import APP_IMAGE, ROLES_IMAGE, Engine
from harness import ROLES, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.root_only, pytest.mark.timeout(1800)]
DIAL = "import socket, sys; socket.create_connection((sys.argv[1], int(sys.argv[2])), 3)"


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    """SHARNESS_TEST_IMAGES names a folder that keeps the images between runs."""
    if "SHARNESS_TEST_IMAGES" in os.environ:
        yield Path(os.environ["SHARNESS_TEST_IMAGES"])
        return
    folder = tmp_path_factory.mktemp("images")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def world(machine):
    return World(machine)


@pytest.fixture
def engine(machine, world, storage):
    started = Engine(machine, storage)
    started.build_images()
    machine.callback(started.podman, "volume", "rm", "--all", "--force")
    machine.callback(started.podman, "rm", "--all", "--force", "--depend", "--time=0")
    return started


def test_the_compose_file_runs_a_session(machine, world, engine):
    out = deploy(machine, world.manifest, "compose")
    world.give_secrets(out)
    compose = [slow_tool("docker-compose"), "--project-directory", out]
    variables = {"DOCKER_HOST": f"unix://{engine.socket}"}
    assert machine.run([*compose, "config", "--quiet"], variables).returncode == 0
    up = machine.spawn([*compose, "up", "--detach", "--pull=never"], variables, stderr=subprocess.STDOUT)

    def is_up():
        # podman leaves health checks to systemd's timers, which are not here.
        for name in engine.podman("ps", "--quiet").stdout.split():
            engine.podman("healthcheck", "run", name, check=False)
        return up.poll() is not None

    wait_until(is_up, 200)
    assert up.returncode == 0, (up.stdout.read()[-600:], [engine.podman("logs", f"demo-{role}-1", check=False) for role in ROLES])

    agent = engine.spawn("exec", "-i", "demo-app-1", "python3", "-c", AGENT.read_text(), world.url)
    assert play_round(agent) == {}
    for role in [*ROLES, "bridge"]:
        engine.podman("kill", f"demo-{role}-1")
        assert play_round(agent) != {}, role
        engine.podman("start", f"demo-{role}-1")
        wait_until(lambda r=role: engine.podman("healthcheck", "run", f"demo-{r}-1", check=False).returncode == 0)
        assert play_round(agent) == {}, role

    def dials(container, host, port):
        return engine.podman("exec", f"demo-{container}-1", "python3", "-c", DIAL, host, str(port), check=False).returncode == 0

    assert dials("net", OUTSIDE, world.origin.port) and dials("llm", "kms", 7400)
    assert not dials("app", "kms", 7400)
    assert not any(dials(container, OUTSIDE, world.origin.port) for container in ("app", "bash", "fs", "kms"))
    # The app's own shell is the client.
    assert engine.podman("exec", "demo-app-1", "sh", "-c", "echo $SHARNESS_AI_POLICY_ID").stdout == "develop\n"
