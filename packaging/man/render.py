#!/usr/bin/env python3
"""Write a man page: render.py SCDOC SOURCE [PROGRAM].

A line @COMMANDS@ in the source becomes every command of PROGRAM, as its --help gives them.
"""

import re
import subprocess
import sys
from pathlib import Path


def help_of(*argv: str) -> str:
    return subprocess.run([*argv, "--help"], check=True, capture_output=True, text=True).stdout


def escape(text: str) -> str:
    return re.sub(r"^[-.#|:\[\]]|[\\*_]", r"\\\g<0>", text.strip())


def describe(program: str, name: str) -> str:
    usage, _, summary = help_of(program, *name.split()).partition("\n\n")
    lines = [escape(line) for line in usage.removeprefix(f"usage: sharness-ai {name}").splitlines()]
    summary = " ".join(summary.split()).rstrip(".")
    return f"*{name}* " + "++\n".join(lines) + f"\n\t{escape(summary[0].upper() + summary[1:])}.\n"


def main(scdoc: str, source: str, program: str | None = None) -> None:
    text = Path(source).read_text()
    if program:
        program = str(Path(program).absolute())
        names = [line[2:20].strip() for line in help_of(program).splitlines() if re.match("  [a-z]", line)]
        text = text.replace("@COMMANDS@\n", "\n".join(describe(program, name) for name in names))
    subprocess.run([scdoc], input=text, text=True, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
