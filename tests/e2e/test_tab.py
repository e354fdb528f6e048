"""The folder that packaging/build-tab makes, in headless Chromium and under Node, and the i386 build on this kernel.

tests/install-slow-tools makes both, since that needs the network.
"""

import contextlib
import functools
import hashlib
import http.server
import json
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from harness import SOURCE, TOOLS, Machine

pytestmark = [pytest.mark.once, pytest.mark.timeout(600)]
slow = pytest.mark.slow

I386 = SOURCE / "build-i386"
SUB_PATH = "/some where/tab/"
HASHES = dict(reversed(line.split()) for line in (SOURCE / "manifests/HASHES").read_text().splitlines())
AWKWARD = "'; touch /tmp/ran; ' \" $(touch /tmp/ran) `touch /tmp/ran` \\ %s <img src=x> é 日本 \U0001f600"


@pytest.fixture(scope="module")
def folder():
    made = I386 / "tab-under-test"
    if not made.exists():
        pytest.skip("tests/install-slow-tools made no folder: it needs an x86-64 machine")
    return made


@contextlib.contextmanager
def served(folder, script_type="text/javascript"):
    """A plain file server that has the folder under SUB_PATH, and nothing else. Gives the page's address."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            prefix = SUB_PATH.replace(" ", "%20")
            return super().translate_path(path.removeprefix(prefix) if path.startswith(prefix) else "/absent")

        def guess_type(self, path):
            return script_type if str(path).endswith(".js") else super().guess_type(path)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{SUB_PATH.replace(' ', '%20')}"
        server.shutdown()


class Tab:
    def __init__(self, machine, *flags):
        driver = [TOOLS / "bin/node", SOURCE / "tests/support/tab_browser.js", *flags]
        self.process = machine.spawn(driver, env={"NODE_PATH": str(TOOLS / "node_modules")}, stderr=None)
        machine.callback(self.process.communicate, timeout=60)
        self.folder = machine.folder

    def __call__(self, *step):
        print(json.dumps(step), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["result"]

    def open(self, address):
        """Waits until the guest has started or failed to, and returns the error shown."""
        self.address = address
        self("open", address)
        self("wait", "body:has(#progress[hidden])")
        return self.error()

    def error(self):
        return "".join(self("texts", "#error:not([hidden])"))

    def idle(self):
        self("wait", "[data-job=probe][aria-disabled=false]")

    def press(self, job):
        """The exit status and output of each command that the button showed."""
        self("click", f"[data-job={job}]")
        self.idle()
        return self.shown("#own-results" if job in ("check", "own") else "#results")

    def shown(self, place):
        notes = self("texts", f"{place} .transcript > .note:first-child")
        return [(int(n.split()[-1]), text) for n, text in zip(notes, self("texts", f"{place} .output"), strict=True)]

    def example(self, name):
        """The policy's text and hash, and for each title: the verdict, the confined outcome and the control's."""
        (_, text), (_, digest), *outcomes = self.press(name)
        rows = zip(self("texts", "#results .verdict"), outcomes[::2], outcomes[1::2], strict=True)
        self("screenshot", str(self.folder / f"{name}.png"))
        return text, digest.strip(), dict(zip(self("texts", "#results .title")[1:], rows, strict=True))

    def own(self, command):
        self("fill", "#command", command)
        return self.press("own")

    def set_policy(self, **changes):
        policy = {"pbp": 1, "id": "test", "files": {"exec": ["/usr", "/bin", "/lib"]}, "network": "none"} | changes
        self("fill", "#policy", json.dumps(policy))


@pytest.fixture(scope="module")
def started(folder, tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("tab")) as machine, served(folder) as address:
        tab = Tab(machine)
        assert tab.open(address) == ""
        yield tab


@pytest.fixture
def tab(started):
    """Whatever a test does, the page reports no fault and asks for nothing outside its folder."""
    yield started
    seen = started("seen")
    assert seen["errors"] == []
    assert started.address + "state.bin" in seen["requests"]
    origin = started.address.partition("/some")[0]
    assert [url for url in seen["requests"] if not url.startswith((started.address, f"blob:{origin}/"))] == []


@slow
def test_probe_agrees_with_what_the_page_says_of_the_kernel(tab):
    [(status, output)] = tab.press("probe")
    assert status == 0
    for fact in (r"kernel +Linux 6\.1\.\S+ i686", "uid +1000", "landlock_abi +2", "cgroup_usable +yes"):
        assert re.search(f"^{fact}$", output, re.M), output
    assert "Linux 6.1 has Landlock ABI 2" in tab("texts", "#limits")[0]
    assert tab.own("ls /sys/class/net")[1] == (0, "lo\n")


@slow
def test_hello_holds(tab):
    [(status, output)] = tab.press("hello")
    assert status == 0 and "6 of 6 held" in output, output
    assert "refused (Connection refused)" in output


@slow
def test_p0_caps_memory_and_processes(tab):
    text, digest, rows = tab.example("P0")
    assert (text, digest) == ((SOURCE / "manifests/p0-hello-world.json").read_text(), HASHES["p0-hello-world.json"])
    assert [(verdict, confined[0], control[0]) for verdict, confined, control in rows.values()] == [
        ("allowed", 0, 0),
        ("refused", 137, 0),
        ("refused", 2, 0),
    ], rows
    assert "reached the policy's process.max_memory_mb" in rows["Use 100 MiB"][1][1]


@slow
def test_p1_fails_closed_and_shows_the_rule_that_best_effort_drops(tab):
    _, _, rows = tab.example("P1")
    assert [row[0] for row in rows.values()] == ["refused", "allowed", "refused", "refused", "not enforced"], rows
    assert "not held: connect_tcp_ports" in rows["Write to the workspace"][1][1]


@slow
def test_p2_refuses_what_its_controls_can_do(tab):
    _, _, rows = tab.example("P2")
    expected = [
        ("allowed", "A file in the workspace", "A file in the workspace"),
        ("refused", "Read-only file system", ""),
        ("refused", "No such file", "A private file"),
        ("refused", "Permission denied", "A program in the workspace ran"),
        ("refused", "Connection refused", "An answer from the server"),
    ]
    for (verdict, confined, control), (wanted, said, control_said) in zip(rows.values(), expected, strict=True):
        assert (verdict, confined[0] != 0, control[0]) == (wanted, wanted == "refused", 0), rows
        assert said in confined[1] and control_said in control[1]


@slow
def test_a_refusal_whose_control_fails_does_not_count(tab):
    tab.own("chmod 0 ~/private.txt")
    verdict = tab.example("P2")[2]["Read a file in the home"][0]
    tab.own("chmod 644 ~/private.txt")
    assert verdict == "FAILED"
    assert sum("The control failed" in note for note in tab("texts", "#results .note")) == 1


@slow
def test_the_visitor_cannot_end_the_controls_server(tab):
    _, (status, output) = tab.own("kill $(pidof httpd); wget -q -O - http://127.0.0.1:8080/")
    assert status == 0 and "Operation not permitted" in output and "An answer from the server" in output


@slow
def test_the_page_makes_no_command_fail(tab):
    """Such a failure would look like the policy's refusal."""
    tab.set_policy()
    assert tab.own("echo a >/dev/stderr && echo b >/dev/stdout && cat <(echo c)") == [(0, "a\nb\nc\n")] * 2
    assert tab.own("yes | dd bs=1k count=1k iflag=fullblock") == [(0, "y\n" * 32768)] * 2
    assert "The rest of the output is not shown." in tab("texts", "#own-results .note")


