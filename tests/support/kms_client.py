"""A running sharness.kms, as its callers and the person see it."""

import os
import time

from kms_sealed import Public
from nacl.public import PrivateKey, SealedBox
from roles import Roles, hash_of, manifest_of


class Kms(Roles):
    def __init__(self, machine, section, name="roles", **options):
        super().__init__(machine, manifest_of(kms=section, llm={"upstream": "https://api.test"}, net={}), name)
        self.key = PrivateKey.generate()
        self.process = self.start("kms", **options)

    def request(self, **fields):
        """A correct unwrap request, but for `fields`."""
        fresh = {"time": int(time.time()), "nonce": os.urandom(16).hex(), "key": bytes(self.key.public_key).hex()}
        return {"manifest": self.hash, **fresh, **fields}

    def unwrap(self, caller, **fields):
        return self.call(caller, "kms", "POST", "/v0/unwrap", self.request(**fields))

    def value(self, caller, **fields):
        """What an unwrap that must succeed gives."""
        request = self.request(**fields)
        reply = self.call(caller, "kms", "POST", "/v0/unwrap", request)
        assert reply.status == 200, reply.body
        opened = SealedBox(self.key).decrypt(bytes.fromhex(reply.json()["sealed"])).decode()
        assert opened.startswith(hash_of(request))
        return opened.removeprefix(hash_of(request))

    def operate(self, path, body=None):
        return self.call("launcher", "kms", "GET" if body is None else "POST", path, body)

    def public(self):
        return Public(self.operate("/v0/identity").json()["k1"])

    def cli(self, verb, *arguments, **options):
        target = ["--manifest", self.path, "--identity", self.identity, "--peer", f"kms={self.address('kms')}"]
        return self.machine.cli("kms", verb, *target, *arguments, **options)
