"""conda's configuration, and Ubuntu's archive."""

import pytest

from bisector.building.release_list import open_releases
from bisector.errors import InputError, SetupError
from bisector.toolchains import conda, debian
from bisector.toolchains.condarc import conda_settings
from bisector.toolchains.lock import Request
from tests.servers import serving


@pytest.fixture(autouse=True)
def no_retries(monkeypatch):
    """The server refuses HEAD requests, and the pauses before asking again take seconds."""
    monkeypatch.setattr(conda, "_RETRIES", 0)


def index_of(subdir, versions):
    entry = {"name": "acme", "build": "0", "build_number": 0, "depends": [], "subdir": subdir}
    packages = {f"acme-{each}-0.tar.bz2": entry | {"version": each} for each in versions}
    return {"info": {"subdir": subdir}, "packages": packages}


@pytest.mark.parametrize(
    "setting",
    [
        "channel_alias: {}",
        "custom_channels: {{conda-forge: '{}'}}",
        "mirrored_channels: {{conda-forge: ['{}/conda-forge']}}",
    ],
)
def test_the_users_mirror_lists_the_releases(tmp_path, monkeypatch, setting):
    pages = {"/conda-forge/noarch/repodata.json": index_of("noarch", ["1.10", "1.9", "2.0"])}
    pages |= {
        f"/conda-forge/{s}/repodata.json": index_of(s, []) for s in ("linux-64", "linux-aarch64")
    }
    with serving(pages) as address:
        (tmp_path / "condarc").write_text(setting.format(address))
        monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
        assert conda.versions_of("acme", tmp_path) == ["1.9", "1.10", "2.0"]


def test_the_channels_last_list_of_releases_serves_offline_and_in_an_outage(
    project, tmp_path, monkeypatch
):
    p = project("ok")
    p.recipe["source"] = {"releases": {"conda": "acme", "start": "1.10"}}
    versions = ["1.9", "1.10", "2.0"]
    pages = {"/conda-forge/noarch/repodata.json": index_of("noarch", versions)}

    def listed(cache, *, offline=False):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
        releases = open_releases(p.load(), p.work, offline=offline)
        return releases.versions, releases.start, bool(releases.stale)

    with serving(pages) as address:
        (tmp_path / "condarc").write_text(f"channel_alias: {address}")
        monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
        with pytest.raises(SetupError, match=r"yaml:3: .* cannot be listed: it is --offline"):
            listed("first", offline=True)
        assert listed("first") == (versions, "1.10", False)
        p.recipe["source"]["releases"]["conda"] = "other"
        with pytest.raises(SetupError, match="conda-forge has no other"):
            listed("first")
        p.recipe["source"]["releases"] = {"conda": "acme"}
        pages.clear()
        assert listed("second", offline=True) == (versions, "1.9", False)
        assert listed("second") == (versions, "1.9", True)
        with pytest.raises(SetupError, match="the package index cannot be read"):
            conda.solve(Request(("acme",)), tmp_path / "third")


def test_a_broken_configuration_is_named(tmp_path, monkeypatch):
    (tmp_path / "condarc").write_text("channels: [")
    monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
    with pytest.raises(InputError, match="condarc cannot be read; mend it"):
        conda_settings()


def test_the_users_proxy_is_asked(tmp_path, monkeypatch):
    asked = []
    url = "http://mirror.invalid/conda-forge/noarch/repodata.json"
    with serving({url: lambda request: asked.append(request.answer(404))}) as address:
        text = f"channel_alias: http://mirror.invalid\nproxy_servers: {{http: '{address}'}}\n"
        (tmp_path / "condarc").write_text(f"{text}ssl_verify: {__file__}\n")
        monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
        assert conda_settings().variables["SSL_CERT_FILE"] == __file__
        (tmp_path / "condarc").write_text(text)
        with pytest.raises(SetupError):
            conda.versions_of("acme", tmp_path)
    assert asked


def test_an_ubuntu_suite_does_not_get_debians_mirror(tmp_path):
    command = debian._mmdebstrap(Request(("gcc",), "jammy-updates"), tmp_path, [])
    assert "--components=main,universe" in command
    assert not command[-1].rstrip("/").endswith("/debian")


def test_a_root_that_cannot_be_made_says_why(tmp_path, monkeypatch):
    request = Request(("gcc",), "bookworm", f"copy://{tmp_path}/absent")
    with pytest.raises(SetupError, match=r"^E: .*absent"):
        debian.solve(request, tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match="needs a working mmdebstrap"):
        debian.solve(request, tmp_path)
