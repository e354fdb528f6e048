import base64
import json

import pytest
from kms_sealed import Person, Public
from kms_signing import launch_signed, sign

pytestmark = pytest.mark.once


class Signed:
    def __init__(self, machine):
        self.machine, self.manifest = machine, machine.manifest()
        self.path, self.hash = machine.save(self.manifest)
        self.root = sign(machine, self.path)
        self.signatures = self.path.with_name(self.path.name + ".sig")

    def launch(self, root=None):
        return launch_signed(self.machine, self.path, root or self.root, "/bin/echo", "ran")

    def runs(self, root=None):
        ended = self.launch(root)
        assert (ended.returncode, ended.stdout) == (0, "ran\n"), ended.stderr

    def is_refused(self, cause, root=None):
        ended = self.launch(root)
        assert (ended.returncode, ended.stdout) == (125, "") and cause in ended.stderr, ended.stderr


@pytest.fixture
def signed(machine):
    return Signed(machine)


def test_a_signed_manifest_runs_however_its_files_were_saved(signed):
    root = Public(signed.root.read_text())
    entry = json.loads(signed.signatures.read_text())["signatures"][root.fingerprint]
    root.verify(base64.b64decode(entry["sig"]), f"sharness manifest 1 {signed.hash}\n".encode())
    signed.path.write_text(json.dumps(signed.manifest, indent=8, sort_keys=True))
    for path in (signed.path, signed.signatures, signed.root):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    signed.runs()


def test_a_changed_manifest_runs_nothing_until_it_is_signed_again(signed, machine):
    signed.manifest["components"]["net"]["hosts"].append({"host": "added.test"})
    signed.path.write_text(json.dumps(signed.manifest))
    signed.is_refused("has changed since it was signed")
    new_hash = machine.cli("manifest", "hash", signed.path).stdout.strip()
    signed.signatures.write_text(signed.signatures.read_text().replace(signed.hash, new_hash))
    signed.is_refused("the signature is not the root key's")
    sign(machine, signed.path)
    signed.runs()


def test_only_the_root_keys_signature_counts_and_others_are_kept(signed, machine):
    other = Person().save(machine.folder / "other.key").with_suffix(".k1")
    signed.is_refused("holds no signature by the root key", other)
    original = signed.signatures.read_text()
    fingerprints = (Public(path.read_text()).fingerprint for path in (signed.root, other))
    signed.signatures.write_text(original.replace(*fingerprints))
    signed.is_refused("the signature is not the root key's", other)
    signed.signatures.write_text(original)
    sign(machine, signed.path, "other")
    signed.runs(other)
    signed.runs()


def test_missing_and_damaged_files_run_nothing_and_are_not_overwritten(signed, machine):
    signed.is_refused("is a private identity", signed.root.with_suffix(".key"))
    signed.is_refused("is empty", "/dev/null")
    for text, cause in [("", "is empty"), ('{"sharness_signatures": 2, "signatures": {}}', "$.sharness_signatures")]:
        signed.signatures.write_text(text)
        signed.is_refused(cause)
        assert machine.cli("manifest", "sign", "--key", signed.root.with_suffix(".key"), signed.path).returncode == 1
        assert signed.signatures.read_text() == text
    signed.signatures.unlink()
    signed.is_refused("`sharness-ai manifest sign` writes")
    sign(machine, signed.path)
    signed.runs()
