"""A manifest that is signed with `manifest sign`, for `launch --root-key`."""

from harness import BUILD
from kms_sealed import Person


def sign(machine, path, name="root"):
    """Signs with the machine's identity of that name, which it makes on first use. Returns the k1 file."""
    key = machine.folder / f"{name}.key"
    if not key.exists():
        Person().save(key)
    signed = machine.cli("manifest", "sign", "--key", key, path)
    assert signed.returncode == 0, signed.stderr
    return key.with_suffix(".k1")


def launch_signed(machine, path, root_key, *app):
    options = ["--manifest", path, "--root-key", root_key, "--state", machine.state]
    return machine.run([BUILD / "sharness-ai", "launch", *options, "--", *app])
