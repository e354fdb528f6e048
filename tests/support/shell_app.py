"""The app of shell_rig.App: runs the functions that the test sends it, one on each line."""

import base64
import http.client
import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
import traceback

PIPE = subprocess.PIPE
# What the functions may use.
MODULES = (json, os, signal, socket, subprocess, time)


def shell(script, *arguments, profile=None):
    return ["sharness-bash", *(["--profile", profile] if profile else []), "-c", script, *arguments]


def sh(script, *arguments, profile=None, env=None, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    argv = shell(script, *arguments, profile=profile)
    done = subprocess.run(argv, capture_output=True, env=os.environ | (env or {}), timeout=100, **options)
    return done.returncode, done.stdout, done.stderr


def post(path, body):
    """A GET if the body is None."""
    connection = http.client.HTTPConnection(os.environ["SHARNESS_AI_BASH_URL"].removeprefix("http://"))
    connection.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body))
    reply = connection.getresponse()
    return reply.status, json.load(reply)


def serve():
    for line in sys.stdin:
        source, name, arguments, options = pickle.loads(base64.b64decode(line))
        try:
            exec(source, globals())
            print(ascii((True, eval(name)(*arguments, **options))), flush=True)
        except Exception:
            print(ascii((False, traceback.format_exc())), flush=True)


if __name__ == "__main__":
    serve()
