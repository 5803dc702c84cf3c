import pytest

from bisector import InputError, Kind, Options, SetupError, Status, hunt
from bisector.building.release_list import open_releases
from bisector.history import Releases
from bisector.process import System
from bisector.toolchains.requirements import unmet
from tests.helpers import cli, commit, git


def era(when, word):
    return {"when": when, "env": {"WORD": word}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("when", "matching"),
    [
        ({"has": "new"}, [2]),
        ({"missing": "./new"}, [0, 1]),
        ({"contains": {"state": "^fi.e$"}}, [1, 2]),
        ({"before": "main~1"}, [0]),
        ({"after": "main~1"}, [1, 2]),
        ({"after": "main~1", "missing": "new"}, [1]),
    ],
)
def test_which_commits_an_era_covers(project, when, matching):
    p = project("ok fine")
    p.commits.append(commit(p.repo, "Add a file", new=""))
    p.recipe["build"] = {"steps": ['echo $WORD > "$PREFIX/state"'], "eras": [era(when, "bad")]}
    assert [n for n in range(3) if not p.test(p.commits[n]).symptom.passed] == matching


def test_a_new_era_starts_from_an_empty_build_directory_and_is_named_as_the_cause(project):
    p = project("ok " * 8)
    own = 'test ! -e "$BUILD_DIR/{}"; touch "$BUILD_DIR/{}"; echo {} > "$PREFIX/state"'
    steps = ["set -e; " + own.format(*words) for words in (("a", "b", "bad"), ("b", "a", "ok"))]
    eras = [{"when": {"before": p.commits[5]}, "steps": steps[1]}]
    p.recipe["build"] = {"steps": [steps[0], 'cp number "$PREFIX"'], "eras": eras}
    result = p.bisect()
    assert (result.status, result.candidates) == ("inconclusive", ())
    assert result.reason.startswith("the symptom follows the recipe's era")
    assert [step.verdict for step in result.steps].count("skip") == 0


@pytest.mark.parametrize("form", ["file", "crlf file", "commit"])
def test_a_patch_opens_up_a_broken_stretch(project, tmp_path, form):
    p = project("ok")
    p.recipe["build"]["steps"][0] = "grep -q works make"
    p.recipe["source"]["good"] = commit(p.repo, "Start", make="works\n")
    commit(p.repo, "Break the build", make="fails\n")
    culprit = commit(p.repo, "Culprit", state="bad\n")
    fix = commit(p.repo, "Fix the build", make="works\n")
    assert p.bisect({"repair": False}).status is Status.RANGE
    text = git(p.repo, "format-patch", "-1", "--stdout") + "\n"
    (tmp_path / "fix.patch").write_text(text, newline="\r\n" if form == "crlf file" else "\n")
    p.recipe["build"]["patches"] = [fix if form == "commit" else "fix.patch"]
    result = p.bisect()
    assert (result.culprit, result.notes) == (culprit, ())
    symptom = p.test(p.commits[0]).symptom
    assert symptom.kind is Kind.BUILD_FAILED
    assert "does not apply" in symptom.detail


def test_a_refused_commit_is_neither_built_nor_blamed(project):
    p = project("ok odd bad")
    p.recipe["build"]["eras"] = [{"when": {"contains": {"state": "odd"}}, "refuse": "too odd"}]
    result = p.bisect()
    assert (result.status, result.culprit) == (Status.RANGE, None)
    assert [each.hash for each in result.candidates] == p.commits[1:]
    assert not list(p.work.glob(f"logs/build-{p.commits[1][:12]}*"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        ({"patches": "fix.patch"}, r"there is no file .*fix\.patch"),
        ({"files": "scripts/*"}, r"nothing matches scripts/\*"),
        ({"requires": "git=>2"}, "git=>2"),
    ],
)
def test_a_wrong_build_setting_is_no_failed_build(project, build, message):
    p = project("ok")
    p.recipe["build"] |= build
    with pytest.raises(InputError, match=rf"recipe\.yaml:10: .*{message}"):
        p.test()


