/* The arguments of sharness.launcher, and so of `sharness-ai launch`. */
#pragma once

#define LAUNCH_USAGE                                                                                                   \
    "--manifest FILE [--expect-hash H | --root-key K1FILE] [--workspace DIR] [--state DIR]\n"                          \
    "         [--secret NAME=env:VAR|file:PATH|cmd:COMMAND]... [--audit FILE] [--stage] [--best-effort] [--summary]\n" \
    "         [--add-dir DIR]... [--no-undo] [--panel-key ctrl-KEY|none] [--resume-with COMMAND] -- APP [ARG]..."