@slow
def test_the_guests_hashes_are_the_hosts(tab, machine):
    host = {name: machine.cli("policy", "hash", SOURCE / "manifests" / name).stdout.strip() for name in HASHES}
    _, (_, output) = tab.own("cd /policies; for name in *; do echo $name $(sharness-ai policy hash $name); done")
    assert dict(line.split() for line in output.splitlines()) == host == HASHES


@slow
@pytest.mark.parametrize("megabytes", [4096, 4097, 2**32 + 1])
def test_a_cap_beyond_32_bits_does_not_wrap(tab, megabytes):
    use = "dd if=/dev/zero of=/dev/null bs=16M count=1"
    tab.set_policy(process={"max_memory_mb": megabytes, "max_pids": 2**32 + 1})
    assert tab.own(f"{use} && {use}")[0][0] == 0
    tab.set_policy(process={"max_memory_mb": 8})
    assert tab.own(use)[0][0] == 137


@slow
def test_socketcall_makes_no_socket_in_a_sandbox(tab):
    """Without /etc and LD_PRELOAD the guest's programs lack the library that makes direct calls."""
    fetch = "wget -q -O - http://127.0.0.1:8080/"
    tab.set_policy()
    (_, confined), (control, _) = tab.own(f"env -u LD_PRELOAD {fetch}")
    assert "socket: Permission denied" in confined and control == 0


@slow
def test_a_policy_without_etc_still_has_its_port(tab):
    tab.set_policy(network={"connect_tcp_ports": [8080]})
    tab("click", "#best-effort")
    (status, output), _ = tab.own("wget -q -O - http://127.0.0.1:8080/")
    tab("click", "#best-effort")
    assert status == 0 and "An answer from the server" in output, output


