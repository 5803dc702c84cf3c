"""Tests that download too much for CI. Run them with `.venv/bin/pytest benchmarks -n0`."""

import shutil
import subprocess

import bisector
from bisector.evidence.cvise import shrink_with_cvise, system_with_cvise
from bisector.toolchains.lock import Request
from bisector.toolchains.provisioner import Provisioner
from tests.helpers import POCL, Project, fake_tool
from tests.remote.conftest import host_cache, sshd  # noqa: F401


def test_cvise_is_fetched_where_it_is_missing(tmp_path, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda name, **more: name != "cvise" and which(name, **more)
    )
    kept = []

    def accept(source):
        kept.extend([source] if b"needle" in source else [])
        return b"needle" in source

    with system_with_cvise(tmp_path, lambda _: None, offline=False) as system:
        assert system.root
        shrink_with_cvise(b"int hay;\nint needle;\nint straw;\n", accept, tmp_path / "c", system)
    assert kept[-1].split() == [b"int", b"needle;"]


def test_a_host_with_python_3_6_gets_an_interpreter(sshd, tmp_path):  # noqa: F811
    old = Provisioner(tmp_path, lambda _: None, offline=False).provide(
        Request(("python 3.6.*",)), ""
    )
    fake_tool(tmp_path / "old", "python3.11", f'exec {old}/bin/python3 "$@"')
    sshd.stop()
    config = sshd.folder / "sshd_config"
    first = f'ForceCommand PATH={tmp_path}/old:/usr/bin:/bin; eval "$SSH_ORIGINAL_COMMAND"\n'
    config.write_text(config.read_text() + first)
    subprocess.run(sshd.start, shell=True, check=True)
    p = Project(tmp_path, "ok bad bad")
    p.recipe["driver"] = {"icd": str(POCL)}
    assert p.bisect({"host": "box"}).culprit == p.commits[1]
    options = bisector.Options(p.work, host="box")
    assert bisector.test(p.load(probe="vector-add"), "main", options).example.symptom.passed
    assert list(sshd.cache.glob("*/host/runtimes/*/lib/python3.11/os.py"))
