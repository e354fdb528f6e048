"""Clients that know nothing of the proxy: the sandbox's name server, the diverted addresses and the CA stores."""

import json
import shutil
import socket
from pathlib import Path

import pytest
from attended import allow_now
from harness import TOOLS, wait_until
from net_hosts import NameServer, git_host, with_mounts
from origin import Origin
from shell_rig import App, grant_node, profiles, shell_manifest

BARE = "env -i PATH=/usr/bin:/bin HOME=$HOME"
REFUSAL = "no row of net.hosts names other.test"


@pytest.fixture
def origin(machine):
    host = machine.enter_context(Origin(machine.folder / "origin"))
    host.routes["/hello"] = b"hi"
    return host


def start(machine, origin, options=None, **row):
    manifest = shell_manifest(machine, roles=("bash", "net"))
    origin.allow(manifest, **row)
    grant_node(machine, profiles(manifest)["develop"]["policy"])
    return App(machine, manifest, **(options or {}))


def reaches_one_host(app, origin, command, refusal=REFUSAL):
    assert app.ok(command.replace("URL", origin.url("/hello"))).strip() == "hi", command
    seen = len(origin.requests)
    refused = app.sh(command.replace("URL", f"https://other.test:{origin.port}/hello"))
    assert refusal in refused.stdout + refused.stderr and len(origin.requests) == seen, (command, refused)


def test_a_command_reaches_a_host_by_name_under_its_profile(machine, origin):
    app = start(machine, origin, profiles=["build"])
    fetch = f"{BARE} curl -sS {origin.url('/hello')}"
    assert app.ok(fetch, profile="build") == "hi"
    assert "net.hosts.profiles" in app.ok(fetch)
    assert app.sh(fetch, profile="analyse").returncode == 6
    address = app.ok("getent hosts origin.test", profile="build").split()[0]
    assert app.sh(f"{fetch} --resolve {origin.authority}:{address}", profile="analyse").returncode == 7
    assert len(origin.requests) == 1


def test_everyday_clients_need_no_variable(machine, origin):
    app = start(machine, origin)
    python = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"
    reaches_one_host(app, origin, f"{BARE} curl -sS URL")
    shutil.copy(origin.ca_file, machine.workspace / "not-nets.pem")
    reaches_one_host(app, origin, f"{BARE} curl -sS --cacert not-nets.pem --capath /etc/ssl/certs URL")
    reaches_one_host(app, origin, f"{BARE} wget -q --content-on-error -O- URL")
    reaches_one_host(app, origin, "wget -q --content-on-error -O- URL")
    reaches_one_host(app, origin, f"{BARE} python3 -c '{python}' URL", "403")
    node = f"{BARE} {TOOLS}/bin/node"
    reaches_one_host(app, origin, f"{node} -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' URL")
    by_c_ares = "dns.resolve4(process.argv[1], (error, found) => console.log(error || found[0]))"
    assert app.ok(f"{node} -e '{by_c_ares}' Origin.Test.") == app.ok("getent hosts origin.test").split()[0] + "\n"

    assert machine.run(["git", "init", "-q", "--bare", machine.folder / "hosted/repo"]).returncode == 0
    origin.default = git_host(machine.folder / "hosted", "nobody")
    app.ok(f"{BARE} git ls-remote {origin.url('/repo')}")
    assert REFUSAL in app.sh(f"{BARE} git ls-remote https://other.test/repo").stderr


@pytest.mark.once
@pytest.mark.parametrize(
    "own", ["", "nodejs_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\nGroups = P-384\n"]
)
def test_node_trusts_net_and_keeps_the_hosts_settings(machine, origin, own):
    if machine.run([TOOLS / "bin/node", "-p", "process.config.variables.node_shared_openssl"]).stdout == "true\n":
        pytest.skip("this Node.js is a distribution's, which has no roots of its own")
    (machine.folder / "openssl.cnf").write_text(own)
    wrapper = with_mounts({"/etc/ssl/openssl.cnf": machine.folder / "openssl.cnf"})
    script = f"""const link = tls.connect({origin.port}, "origin.test", {{servername: "origin.test"}},
        () => (console.log(link.getEphemeralKeyInfo().name), link.destroy()))"""
    app = start(machine, origin, {"wrapper": wrapper})
    assert app.ok(f"{BARE} {TOOLS}/bin/node -e '{script}'") == ("secp384r1\n" if own else "X25519\n")
    assert app.sh(f"{BARE} OPENSSL_CONF=/dev/null {TOOLS}/bin/node -e '{script}'").returncode == 1


