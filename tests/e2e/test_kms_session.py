"""Secrets in a whole session: they are used, and are nowhere that the agent or a later reader could find them."""

import base64
import contextlib
import functools
import json
import os
import re
import stat
from pathlib import Path

import pytest
from driver import Driver
from harness import descendants, fake_secret
from kms_sealed import Person
from llm_rig import question
from origin import Origin
from provider import Provider

UNTOUCHED = bytes(1 << 16)


class Session:
    def __init__(self, machine, secrets=(), env=None, **rules):
        self.machine, self.person = machine, Person()
        self.key = self.person.save(machine.folder / "person.key")
        self.provider = machine.enter_context(Provider([], key=machine.model_key))
        self.origin = machine.enter_context(Origin(machine.folder / "origin"))
        manifest = machine.manifest()
        manifest["components"]["llm"]["upstream"] = self.provider.url
        kms = manifest["components"]["kms"]
        kms["senders"] = [self.person.line]
        for name in ("piped", "imported"):
            kms["secrets"][name] = {"for": ["net"]} | rules
            inject = {"secret": name, "header": "Authorization", "prefix": "Bearer "}
            self.origin.allow(manifest, paths=[f"/{name}"], inject=inject)
            self.origin.routes[f"/{name}"] = lambda exchange: exchange.reply(exchange.headers["Authorization"])
        flags = [f"--secret={secret}" for secret in secrets]
        self.app = Driver(machine, manifest, flags, secrets={}, env=env)
        self.process = self.app.process
        assert self.do("run", "echo up") == "up\n"

    def do(self, action, argument):
        if action == "run":
            return self.app.call("system", argument)[1]
        if action == "model":
            status, text = self.app.call("ask", "ANTHROPIC_BASE_URL", "/v1/messages", json.dumps(question(argument)))
        else:
            status, text = self.app.call("ask", "SHARNESS_AI_FS_URL", "/v0/files/written.txt", argument, "PUT")
        return text if status < 300 else f"{status} {text}"

    def fetch(self, name):
        return self.do("run", f"curl -s {self.origin.url('/' + name)}")

    def kms(self, *arguments, **options):
        ended = self.machine.cli("kms", *arguments, "--state", self.machine.state, **options)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    def hand_over(self, name, value):
        sealed = self.machine.cli("seal", "--key", self.key, "--to", self.kms("public"), "--name", name, input=value)
        self.kms("import", input=sealed.stdout)

    def end(self):
        return self.app.finish() + self.process.stdout.read()


@pytest.mark.once
def test_a_session_starts_without_its_secrets_and_gets_them_later(machine):
    session = Session(machine, max_uses=2)
    refused = session.do("model", "hello")
    assert refused.startswith("403") and "kms import --name model-key" in refused
    assert "kms import --name imported" in session.fetch("imported")
    assert not session.provider.requests and not session.origin.requests
    session.hand_over("model-key", machine.model_key)
    session.hand_over("imported", "handed-over-later")
    assert ["Done." in session.do("model", "hello") for _ in range(3)] == [True] * 3
    assert ["has had its 2 uses" in session.fetch("imported") for _ in range(3)] == [False, False, True]
    assert [seen.headers["Authorization"] for seen in session.origin.requests] == ["Bearer handed-over-later"] * 2
    uses = {row["name"]: row["uses"] for row in json.loads(session.kms("list", "--json"))["secrets"]}
    assert uses == {"model-key": 1, "piped": 0, "imported": 2}
    session.end()


def pattern_of(value):
    """Pieces of it, since free() overwrites a block's start: as it is, in hex, and in base64 at each alignment."""
    data = value.encode()[-48:]
    forms = [data, data.hex().encode(), *(base64.b64encode(data[shift:]) for shift in range(3))]
    return [piece for form in forms for piece in (form[:16], form[20:36])]


def memory_of(pid):
    """Every readable block that is not all zeros, each overlapping the next."""
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) r", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE):
            with contextlib.suppress(OSError, OverflowError):
                for page in range(int(start, 16), int(end, 16), len(UNTOUCHED)):
                    block = os.pread(memory.fileno(), min(len(UNTOUCHED) + 100, int(end, 16) - page), page)
                    if not block.startswith(UNTOUCHED):
                        yield block


def files_under(*folders):
    paths = (Path(folder, name) for top in folders for folder, _, names in os.walk(top) for name in names)
    return [path for path in paths if stat.S_ISREG(path.lstat().st_mode)]


