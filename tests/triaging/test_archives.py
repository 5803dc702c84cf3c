"""The archives, against local servers that answer as their documents say."""

import hashlib
import subprocess

import pytest

from bisector.downloads import DownloadError, download
from bisector.installed import dpkg, pacman, rpm
from bisector.triaging import archives
from bisector.triaging.shelf import Shelf
from tests.servers import serving
from tests.triaging.machines import Dnf, Dpkg, Pacman, guilty, run


def fetched(manager, archive, folder, name="driver"):
    shelf = Shelf(manager, [], archive, folder, lambda event: None)
    found = shelf.get(name, "1-1", "all")
    return (shelf.unpacked(found) / "opt/t/driver").read_text() if found else shelf.problems


@pytest.fixture
def gpg(tmp_path):
    home = tmp_path / "gpg"
    home.mkdir(0o700)
    command = ["gpg", "--homedir", home, "--batch", "--passphrase", ""]
    run(*command, "--quick-generate-key", "test@example.org", "rsa2048")
    yield command
    run("gpgconf", "--homedir", home, "--kill", "all")


def test_debians_snapshots_give_the_old_version_and_those_between(tmp_path):
    m = Dpkg(tmp_path)
    texts = {"1": "ok", "2": "ok", "2.5": "lost", "3": "bad", "4": "bad"}
    debs = {f"{version}-1": m.build(version, driver=text)[0] for version, text in texts.items()}
    pages = {"/mr/binary/driver/": {"result": [{"binary_version": each} for each in debs]}}
    for version, deb in debs.items():
        digest = hashlib.sha1(deb.read_bytes()).hexdigest()
        files = [{"architecture": "hppa", "hash": "0"}, {"architecture": "all", "hash": digest}]
        pages[f"/mr/binary/driver/{version}/binfiles"] = {"result": files}
        pages[f"/file/{digest}"] = deb.read_bytes()
    del pages["/mr/binary/driver/2.5-1/binfiles"]
    m.install([debs["1-1"]])
    m.install([debs["4-1"]])
    with serving(pages) as url:
        found = m.triage("grep ok driver", "--archive", url)
    assert guilty(found) == [("driver", "2-1", "3-1")]
    assert "These versions of driver gave no verdict: 2.5-1." in found["notes"]


def test_launchpad_and_a_wrong_sum(tmp_path):
    content = Dpkg(tmp_path).build("1", driver="ok")[0].read_bytes()
    pages = {"/driver.deb": content}
    with serving(pages) as url:
        entry = {"binary_package_version": "1-1", "self_link": f"{url}/pub"}
        entry["distro_arch_series_link"] = f"{url}/noble/{dpkg.architecture()}"
        pages["/"] = {"entries": [entry]}
        pages["/pub"] = [
            {"url": f"{url}/driver.deb", "sha256": hashlib.sha256(content).hexdigest()}
        ]
        assert fetched(dpkg.Dpkg(), archives.Launchpad(url), tmp_path / "a") == "ok"
        assert archives.Launchpad(url).versions("driver") == ["1-1"]
        pages["/driver.deb"] += b"more"
        problems = fetched(dpkg.Dpkg(), archives.Launchpad(url), tmp_path / "b")
        assert "does not have the sum" in problems["driver 1-1"]


def test_archs_archive_needs_a_signature(tmp_path, gpg, monkeypatch):
    (file,) = Pacman(tmp_path).build("1", driver="ok")
    run(*gpg, "--output", tmp_path / "keys.gpg", "--export")
    monkeypatch.setattr(archives, "_PACMAN_KEYS", str(tmp_path / "keys.gpg"))
    folder = "/packages/d/driver/"
    pages = {folder: f'<a href="{file.name}">x</a>'.encode(), folder + file.name: file.read_bytes()}
    with serving(pages) as url:
        assert "no key" in str(fetched(pacman.Pacman(), archives.ArchArchive(url), tmp_path / "a"))
        signature = subprocess.check_output([*gpg, "--detach-sign", "--output", "-", file])
        pages[f"{folder}{file.name}.sig"] = signature
        assert fetched(pacman.Pacman(), archives.ArchArchive(url), tmp_path / "b") == "ok\n"
        assert archives.ArchArchive(url).versions("driver") == ["1-1"]
        problems = fetched(pacman.Pacman(), archives.ArchArchive(url), tmp_path / "c", "other")
        assert problems == {"other 1-1": "the archive does not have it"}


@pytest.mark.parametrize(("name", "architecture"), [("driver", "noarch"), ("driver.i686", "i686")])
def test_koji_and_tumbleweed_need_a_signature_and_what_they_gave_is_kept(
    tmp_path, gpg, monkeypatch, name, architecture
):
    (file,) = Dnf(tmp_path).build("1", architecture, driver="ok")
    monkeypatch.setenv("HOME", str(tmp_path))
    macros = f"%_dbpath {tmp_path}/db\n%_gpg_path {gpg[2]}\n%_gpg_name test@example.org\n"
    (tmp_path / ".rpmmacros").write_text(f"{macros}%__gpg /usr/bin/gpg\n")
    run(*gpg, "--armor", "--output", tmp_path / "key", "--export")
    run("rpmkeys", "--import", tmp_path / "key")
    history = f"/20260102/tumbleweed/repo/oss/{architecture}/{file.name}"
    pages = {"/list": b"20260102\n20260103\n", history: file.read_bytes()}
    with serving(pages) as url:
        problems = fetched(rpm.Rpm(), archives.TumbleweedHistory(url), tmp_path / "a", name)
        assert "no key" in str(problems)
        run("rpmsign", "--addsign", file)
        (key,) = rpm.Rpm().trusted_keys()
        koji = f"/packages/all/1/1/data/signed/{key}/{architecture}/{file.name}"
        pages |= dict.fromkeys([history, koji], file.read_bytes())
        for kind in (archives.TumbleweedHistory, archives.Koji):
            assert fetched(rpm.Rpm(), kind(url), tmp_path / kind.__name__, name) == "ok\n"
    assert fetched(rpm.Rpm(), None, tmp_path / "Koji", name) == "ok\n"


def test_a_download_waits_as_it_is_told_and_goes_on_where_it_broke(tmp_path):
    content, asked = bytes(range(256)) * 1024, []

    def page(request):
        asked.append(request.headers["Range"])
        if len(asked) == 1:
            request.answer(429, Retry_After=0)
        elif len(asked) == 2:
            request.answer(200, content[: 1 << 17], Content_Length=len(content))
        else:
            request.answer(206, content[int(asked[-1][6:-1]) :])

    with serving({"/file": page, "/busy": lambda r: r.answer(503, Retry_After=999)}) as url:
        assert download(f"{url}/file", tmp_path / "f", f"md5:{hashlib.md5(content).hexdigest()}")
        assert asked == [None, None, f"bytes={1 << 17}-"]
        assert not download(f"{url}/absent", tmp_path / "g")
        with pytest.raises(DownloadError, match="pause of 999 s"):
            download(f"{url}/busy", tmp_path / "g")