@slow
@pytest.mark.parametrize("way", ["typed", "pasted", "pasted and edited", "opened"])
def test_the_visitors_policy_arrives_as_it_was_given(tab, machine, way):
    policy = {"pbp": 1, "id": "mine", "notes": AWKWARD, "files": {}, "network": "none"}
    text = json.dumps(policy, indent="\t", ensure_ascii=False) + "\n\n"
    text = text if way == "typed" else "\ufeff" + text.replace("\n", "\r\n")
    path = machine.folder / "policy.json"
    path.write_bytes(text.encode())
    tab("fill", "#policy", "")
    if way == "opened":
        tab("choose", "#policy-file", str(path))
        tab("wait", "#policy-size", "CRLF")
    else:
        tab("fill" if way == "typed" else "paste", "#policy", text)
    if way == "pasted and edited":
        tab("key", "Enter")
        text += "\r\n"
    [(status, output)] = tab.press("check")
    assert status == 0 and machine.cli("policy", "hash", path).stdout.strip() in output
    _, (_, output) = tab.own("sha256sum < /run/policy.json; ls /tmp/ran; cat /run/policy.json")
    assert output == f"{hashlib.sha256(text.encode()).hexdigest()}  -\nls: /tmp/ran: No such file or directory\n{text}"
    assert tab("texts", "img") == []


@slow
def test_the_size_limit_and_what_is_no_policy(tab, machine):
    largest = bytes(range(256)) * 256
    path = machine.folder / "bytes"
    path.write_bytes(largest)
    tab("choose", "#policy-file", str(path))
    tab("wait", "#policy-size", "65536 bytes")
    (refused, _), (_, output) = tab.own("sha256sum < /run/policy.json")
    assert (refused, output.split()[0]) == (125, hashlib.sha256(largest).hexdigest())
    tab("fill", "#policy", "é" * 32769)
    assert tab.press("check") == [] and "65538 bytes, and the limit here is 65536" in tab.error()
    tab("fill", "#policy", "")
    assert tab.press("check")[0][0] == 1 and tab.error() == ""


@slow
def test_one_job_runs_at_a_time_and_can_be_stopped(tab):
    tab.set_policy()
    before = tab("texts", "#results")
    tab("fill", "#command", "trap '' INT TERM; sleep 1000 & sleep 1000")
    tab("key", "Enter")
    tab("wait", "#stop")
    tab("click", "[data-job=hello]")
    assert tab("texts", "#status") == ["Running: Run the command…"]
    tab("click", "#stop")
    tab.idle()
    assert (tab("texts", "#status"), tab("texts", "#results")) == (["Stopped."], before)
    assert tab.own("pidof sleep")[1] == (1, "")


@slow
def test_the_shell_by_keyboard_in_a_narrow_window(tab):
    tab("resize", 360, 700)
    tab("click", "#terminal")
    tab("type", "sleep 1000\n")
    tab("wait", "#terminal .xterm-rows", "sleep 1000")
    assert tab.press("probe")[0][0] == 0
    tab("click", "#terminal")
    tab("key", "Control+c")
    tab("wait", "#terminal .xterm-rows", "^C")
    tab("type", "clear; echo é$((6 * 7)) $(id -un) $(($(stty size | cut -d' ' -f2) < 50)) >/dev/stderr\n")
    tab("wait", "#terminal .xterm-rows", "é42 visitor 1")
    tab("key", "Shift+Tab")
    assert tab("evaluate", "document.activeElement.closest('#terminal')") is None
    tab("key", "Space")
    tab("wait", "#terminal .xterm-accessibility-tree", "é42 visitor 1")
    tab.example("P2")
    assert tab("evaluate", "document.documentElement.scrollWidth <= innerWidth")
    tab("resize", 1280, 720)


@slow
def test_the_page_cannot_load_from_another_origin(machine, folder):
    tab = Tab(machine)
    with served(folder) as address, served(folder) as other:
        fetch = f"fetch('{other}sizes.json', {{mode: 'no-cors'}}).then(() => true, () => false)"
        tab("open", address + "sources.txt")
        assert tab("evaluate", fetch)
        tab("before", "new MutationObserver(() => (window.said ??= new Set()).add(document.getElementById('status')"
            "?.textContent)).observe(document, {subtree: true, childList: true})")  # fmt: skip
        assert tab.open(address) == ""
        assert not tab("evaluate", fetch)
    assert sum(str(text).startswith("Loading: ") for text in tab("evaluate", "[...said]")) > 1


