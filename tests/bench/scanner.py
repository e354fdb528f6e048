"""The scanner's speed on one core: on installed source text, and on input made of little but keywords."""

import json
import subprocess
from pathlib import Path

from harness import BUILD
from quality import INSTALLED, text_files

AWKWARD = ["sk-", "-----BEGIN", "-----BEGIN PRIVATE KEY-----", "token=", "-eyJ", "a://a:", "Z2hwX", ":AA", "[filtered:"]
AWKWARD += ["key ", "password=", "tskey-", "curl ", "a,password\n", "kind: Secret\n", "Cookie: a=", "\x1b[mpass"]


def source_text(size: int) -> bytes:
    """Headers, Python, documentation and JavaScript in equal parts."""
    parts = (
        b"".join(path.read_bytes() for path, _ in text_files([root], size // 4))[: size // 4] for root in INSTALLED
    )
    return b"".join(parts)


def speeds(folder: Path, text: bytes, rounds: int) -> list[float]:
    """Of the scanner, of Vectorscan with the keywords alone, and of the scanner with 1,000 known values.

    Each is the best of the rounds, since other work on the processor can only slow it.
    """
    (folder / "text").write_bytes(text)
    runs = [subprocess.check_output([BUILD / "tests/scanner-speed", folder / "text"]).split() for _ in range(rounds)]
    return [max(map(float, column)) for column in zip(*runs, strict=True)]


def measure(folder: Path, quick: bool) -> list[dict]:
    rounds, size = (1, 200_000) if quick else (10, 1_000_000)
    row = {"unit": "MB/s", "better": "higher", "must": 0.5}
    text = source_text(20 * size)
    ours, peer, knowing = speeds(folder, text, rounds)
    name = f"scanning {len(text) / 1e6:.0f} MB of source text"
    rows = [row | {"name": name, "ours": ours, "peer": peer, "peer_name": "Vectorscan, keywords alone"}]
    name = "the same with 1,000 known values"
    rows.append(row | {"name": name, "ours": knowing, "peer": ours, "peer_name": "with none", "must": 0.77})
    for unit in AWKWARD:
        small, large = (speeds(folder, unit.encode() * (part // len(unit)), 1)[0] for part in (size // 5, 2 * size))
        name = f"scanning {2 * size / 1e6:g} MB of `{json.dumps(unit)[1:-1]}`"
        rows.append(row | {"name": name, "ours": large, "peer": small, "peer_name": "a tenth as much", "aim": 0.8})
    return rows
