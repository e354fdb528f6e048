"""Whatever the app and its commands do to the files, `undo` restores them."""

import inspect
import shlex

import pytest
from files_rig import App, changes, make_repository, snapshot


def work(seed, count):
    """Runs in the app, or as a command. An operation may well fail, as when it moves a folder into itself."""
    import contextlib
    import os
    import random
    import shutil
    import time
    from pathlib import Path

    chance, held = random.Random(seed), []

    def save(file):
        Path(f"{file}.tmp").write_text("saved")
        os.rename(f"{file}.tmp", file)

    def make(folder):
        folder.mkdir()
        (folder / "f").write_text("made")

    def release():
        with held.pop(0) as file:
            file.write(chance.choice(["", "late"]))

    operations = [
        lambda file, folder, new: save(file),
        lambda file, folder, new: file.write_text(new.name),
        lambda file, folder, new: file.open("r+").close(),
        lambda file, folder, new: file.rename(new),
        lambda file, folder, new: file.parent.rename(new),
        lambda file, folder, new: file.unlink(),
        lambda file, folder, new: len(folder.parts) > 1 and shutil.rmtree(folder),
        lambda file, folder, new: os.link(file, new),
        lambda file, folder, new: file.chmod(0o600),
        lambda file, folder, new: make(new),
        lambda file, folder, new: held.append(file.open(chance.choice(["r+", "w", "a"]))),
        lambda file, folder, new: held and release(),
        lambda file, folder, new: os.truncate(file, 1),
        lambda file, folder, new: os.utime(file, (5, 5)),
        lambda file, folder, new: time.sleep(chance.random() * 0.15),
    ]
    for number in range(count):
        paths = sorted(path for path in Path().rglob("*") if ".git" not in path.parts)
        file = chance.choice([path for path in paths if path.is_file()])
        folder = chance.choice([Path(), *(path for path in paths if path.is_dir())])
        with contextlib.suppress(OSError):
            chance.choice(operations)(file, folder, folder / f"new-{seed}-{number}")
    for file in held:
        with contextlib.suppress(OSError):
            file.close()


def files(machine):
    return {
        path: value for path, value in snapshot(machine.workspace).items() if ".git/" not in path and value != "folder"
    }


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(10, 100, 10))])
@pytest.mark.parametrize("mount", ["fuse", "bind"])
def test_random_work_is_undone(machine, mount, seed):
    make_repository(machine, {f"d{n // 12}/e{n // 4 % 3}/f{n}": str(n) for n in range(48)})
    before, app = files(machine), App(machine, mount=mount)
    app.call(work, seed, 60)
    app.ok("/usr/bin/python3 -c " + shlex.quote(f"{inspect.getsource(work)}work({seed + 1}, 20)"))
    app.call(work, seed + 2, 40)
    app.finish()
    assert files(machine) != before
    assert changes(machine, command="undo").returncode == 0 and files(machine) == before
