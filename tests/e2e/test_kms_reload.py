"""Replacing the file of a deployed kms's secret."""

import json
import shutil
import signal

import pytest
from harness import fake_secret, wait_until
from kms_client import Kms
from llm_rig import Gateway, question
from net_rig import Rig, github_token
from origin import Origin
from provider import Provider
from traffic import Traffic

SECTION = {"secrets": {name: {"for": ["net"]} for name in ("one", "two")}}


def reload(roles):
    count = len(roles.audit("kms", "reload"))
    roles.processes["kms"].send_signal(signal.SIGHUP)
    return wait_until(lambda: roles.audit("kms", "reload")[count:])[0]


def replace(roles, name, value):
    (roles.folder / "next").write_text(value)
    (roles.folder / "next").rename(roles.folder / f"{name}.secret")


def test_a_new_model_key_reaches_the_provider_and_no_call_fails(machine):
    gateway, new = Gateway(machine, machine.enter_context(Provider())), fake_secret("sk-new-", 40)

    def sent():
        return [request.headers["x-api-key"] for request in gateway.provider.requests]

    with Traffic(gateway.bridge(), "/v1/messages", json.dumps(question())) as traffic:
        assert traffic.flows()
        replace(gateway.roles, "model-key", new)
        assert traffic.flows() and set(sent()) == {gateway.key}
        assert reload(gateway.roles)["verdict"] == "allow"
        # Sooner than the 30 seconds for which llm may keep a value.
        wait_until(lambda: sent()[-8:] == [new] * 8, 15)
        assert traffic.flows(), traffic.failures
    assert new not in json.dumps(gateway.roles.audit("kms") + gateway.roles.audit("llm"))


@pytest.mark.once
def test_net_lets_go_of_a_replaced_or_destroyed_value(machine):
    origin, new = machine.enter_context(Origin(machine.folder)), github_token()
    rig = Rig(machine, origin, [origin.row(inject={"secret": "token", "env": "TOKEN"})], {"token": github_token()})

    def sends_new():
        assert rig.fetch(origin.url()).status == 200
        return origin.requests[-1].headers["Authorization"] == f"Bearer {new}"

    assert not sends_new()
    replace(rig.roles, "token", new)
    reload(rig.roles)
    wait_until(sends_new, 15)
    assert rig.roles.call("launcher", "kms", "POST", "/v0/destroy", {"name": "token"}).status == 200
    wait_until(lambda: rig.fetch(origin.url()).status == 403, 15)


def test_an_unfit_file_is_refused_and_leaves_the_old_value(machine):
    kms = Kms(machine, SECTION, secrets={"one": "first-value", "two": "other-value"})
    replace(kms, "two", "other-value-2")
    for spoil in (lambda: replace(kms, "one", "two\nlines"), (kms.folder / "one.secret").unlink):
        spoil()
        line = reload(kms)
        assert (line["verdict"], line["rule"]) == ("refuse", "secret") and "one keeps its value" in line["message"]
    replace(kms, "one", "first-value")
    wait_until(lambda: kms.value("net", secret="two") == "other-value-2")
    assert kms.value("net", secret="one") == "first-value"
    reload(kms)
    assert [line["verdict"] for line in kms.audit("kms", "reload")] == ["refuse", "refuse", "allow"]


@pytest.mark.once
def test_a_file_that_has_not_changed_does_not_bring_back_a_destroyed_value(machine):
    kms = Kms(machine, SECTION, secrets={"one": "first-value"})
    kms.operate("/v0/destroy", {"name": "one"})
    replace(kms, "one", "first-value")
    assert reload(kms)["verdict"] == "allow" and kms.unwrap("net", secret="one").json()["rule"] == "kms.missing"
    replace(kms, "one", "second-value")
    assert reload(kms)["verdict"] == "allow" and kms.value("net", secret="one") == "second-value"


def test_a_swapped_volume_of_secrets_is_read_without_a_signal(machine):
    kms, volume = Kms(machine, SECTION), machine.folder / "volume"

    def project(generation, value):
        """What the kubelet does."""
        (volume / generation).mkdir(parents=True)
        (volume / generation / "one").write_text(value)
        (volume / "..data_tmp").symlink_to(generation)
        (volume / "..data_tmp").rename(volume / "..data")

    project("..1", "first-value")
    (volume / "one").symlink_to("..data/one")
    kms.stop("kms")
    kms.start("kms", f"--secret=one=file:{volume}/one")
    assert kms.value("net", secret="one") == "first-value"
    project("..2", "second-value")
    shutil.rmtree(volume / "..1")
    assert wait_until(lambda: kms.audit("kms", "reload"))[0]["verdict"] == "allow"
    assert kms.value("net", secret="one") == "second-value"
