#!/bin/sh
# A Job's first step. Only this container has the Secret that holds git's credentials.
set -eu
job=$(dirname "$0")
branch=$(cat "$job/branch")
export GIT_ALLOW_PROTOCOL=https GIT_TERMINAL_PROMPT=0
exec git clone --config user.name=SHarness --config user.email=sharness@localhost ${branch:+"--branch=$branch"} \
    -- "$(cat "$job/repository")" /results/work
