"""A person's home with things in it, and a search of all that a sandbox can read."""

import json

# Prints each file that holds one of the words on its input, and "environment" if a variable does.
SEARCH = """words=$(cat); env | grep -qF "$words" && echo environment
find / -maxdepth 1 -mindepth 1 ! -type l ! -name usr ! -name proc ! -name sys ! -name dev -print0 |
    xargs -0 grep -rlsF -D skip "$words"; true"""


def fill(folder, files):
    """A dict is written as JSON. A text that begins with #! is executable, and one that begins with -> is a link."""
    for name, content in files.items():
        path, text = folder / name, content if isinstance(content, str) else json.dumps(content)
        path.parent.mkdir(parents=True, exist_ok=True)
        if text.startswith("->"):
            path.symlink_to(text.removeprefix("->"))
        else:
            path.write_text(text)
            path.chmod(0o755 if text.startswith("#!") else 0o644)


def as_released(manifest):
    """The manifest without the key that brings the set-up in."""
    return {key: value for key, value in manifest.items() if key != "setup"}


def report(machine, manifest, **options):
    """What `sharness-ai setup` says, but of the files in this machine's own /etc."""
    found = json.loads(machine.cli("setup", machine.save(manifest)[0], "--json", **options).stdout)
    return found | {"left_out": [row for row in found["left_out"] if " in /etc/" not in row["message"]]}


def remedy(errors, words):
    """The command on the one line of a launch's messages that has these words."""
    (line,) = (line for line in errors.splitlines() if words in line)
    return line.partition("To bring it in: ")[2]
