"""An answer rests on runs that are made now, with nothing of another commit in reach."""

from random import Random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import bisector
from benchmarks import disturbances
from bisector import Status
from tests.helpers import fake_tool

TWO_FAULTS = "ok ok a a a a,b a,b"


def behind_cd(p, script):
    fake_tool(p.root / "tests", "run", script)
    p.probe["command"] = "cd tests && ./run"


def test_a_finished_bisection_is_run_again_in_turns_and_not_built_again(project):
    p = project()
    p.probe["command"] = f'cat "$PREFIX/number" >> {p.root}/runs; {p.probe["command"]}'
    p.bisect()
    (p.root / "runs").write_text("")
    result = p.bisect()
    assert (result.culprit, result.builds) == (p.commits[5], 0)
    assert (p.root / "runs").read_text().split()[:3] == ["5", "4", "5"]


@pytest.mark.slow
@pytest.mark.parametrize("order", [("a", "b"), ("b", "a"), ("none", "b"), ("o", "b")])
def test_a_probe_that_was_edited_unseen_is_noticed(project, order):
    p = project(TWO_FAULTS)
    for word in order:
        always = "false" if word == "o" else "true"
        behind_cd(p, f'! grep -qw {word} "$PREFIX/state" && {always}')
        result = p.bisect()
    assert result.culprit == p.commits[2 if word == "a" else 5]
    assert any("Stored runs were dropped" in note for note in result.notes)


def test_a_probe_that_now_fails_everywhere_is_no_wedged_device(project):
    p = project(TWO_FAULTS)
    behind_cd(p, '! grep -q b "$PREFIX/state" || kill -SEGV $$')
    assert p.bisect().culprit == p.commits[5]
    behind_cd(p, "kill -SEGV $$")
    assert p.bisect().status is Status.NO_GOOD


def test_an_inherited_variable_is_noticed(project, monkeypatch):
    p = project(TWO_FAULTS)
    behind_cd(p, '! grep -qw "$CASE" "$PREFIX/state"')
    for word, culprit in (("a", 2), ("b", 5)):
        monkeypatch.setenv("CASE", word)
        assert p.bisect().culprit == p.commits[culprit]


@pytest.mark.slow
@pytest.mark.parametrize(("first", "count"), [(4, 6), (5, 2), (3, 14)])
@pytest.mark.parametrize("how", ["exit 1", "kill -SEGV $$"])
def test_an_outage_that_passes_blames_nobody(project, first, count, how):
    p = project("ok " * 10 + "bad " * 3)
    outage = f"echo >> runs; k=$(wc -l < runs); [ $k -ge {first} -a $k -lt {first + count} ]"
    behind_cd(p, f'if {outage} || grep -q bad "$PREFIX/state"; then {how}; fi')
    assert p.bisect().culprit == p.commits[10]


def test_a_library_in_the_build_directory_is_the_commits_own(project):
    p = project()
    p.recipe["build"]["steps"] = [
        'echo "int f(void) { return $(grep -c bad state); }" | cc -shared -xc - '
        '-o "$BUILD_DIR/f.so"',
        'echo "int f(void); int main() { return f(); }" | cc -xc - -xnone "$BUILD_DIR/f.so" '
        '-o "$PREFIX/app"',
    ]
    p.probe["command"] = '"$PREFIX/app"'
    assert p.bisect().culprit == p.commits[5]


def test_a_file_that_is_read_from_the_source_if_it_is_there_is_the_commits_own(project):
    p = project()
    p.recipe["build"]["steps"] = ['echo "! grep -qs bad $SOURCE_DIR/state" > "$PREFIX/app"']
    p.probe["command"] = 'sh "$PREFIX/app"'
    assert p.bisect().culprit == p.commits[5]
    again = p.bisect()
    assert (again.culprit, again.builds) == (p.commits[5], 0)


def test_other_commits_directories_are_out_of_reach_and_come_back(project):
    p = project("ok bad")
    p.probe["command"] = f"test ! -e {p.work}/source/state"
    assert not p.test(p.commits[0]).symptom.passed
    assert not p.test(p.commits[1]).symptom.passed
    assert p.test(p.commits[0]).symptom.passed
    assert (p.work / "source/state").exists()


def test_a_probe_that_runs_make_sees_each_change(project):
    p = project()
    (p.root / "Makefile").write_text(
        "check: copy\n\t! grep -q bad copy\ncopy: $(PREFIX)/state\n\tcp $< $@\n"
    )
    p.recipe["build"]["steps"] = ['cp state number "$PREFIX"; touch -d 2001-01-01 "$PREFIX/state"']
    p.probe["command"] = "make -s check"
    assert p.bisect().culprit == p.commits[5]


def test_a_metric_that_no_longer_moves_is_noticed(project):
    p = project("ok ok bad bad")
    p.probe["metric"] = {"pattern": r"speed (\d+)", "better": "higher"}
    noise = "$(shuf -i 0-9 -n 1)"
    behind_cd(p, f'grep -q bad "$PREFIX/state" && echo speed 50{noise} || echo speed 90{noise}')
    assert p.bisect().culprit == p.commits[2]
    behind_cd(p, f'grep -q 3 "$PREFIX/number" && echo speed 50{noise} || echo speed 90{noise}')
    assert p.bisect().culprit == p.commits[3]


@pytest.mark.parametrize("kills_the_device", [False, True])
def test_wedged_is_said_only_if_a_trivial_kernel_fails(project, teaching, kills_the_device):
    p = project("ok bad")
    flag = p.root / "broken"
    p.recipe["driver"] = {"library": "lib.so"}
    p.recipe["build"]["steps"].append(
        f'echo \'__attribute__((constructor)) void f() {{ if (!access("{flag}", 0) '
        f"&& {int(kills_the_device)}) abort(); }}' | cc -w -shared -fPIC -xc - -xnone "
        f'-Wl,--no-as-needed {teaching} -o "$PREFIX/lib.so"'
    )
    behind_cd(p, f'grep -q bad "$PREFIX/state" && touch {flag}; test ! -e {flag} || kill -SEGV $$')
    with pytest.raises(bisector.SetupError) as error:
        p.bisect()
    assert ("seems wedged" in str(error.value)) == kills_the_device
    assert ("though the device works" in str(error.value)) != kills_the_device


@pytest.mark.slow
@settings(max_examples=3)
@given(st.integers(0, 10_000))
@example(295)  # An outage ends a build's first runs before they read its source.
def test_no_mix_of_disturbances_makes_a_found_wrong(tmp_path_factory, seed):
    mix = disturbances.random_mix(Random(seed))
    assert disturbances.outcome(mix, tmp_path_factory.mktemp("mix")) != "wrong"
