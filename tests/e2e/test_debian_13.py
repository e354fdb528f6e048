"""The package on Debian 13: built there, and built on Debian 12, which is an upgrade of every library at once."""

import platform

import pytest
from deployment import SYSTEM_PATH
from harness import BUILD, SOURCE, TOOLS, fake_secret

pytestmark = [
    pytest.mark.slow,
    pytest.mark.root_only,
    pytest.mark.timeout(3600),
    pytest.mark.unsanitized(reason="a package is never made from a sanitizer build"),
]
# Changes go to memory. It is not a chroot, in which the kernel makes no user namespace.
ENTER = """
mount -t tmpfs none "$2" && cd "$2" && mkdir upper work root
mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" none root
mkdir root/given && mount --bind "$3" root/given
mount -t proc none root/proc && mount --rbind /sys root/sys
mount -t tmpfs -o mode=755 none root/dev && cp -a /dev/null /dev/zero /dev/full /dev/*random /dev/tty /dev/fd root/dev
mkdir root/dev/pts root/dev/shm && mount -t devpts -o ptmxmode=666 none root/dev/pts && ln -s pts/ptmx root/dev/ptmx
mknod -m 666 root/dev/fuse c 10 229
cd root && pivot_root . mnt && umount -l /mnt && exec sh -ec "$4"
"""
USE = """
useradd -m person
for user in root person; do setpriv --reuid=$user --regid=$user --clear-groups --reset-env sharness-demo; done
sharness-ai scan /given/settings || :
dpkg-query -W libvectorscan5
"""


def install_and_use(machine, preparation):
    root, token = TOOLS / "debian-13-root", fake_secret("ghp" + "_", 36)
    assert (root / "complete").exists(), f"{root} is missing: run tests/install-slow-tools"
    (machine.workspace / "settings").write_text(f"see {token}\n")
    enter = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", ENTER, "sh"]
    script = f"{preparation}\napt-get install -y -qq /given/*.deb{USE}"
    ran = machine.run([*enter, root, machine.home, machine.workspace, script], {"PATH": SYSTEM_PATH}, timeout=3500)
    assert ran.returncode == 0, ran.stdout[-3000:] + ran.stderr[-3000:]
    assert ran.stdout.count("For a real agent") == 2
    assert "[filtered:github" in ran.stdout and token not in ran.stdout
    return ran.stdout.split()[-1]


def test_the_package_of_debian_12_runs_on_the_libraries_of_debian_13(machine):
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        pytest.skip("this is not Debian 12")
    built = machine.run([SOURCE / "packaging/build-deb", "--build", BUILD, machine.workspace], timeout=600)
    assert built.returncode == 0, built.stderr
    there = install_and_use(machine, "dpkg -i /kept/*.deb")
    here = machine.run(["pkg-config", "--modversion", "libhs"]).stdout.strip()
    assert here.startswith("5.") and there.startswith("5.") and not there.startswith(here)


def test_the_package_is_built_and_runs_on_debian_13(machine):
    machine.run(["git", "-c", "safe.directory=*", "clone", "-q", SOURCE, machine.workspace / "source"], check=True)
    install_and_use(machine, "/given/source/packaging/build-deb /given")
