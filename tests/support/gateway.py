"""sharness.llm and sharness.kms, started alone in front of a scripted provider."""

import re

from harness import fake_secret
from provider import Provider
from roles import Roles, manifest_of

PLACEHOLDER = re.compile(r"\[filtered:[\w.-]+:[0-9a-f]{8}\]")


def github_token(seed=None):
    return fake_secret("ghp" + "_", 36, seed=seed)


def question(content="Hello", **fields):
    return {"model": "claude-test", "max_tokens": 100, "messages": [{"role": "user", "content": content}]} | fields


class Gateway:
    """`section` overrides keys of the manifest's llm section; None removes one."""

    def __init__(self, machine, provider=None, key=None, name="roles", rules=None, env=None, tcp=False, **section):
        self.key = key or machine.model_key
        self.provider = machine.enter_context(provider or Provider(key=self.key))
        llm = {"upstream": self.provider.url, "secret": "model-key", "models": ["claude-*"], "tools": {"*": "*"}}
        llm = {name: value for name, value in (llm | section).items() if value is not None}
        manifest = manifest_of(kms={"secrets": {"model-key": {"for": ["llm"]}}}, llm=llm)
        self.roles = Roles(machine, manifest | ({"filter": rules} if rules else {}), name=name, tcp=tcp)
        self.roles.start("kms", secrets={"model-key": self.key})
        self.roles.start("llm", env=env)

    def post(self, body, path="/v1/messages", headers=None):
        return self.roles.call("app", "llm", "POST", path, body, headers)

    def forwarded(self, body, **options):
        """The bytes that reached the provider for a request that succeeded."""
        reply = self.post(body, **options)
        assert reply.status == 200, reply.body
        return self.provider.requests[-1].body