def test_the_hosts_own_roots_stay_in_the_stores(machine, origin):
    app = start(machine, origin)
    bundle = Path("/etc/ssl/certs/ca-certificates.crt").read_text()
    assert app.ok("cat /etc/ssl/certs/ca-certificates.crt") == app.ok("cat $SSL_CERT_FILE") + bundle
    hashed = next(path for path in Path("/etc/ssl/certs").glob("*.0") if path.resolve().is_relative_to("/usr"))
    assert app.ok(f"cat {hashed}") == hashed.read_text()
    for store in ("/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/certs/new.0"):
        assert app.sh(f"chmod u+w {store}; echo >> {store}").returncode != 0
    app.ok("echo planted > ~/.pki/nssdb/cert9.db")
    assert app.ok("head -c 6 ~/.pki/nssdb/cert9.db", profile="build") == "SQLite"


def test_a_hidden_file_among_the_roots_stays_hidden(machine, origin):
    certs = machine.folder / "certs"
    certs.mkdir()
    (certs / "own.pem").write_text("mine")
    wrapper = with_mounts({"/etc/ssl/certs": certs})
    assert start(machine, origin, {"wrapper": wrapper}).ok("cat /etc/ssl/certs/own.pem") == "mine"
    flags = ["--audit", "/etc/ssl/certs/own.pem"]
    (certs / "own.pem").unlink()
    app = start(machine, origin, {"wrapper": wrapper, "flags": flags})
    assert app.ok(f"{BARE} curl -sS {origin.url('/hello')}") == "hi"
    (certs / "own.pem").chmod(0o644)
    assert (certs / "own.pem").stat().st_size and not app.sh("cat /etc/ssl/certs/own.pem").stdout


def plain_get(host, port):
    with socket.create_connection((host, port)) as connection:
        connection.sendall(f"GET /hello HTTP/1.1\r\nHost: {host}:{port}\r\nConnection: close\r\n\r\n".encode())
        return connection.makefile().read()


def test_the_app_reaches_a_row_allowed_in_mid_session_and_no_lookup_leaves(machine):
    origin = machine.enter_context(Origin(machine.folder, tls=False))
    names = machine.enter_context(NameServer())
    (machine.folder / "resolv.conf").write_text(f"nameserver {names.address}\n")
    manifest = machine.manifest()
    manifest["components"]["net"]["hosts"] = [origin.row(address=None, private=True, paths=["/old"])]
    app = App(machine, manifest, wrapper=with_mounts({"/etc/resolv.conf": machine.folder / "resolv.conf"}))
    assert "net.hosts.paths" in app.call(plain_get, "origin.test", origin.port)
    assert REFUSAL in app.call(plain_get, "other.test", 80)
    assert REFUSAL in app.ok(f"{BARE} curl -sS https://other.test/")
    assert not names.asked
    allowed = allow_now(machine, "--host", origin.authority, "--scheme", "http", "--path", "/hello", "--private")
    assert allowed.returncode == 0, allowed.stderr
    assert app.call(plain_get, "origin.test", origin.port).endswith(origin.default.decode())
    assert app.ok(f"{BARE} curl -sS {origin.url('/hello')}") == origin.default.decode()
    assert names.asked == {"origin.test"}


OWN_SERVERS = """
import http.server, socket, subprocess, threading, urllib.request

class Own(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\nown")

def fetch(url):
    return subprocess.run(["curl", "-sS", "--noproxy", "other.test", url], capture_output=True, text=True).stdout

assert "net.hosts" in fetch("http://other.test/") + fetch("https://other.test/")
for address in ("127.0.0.1", "127.0.0.53", "0.0.0.0"):
    for port in (53, 80, 443, 5432):
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            with socket.socket(socket.AF_INET, kind) as own:
                own.bind((address, port))
name_server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
name_server.bind(("0.0.0.0", 53))
server = http.server.HTTPServer(("0.0.0.0", 80), Own)
threading.Thread(target=server.serve_forever, daemon=True).start()
assert "net.hosts" in fetch("http://other.test/")
for host in ("0.0.0.0", "127.0.0.2", socket.gethostname(), "app.localhost", "127.9.8.7"):
    assert subprocess.check_output(["curl", "-sS", f"http://{host}/"]) == b"own", host
    bare = ["env", "-i"] * (host == "127.9.8.7")  # wget and urllib read no range in no_proxy
    assert subprocess.check_output([*bare, "wget", "-qO-", f"http://{host}/"]) == b"own", host
    assert bare or urllib.request.urlopen(f"http://{host}/").read() == b"own", host
"""


def test_a_commands_own_servers_have_every_port_and_are_reached(machine, origin):
    (machine.workspace / "own.py").write_text(OWN_SERVERS)
    start(machine, origin).ok("python3 own.py")


def fill_names():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as asker:
        asker.settimeout(20)
        asker.connect((get("/etc/resolv.conf").split()[1], 53))  # noqa: F821
        codes = []
        for number in range(16001):
            asker.send(b"\0\1\1\0\0\1" + bytes(6) + b"\6n%05d\0\0\1\0\1" % number)
            codes.append(asker.recv(512)[3] & 15)
    return codes.count(0), codes[-1]


