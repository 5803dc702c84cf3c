"""The recipes for Intel's and AMD's releases, against a server on loopback with their layout."""

import hashlib
import subprocess

import pytest

import bisector
from bisector.search import ends
from tests.helpers import cli_json
from tests.recipe.test_debian import deb, index, machine  # noqa: F401
from tests.servers import serving

DRIVER = "/repos/intel/compute-runtime/releases"
RUN = "! grep -R bad /opt/acme"
CHECK = ["--set", "DRIVER=", "--run", RUN]


def without_a_gpu(name, folder):
    """The packages have no OpenCL driver either, so the sanity probe could tell nothing."""
    (folder / "mine.yaml").write_text(f"extends: {name}\ndriver: {{gpu: none}}\nsanity: none\n")
    return folder / "mine.yaml"


def intel_release(pages, address, folder, tag, driver, compiler):
    """The driver and its compiler each have a file that may say `bad`."""
    debs = [
        deb(folder, "intel-opencl-icd", tag, {"opt/acme/driver": driver}),
        deb(
            folder,
            "intel-igc-core",
            tag,
            {"opt/acme/igc": compiler, "usr/local/lib/libigc.so.1": tag},
        ),
    ]
    sums = "".join(f"{hashlib.sha256(d.read_bytes()).hexdigest()}  {d.name}\n" for d in debs)
    files = {each.name: each.read_bytes() for each in debs} | {"ww.sum": sums.encode()}
    pages |= {f"/{tag}/{name}": content for name, content in files.items()}
    assets = [{"name": name, "browser_download_url": f"{address}/{tag}/{name}"} for name in files]
    return {"tag_name": tag, "assets": assets}


@pytest.mark.parametrize("layer", ["compiler", "driver"])
def test_intels_releases_are_paged_and_the_layer_is_named(tmp_path, monkeypatch, machine, layer):  # noqa: F811
    monkeypatch.setenv("APT_CONFIG", machine["APT_CONFIG"])
    # The probe is steady, so a mix that passes needs no long wait for a rare failure.
    monkeypatch.setattr(ends, "_WAIT_FOR_A_FAILURE", (8, 8))
    pages, refused = {}, []
    with serving(pages) as address:
        states = ["bad" if layer == each else "ok" for each in ("driver", "compiler")]
        old = intel_release(pages, address, tmp_path / "debs", "24.9.1", "ok", "ok")
        new = intel_release(pages, address, tmp_path / "debs", "24.10.2", *states)

        def first_page(request):
            if not refused:
                refused.append(request.answer(429, Retry_After=0))
            else:
                request.answer(200, [new], Link=f'<{address}/second>; rel="next"')

        pages |= {DRIVER: first_page, "/second": [old]}
        flags = bisector.Overrides(run=RUN, variables={"GITHUB": address, "DRIVER": ""})
        recipe = bisector.load_recipe(without_a_gpu("intel-releases", tmp_path), flags)
        result = bisector.bisect(recipe, bisector.Options(tmp_path / "work")).to_json()
    assert (result["culprit"], result["layer"]) == ("24.10.2", layer), result["reason"]
    goes_on = "bisect-driver intel --good 24.9.1 --bad 24.10.2" in (result["next_command"] or "")
    assert goes_on == (layer == "driver")


def test_a_package_with_another_sum_blames_no_release(tmp_path, machine):  # noqa: F811
    pages = {}
    with serving(pages) as address:
        pages[DRIVER] = [intel_release(pages, address, tmp_path / "debs", "24.9.1", "ok", "ok")]
        pages["/24.9.1/intel-igc-core_24.9.1_all.deb"] = b"something else"
        flags = ["--set", f"GITHUB={address}", "--work-dir", tmp_path / "work", *CHECK]
        code, result = cli_json(
            "test", without_a_gpu("intel-releases", tmp_path), "24.9.1", *flags, env=machine
        )
        assert (code, "does not have the sum" in result["error"]) == (2, True)
        code, result = cli_json(without_a_gpu("intel-releases", tmp_path), *flags, env=machine)
        assert (code, "there is only one release to try" in result["error"]) == (2, True)


def rocm_repository(folder, gpg, version, state):
    files = {f"opt/rocm-{version}/state": state}
    packages = index([deb(folder / "pool", "rocm-opencl", version, files)], folder)
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    name, suite = f"main/binary-{architecture}/Packages", folder / "dists/jammy"
    (suite / name).parent.mkdir(parents=True)
    (suite / name).write_text(packages)
    text = "Suite: jammy\nDate: Wed, 01 Jan 2020 00:00:00 UTC\nSHA256:\n"
    text += f" {hashlib.sha256(packages.encode()).hexdigest()} {len(packages)} {name}\n"
    subprocess.run(
        [*gpg, "-o", suite / "InRelease", "--clearsign"], input=text.encode(), check=True
    )


def test_amds_releases_come_from_signed_repositories(tmp_path, tmp_path_factory, machine):  # noqa: F811
    root, home = tmp_path / "server", ["--homedir", tmp_path_factory.mktemp("gpg")]
    gpg = ["gpg", "--batch", "--quiet", *home]
    key = ["--passphrase", "", "--quick-generate-key", "test@example.org", "ed25519"]
    subprocess.run([*gpg, *key], check=True)
    rocm_repository(root / "apt/6.4", gpg, "6.4.0", "ok")
    rocm_repository(root / "apt/6.10.1", gpg, "6.10.1", "bad")
    subprocess.run([*gpg, "-o", root / "rocm.gpg.key", "--armor", "--export"], check=True)
    subprocess.run(["gpgconf", *home, "--kill", "gpg-agent"], check=True)
    pages = {f"/{f.relative_to(root)}": f.read_bytes() for f in root.rglob("*") if f.is_file()}
    pages["/apt/"] = b'<a href="6.10.1/">6.10.1</a> <a href="6.4/">6.4</a> <a href="latest/">'
    with serving(pages) as address:
        flags = ["--set", f"REPOSITORY={address}", "--set", "TARBALLS=", "--set", "DRIVER="]
        flags += ["--run", "grep -q ok /opt/rocm-private/state", "--work-dir", tmp_path / "work"]
        result = cli_json(without_a_gpu("rocm-releases", tmp_path), *flags, env=machine)[1]
    assert result["culprit"] == "6.10.1"
    assert "bisect-driver rocm --good rocm-6.4.0 --bad rocm-6.10.1" in result["next_command"]
