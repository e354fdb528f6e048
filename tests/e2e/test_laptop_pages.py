"""Both HTML pages, in headless Chromium. Each test leaves a screenshot in its folder."""

import json
import shlex
from pathlib import Path

import pytest
from harness import SOURCE, TOOLS, fake_secret
from stand_ins import StandIns

pytestmark = pytest.mark.once

MARKUP = "</script><!--<script><img src=x onerror=\"document.title='taken'\"><b>\u202ebold"


def browse(machine, html, steps):
    page = machine.folder / "page.html"
    page.write_text(html)
    job = {"page": str(page), "steps": steps, "screenshot": str(machine.folder / "page.png")}
    driver = [TOOLS / "bin/node", SOURCE / "tests/support/browser.js"]
    ran = machine.run(driver, env={"NODE_PATH": str(TOOLS / "node_modules")}, input=json.dumps(job))
    assert ran.returncode == 0, ran.stderr
    seen = json.loads(ran.stdout)
    assert (seen["errors"], seen["requests"]) == ([], [])
    return seen["results"]


def test_the_manifest_page(machine):
    manifest = machine.manifest("--preset", "github", app="claude-code")
    manifest["id"] = MARKUP
    manifest["notes"] = "nul \0, astral \U0001f600, line separator \u2028"
    manifest["edges"].remove(["app", "net"])
    manifest["components"]["llm"]["tools"] = {"\U0001f600": "*", "\uff5e": "*", "__proto__": "*", "10": "*", "9": "*"}
    path, digest = machine.save(manifest)
    cases = json.loads((SOURCE / "vectors/expected.json").read_text())["cases"]
    pasted = [["paste", (SOURCE / "vectors" / Path(case["file"]).name).read_text()] for case in cases]
    other = machine.manifest()
    steps = [["text", "#recomputed"], ["text", "#result"], ["texts", "#edges tr"], ["text", "h1"], ["text", "#rights"]]
    steps += [["texts", "img, b"], ["title"], *pasted, ["paste", "\ufeff" + json.dumps(other, indent="\t")]]
    html = machine.cli("manifest", "show", "--html", path).stdout
    recomputed, result, edges, name, rights, planted, title, *hashes, other_hash = browse(machine, html, steps)

    assert "computed the same hash" in recomputed and result == f"{digest} is the manifest shown above"
    matrix = {row.split("\t")[0]: row.split("\t")[1:] for row in edges}
    assert matrix["from \\ to"] == ["kms", "net", "fs", "bash", "llm"]
    assert matrix["app"] == ["refused", "refused", "allowed", "allowed", "allowed"]
    assert matrix["bash"] == ["refused", "allowed", "refused", "", "refused"]
    assert (name, planted, title) == (MARKUP.replace("\u202e", "\\u202e"), [], "SHarness manifest")
    assert all(words in rights for words in ("codeload.github.com", "/etc/ld.so.cache", "**/.env", "model-key"))
    assert len(cases) == 28
    for case, shown in zip(cases, hashes, strict=True):
        assert shown.startswith(case["hash"] if case["kind"] == "accept" else "Refused: "), (case["name"], shown)
    assert other_hash.startswith(machine.save(other)[1]) and "is not the manifest shown" in other_hash


def test_the_manifest_page_notices_a_hash_that_is_not_its_texts(machine):
    path, digest = machine.save(machine.manifest())
    html = machine.cli("manifest", "show", "--html", path).stdout.replace(digest, "sha256:" + "0" * 64)
    assert browse(machine, html, [["text", "#recomputed.bad"]])[0].endswith(digest)


def test_the_report(machine):
    secret = fake_secret("gh" + "p_", 36)
    commands = [f"echo {shlex.quote(MARKUP)}", f"echo {secret}", "curl -s https://blocked.test/", "exit 3"]
    script = "import subprocess, sys\nfor command in sys.argv[1:]: subprocess.run(command, shell=True)"
    machine.launch(machine.manifest(), "python3", "-c", script, *commands)
    made = machine.cli("audit", "report", "--state", machine.state)
    assert made.returncode == 0 and secret not in made.stdout, made.stderr
    rows = ["texts", "#timeline summary"]
    steps = [["text", "#verdict.good"], ["text", "#totals"], ["text", "#attention"], ["texts", "img, pre b"], rows]
    steps += [["click", "#refused"], rows, ["click", "#refused"], ["fill", "#search", "EXIT 3"], rows]
    steps += [["fill", "#search", ""], ["click", "#timeline summary.bad"], ["text", "details[open] > pre"], ["title"]]
    results = [result for result in browse(machine, made.stdout, steps) if result is not None]
    verdict, totals, attention, planted, everything, refused, searched, details, title = results

    assert "finished" in verdict and totals.split()[:2] == ["4", "commands"]
    assert "sharness-ai manifest allow --host blocked.test" in attention
    assert (planted, title) == ([], "SHarness session report")
    assert len(everything) == len(machine.audit()) and any(
        "<img src=x" in row and "\\u202e" in row for row in everything
    )
    assert len(refused) == len(searched) == 1 and "blocked.test" in refused[0] and "exit 3" in searched[0]
    assert json.loads(details)["rule"] == "net.hosts"


def test_the_report_of_a_long_damaged_log(machine):
    machine.launch(machine.manifest(), "true")
    [log] = (machine.state / "audit").iterdir()
    log.write_text(log.read_text() + '{"role":"bash","event":"command","command":"ls","time":7}\n' * 1200)
    made = machine.cli("audit", "report", log)
    steps = [["text", "#verdict.bad"], ["texts", "#timeline time"], ["click", "#more"], ["texts", "#timeline time"]]
    verdict, first, _, second = browse(machine, made.stdout, [*steps, ["click", "#refused"]])[:4]
    assert (made.returncode, len(first), len(second)) == (1, 500, 1000) and "not verified" in verdict


def test_the_report_of_deployed_roles(machine):
    roles = StandIns(machine)
    for step in (roles.start, roles.stop):
        step("kms")
        step("llm")
    llm, kms = ((roles.folder / f"{role}.out").read_text() for role in ("llm", "kms"))
    log = llm + kms + kms.splitlines()[0].replace('"ready"', '"unwrap"')
    made = machine.cli("audit", "report", "--identity", roles.identity, "-", input=log)
    steps = [["text", "#verdict.bad"], ["text", "#facts"], ["texts", "#timeline b"], ["texts", "summary.bad span"]]
    verdict, facts, order, marked = browse(machine, made.stdout, steps)
    assert "line 5 was edited" in verdict and roles.hash in facts and roles.audit("kms")[0]["session"] in facts
    assert (order[:3], marked) == (["kms", "kms", "llm"], ["unverified"])
