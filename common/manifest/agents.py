#!/usr/bin/env python3
"""Join the agents' files in one object, each on a line under its name: agents.py OUTPUT INPUT..."""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    agents = {path.stem: json.loads(path.read_bytes()) for path in map(Path, sys.argv[2:])}
    lines = (f'\n  "{name}": {json.dumps(agent, separators=(",", ":"))}' for name, agent in agents.items())
    Path(sys.argv[1]).write_text("{" + ",".join(lines) + "}")
