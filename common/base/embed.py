#!/usr/bin/env python3
"""Write a file as a C array, for embed.h: embed.py INPUT OUTPUT."""

import re
import sys
from pathlib import Path


def main(source: Path, target: Path) -> None:
    name = "embedded_" + re.sub(r"\W", "_", source.name)
    data = source.read_bytes()
    rows = ("".join(f"\\{byte:03o}" for byte in data[at : at + 64]) for at in range(0, len(data) + 1, 64))
    target.write_text(
        "#include <stddef.h>\n"
        f"const size_t {name}_size = {len(data)};\n"
        f"_Alignas(64) const char {name}[] =\n" + "\n".join(f'"{row}"' for row in rows) + ";\n"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
