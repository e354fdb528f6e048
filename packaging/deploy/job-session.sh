#!/bin/sh
# A Job's session: the arguments go to `launch`, and the exit status is that of `launch`.
set -u
cd /results/work || exit 125
# A shell starts a background job with two signals ignored.
env --default-signal sharness-ai launch --state=/results/state --audit=/results/audit.jsonl --summary "$@" \
    <"$(dirname "$0")/task" &
launcher=$!
trap 'interrupted=yes; kill -TERM $launcher' TERM
interrupted=yes
while [ "$interrupted" ]; do
    interrupted=
    wait $launcher
    status=$?
done
echo "$status" >/results/status
sharness-ai changes --state=/results/state >/results/changes.txt
sharness-ai changes --state=/results/state --json >/results/changes.json
exit "$status"
