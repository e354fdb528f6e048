"""The scanner's speed on one core: on installed source text, and on input made of little but keywords."""

import statistics
import subprocess
from pathlib import Path

from harness import BUILD
from quality import INSTALLED, text_files

AWKWARD = ["sk-", "-----BEGIN", "-----BEGIN PRIVATE KEY-----", "token=", "-eyJ", "a://a:", "Z2hwX", ":AA", "[filtered:"]


def source_text(size: int) -> bytes:
    """Headers, Python, documentation and JavaScript in equal parts."""
    parts = (
        b"".join(path.read_bytes() for path, _ in text_files([root], size // 4))[: size // 4] for root in INSTALLED
    )
    return b"".join(parts)


def speed(folder: Path, text: bytes, rounds: int) -> float:
    (folder / "text").write_bytes(text)
    command = [BUILD / "tests/scanner-speed", folder / "text"]
    return statistics.median(float(subprocess.check_output(command)) for _ in range(rounds))


def measure(folder: Path, quick: bool) -> list[dict]:
    rounds, size = (1, 200_000) if quick else (3, 1_000_000)
    text = source_text(20 * size)
    row = {"unit": "MB/s", "better": "higher", "peer": None, "peer_name": None, "must": 400, "aim": 1000}
    rows = [
        row | {"name": f"scanning {len(part) / 1e6:.0f} MB of source text", "ours": speed(folder, part, 3 * rounds)}
        for part in (text, text * 10)
    ]
    for word in AWKWARD:
        small, large = (speed(folder, word.encode() * (times * size // len(word)), rounds) for times in (1, 10))
        linear = {"peer": small, "peer_name": "a tenth as much", "must": 0.5, "aim": 0.8}
        rows.append(row | linear | {"name": f"scanning {10 * size // 1_000_000} MB of `{word}`", "ours": large})
    return rows
