"""A small agent: it gives the model the task on its standard input, and runs each tool call until there is none."""

import json
import os
import subprocess
import sys
import urllib.request


def use(name: str, arguments: dict) -> str:
    if name == "Bash":
        argv = [os.environ["SHELL"], "-c", arguments["command"]]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        return done.stdout + done.stderr
    try:
        with open(arguments["path"], "w" if name == "Write" else "r") as file:
            return str(file.write(arguments["text"])) if name == "Write" else file.read()
    except OSError as problem:
        return str(problem.strerror)


def main() -> int:
    tools = [{"name": name, "input_schema": {"type": "object"}} for name in ("Bash", "Read", "Write")]
    messages: list[dict] = [{"role": "user", "content": sys.stdin.buffer.read().decode()}]
    while True:
        body = json.dumps({"model": "scripted", "max_tokens": 99, "tools": tools, "messages": messages}).encode()
        url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
        with urllib.request.urlopen(urllib.request.Request(url, body, {"content-type": "application/json"})) as reply:
            content = json.load(reply)["content"]
        calls = [block for block in content if block["type"] == "tool_use"]
        if not calls:
            print(content[0]["text"])
            return int(sys.argv[1])
        results = [
            {"type": "tool_result", "tool_use_id": call["id"], "content": use(call["name"], call["input"])}
            for call in calls
        ]
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


if __name__ == "__main__":
    sys.exit(main())