@slow
def test_what_keeps_the_guest_from_starting_is_shown(machine, folder):
    copy = shutil.copytree(folder, machine.folder / "copy")
    tab = Tab(machine)
    state = (copy / "state.bin").read_bytes()
    with served(copy) as address:
        (copy / "state.bin").write_bytes(bytes(len(state)))
        assert "Cannot start from state.bin" in tab.open(address)
        (copy / "state.bin").write_bytes(state[:1000])
        assert "state.bin: it was cut short" in tab.open(address)
        (copy / "state.bin").unlink()
        assert "state.bin: the server answered 404" in tab.open(address)
    with served(folder, "application/octet-stream") as address:
        assert "not served as text/javascript" in tab.open(address)
    (copy / "vendor/v86.js").unlink()
    with served(copy) as address:
        assert "A script of the page is missing" in tab.open(address)
        assert "through a web server" in tab.open((folder / "index.html").as_uri())
        tab("before", "delete window.WebAssembly")
        assert "no WebAssembly" in tab.open(address)
    assert tab("texts", "[data-job][aria-disabled=false]") == []


@slow
def test_the_same_folder_runs_under_node(machine, folder):
    node = [TOOLS / "bin/node", folder / "run.js"]
    tour = machine.run(node, timeout=500)
    assert tour.returncode == 0 and "6 of 6 held" in tour.stdout, tour.stdout + tour.stderr
    assert "P0: Use 100 MiB: refused" in tour.stdout
    policy = SOURCE / "vectors/a03-unicode-notes.json"
    script = 'sharness-ai policy hash /run/policy.json; printf %s "$0"; exit 7'
    ran = machine.run([*node, "--policy", policy, "--", "sh", "-c", script, AWKWARD])
    assert (ran.returncode, ran.stdout) == (7, machine.cli("policy", "hash", policy).stdout + AWKWARD)
    for bad in (["hello"], ["--"], ["--policy", "absent", "--", "true"]):
        ran = machine.run([*node, *bad])
        assert ran.returncode == 2 and re.match("usage: |ENOENT", ran.stderr)


@slow
def test_each_library_in_the_guest_has_its_licence(machine, folder):
    sources = (folder / "sources.txt").read_text()
    for name in re.findall(r"licences/[\w.+-]*\w", sources):
        assert (folder / name).stat().st_size
    libraries = machine.run([TOOLS / "bin/node", folder / "run.js", "--", "ls", "/usr/lib"]).stdout.split()
    assert "libc.so.6" in libraries
    packages = {"ld-linux": "libc6", "libc": "libc6", "libm": "libc6", "libresolv": "libc6", "libcrypto": "libssl"}
    for stem in {re.sub(r"(-[\d.]+)?\.so.*", "", name) for name in libraries} - {"direct-sockets"}:
        assert f"licences/{packages.get(stem, stem.replace('_', '-'))}" in sources
    assert re.search(r"snapshot.debian.org/package/linux/6\.1\.\d+-\d+/", sources)


@slow
@pytest.mark.usefixtures("folder")
def test_the_unit_tests_and_the_vectors_as_i386(machine):
    ran = machine.run(["meson", "test", "-C", I386 / "build", "--no-rebuild", "--print-errorlogs", "-t4"], timeout=500)
    assert ran.returncode == 0, ran.stdout
    root, program = I386 / "sysroot", I386 / "build/sharness-ai"
    assert program.read_bytes()[:5] == b"\x7fELF\x01"
    libraries = f"{root}/lib/i386-linux-gnu:{root}/usr/lib/i386-linux-gnu"
    for case in json.loads((SOURCE / "vectors/expected.json").read_text())["cases"]:
        vector = SOURCE / "vectors" / Path(case["file"]).name
        ran = machine.run([root / "lib/ld-linux.so.2", "--library-path", libraries, program, "policy", "hash", vector])
        assert (ran.returncode, ran.stdout.strip()) == ((0, case["hash"]) if case["kind"] == "accept" else (1, ""))


def test_build_tab_refuses_a_bad_folder_before_it_does_anything(tmp_path):
    (tmp_path / "full").mkdir()
    (tmp_path / "full/.kept").touch()
    (tmp_path / "link").symlink_to("nowhere")
    for arguments, message in [
        ([], "usage:"),
        ([""], "usage:"),
        (["a", "b"], "usage:"),
        (["--force"], "usage:"),
        (["full"], "full is not empty"),
        (["full/.kept"], "is not a folder"),
        (["link"], "is not a folder"),
        (["full/.kept/tab"], "cannot make full/.kept/tab"),
    ]:
        ran = subprocess.run([SOURCE / "packaging/build-tab", *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert ran.returncode == 2 and message in ran.stderr
    assert sorted(path.name for path in tmp_path.rglob("*")) == [".kept", "full", "link"]
