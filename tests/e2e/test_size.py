"""kms stays small enough to be read in one sitting, and the programs that start most often stay light."""

import subprocess

import pytest
from harness import BUILD, SOURCE


@pytest.mark.once
def test_kms_links_under_6000_lines():
    table = subprocess.run([SOURCE / "tests/size", "sharness.kms"], check=True, capture_output=True, text=True).stdout
    own, shared = (int(cell.replace(",", "")) for cell in table.splitlines()[-1].split("|")[2:4])
    assert own > 500 and shared > 2000, "the build has no debugging information to count from"
    assert own + shared < 6000, "kms links whole files: move what it does not run out of them"


@pytest.mark.once
@pytest.mark.unsanitized("a sanitizer keeps code that the linker would drop")
def test_sharness_ai_and_the_keeper_load_no_openssl():
    def loads_it(name):
        return "libcrypto" in subprocess.run(["ldd", BUILD / name], check=True, capture_output=True, text=True).stdout

    assert list(map(loads_it, ["sharness-ai", "sharness.keeper", "sharness.cli"])) == [False, False, True]
