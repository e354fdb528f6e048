#!/bin/sh
# With fsGroup, a volume's top folder is root's and setgid. Git refuses a repository there, and no command may keep that
# bit on a copy. So the pods mount the folder sharness-1 of each volume, which this makes. What the volume held moves in.
set -eu
for volume in /volumes/*; do
    cd "$volume"
    # Pods that share a volume start together.
    exec 9<.
    flock 9
    [ ! -d sharness-1 ] || continue
    mkdir -p sharness-new
    chmod 00700 sharness-new
    find . -mindepth 1 -maxdepth 1 ! -name lost+found ! -name sharness-new -exec mv -t sharness-new {} +
    find sharness-new -type d -perm -g+s -uid "$(id -u)" -exec chmod g-s {} +
    mv sharness-new sharness-1
done
