"""A second implementation of the sealed format, written from its description. It shares no code with the product."""

import base64
import functools
import hashlib
import json
import os

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from harness import SOURCE

# Made by sgit's own code; see its "about".
VECTORS = json.loads((SOURCE / "tests/data/sealed-vectors.json").read_text())
OAEP = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)
ECDSA = ec.ECDSA(hashes.SHA256())
LINK = "https://pki.sgit.ai/m/#"


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decode(text):
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def spki(key):
    return key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)


class Public:
    def __init__(self, line):
        self.line = line.strip()
        version, encryption, signing, label = self.line.split(".")
        assert version == "k1"
        self.encryption, self.signing = (serialization.load_der_public_key(decode(k)) for k in (encryption, signing))
        self.label = decode(label).decode()
        self.digits = hashlib.sha256(decode(signing)).hexdigest()[:16]
        self.fingerprint = f"sha256:{self.digits}"

    def verify(self, signature, data):
        assert len(signature) == 64
        r, s = int.from_bytes(signature[:32], "big"), int.from_bytes(signature[32:], "big")
        self.signing.verify(utils.encode_dss_signature(r, s), data, ECDSA)


@functools.cache
def vector_encryption_key():
    return serialization.load_der_private_key(decode(VECTORS["recipient"]["encryption_key_pkcs8"]), None)


class Person(Public):
    """A new signing key. Making an RSA-4096 key is slow, so the vectors' throwaway one is the default."""

    def __init__(self, encryption_key=None):
        self.encryption_key = encryption_key or vector_encryption_key()
        self.signing_key = ec.generate_private_key(ec.SECP256R1())
        parts = (spki(self.encryption_key.public_key()), spki(self.signing_key.public_key()), "tést".encode())
        super().__init__(".".join(["k1", *map(encode, parts)]))

    @classmethod
    def with_rsa_bits(cls, bits):
        return cls(rsa.generate_private_key(65537, bits))

    def save(self, path):
        """Writes the private file that `keygen` would, and the k1 line beside it."""
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        keys = "".join(key.private_bytes(*form).decode() for key in (self.encryption_key, self.signing_key))
        path.write_text(f"sharness-identity 1\n{self.line}\n{keys}")
        path.with_suffix(".k1").write_text(self.line + "\n")
        return path

    def sign(self, data):
        return b"".join(n.to_bytes(32, "big") for n in utils.decode_dss_signature(self.signing_key.sign(data, ECDSA)))

    def letter(self, recipient, text, **fields):
        letter = {"v": 1, "kind": "pki.sgit.ai/message/v1", "to": recipient.fingerprint, "from": self.fingerprint}
        letter |= {"at": "2026-01-01T00:00:00.000Z", "text": text} | fields
        return letter | {"sig": base64.b64encode(self.sign(canonical(letter) + b"\n")).decode()}

    def enclose(self, recipient, letter):
        key, iv = os.urandom(32), os.urandom(12)
        ciphertext = AESGCM(key).encrypt(iv, letter if isinstance(letter, bytes) else json.dumps(letter).encode(), None)
        middle = map(encode, (recipient.encryption.encrypt(key, OAEP), iv, ciphertext, self.sign(ciphertext)))
        return ".".join(["m1", recipient.digits, *middle, self.digits])

    def seal(self, recipient, text, **fields):
        return self.enclose(recipient, self.letter(recipient, text, **fields))

    def open(self, code, sender):
        return open_code(code, self, self.encryption_key, sender)


def open_code(code, recipient, encryption_key, sender):
    version, to, *middle, origin = code.strip().split(".")
    assert (version, to, origin) == ("m1", recipient.digits, sender.digits)
    wrapped, iv, ciphertext, signature = map(decode, middle)
    sender.verify(signature, ciphertext)
    key = encryption_key.decrypt(wrapped, OAEP)
    assert (len(key), len(iv)) == (32, 12)
    letter = json.loads(AESGCM(key).decrypt(iv, ciphertext, None))
    unsigned = {name: value for name, value in letter.items() if name != "sig"}
    sender.verify(base64.b64decode(letter["sig"], validate=True), canonical(unsigned) + b"\n")
    assert (letter["to"], letter["from"]) == (recipient.fingerprint, sender.fingerprint)
    return letter


def qr_of(code):
    parts = code.split(".")
    ends = {"to": f"sha256:{parts[1]}", "from": f"sha256:{parts[-1]}"}
    return {"v": 1, "kind": "pki.sgit.ai/qr/sealed/v1", **ends, "code": code}


def with_part(code, index, change):
    """The code with `change` applied to the bytes of one part."""
    parts = code.split(".")
    parts[index] = encode(change(decode(parts[index])))
    return ".".join(parts)


def flip(data):
    return data[:-1] + bytes([data[-1] ^ 1])
