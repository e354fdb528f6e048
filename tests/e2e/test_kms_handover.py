import base64
import json
import os
import pty
import select
import stat

import pytest
from harness import BUILD, Machine, fake_secret
from kms_client import Kms
from kms_sealed import (
    LINK,
    OAEP,
    VECTORS,
    Person,
    Public,
    decode,
    flip,
    open_code,
    qr_of,
    vector_encryption_key,
    with_part,
)

pytestmark = pytest.mark.once
WRAPPED_KEY, IV, CIPHERTEXT, SIGNATURE = 2, 3, 4, 5
ALICE, MALLORY = Person(), Person()
SECTION = {
    "secrets": {"token": {"for": ["net"]}, "roaming": {"for": ["net"], "seal_to_anyone": True}},
    "senders": [ALICE.line],
    "vaults": {"ab12cd34": {"ops": ["read"]}},
}


@pytest.fixture(scope="module")
def kms(tmp_path_factory):
    """One kms for the tests that leave its identity alone, since making that takes seconds."""
    with Machine(tmp_path_factory.mktemp("kms")) as machine:
        running = Kms(machine, SECTION)
        running.own = running.public()
        yield running
        assert running.stop("kms") == 0, running.errors("kms")


def take(kms, code, name="token"):
    return kms.operate("/v0/import", {"code": code} | ({"name": name} if name else {}))


def test_the_second_implementation_opens_sgits_own_message():
    sender, recipient = Public(VECTORS["sender"]["k1"]), Public(VECTORS["recipient"]["k1"])
    assert sender.fingerprint == VECTORS["sender"]["fingerprint"]
    assert open_code(VECTORS["m1"], recipient, vector_encryption_key(), sender) == VECTORS["opens_to"]


@pytest.mark.parametrize(
    "paste",
    [
        lambda code: code,
        lambda code: LINK + code + "\n",
        lambda code: json.dumps(qr_of(code), indent=2),
        lambda code: "\ufeff" + "".join(code[at : at + 76] + "\r\n" for at in range(0, len(code), 76)),
    ],
    ids=["code", "link", "qr", "wrapped"],
)
def test_import_takes_each_form_of_a_message(kms, paste):
    first, second = (fake_secret('é"\\', 30) for _ in range(2))
    assert take(kms, paste(ALICE.seal(kms.own, first, expires="2999-01-01T00:00:00+02:00", note=[1]))).status == 200
    assert kms.value("net", secret="token") == first
    path = kms.folder / "message.txt"
    path.write_text(paste(ALICE.seal(kms.own, second)), newline="")
    taken = kms.cli("import", "--name", "token", path)
    assert (taken.returncode, taken.stdout) == (0, "") and "replaces the earlier value" in taken.stderr
    assert kms.value("net", secret="token") == second


def test_each_refusal_has_its_own_message_and_changes_nothing(kms):
    own, value = kms.own, fake_secret("refused-", 30)
    used, good = ALICE.seal(own, "kept"), ALICE.seal(own, value)
    assert take(kms, used).status == 200
    letter = ALICE.letter(own, value)
    order = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
    respelled = with_part(used, SIGNATURE, lambda s: s[:32] + (order - int.from_bytes(s[32:])).to_bytes(32))
    for code, cause in [
        (ALICE.seal(MALLORY, value), "sealed for another recipient"),
        (ALICE.enclose(own, ALICE.letter(MALLORY, value)), "written to another recipient"),
        (MALLORY.seal(own, value), "components.kms.senders"),
        (ALICE.seal(own, value, **{"from": MALLORY.fingerprint}), "names another sender"),
        (MALLORY.seal(own, value).replace(MALLORY.digits, ALICE.digits), "outer signature is wrong"),
        (with_part(good, SIGNATURE, flip), "outer signature is wrong"),
        (with_part(good, CIPHERTEXT, flip), "outer signature is wrong"),
        (with_part(good, SIGNATURE, lambda _: b""), "unsigned"),
        (ALICE.enclose(own, letter | {"text": value + "x"}), "inner signature"),
        (ALICE.enclose(own, letter | {"sig": None}), "inner signature"),
        (ALICE.seal(own, value, expires="2020-01-01T00:00:00.000Z"), "expired"),
        (ALICE.seal(own, value, expires="soon"), "not an ISO 8601 time"),
        (ALICE.seal(own, value, v=2), "does not hold version 1"),
        (ALICE.enclose(own, value.encode()), "does not hold version 1"),
        (ALICE.seal(own, ""), "holds no secret"),
        (ALICE.seal(own, f"{value}\r\nHost: x"), "more than one line"),
        (ALICE.seal(own, "v" * 65537), "limit of 65536 bytes"),
        (ALICE.seal(own, f"{value}:ab12cd34"), "must not leave as a secret"),
        (used, "replay"),
        (LINK + used, "replay"),
        (respelled, "replay"),
        (json.dumps(qr_of(good) | {"note": "x"}), "extra or missing field"),
        (json.dumps(qr_of(good) | {"to": MALLORY.fingerprint}), "disagrees with its code"),
        (json.dumps(qr_of(good) | {"from": MALLORY.fingerprint}), "disagrees with its code"),
        (json.dumps(qr_of(good) | {"v": 2}), "not version 1"),
        (json.dumps(qr_of(ALICE.seal(own, "v" * 2000))), "limit of 3000 characters"),
        (good[:-3], "damaged"),
        ("https://elsewhere.test/m/#" + good, "not a sealed message"),
        (value, "not a sealed message"),
        ("m1." + "a" * 600_000, "limit of 524288 bytes"),
    ]:
        refused = take(kms, code)
        assert refused.status == 403 and cause in refused.message, (cause, refused.body)
    assert "does not list other" in take(kms, good, "other").message
    assert kms.value("net", secret="token") == "kept"
    assert take(kms, good).status == 200 and kms.value("net", secret="token") == value
    assert value not in json.dumps(kms.audit("kms")) + kms.errors("kms")