def test_only_the_eras_in_use_need_their_tools(project):
    p = project()
    p.recipe["build"]["eras"] = [{"when": {"before": p.commits[2]}, "requires": ["git<1"]}]
    with pytest.raises(InputError, match=r"recipe\.yaml:\d+: git is version .*, and <1 is needed"):
        p.bisect()
    assert not list(p.work.glob("logs/*"))
    assert p.bisect(good=p.commits[2]).culprit == p.commits[5]


@pytest.mark.parametrize(
    ("bounds", "met"),
    [
        ("", True),
        (">=3.3,<=3.5", True),
        (" == 3.5", True),
        (">=3.3 <3.5", False),
        (">3.5.2", False),
    ],
)
def test_bounds_go_by_as_many_parts_as_they_have(tmp_path, bounds, met):
    (tmp_path / "llvm-config").write_text("#!/bin/sh\necho 3.5.2svn\n")
    (tmp_path / "llvm-config").chmod(0o755)
    assert (unmet(f"llvm-config{bounds}", System(), str(tmp_path)) is None) == met


def test_releases_stand_where_commits_would(project):
    p = project("ok")
    p.recipe["source"] = {"releases": ["1.9", "1.10", "2.0", "2.1", "3.0"]}
    state = 'case $VERSION in 2.*) echo bad;; *) echo ok $VERSION;; esac > "$PREFIX/state"'
    p.recipe["build"]["steps"] = [state]
    assert cli(*p.arguments("--bad", "2.1")).stdout.startswith("2.0 is the first bad release\n")
    assert p.bisect({"find": "fix"}, bad="2.0").culprit == "3.0"
    with pytest.raises(InputError, match=r"unknown release '1\.1'; choose from: 1\.9, 1\.10"):
        p.bisect(good="1.1")


def test_a_release_has_no_files_for_an_era_to_find(project):
    p = project("ok")
    p.recipe["source"] = {"releases": ["1.0"]}
    eras = [era({"missing": "a"}, "ok"), era({"has": "a"}, "bad")]
    eras.append(era({"contains": {"a": "."}}, "bad"))
    p.recipe["build"] = {"steps": ['echo ${WORD:-bad} > "$PREFIX/state"'], "eras": eras}
    assert p.test("1.0").symptom.passed


@pytest.mark.parametrize(
    ("command", "error", "message"),
    [
        ("echo", InputError, "the command printed no version"),
        ("echo no archive >&2; false", SetupError, "the releases cannot be listed: no archive"),
    ],
)
def test_a_command_that_lists_no_release(project, command, error, message):
    p = project("ok")
    p.recipe["source"] = {"releases": {"command": command}}
    with pytest.raises(error, match=rf"recipe\.yaml:4: {message}"):
        open_releases(p.load(), p.work, offline=False)


def test_a_release_that_has_left_the_list_is_named():
    with pytest.raises(InputError, match=r"the release 0\.9 is no longer listed"):
        Releases(["1.0", "2.0"]).between("0.9", "2.0")


def test_a_hunt_names_the_new_release_that_broke_a_probe(project):
    p = project("ok")
    p.recipe["build"]["steps"] = ['echo $VERSION | sed s/2.0/bad/ > "$PREFIX/state"']
    for versions in (["1.0"], ["1.0", "2.0"]):
        p.recipe["source"] = {"releases": versions}
        night = hunt(p.load(), Options(p.work))
    assert [found.result.culprit for found in night.regressions] == ["2.0"]


def test_an_end_that_does_not_build_names_its_wrapper(project):
    p = project("ok broken")
    p.recipe["build"]["wrapper"] = "env WRAPPED=1"
    assert "does not build with the wrapper `env WRAPPED=1`" in " ".join(p.bisect().notes)
