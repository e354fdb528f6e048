import datetime
import signal
import stat

import pytest
from cryptography import x509
from harness import wait_until
from roles import Roles, manifest_of

pytestmark = pytest.mark.once
KEPT = ["filter.key", "intercept.key", "intercept.pem"]


@pytest.fixture
def roles(machine):
    return Roles(machine, manifest_of(kms={}, net={}))


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def init(roles, *flags):
    return roles.machine.cli("pki", "init", "--manifest", roles.path, "--dir", roles.identity, *flags)


def certificate(roles, name):
    return x509.load_pem_x509_certificate((roles.identity / f"{name}.pem").read_bytes())


def days_left(roles, name):
    printed = roles.machine.run(["openssl", "x509", "-noout", "-enddate", "-in", roles.identity / f"{name}.pem"])
    end = datetime.datetime.strptime(printed.stdout.strip().replace("GMT", "+0000"), "notAfter=%b %d %H:%M:%S %Y %z")
    return round((end - datetime.datetime.now(datetime.UTC)) / datetime.timedelta(days=1))


def test_it_writes_a_certificate_for_each_role_and_no_ca_key(roles):
    holders = ["launcher", "app", "kms", "net"]
    assert set(files(roles.identity)) == {"ca.pem", *KEPT, *(f"{r}.{end}" for r in holders for end in ("pem", "key"))}
    assert stat.S_IMODE(roles.identity.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in roles.identity.glob("*.key")} == {0o600}
    sessions = set()
    for role in holders:
        issued = certificate(roles, role)
        (name,) = issued.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        assert name.value.startswith("spiffe://") and name.value.endswith(f"/{role}")
        sessions.add(name.value.split("/")[2])
        (unit,) = issued.subject.get_attributes_for_oid(x509.NameOID.ORGANIZATIONAL_UNIT_NAME)
        assert f"sha256:{unit.value}" == roles.hash
    assert len(sessions) == 1 and days_left(roles, "kms") == 30


def test_renewal_keeps_the_lasting_keys_and_loses_nothing(roles):
    kms = roles.start("kms")
    (roles.identity / "notes.txt").write_text("mine")
    (roles.identity / "llm.key").write_text("from an earlier manifest")
    before = files(roles.identity)
    renewed = init(roles, "--days", "7")
    after, (backup,) = files(roles.identity), roles.identity.glob("replaced-*")
    assert renewed.returncode == 0 and str(backup) in renewed.stderr and days_left(roles, "kms") == 7
    assert {name for name in after if after[name] == before[name]} == {"notes.txt", *KEPT}
    assert after | files(backup) == before and "llm.key" not in after
    with pytest.raises(OSError):
        roles.call("net", "kms", "GET", "/v0/hello")
    kms.send_signal(signal.SIGHUP)
    wait_until(lambda: roles.audit("kms", "reload"))
    assert roles.call("net", "kms", "GET", "/v0/hello").status == 200


def test_an_interception_ca_that_would_end_too_soon_is_extended_with_the_same_key(roles, machine):
    key, pem = roles.identity / "intercept.key", roles.identity / "intercept.pem"
    machine.run(["openssl", "req", "-x509", "-key", key, "-subj", "/CN=short", "-days", "2", "-out", pem], check=True)
    old, old_key = certificate(roles, "intercept"), key.read_bytes()
    assert init(roles).returncode == 0 and days_left(roles, "intercept") > 30 and key.read_bytes() == old_key
    new = certificate(roles, "intercept")
    assert (new.subject, new.public_key().public_numbers()) == (old.subject, old.public_key().public_numbers())


@pytest.mark.parametrize("name", KEPT)
def test_a_damaged_lasting_key_stops_it_and_nothing_changes(roles, name):
    (roles.identity / name).write_text("damaged")
    before, refused = files(roles.identity), init(roles)
    assert refused.returncode == 1 and name in refused.stderr and files(roles.identity) == before


def test_bad_arguments(roles):
    before = files(roles.identity)
    assert {init(roles, "--days", days).returncode for days in ("0", "-1", "1.5", "3651", "")} == {2}
    roles.path.write_text("{}")
    assert init(roles).returncode == 1
    roles.path.unlink()
    assert init(roles).returncode == 2 and files(roles.identity) == before