@pytest.mark.once
def test_a_full_table_keeps_its_names_and_says_so(machine):
    origin = machine.enter_context(Origin(machine.folder, tls=False))
    app = start(machine, origin)
    address = app.do("socket.gethostbyname('origin.test')")
    unused = address.rpartition(".")[0] + ".200"
    assert "no name has it" in app.call(plain_get, unused, origin.port)
    assert app.call(fill_names) == (15999, 2)
    assert app.do("socket.gethostbyname('origin.test')") == address
    assert app.call(plain_get, "origin.test", origin.port).endswith(origin.default.decode())
    assert len(wait_until(lambda: [line for line in machine.audit() if line.get("rule") == "limit.names"])) == 1


GO = """
package main
import ("io"; "net/http"; "os")
func main() {
    reply, err := http.Get(os.Args[1])
    if err != nil { panic(err) }
    io.Copy(os.Stdout, reply.Body)
}
"""


@pytest.mark.slow
def test_a_static_go_program(machine, origin):
    (machine.workspace / "get.go").write_text(GO)
    built = machine.run(["go", "build", "get.go"], env={"CGO_ENABLED": "0"}, timeout=300)
    assert built.returncode == 0, built.stderr
    reaches_one_host(start(machine, origin), origin, "env -i ./get URL")


JAVA = """
import java.net.http.*;
public class Get {
    public static void main(String[] words) throws Exception {
        var request = HttpRequest.newBuilder(java.net.URI.create(words[0])).build();
        System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""


@pytest.mark.slow
def test_java_with_the_systems_store_and_with_its_own(machine, origin):
    (machine.workspace / "Get.java").write_text(JAVA)
    jdk = machine.home / "jdk"
    shutil.copytree(
        "/usr/lib/jvm/default-java",
        jdk,
        ignore_dangling_symlinks=True,
        ignore=shutil.ignore_patterns("jmods", "docs", "man"),
    )
    app = start(machine, origin, {"env": {"PATH": f"{jdk}/bin:/usr/bin:/bin"}})
    for java in ("/usr/lib/jvm/default-java/bin/java", jdk / "bin/java"):
        reaches_one_host(app, origin, f"env -i {java} Get.java URL")
    assert "sharness" in app.ok("keytool -list -cacerts -storepass changeit")


def pom(name, rest=""):
    place = f"<groupId>test</groupId><artifactId>{name}</artifactId><version>1</version>"
    return f"<project><modelVersion>4.0.0</modelVersion>{place}<packaging>pom</packaging>{rest}</project>"


@pytest.mark.slow
def test_maven(machine, origin):
    origin.routes["/test/parent/1/parent-1.pom"] = pom("parent")
    app = start(machine, origin)
    parent = "<parent><groupId>test</groupId><artifactId>parent</artifactId><version>1</version></parent>"
    for host, status in (("other.test", 1), ("origin.test", 0)):
        repository = f"<repository><id>central</id><url>https://{host}:{origin.port}</url></repository>"
        (machine.workspace / "pom.xml").write_text(pom("child", f"{parent}<repositories>{repository}</repositories>"))
        done = app.sh(f"{BARE} mvn -B validate")
        assert (done.returncode, "403" in done.stdout, bool(origin.requests)) == (status, status, not status), done


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_gradle(machine, origin):
    origin.routes["/test/part/1/part-1.txt"] = b"hi"
    gradle = machine.home / "gradle"
    shutil.copytree(next((TOOLS / "conda-parity/share").glob("gradle-*")), gradle)
    (machine.workspace / "settings.gradle").write_text("")
    (machine.workspace / "build.gradle").write_text("""
        repositories.maven { url = findProperty('from') - '/hello'; metadataSources { artifact() } }
        configurations { wanted }
        dependencies { wanted 'test:part:1@txt' }
        println configurations.wanted.singleFile.text
        tasks.register('nothing')
    """)
    (machine.workspace / "gradle.properties").write_text("org.gradle.jvmargs=-XX:TieredStopAtLevel=1\n")
    app = start(machine, origin, {"env": {"PATH": f"{gradle}/bin:/usr/bin:/bin"}})
    reaches_one_host(app, origin, f"{BARE} {gradle}/bin/gradle -q --no-daemon -Pfrom=URL nothing", "403")


BROWSER = """
require(%s).chromium.launch({executablePath: "/usr/bin/chromium"}).then(async (browser) => {
    const page = await browser.newPage();
    console.log(await (await page.goto(process.argv[2])).text());
    await browser.close();
});
"""


@pytest.mark.slow
def test_chromium_under_playwright(machine, origin):
    (machine.workspace / "browse.js").write_text(BROWSER % json.dumps(f"{TOOLS}/node_modules/playwright-core"))
    app = start(machine, origin)
    for environment in (BARE, ""):
        reaches_one_host(app, origin, f"{environment} {TOOLS}/bin/node browse.js URL")
