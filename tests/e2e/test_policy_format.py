"""Hashing and checking: the standard's vectors, an independent canonical form, and files as people save them."""

import codecs
import hashlib
import json
import random

import pytest
from harness import SOURCE
from policies import VECTORS, policy, save

pytestmark = pytest.mark.once

SAMPLE = (SOURCE / "vectors/a03-unicode-notes.json").read_text()
CHARACTERS = [*map(chr, range(0x80)), *'"\\/\u0085\u00a0é\u2028\u2029\ufeff\uffff日\ud7ff\ue000😀\U0010ffff']


def cli_on(machine, content, *arguments):
    path = machine.folder / "given.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return machine.cli("policy", *arguments, path)


@pytest.mark.parametrize("case", VECTORS, ids=lambda case: case["name"])
def test_vector(machine, case):
    path = SOURCE / case["file"]
    hashed, canonical = machine.cli("policy", "hash", path), machine.cli("policy", "canonical", path, text=False)
    if case["kind"] == "accept":
        assert (hashed.returncode, hashed.stdout) == (0, case["hash"] + "\n")
        assert canonical.stdout == case["canonical"].encode() != path.read_bytes().strip()
    else:
        assert (hashed.returncode, hashed.stdout, canonical.stdout) == (1, "", b"")
        assert f"{path}: $" in hashed.stderr or f"{path}: line " in hashed.stderr
        assert machine.cli("run", "--policy", path, "--", "true").returncode == 125


def random_policy(chance):
    def text(least, allowed=lambda character: True):
        return "".join(chance.choices([*filter(allowed, CHARACTERS)], k=chance.randint(least, 30)))

    def printable(character):
        return character >= " " and character not in "\x7f/."

    def some(members):
        return dict(chance.sample([*members.items()], chance.randint(0, len(members))))

    paths = {key: ["/" + text(0, printable) for _ in range(chance.randint(0, 3))] for key in ("read", "write", "exec")}
    caps = {key: chance.getrandbits(chance.randint(0, 53)) for key in ("max_pids", "max_memory_mb")}
    network = chance.choice(["none", {"connect_tcp_ports": chance.sample(range(1, 65536), chance.randint(0, 3))}])
    optional = {"notes": text(0), "layer": text(0), "process": some(caps | {"no_new_privs": True})}
    return {"pbp": 1, "id": text(1, printable), "files": some(paths), "network": network} | some(optional)


def spell(value, chance):
    """One of the many JSON texts for a value."""
    if isinstance(value, dict):
        members = chance.sample([*value.items()], len(value))
        text = "{" + ",".join(f"{spell(key, chance)}:{spell(item, chance)}" for key, item in members) + "}"
    elif isinstance(value, list):
        text = "[" + ",".join(spell(item, chance) for item in value) + "]"
    elif isinstance(value, str):
        text = '"'
        for character in value:
            escape = "\\u" + character.encode("utf-16-be").hex(" ", 2).upper().replace(" ", "\\u")
            text += chance.choice([escape, *(json.dumps(character, ensure_ascii=flag)[1:-1] for flag in (0, 0, 1))])
        text += '"'
    else:
        text = chance.choice(["0", "-0"]) if value == 0 else json.dumps(value)
    return chance.choice(["", " ", "\r\n", "\t"]) + text + chance.choice(["", "\n"])


