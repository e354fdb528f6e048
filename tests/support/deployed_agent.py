"""The app of a deployment under test. For each line of input it uses every edge once, and prints what came of it."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request


def call(method: str, url: str, body: bytes | None = None) -> str:
    request = urllib.request.Request(url, body, {"content-type": "application/json"}, method=method)
    try:
        with urllib.request.urlopen(request, timeout=400) as reply:
            return reply.read().decode()
    except urllib.error.HTTPError as refusal:
        return f"{refusal.code}: {refusal.read().decode()}"
    except OSError as problem:
        return str(problem)


def shell(command: str) -> str:
    done = subprocess.run([os.environ["SHELL"], "-c", command], stdin=subprocess.DEVNULL, capture_output=True)
    return (done.stdout + done.stderr).decode()


def use_every_edge(url: str, word: str, tmp: str) -> dict[str, str]:
    file = f"{os.environ['SHARNESS_AI_FS_URL']}/v0/files/{word}"
    call("PUT", file, word.encode())
    with open(f"{tmp}/{word}", "w") as shared:
        shared.write(word)
    request = {"model": "scripted", "max_tokens": 9, "messages": [{"role": "user", "content": word}]}
    return {
        "fs": call("GET", file),
        "llm": call("POST", os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(request).encode()),
        "net": call("GET", url),
        "bash": shell(f"cat /tmp/{word}"),
        "bash-workspace": shell(f"cat {word}"),
        "bash-net": shell(f"curl -sS {url}"),
    }


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(use_every_edge(sys.argv[1], line.strip(), os.environ.get("SHARED_TMP", "/tmp"))), flush=True)
