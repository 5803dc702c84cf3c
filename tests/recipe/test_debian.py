"""The recipe `debian`, on tiny packages: from a folder, an apt source and a snapshot archive."""

import hashlib
import json
import os
import shlex
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from tests.helpers import cli, cli_json, teaching_driver

CHECK = "grep -qx ok /opt/acme/state"


def deb(folder, name, version, files, depends=""):
    tree = folder.parent / f"tree-{name}-{version}".replace(":", "-")
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\n"
    control += "Maintainer: Test <test@example.org>\nDescription: A test\n"
    control += f"Depends: {depends}\n" if depends else ""
    for path, content in {**files, "DEBIAN/control": control}.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{name}_{version.rpartition(':')[2]}_all.deb"
    subprocess.run(["dpkg-deb", "-Znone", "--build", tree, file], check=True, capture_output=True)
    return file


def release(folder, version, library, state):
    """The state is in a library's package, which only an exact dependency leads to."""
    return [
        deb(folder, "acme", version, {"opt/acme/version": version}, f"libacme (= {library}), dpkg"),
        deb(folder, "libacme", library, {"opt/acme/state": f"{state}\n"}),
    ]


def index(debs, root):
    entries = []
    for file in debs:
        control = subprocess.check_output(["dpkg-deb", "--field", file], text=True)
        content = file.read_bytes()
        place = f"Filename: {file.relative_to(root)}\nSize: {len(content)}\n"
        entries.append(f"{control}{place}SHA256: {hashlib.sha256(content).hexdigest()}\n")
    return "\n".join(entries)


def arguments(tmp_path, **variables):
    settings = {"PACKAGE": "acme", "DRIVER": "", **variables}
    flags = [word for pair in settings.items() for word in ("--set", "=".join(map(str, pair)))]
    return ["--work-dir", tmp_path / "work", *flags]


@pytest.fixture
def machine(tmp_path):
    """The environment of a machine whose only apt source is `pool`, and that has an apt hook."""
    (tmp_path / "sources.list").write_text(f"deb [trusted=yes] copy:{tmp_path}/pool ./\n")
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc::SourceList "{tmp_path}/sources.list"; Dir::Etc::SourceParts "/dev/null";\n'
        f'APT::Update::Pre-Invoke {{"touch {tmp_path}/hook-ran"}};\n'
    )
    return {**os.environ, "APT_CONFIG": str(tmp_path / "apt.conf")}


@pytest.mark.slow
def test_a_folder_is_bisected_in_dpkgs_order_and_leads_on_to_the_commit(tmp_path, machine):
    folder = tmp_path / "my debs"
    release(folder, "1.9-1", "5", "ok")
    release(folder, "1.10~rc1-1", "6", "bad")
    release(folder, "1:1.2-1", "7", "bad")
    flags = arguments(tmp_path, FROM="my debs", SOURCE_RECIPE="pocl")
    run = cli("debian", *flags, "--run", CHECK, "--json", cwd=tmp_path, env=machine)
    result = json.loads(run.stdout)
    assert (result["culprit"], "2 releases to search" in run.stderr) == ("1.10~rc1-1", True)
    assert shlex.split(result["next_command"])[3:] == [
        *["bisect-driver", "pocl", "--good", "v1.9", "--bad", "v1.10-rc1", "--run", CHECK]
    ]
    assert not Path("/opt/acme").exists()

    release(folder, "1.10~rc1-1", "6", "ok")  # A file that is replaced is unpacked again.
    again = cli("test", "debian", "1.10-rc1", *flags, "--run", CHECK, cwd=tmp_path, env=machine)
    assert again.returncode == 0