def test_decryption_failures_all_look_alike(kms):
    good = ALICE.seal(kms.own, "value")
    another_key = ALICE.seal(kms.own, "value").split(".")[WRAPPED_KEY]
    bad_tag = with_part(good, CIPHERTEXT, flip)
    codes = [
        with_part(good, WRAPPED_KEY, flip),
        with_part(good, WRAPPED_KEY, lambda wrapped: wrapped[1:]),
        with_part(good, WRAPPED_KEY, lambda _: b"\xff" * 512),
        with_part(good, WRAPPED_KEY, lambda _: kms.own.encryption.encrypt(b"short", OAEP)),
        good.replace(good.split(".")[WRAPPED_KEY], another_key),
        with_part(good, IV, flip),
        with_part(good, IV, lambda iv: iv[1:]),
        with_part(bad_tag, SIGNATURE, lambda _: ALICE.sign(decode(bad_tag.split(".")[CIPHERTEXT]))),
    ]
    ((status, body),) = {(reply.status, reply.body) for reply in (take(kms, code) for code in codes)}
    assert status == 403 and b"cannot be decrypted" in body
    assert take(kms, good).status == 200


def test_a_message_without_a_name_is_never_filed_by_guess(kms):
    assert kms.operate("/v0/destroy", {"name": "roaming"}).status == take(kms, ALICE.seal(kms.own, "t")).status == 200
    assert "--name" in take(kms, ALICE.seal(kms.own, "x", subject="github"), None).message
    assert "key of a vault" in take(kms, ALICE.seal(kms.own, "passphrase:zz99zz99"), None).message
    assert take(kms, ALICE.seal(kms.own, "the missing one"), None).json()["name"] == "roaming"
    assert "--name" in take(kms, ALICE.seal(kms.own, "either"), None).message
    assert take(kms, ALICE.seal(kms.own, "named", subject="token"), None).json()["name"] == "token"


def test_a_vault_key_comes_as_text_or_a_file_and_never_leaves(kms):
    keys = VECTORS["derivations"][0]
    data = base64.b64encode(keys["vault_key"].encode() + b"\n").decode()
    file = {"name": "vault-key-ab12cd34.txt", "type": "text/plain", "data": data}
    for code in ALICE.seal(kms.own, keys["vault_key"]), ALICE.seal(kms.own, "see\nthe file", files=[file]):
        kms.operate("/v0/destroy", {"name": "ab12cd34"})
        assert kms.cli("import", "-", input=code).returncode == 0
        assert kms.value("net", vault="ab12cd34", op="read") == keys["read_key"]
    several = ALICE.seal(kms.own, "", files=[file, file | {"name": "vault-key-other.txt"}])
    assert "several vaults" in take(kms, several, None).message
    assert "never leaves" in kms.operate("/v0/seal_to", {"name": "ab12cd34", "to": ALICE.line}).message


def test_seal_to_reaches_senders_and_others_only_if_the_manifest_says_so(kms):
    for name in ("token", "roaming"):
        assert take(kms, ALICE.seal(kms.own, f"{name} value"), name).status == 200
    letter = ALICE.open(kms.cli("seal_to", "--to", ALICE.line, "token").stdout, kms.own)
    assert (letter["text"], letter["subject"]) == ("token value", "token") and letter["expires"] > letter["at"]
    refused = kms.cli("seal_to", "--to", MALLORY.line, "token")
    assert (refused.returncode, refused.stdout) == (1, "") and "seal_to_anyone" in refused.stderr
    mixed = ALICE.line.replace(ALICE.line.split(".")[1], kms.own.line.split(".")[1])
    assert kms.cli("seal_to", "--to", mixed, "token").returncode == 1
    assert MALLORY.open(kms.cli("seal_to", "--to", MALLORY.line, "roaming").stdout, kms.own)["text"] == "roaming value"


