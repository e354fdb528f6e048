#!/usr/bin/env python3
"""The filter's recall on generated secrets, and its findings in installed files: quality.py [--show] [FOLDER]..."""

import collections
import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import secret_samples as samples
from harness import BUILD, TOOLS

INSTALLED = [Path("/usr/include"), Path("/usr/lib/python3"), Path("/usr/share/doc"), TOOLS / "node_modules"]
LARGEST_FILE = 4 << 20
SEPARATOR = "\n\n" + "." * 300 + "\n\n"


def scan(folder: Path, *arguments: str | Path, text: str | None = None) -> str:
    command = [BUILD / "sharness-ai", "scan", "--state", folder / "state", *arguments]
    result = subprocess.run(command, input=(text or "").encode(), capture_output=True, check=False)
    if result.returncode > 1:
        raise RuntimeError(result.stderr)
    return result.stdout.decode()


def labelled_sets(each: int) -> dict[str, list[samples.Sample]]:
    chance = random.Random(1)
    return {
        "formatted kinds": [samples.formatted(kind, chance) for kind in samples.FORMATS for _ in range(each)],
        "private keys": [samples.private_key(form, chance) for form in samples.KEY_DRESSINGS for _ in range(each)],
        "assigned values": [samples.assigned(chance) for _ in range(each * 50)],
        "kinds in base64": [samples.encoded(kind, chance) for kind in samples.FORMATS for _ in range(each // 4)],
    }


def misses(folder: Path, labelled: list[samples.Sample]) -> list[samples.Sample]:
    filtered = scan(folder, text=SEPARATOR.join(sample.text for sample in labelled)).split(SEPARATOR)
    return [sample for sample, left in zip(labelled, filtered, strict=True) if samples.leaks(sample, left)]


def text_files(roots: list[Path], limit: int) -> Iterator[tuple[Path, int]]:
    """Each distinct UTF-8 file with its size, up to `limit` bytes from each root."""
    seen = set()
    for root in roots:
        taken = 0
        for path in sorted(Path(place, name) for place, _, names in os.walk(root) for name in names):
            if taken > limit or path.is_symlink() or not os.access(path, os.R_OK) or path.stat().st_size > LARGEST_FILE:
                continue
            data = path.read_bytes()
            digest = hashlib.sha256(data).digest()
            if digest not in seen and b"\0" not in data and len(data.decode(errors="ignore").encode()) == len(data):
                seen.add(digest)
                taken += len(data)
                yield path, len(data)


def findings_in(folder: Path, roots: list[Path], limit: int) -> tuple[list[dict], float]:
    """The findings, and the megabytes that were scanned."""
    files = dict(text_files(roots, limit))
    paths, found = list(files), []
    for at in range(0, len(paths), 2000):
        found += json.loads(scan(folder, "--json", *paths[at : at + 2000]))["findings"]
    return found, sum(files.values()) / 1e6


def measure(folder: Path, quick: bool) -> list[dict]:
    row = {"peer": None, "peer_name": None}
    rows = []
    for name, labelled in labelled_sets(20 if quick else 100).items():
        recall = 100 - 100 * len(misses(folder, labelled)) / len(labelled)
        must = 99 if name in ("formatted kinds", "private keys") else 95
        rows.append(
            row
            | {
                "name": f"filter recall, {name}",
                "ours": recall,
                "unit": "%",
                "must": must,
                "aim": 100,
                "better": "higher",
            }
        )
    found, megabytes = findings_in(folder, INSTALLED, 20_000_000 if quick else 200_000_000)
    name = f"filter findings in {megabytes:.0f} MB of installed text, sample credentials included"
    return [
        *rows,
        row
        | {
            "name": name,
            "ours": 10 * len(found) / megabytes,
            "unit": "per 10 MB",
            "must": None,
            "aim": 1,
            "better": "lower",
        },
    ]


def main(arguments: list[str]) -> None:
    roots = [Path(argument) for argument in arguments if argument != "--show"] or INSTALLED
    with tempfile.TemporaryDirectory() as folder:
        for name, labelled in labelled_sets(100).items():
            missed = collections.Counter(sample.kind for sample in misses(Path(folder), labelled))
            print(f"{name}: caught {len(labelled) - missed.total()} of {len(labelled)}; missed {dict(missed)}")
        found, megabytes = findings_in(Path(folder), roots, 200_000_000)
    kinds = dict(collections.Counter(finding["kind"] for finding in found))
    print(f"installed text: {len(found)} findings in {megabytes:.1f} MB; {kinds}")
    for finding in found if "--show" in arguments else []:
        start, end = finding["start"], min(finding["end"], finding["start"] + 50)
        print(finding["kind"], finding["file"], Path(finding["file"]).read_bytes()[max(0, start - 40) : end + 10])


if __name__ == "__main__":
    main(sys.argv[1:])
