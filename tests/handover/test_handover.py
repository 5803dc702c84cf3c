"""`export` and `import`."""

import gzip
import hashlib
import io
import json
import shlex
import shutil
import tarfile
from pathlib import Path

import pytest

import bisector
from bisector.handover.archive import LARGEST_CONTENTS, read_contents
from bisector.handover.exporting import export
from bisector.handover.importing import import_archive
from tests.helpers import Project, cli, cli_json, git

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


def export_from(p, *, with_builds=True):
    archive, options = p.root / "handover.tar.gz", bisector.Options(p.work)
    return export(p.load(), archive, options, lambda event: None, with_builds=with_builds)


def import_into(p, archive):
    options = bisector.Options(p.work)
    return import_archive(p.load(), Path(archive), options, lambda event: None, with_builds=True)


@pytest.fixture(scope="module")
def sender(tmp_path_factory):
    """A project that has exported its one build."""
    p = Project(tmp_path_factory.mktemp("sender"), "ok")
    p.recipe["build"]["steps"].append('echo "$PREFIX" > "$PREFIX/home"')
    p.probe["command"] = "true"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BISECT_DRIVER_LOCK", str(p.root / "device"))
        p.test()
    p.archive = Path(export_from(p).archive)
    p.work = p.root / "colleague"
    return p


def import_changed(sender, tmp_path, change):
    archive = shutil.copy(sender.archive, tmp_path)
    rewritten(archive, change)
    return import_into(sender, archive)


def with_build(**fields):
    return lambda contents, files: contents["builds"][0].update(fields)


def with_library(path):
    def change(contents, files):
        contents["builds"][0]["libraries"], contents["libraries"] = [path], {path: "0" * 64}

    return change


def with_a_shortened_commit(contents, files):
    contents["builds"][0]["commit"] = contents["builds"][0]["commit"][:12]


def with_another_toolchain(contents, files):
    contents["builds"][0]["made_with"]["the toolchain"] = "llvm-3"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (with_build(commit="1" * 40), "does not have the commit"),
        (with_a_shortened_commit, "not named in full"),
        (with_another_toolchain, "the toolchain was llvm-3, and is "),
        (with_library("/no/libllvm.so"), "the library /no/libllvm.so is missing here"),
        (with_library("/bin/sh"), "the library /bin/sh is another here"),
    ],
)
def test_a_build_that_would_differ_here_is_not_used(sender, tmp_path, change, reason):
    imported = import_changed(sender, tmp_path, change)
    assert imported.builds == 0
    assert reason in str(imported)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda contents, files: files.popitem(), "lacks files that it lists"),
        (with_build(manifests={}), "lacks some of its directories"),
        (with_build(manifests={"PREFIX": "0" * 64}), "a list of files is missing"),
        (with_files({"file": "no entry"}), "a list of files is unreadable"),
        (with_files({"file": [0o100644, "0" * 64, 0]}), "'file' is missing"),
        (with_files({"pipe": [0o010644, "STORED", 0]}), "is no plain file"),
    ],
)
def test_an_archive_whose_build_is_not_whole_is_refused(sender, tmp_path, change, message):
    with pytest.raises(bisector.InputError, match=f"is refused: .*{message}"):
        import_changed(sender, tmp_path, change)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "README"}, "does not begin with contents.json"),
        ({"type": tarfile.SYMTYPE, "linkname": "other.json"}, "is no plain file"),
        ({"size": LARGEST_CONTENTS + 1}, "is larger than 32"),
        ({"name": "x" * 2_000_000}, "oversized header"),
    ],
)
def test_another_tar_file_is_refused_by_its_first_entry(tmp_path, fields, message):
    entry = tarfile.TarInfo("contents.json")
    for name, value in fields.items():
        setattr(entry, name, value)
    (tmp_path / "other.tar.gz").write_bytes(gzip.compress(entry.tobuf()))
    with pytest.raises(bisector.InputError, match=f"is refused: .*{message}"):
        read_contents(tmp_path / "other.tar.gz", 10**9)


def test_a_build_is_not_used_if_its_compiled_in_path_would_hide_this_work_directory(sender):
    options = bisector.Options(sender.root / "work/inside")
    shutil.rmtree(sender.root / "work")
    imported = import_archive(
        sender.load(), sender.archive, options, lambda event: None, with_builds=True
    )
    assert imported.builds == 0
    assert f"use --work-dir {sender.root}/work" in str(imported)


def test_with_nothing_to_hand_over_the_cure_is_named(project):
    p = project("ok")
    with pytest.raises(bisector.InputError, match="holds nothing; give the --repo or --work-dir"):
        export_from(p)
    with pytest.raises(bisector.InputError, match=r"there is no file .*mistyped"):
        import_into(p, p.root / "mistyped")
    p.test()
    with pytest.raises(bisector.InputError, match=r"holds no bisection; .* add --builds"):
        export_from(p, with_builds=False)


def test_builds_that_work_arrive_with_their_folders_links_and_empty_files(project):
    p = project("broken ok")
    p.recipe["build"]["steps"] += [
        f"echo >> {p.root}/made",
        'cd "$PREFIX" && mkdir lib && touch lib/empty && ln -s "$PREFIX/state" lib/link',
    ]
    p.probe["command"] = 'cd "$PREFIX/lib" && test -f empty && grep ok link'
    for each in p.commits:
        p.test(each)
    written = export_from(p)
    assert written.builds == 1
    shutil.rmtree(p.work)
    p.work = p.root / "colleague"
    for _ in range(2):
        assert import_into(p, written.archive).builds == 1
    assert p.test().symptom.passed
    assert (p.root / "made").read_text() == "\n"


def test_an_imported_build_does_not_replace_this_machines_own(project):
    p = project("ok")
    p.recipe["build"]["steps"].append(f'cp {p.root}/maker "$PREFIX"')
    p.probe["command"] = 'grep -x here "$PREFIX/maker"'
    (p.root / "maker").write_text("elsewhere")
    p.test()
    archive = export_from(p).archive
    p.work = p.root / "colleague"
    (p.root / "maker").write_text("here")
    p.test()
    import_into(p, archive)
    assert p.test().symptom.passed


def test_a_bisection_keeps_its_probe_and_needs_its_commits(project, tmp_path):
    p = project("ok bad")
    p.recipe["probes"]["other"] = dict(p.probe)
    p.bisect(probe="other")
    archive = exported(p)
    imported = import_into(p, archive)
    assert ("--probe other" in imported.command, imported.other_flags) == (True, [])
    stranger = Project(tmp_path / "stranger", "other")
    with pytest.raises(bisector.InputError, match=r"does not have; fetch it"):
        import_into(stranger, archive)