def test_the_identity_is_made_on_first_use_while_other_calls_go_on(machine):
    kms = Kms(machine, SECTION, secrets={"token": "held"})
    assert "has no identity" in take(kms, ALICE.seal(MALLORY, "early")).message
    first, leaving, second = (kms.connection("launcher", "kms") for _ in range(3))
    other, unwrap = kms.connection("net", "kms"), json.dumps(kms.request(secret="token"))
    for connection in (first, leaving, second):
        connection.request("GET", "/v0/identity")
    other.request("POST", "/v0/unwrap", unwrap)
    leaving.close()
    assert other.getresponse().status == 200
    lines = {json.load(connection.getresponse())["k1"] for connection in (first, second)}
    assert lines == {kms.cli("public").stdout.strip()}
    assert [line["event"] for line in kms.audit("kms")][-2:] == ["unwrap", "identity"]
    own = Public(*lines)
    assert own.encryption.key_size == 4096
    assert take(kms, ALICE.seal(own, "in time")).status == 200
    assert "the identity is gone" in kms.cli("destroy", "--all").stderr
    assert "has no identity" in take(kms, ALICE.seal(own, "too late")).message
    assert kms.stop("kms") == 0


def test_keygen_seal_and_unseal_agree_with_the_second_implementation(machine):
    made = machine.cli("keygen", "--label", "laptop é")
    key = machine.home / ".config/sharness-ai/identity.key"
    person, saved = Public(made.stdout), key.read_bytes()
    assert (person.label, stat.S_IMODE(key.stat().st_mode)) == ("laptop é", 0o600)
    assert key.with_suffix(".k1").read_text() == made.stdout and person.fingerprint in made.stderr
    again = machine.cli("keygen")
    assert again.returncode == 1 and "never replaces" in again.stderr and key.read_bytes() == saved

    def seal(*flags):
        return machine.cli("seal", "--to", ALICE.line, *flags, input='\ufeffé"\\ value\r\n').stdout

    letter = ALICE.open(seal("--name", "token"), person)
    assert (letter["text"], letter["subject"]) == ('é"\\ value', "token") and letter["expires"] > letter["at"]
    assert "expires" not in ALICE.open(seal("--link", "--expires", "never").removeprefix(LINK), person)
    qr = json.loads(seal("--qr"))
    assert qr == qr_of(qr["code"]) and ALICE.open(qr["code"], person)
    key.write_bytes(b"\xef\xbb\xbf" + saved.replace(b"\n", b"\r\n"))
    assert machine.cli("unseal", "--from", ALICE.line, input=ALICE.seal(person, "back")).stdout == "back\n"
    assert machine.cli("unseal", "--from", MALLORY.line, input=ALICE.seal(person, "back")).returncode == 1


def test_seal_names_the_cause_of_bad_input(machine):
    key = ALICE.save(machine.folder / "alice.key")
    public, damaged = key.with_suffix(".k1"), machine.folder / "damaged.key"
    damaged.write_text(key.read_text().replace(ALICE.line, MALLORY.line))
    assert machine.cli("seal", "--key", key, "--to", public, input="value").returncode == 0
    for flags, value, cause in [
        (["--to", public], "value", "`sharness-ai keygen` makes an identity"),
        (["--key", public, "--to", public], "value", "is a public k1 line"),
        (["--key", damaged, "--to", public], "value", "do not belong to its k1 line"),
        (["--key", key, "--to", key], "value", "is a private identity"),
        (["--key", key, "--to", ALICE.line[:500]], "value", "not one whole k1 line"),
        (["--key", key, "--to", Person.with_rsa_bits(2048).line], "value", "not RSA-4096"),
        (["--key", key, "--to", public, "--expires", "5"], "value", "--expires takes"),
        (["--key", key, "--to", public], "\n", "is empty"),
        (["--key", key, "--to", public, "--qr"], "v" * 2000, "the limit is 3000"),
        (["--key", key, "--to", public, "typed-here"], "", "file cannot be opened"),
    ]:
        refused = machine.cli("seal", *flags, input=value)
        assert refused.returncode in (1, 2) and not refused.stdout and cause in refused.stderr, refused.stderr
        assert "typed-here" not in refused.stderr


def test_seal_does_not_show_what_is_typed(machine):
    key = ALICE.save(machine.folder / "alice.key")
    keyboard, terminal = pty.openpty()
    machine.callback(os.close, keyboard)
    machine.callback(os.close, terminal)
    sealing = machine.spawn([BUILD / "sharness-ai", "seal", "--key", key, "--to", MALLORY.line], stdin=terminal)
    assert sealing.stderr.read(6) == "Secret"
    os.write(keyboard, b"unseen\n")
    assert MALLORY.open(sealing.stdout.read(), ALICE)["text"] == "unseen"
    os.write(keyboard, b"visible\n")
    shown = b""
    while b"visible" not in shown and select.select([keyboard], [], [], 20)[0]:
        shown += os.read(keyboard, 100)
    assert b"visible" in shown and b"unseen" not in shown
