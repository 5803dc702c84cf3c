"""`export` and `import`."""

import hashlib
import io
import json
import shlex
import shutil
import tarfile
from pathlib import Path

import pytest

import bisector
from tests.helpers import cli, cli_json, git

LONG = " ".join(["ok"] * 41 + ["bad"] * 23)


class Stop(Exception):
    pass


def cut_off(p, after):
    """Start a bisection, and stop it once it has tested so many commits."""
    done = []

    def progress(event):
        done.extend([event] if event.kind == "done" else [])
        if len(done) == after:
            raise Stop

    with pytest.raises(Stop):
        bisector.bisect(p.load(), bisector.Options(p.work), progress)


def exported(p, *flags):
    archive = p.root / "handover.tar.gz"
    assert cli("export", *p.arguments("--output", archive, *flags)).returncode == 0
    shutil.rmtree(p.work)
    p.work = p.root / "colleague"
    return archive


def test_an_unfinished_bisection_goes_on_elsewhere_with_fewer_builds(project):
    p = project(LONG)
    cut_off(p, 7)
    assert f"git bisect good {p.commits[0]}" in (p.work / "bisect.log").read_text()
    _, imported = cli_json("import", *p.arguments(exported(p)))
    _, result = cli_json(*shlex.split(imported["command"])[1:])
    p.work = p.root / "fresh"
    assert result["culprit"] == p.commits[41]
    assert result["builds"] < p.bisect().builds


def test_verdicts_that_do_not_hold_here_do_not_decide(project):
    p = project("ok ok ok ok ok ok ok ok ok ok bad bad")
    command = p.probe["command"]
    p.probe["command"] = 'test "$(cat "$PREFIX/number")" -lt 3'
    assert p.bisect().culprit == p.commits[3]
    archive, p.probe["command"] = exported(p), command
    assert cli("import", *p.arguments(archive)).returncode == 0
    assert p.bisect().culprit == p.commits[10]


@pytest.mark.slow
def test_imported_builds_leave_only_one_days_commits_to_build(project):
    p = project(LONG)
    p.recipe["build"]["steps"] += [
        'echo "$PREFIX" > "$PREFIX/home"',
        f"cat number >> {p.root}/made",
    ]
    p.probe["command"] = '! grep bad "$(cat "$PREFIX/home")/state" && test -e "$PREFIX/state"'
    p.recipe["source"]["branch"] = "nightly"
    for tip in p.commits[::9]:
        p.test(tip)
    git(p.repo, "branch", "nightly")
    archive = exported(p, "--builds")
    _, unused = cli_json("import", *p.arguments(archive))
    assert unused["builds"] == 0 and "add --builds" in next(iter(unused["unused_builds"]))
    assert cli_json("import", *p.arguments(archive, "--builds"))[1]["builds"] == 8
    (p.root / "made").unlink()
    assert p.bisect().culprit == p.commits[41]
    assert set(map(int, (p.root / "made").read_text().split())) <= set(range(37, 45))


def test_builds_that_do_not_match_are_left_out_with_the_reason(project):
    p = project("ok bad")
    p.bisect()
    archive = exported(p, "--builds")
    p.recipe["build"]["steps"].append("true")
    run = cli("import", *p.arguments(archive, "--builds"))
    assert "2 builds not used: the recipe's build is not the same here" in run.stdout


def rewritten(archive, change):
    with tarfile.open(archive) as source:
        files = {each.name: source.extractfile(each).read() for each in source}
    contents = json.loads(files["contents.json"])
    change(contents, files)
    files["contents.json"] = json.dumps(contents).encode()
    with tarfile.open(archive, "w:gz") as target:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            target.addfile(entry, io.BytesIO(data))


def with_files(manifest):
    def change(contents, files):
        stored = next(iter(contents["objects"]))
        text = json.dumps(manifest).replace("STORED", stored).encode()
        digest = hashlib.sha256(text).hexdigest()
        files[f"objects/{digest}"], contents["objects"][digest] = text, len(text)
        contents["builds"][0]["manifests"]["PREFIX"] = digest

    return change


def with_other_bytes(contents, files):
    name = f"objects/{next(iter(contents['objects']))}"
    files[name] = b"x" * len(files[name])


def test_a_bad_archive_is_refused_and_writes_nothing_outside(project):
    p = project("ok bad")
    p.bisect()
    archive = exported(p, "--builds")
    whole, file = archive.read_bytes(), [0o100644, "STORED", 0]
    changes = [
        ("does not list", lambda contents, files: files.update({"../stray": b"x"})),
        ("not inside it", with_files({"../../stray": file})),
        ("not inside it", with_files({"link": [0o120777, str(p.root), 0], "link/stray": file})),
        ("is refused", with_other_bytes),
        ("limits.store", lambda contents, _: contents["objects"].update({"0" * 64: 10**12})),
        ("upgrade", lambda contents, _: contents.update(format=99)),
        ("is wrong", lambda contents, _: contents["bisection"].update(good="--output=stray")),
    ]
    for words, change in changes:
        archive.write_bytes(whole)
        rewritten(archive, change)
        run = cli("import", *p.arguments(archive, "--builds"))
        assert (run.returncode, words in run.stderr) == (2, True), run.stderr
    archive.write_bytes(whole[: len(whole) // 2])
    assert "cut short" in cli("import", *p.arguments(archive, "--builds")).stderr
    assert not list(Path(p.root).rglob("stray"))