@pytest.mark.parametrize("seed", range(10))
def test_the_canonical_form_agrees_with_pythons(machine, seed):
    chance = random.Random(seed)
    policies = [random_policy(chance) for _ in range(60)]
    files = [machine.folder / f"{index}.json" for index in range(len(policies))]
    for file, value in zip(files, policies, strict=True):
        file.write_bytes(spell(value, chance).encode())
    expected = json.dumps(policies, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
    assert machine.cli("policy", "canonical", *files, text=False).stdout == expected
    assert machine.cli("policy", "hash", *files).stdout == f"sha256:{hashlib.sha256(expected).hexdigest()}\n"


def test_line_ends_a_byte_order_mark_and_indentation_do_not_count(machine):
    saved = [SAMPLE, SAMPLE.replace("\n", "\r\n"), SAMPLE.replace("\n", "\r"), "\ufeff" + SAMPLE, SAMPLE.strip()]
    hashes = {cli_on(machine, text, "hash").stdout for text in [*saved, SAMPLE.replace("  ", "\t") + "\n\n"]}
    assert hashes == {machine.cli("policy", "hash", "-", input=SAMPLE).stdout} != {""}


MISTAKES = {
    "line comment": ("// mine\n" + SAMPLE, "line 1, column 1: JSON has no comments"),
    "block comment": (SAMPLE.replace('"pbp": 1,', '"pbp": 1, /* v0 */'), "line 2, column 13: JSON has no comments"),
    "comment at the end": (SAMPLE + "# mine", "no comments"),
    "comma in an object": (SAMPLE.replace("true", "true,"), "trailing comma"),
    "comma in a list": (SAMPLE.replace('"/usr"]', '"/usr", ]'), "trailing comma"),
    "UTF-16": (SAMPLE.encode("utf-16"), "UTF-16"),
    "UTF-16 big-endian": (codecs.BOM_UTF16_BE + SAMPLE.encode("utf-16-be"), "UTF-16"),
    "UTF-16 unmarked": (SAMPLE.encode("utf-16-le"), "UTF-16"),
    "NUL after a number": (SAMPLE.replace(": 1,", ": 1\0,"), "binary"),
    "Latin-1": (SAMPLE.replace("日本", "é").encode("latin-1"), "not UTF-8"),
    "single quotes": (SAMPLE.replace('"pbp"', "'pbp'"), "straight double quotes"),
    "curly quotes": (SAMPLE.replace('"pbp"', "“pbp”"), "straight double quotes"),
    "non-breaking space": (SAMPLE.replace(" ", "\u00a0"), "non-breaking space"),
    "Markdown": (f"```json\n{SAMPLE}```\n", "Markdown fence"),
    "bare word": (SAMPLE.replace("true", "True"), "bare words"),
    "cut short": (SAMPLE[:60], "ends before"),
    "empty": ("", "is empty"),
    "escaped duplicate": (SAMPLE.replace('"layer"', '"\\u0069d"'), "duplicate key"),
    "huge integer": (SAMPLE.replace(": 1,", f": {2**64},"), "too large"),
    "two documents": (SAMPLE * 2, "end of file expected"),
    "deep": ("[" * 100000, "depth"),
    "too large": (SAMPLE + " " * 2**20, "larger than the limit of 1048576"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named(machine, name):
    content, cause = MISTAKES[name]
    refused = cli_on(machine, content, "hash")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert cause in refused.stderr and "given.json" in refused.stderr and refused.stderr.count("\n") == 1


def test_unreadable_input_and_bad_usage_exit_2(machine):
    for verb in ("hash", "canonical", "check", "intersect"):
        for arguments in (["missing.json"], ["."], [], ["--wrong"]):
            assert machine.cli("policy", verb, *arguments).returncode == 2


def test_check_lists_every_problem_and_keeps_control_bytes_off_the_terminal(machine):
    broken = {"pbp": 2, "files": {"read": ["usr", "/a/"]}, "network": "all", "\x1b[2J": 1}
    text, report = cli_on(machine, json.dumps(broken), "check"), cli_on(machine, json.dumps(broken), "check", "--json")
    assert (text.returncode, text.stderr.count("\n"), "\x1b" in text.stderr) == (1, 6, False)
    places = [problem.split(": ")[1] for problem in json.loads(report.stdout)["problems"]]
    assert places == ["$.pbp", "$.files.read[0]", "$.files.read[1]", "$.network", "$.\x1b[2J", "$"]


def test_check_advises_on_a_valid_policy(machine):
    def advice(rules):
        checked = machine.cli("policy", "check", save(machine, rules))
        assert checked.returncode == 0
        return checked.stdout.splitlines()[1:]

    assert advice(policy(write=["/work"], max_pids=8, max_memory_mb=64)) == []
    loose = advice(policy(read=["/"], write=["/work"], run=["/work/bin"]))
    causes = ["/work/bin is both writable and executable", "/ is granted", "no cap on memory", "no cap on processes"]
    assert all(cause in line for cause, line in zip(causes, loose, strict=True))


def test_intersect_prints_a_valid_policy(machine):
    layers = [policy(write=["/work"], ports=[80, 443], max_pids=9), policy(write=["/work/a"], ports=[443], max_pids=20)]
    printed = machine.cli("policy", "intersect", *(save(machine, layer) for layer in layers)).stdout
    both = json.loads(printed)
    assert both["files"]["write"] == ["/work/a"] and both["network"] == {"connect_tcp_ports": [443]}
    assert both["process"]["max_pids"] == 9 and cli_on(machine, printed, "check").returncode == 0


def test_the_largest_policies_compose(machine):
    layers = [save(machine, policy(write=[f"/{n}" for n in range(start, start + 90000)])) for start in (0, 45000)]
    assert len(json.loads(machine.cli("policy", "intersect", *layers).stdout)["files"]["write"]) == 45000
