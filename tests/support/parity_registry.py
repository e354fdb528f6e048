"""A company's registry, for each package manager. It has two packages: `greet`, and `extra` to add later."""

import base64
import bz2
import gzip
import hashlib
import io
import json
import tarfile
import zipfile

from origin import Origin, make_certificates

HOST = "registry.corp.test"
PACKAGES = ("greet", "extra")
ARCHIVES = (".tgz", ".whl", ".crate", ".zip", ".jar", ".tar.bz2", ".tar.gz")


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def sha256(data):
    return hashlib.sha256(as_bytes(data)).hexdigest()


def tar_of(files, top=""):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(top + name)
            entry.size, entry.mode = len(as_bytes(data)), 0o755 if "bin/" in name else 0o644
            archive.addfile(entry, io.BytesIO(as_bytes(data)))
    return packed.getvalue()


def tgz_of(files, top=""):
    return gzip.compress(tar_of(files, top), 0)


def zip_of(files, top=""):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(top + name)
            entry.external_attr = (0o100755 if as_bytes(data).startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, data)
    return packed.getvalue()


class Registry(Origin):
    def __init__(self, folder):
        make_certificates(folder / "origin", [HOST])
        super().__init__(folder, HOST)
        self.default = lambda exchange: exchange.reply(status=404)

    def publish(self, path, data, kind="application/octet-stream"):
        headers = {"Content-Type": kind, "Cache-Control": "public, max-age=31536000, immutable"}
        self.routes[path] = lambda exchange: exchange.reply(data, 200, headers | {"Date": exchange.date_time_string()})
        return self.url(path)

    def publish_folder(self, path, folder):
        for file in folder.rglob("*"):
            if file.is_file():
                self.publish(f"{path}/{file.relative_to(folder)}", file.read_bytes())

    def downloads(self):
        return [seen.target for seen in self.requests if seen.method == "GET" and seen.target.endswith(ARCHIVES)]

    def serve_npm(self):
        """`@corp/greet` is in /scoped/ alone, and has an install script that fails."""
        for name, top in (("@corp/greet", "/scoped"), ("extra", "/npm")):
            short = name.split("/")[-1]
            about = {"name": name, "version": "1.0.0", "bin": {f"{short}-lint": "bin/lint.js"}}
            if short == "greet":
                about["scripts"] = {"postinstall": "exit 9"}
            files = {
                "package.json": json.dumps(about),
                "index.js": f"module.exports = '{short}';\n",
                "bin/lint.js": "#!/usr/bin/env node\nnew Function(require('fs').readFileSync(process.argv[2]));\n",
            }
            data = tgz_of(files, "package/")
            about["dist"] = {
                "tarball": self.publish(f"{top}/{name}/-/{short}-1.0.0.tgz", data),
                "shasum": hashlib.sha1(data).hexdigest(),
                "integrity": "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode(),
            }
            index = json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": about}})
            for slash in ("%2f", "%2F"):
                self.publish(f"{top}/{name.replace('/', slash)}", index, "application/json")

    def serve_python(self):
        for name in PACKAGES:
            about, wheel = f"{name}-1.0.dist-info", f"{name}-1.0-py3-none-any.whl"
            files = {
                f"{name}.py": f"import ast, sys\nWORD = '{name}'\ndef lint(): ast.parse(open(sys.argv[1]).read())\n",
                f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
                f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                f"{about}/entry_points.txt": f"[console_scripts]\n{name}-lint = {name}:lint\n",
            }
            files[f"{about}/RECORD"] = "".join(f"{each},,\n" for each in [*files, f"{about}/RECORD"])
            data = zip_of(files)
            link = f'<a href="{self.publish(f"/wheels/{wheel}", data)}#sha256={sha256(data)}">{wheel}</a>'
            self.publish(f"/simple/{name}/", f"<!DOCTYPE html><html><body>{link}</body></html>", "text/html")

    def serve_crates(self):
        self.publish("/crates/config.json", json.dumps({"dl": self.url("/crates/{crate}-{version}.crate")}))
        for name in PACKAGES:
            files = {
                "Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n',
                "src/lib.rs": f'pub const WORD: &str = "{name}";\n',
            }
            data = tgz_of(files, f"{name}-1.0.0/")
            self.publish(f"/crates/{name}-1.0.0.crate", data)
            entry = {"name": name, "vers": "1.0.0", "deps": [], "cksum": sha256(data), "features": {}, "yanked": False}
            self.publish(f"/crates/{name[:2]}/{name[2:4]}/{name}", json.dumps(entry) + "\n")

    def serve_go(self):
        for name in PACKAGES:
            module = f"corp.test/{name}"
            files = {"go.mod": f"module {module}\n", "word.go": f'package {name}\n\nconst Word = "{name}"\n'}
            self.publish(f"/go/{module}/@v/list", "v1.0.0\n")
            self.publish(f"/go/{module}/@v/v1.0.0.info", '{"Version": "v1.0.0"}')
            self.publish(f"/go/{module}/@v/v1.0.0.mod", files["go.mod"])
            self.publish(f"/go/{module}/@v/v1.0.0.zip", zip_of(files, f"{module}@v1.0.0/"))

    def serve_conda(self):
        listed = {}
        for name in PACKAGES:
            about = {"name": name, "version": "1.0", "build": "0", "build_number": 0, "depends": []}
            about |= {"noarch": "generic", "subdir": "noarch"}
            files = {
                f"bin/{name}": f"#!/bin/sh\necho {name}\n",
                "info/index.json": json.dumps(about),
                "info/files": f"bin/{name}\n",
            }
            data = bz2.compress(tar_of(files))
            self.publish(f"/conda/noarch/{name}-1.0-0.tar.bz2", data)
            digests = {"sha256": sha256(data), "md5": hashlib.md5(data).hexdigest(), "size": len(data)}
            listed[f"{name}-1.0-0.tar.bz2"] = about | digests
        self.publish("/conda/noarch/repodata.json", json.dumps({"packages": listed}), "application/json")

    def serve_rust(self, target, components):
        """The stable channel. `components` maps each one's name to its programs."""
        channel = 'manifest-version = "2"\ndate = "2026-01-01"\n[profiles]\n'
        channel += f"default = {json.dumps(list(components))}\n"
        for name, programs in ({"rust": []} | components).items():
            files = {f"{name}/bin/{program.name}": program.read_bytes() for program in programs}
            files[f"{name}/manifest.in"] = "".join(f"file:bin/{program.name}\n" for program in programs)
            data = tgz_of(files | {"components": name + "\n", "rust-installer-version": "3\n"}, f"{name}/")
            channel += f'[pkg.{name}]\nversion = "1.0.0"\n[pkg.{name}.target.{target}]\navailable = true\n'
            channel += f'url = "{self.publish(f"/dist/{name}.tar.gz", data)}"\nhash = "{sha256(data)}"\n'
            for part in components if name == "rust" else ():
                channel += f'[[pkg.rust.target.{target}.components]]\npkg = "{part}"\ntarget = "{target}"\n'
        self.publish("/dist/channel-rust-stable.toml", channel)
        self.publish("/dist/channel-rust-stable.toml.sha256", sha256(channel) + "  channel-rust-stable.toml\n")
