"""The app of driver.Driver: runs the functions that the test sends it, one on each line."""

import base64
import errno
import fcntl
import http.client
import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import termios
import time
import traceback

PIPE = subprocess.PIPE
# What the functions may use.
MODULES = (fcntl, json, os, signal, socket, subprocess, termios, time)


def shell(script, *arguments, profile=None, flags=()):
    return ["sharness-bash", *(["--profile", profile] if profile else []), *flags, "-c", script, *arguments]


def sh(script, *arguments, profile=None, flags=(), env=None, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    argv = shell(script, *arguments, profile=profile, flags=flags)
    done = subprocess.run(argv, capture_output=True, env=os.environ | (env or {}), timeout=100, **options)
    return done.returncode, done.stdout, done.stderr


def post(path, body):
    """A GET if the body is None."""
    status, text = ask("SHARNESS_AI_BASH_URL", path, *((None, "GET") if body is None else (json.dumps(body), "POST")))
    return status, json.loads(text)


def put(path, text, mode="w"):
    with open(path, mode) as file:
        file.write(text)


def get(path):
    with open(path) as file:
        return file.read()


def system(command):
    """Through /bin/sh, as any program would run a command."""
    done = subprocess.run(["/bin/sh", "-c", command], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def evaluate(source):
    """The value of an expression or None for a statement, as JSON has it; or the name of the errno that it raised."""
    try:
        code = compile(source, "test", "eval")
    except SyntaxError:
        code = compile(source, "test", "exec")
    try:
        return json.loads(json.dumps(eval(code, globals())))
    except OSError as error:
        return errno.errorcode[error.errno]


def ask(variable, path, body, method="POST"):
    """The status and text of the reply from the role whose address the variable holds."""
    connection = http.client.HTTPConnection(os.environ[variable].removeprefix("http://"))
    connection.request(method, path, body and body.encode(), {"content-type": "application/json"})
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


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