def test_a_driver_from_apt_is_found_by_its_icd_and_a_failed_download_blames_nobody(
    tmp_path, machine
):
    library = teaching_driver(tmp_path / "driver").read_bytes()
    files = {"etc/OpenCL/vendors/acme.icd": "/opt/acme/libacme.so\n"}
    files["opt/acme/libacme.so"] = library
    debs = [deb(tmp_path / "pool", "acme", version, files) for version in ("1.0-1", "2.0-1")]
    (tmp_path / "pool/Packages").write_text(index(debs, tmp_path / "pool"))
    debs[1].unlink()
    flags = arguments(tmp_path, DRIVER="etc/OpenCL/vendors/*.icd")
    code, result = cli_json("test", "debian", "1.0-1", *flags, env=machine)
    assert (code, result["library"]) == (0, f"{tmp_path}/work/prefix/opt/acme/libacme.so")
    assert not (tmp_path / "hook-ran").exists()
    code, result = cli_json("debian", *flags, "--offline", env=machine)
    assert (code, "apt cannot download acme=2.0-1" in result["error"]) == (2, True)


def write_snapshot(root, gpg, version, day, state):
    """Add one day of a signed archive, and the answer that says what arrived on that day."""
    archive = root / "archive/debian" / day
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    name = f"main/binary-{architecture}/Packages"
    packages = index(release(archive / "pool", version, version, state), archive)
    suite = archive / "dists/unstable"
    (suite / name).parent.mkdir(parents=True)
    (suite / name).write_text(packages)
    text = "Suite: unstable\nDate: Wed, 01 Jan 2020 00:00:00 UTC\n"
    text += "Valid-Until: Wed, 08 Jan 2020 00:00:00 UTC\nSHA256:\n"
    text += f" {hashlib.sha256(packages.encode()).hexdigest()} {len(packages)} {name}\n"
    subprocess.run(
        [*gpg, "-o", suite / "InRelease", "--clearsign"], input=text.encode(), check=True
    )
    seen = {"archive_name": "debian", "first_seen": day, "path": "/pool/main/a/acme"}
    answer = {"result": [{"architecture": "all", "hash": "f"}], "fileinfo": {"f": [seen]}}
    (root / "mr/binary/acme" / version).mkdir(parents=True)
    (root / "mr/binary/acme" / version / "binfiles").write_text(json.dumps(answer))


@pytest.mark.slow
def test_a_report_is_reproduced_on_a_snapshot_archive(tmp_path, tmp_path_factory):
    root = tmp_path / "server"
    home = ["--homedir", tmp_path_factory.mktemp("gpg")]
    gpg = ["gpg", "--batch", "--quiet", *home]
    key = ["--passphrase", "", "--quick-generate-key", "test@example.org", "ed25519"]
    subprocess.run([*gpg, *key], check=True)
    subprocess.run([*gpg, "-o", tmp_path / "key.gpg", "--export"], check=True)
    write_snapshot(root, gpg, "1.0-1", "20200101T000000Z", "ok")
    write_snapshot(root, gpg, "1.1-1", "20200102T000000Z", "bad")
    subprocess.run(["gpgconf", *home, "--kill", "gpg-agent"], check=True)
    versions = [{"binary_version": each} for each in ("1.1-1", "1.0-1+b1", "1.0-1")]
    (root / "mr/binary/acme/index.html").write_text(json.dumps({"result": versions}))
    handler = partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        flags = arguments(tmp_path, FROM=url, KEYRING=tmp_path / "key.gpg")
        flags += ["--run", CHECK, "--report", "-"]
        result = cli_json("reproduce", "debian", *flags, input="Seit acme 1.1-1 kaputt")[1]
        server.shutdown()
    assert (result.get("error"), result.get("culprit")) == (None, "1.1-1")


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"PACKAGE": ""}, "--set PACKAGE="),
        ({"FROM": "nowhere"}, "there is no folder"),
        ({"FROM": "debs", "PACKAGE": "other"}, "the packages that it has are: acme"),
        ({"FROM": "."}, "page.deb cannot be read"),
    ],
)
def test_bad_input_names_its_cure(tmp_path, variables, message):
    deb(tmp_path / "debs", "acme", "1.0", {})
    (tmp_path / "page.deb").write_text("<html>404</html>")
    run = cli("debian", *arguments(tmp_path, **variables), "--run", "true", cwd=tmp_path)
    assert (run.returncode, message in run.stderr) == (2, True), run.stderr