def private_files_of(pid):
    """Its /tmp and /dev/shm if they are a sandbox's, and the anonymous or deleted files that it holds open."""
    is_confined = os.readlink(f"/proc/{pid}/ns/mnt") != os.readlink("/proc/self/ns/mnt")
    is_confined = is_confined and not os.path.samefile(f"/proc/{pid}/root", "/")
    folders = [f"/proc/{pid}/root/{name}" for name in ("tmp", "dev/shm")] if is_confined else []
    held = [fd for fd in Path(f"/proc/{pid}/fd").iterdir() if os.readlink(fd).endswith(" (deleted)") and fd.is_file()]
    return files_under(*folders) + held


def contents_of(paths):
    for path in paths:
        with contextlib.suppress(PermissionError):  # a FUSE view admits only the app; its files are read on the host
            yield path.read_bytes()


def names_in(blocks, values):
    patterns = {name: pattern_of(value) for name, value in values.items()}
    return {name for block in blocks for name, pieces in patterns.items() if any(piece in block for piece in pieces)}


@pytest.mark.root_only
@pytest.mark.unsanitized("ASan maps terabytes of shadow memory")
def test_no_copy_of_a_secret_is_in_the_memory_or_the_files_of_a_session(machine, tmp_path_factory):
    values = {"model-key": machine.model_key} | {name: fake_secret("", 64) for name in ("piped", "imported", "marker")}
    source = tmp_path_factory.mktemp("source") / "piped"
    source.write_text(values["piped"])
    session = Session(machine, ["model-key=env:KEY", f"piped=cmd:cat {source}"], env={"KEY": machine.model_key})
    session.hand_over("imported", values["imported"])
    marker = values["marker"]
    session.do("write", marker)
    session.do("run", f"echo {marker} >/tmp/marker; echo {marker} >~/marker; sleep 600 >/dev/null 2>&1 &")
    assert "Done." in session.do("model", "hello")
    assert all(session.fetch(name).startswith("Bearer ") for name in ("piped", "imported"))
    sent = [seen.headers["Authorization"] for seen in session.origin.requests]
    assert sent == [f"Bearer {values[name]}" for name in ("piped", "imported")]

    # Copied first and searched afterwards, since net keeps a secret for only 30 s.
    copies = []
    for pid in (session.process.pid, *descendants(session.process.pid)):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # the last command may just be ending
            program = Path(os.readlink(f"/proc/{pid}/exe")).name
            copies.append((program, set(memory_of(pid)), set(contents_of(private_files_of(pid)))))
    found = {}
    searched = functools.cache(lambda block: names_in([block], values))  # most blocks are shared libraries
    for program, memory, _ in copies:
        found[program] = found.get(program, set()).union(*map(searched, memory))
    assert names_in((file for _, _, files in copies for file in files), values) == {"marker"}
    # The controls: the same search finds each secret in the role that uses it, and the marker wherever it went.
    assert found.pop("sharness.llm") - {"marker"} == {"model-key"}
    assert found.pop("sharness.net") - {"marker"} == {"piped", "imported"}
    (app,) = (name for name in found if name.startswith("python"))
    assert found[app] == {"marker"}
    assert {"sharness.launcher", "sharness.bridge", "sharness.bash", "sharness.fs", "sharness.kms", "sleep"} <= set(
        found
    )
    assert {program: names for program, names in found.items() if names - {"marker"}} == {}

    assert names_in(contents_of(files_under(machine.folder)), values) == {"marker"}
    assert names_in([session.end().encode()], values) == set()
    assert names_in(contents_of(files_under(machine.state)), values) == {"marker"}
    assert names_in(contents_of(files_under(machine.folder)), values) == {"marker"}


@pytest.mark.root_only
@pytest.mark.unsanitized("ASan maps terabytes of shadow memory")
def test_only_the_confined_roles_hold_an_identitys_key(machine):
    """They are the control: each keeps its key as text until its first connection."""
    session = machine.start(machine.manifest(), "cat")
    session.stdin.write("up\n")
    session.stdin.flush()
    assert session.stdout.readline() == "up\n"
    start_of_key = b"KEY-----\nMIGH"  # of PKCS #8 for P-256
    programs = {pid: Path(os.readlink(f"/proc/{pid}/exe")).name for pid in (session.pid, *descendants(session.pid))}
    holders = [name for pid, name in programs.items() if any(start_of_key in block for block in memory_of(pid))]
    assert sorted(holders) == [f"sharness.{role}" for role in ("bash", "bridge", "fs", "kms", "llm", "net")]
    keepers = [pid for pid, name in programs.items() if name == "sharness.keeper"]
    assert len(keepers) == len(holders)
    assert not any("libcrypto" in Path(f"/proc/{pid}/maps").read_text() for pid in keepers)
    session.communicate()
