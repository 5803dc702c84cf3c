import os
import signal
import sqlite3
import subprocess

import pytest

import bisector
from bisector import InputError, Kind, Options, SetupError, Status
from tests.helpers import CHECK, COMMAND, PYTHON, cli, commit, git, running, snapshot, wait_for

ACTS = (
    'case $(cat "$PREFIX/state") in crash) kill -SEGV $$;; hang) while :; do :; done;; '
    'refuses) echo "error: refused" >&2; exit 1;; skip) exit 125;; lost) no-such-tool;; '
    'bad) echo "mismatch at $$ in /tmp/run$$/out" >&2; exit 1;; esac'
)


def acting(project, states):
    p = project(states)
    p.probe.update(command=ACTS, timeout="2s")
    return p


@pytest.mark.parametrize(
    ("states", "status", "candidates", "kind"),
    [
        ("ok ok ok bad bad", Status.FOUND, [3], Kind.FAILED),
        ("ok bad", Status.FOUND, [1], Kind.FAILED),
        ("ok ok hang hang", Status.FOUND, [2], Kind.HANG),
        ("ok ok ok lost", Status.FOUND, [3], Kind.FAILED),
        ("ok crash crash crash refuses refuses ok bad bad", Status.FOUND, [7], Kind.FAILED),
        ("ok ok crash refuses refuses bad crash", Status.FOUND, [2], Kind.CRASH),
        ("ok ok broken crash skip bad bad", Status.RANGE, [2, 3, 4, 5], Kind.FAILED),
        ("ok ok broken broken", Status.FOUND, [2], Kind.BUILD_FAILED),
        ("ok bad ok", Status.NOT_REPRODUCED, [], Kind.PASS),
        ("bad ok bad", Status.NO_GOOD, [], Kind.FAILED),
        ("ok ok skip", Status.INCONCLUSIVE, [], Kind.CANNOT_TELL),
        ("refuses refuses refuses bad bad", Status.INCONCLUSIVE, [3], Kind.FAILED),
        ("refuses ok ok ok bad bad", Status.FOUND, [4], Kind.FAILED),
    ],
)
def test_endings(project, states, status, candidates, kind):
    p = acting(project, states)
    result = p.bisect()
    assert (result.status, result.symptom.kind) == (status, kind)
    assert [commit.hash for commit in result.candidates] == [p.commits[n] for n in candidates]
    assert all(
        step.clean for step in result.steps if candidates and step.commit.hash in result.bounds
    )


def test_other_failures_are_listed_with_their_commits(project):
    p = acting(project, "ok crash crash bad")
    (other,) = p.bisect().other_failures
    assert (other.symptom.code, set(other.commits)) == ("SIGSEGV", set(p.commits[1:3]))


def test_patterns_override_what_was_learnt(project):
    p = acting(project, "refuses refuses bad crash crash")
    assert p.bisect(good_if="refused", bad=p.commits[2]).culprit == p.commits[2]
    p.probe["command"] = 'cat "$PREFIX/state"'
    assert p.bisect(bad_if="^(bad|crash)$").culprit == p.commits[2]
    assert len(p.bisect(bad_if="^(bad|crash)$", skip_if="bad").candidates) == 2


def test_a_message_that_never_repeats_is_still_one_symptom(project):
    p = project()
    word = "$(head -c 200 /dev/urandom | tr -dc g-z)"
    p.probe["command"] = f'grep -q ok "$PREFIX/state" || {{ echo "error: {word}" >&2; exit 1; }}'
    assert p.bisect().culprit == p.commits[5]


def test_identical_installs_are_pointed_out(project):
    p = project()
    p.recipe["build"]["steps"] = ['echo ok > "$PREFIX/state"']
    result = p.bisect()
    assert result.status is Status.NOT_REPRODUCED
    assert "identical files" in result.notes[0]


def test_a_missing_command_at_the_good_end_is_not_remembered(project, tmp_path):
    p = project()
    p.probe["command"] = "PATH=$RECIPE_DIR:$PATH; eval check"
    with pytest.raises(SetupError, match="check: not found"):
        p.bisect()
    (tmp_path / "other").write_text(CHECK)
    (tmp_path / "other").chmod(0o755)
    (tmp_path / "check").symlink_to("other")
    assert p.bisect().culprit == p.commits[5]


@pytest.mark.slow
@pytest.mark.parametrize("good", [3, 38, 0])
def test_a_good_end_is_looked_for(project, good):
    p = project("ok " * good + "bad " * (42 - good))
    del p.recipe["source"]["good"], p.recipe["source"]["bad"]
    result = p.bisect()
    assert result.culprit == (p.commits[good] if good else None)
    assert result.status is (Status.FOUND if good else Status.NO_GOOD)


def test_a_flaky_fault_needs_no_flag(project):
    p = project("ok " * 6 + "bad " * 6)
    p.probe["command"] = (
        'echo >> runs; grep -q ok "$PREFIX/state" || test $(($(wc -l < runs) % 3)) != 0'
    )
    assert p.bisect().culprit == p.commits[6]


def test_a_slowdown_needs_no_threshold(project):
    p = project("200 200 200 200 150 150 150")
    speed = "import random, sys; print('speed', float(input()) * random.uniform(0.98, 1.02))"
    p.probe["command"] = f'{PYTHON} -IS -c "{speed}" < "$PREFIX/state"'
    p.probe["metric"] = {"pattern": r"speed (\S+)", "better": "higher"}
    result = p.bisect()
    assert (result.culprit, result.symptom.kind) == (p.commits[4], Kind.SLOW)
    assert result.change.size == pytest.approx(-0.25, abs=0.03)
    assert p.bisect().builds == 0


@pytest.mark.slow
def test_a_timeout_is_derived_from_the_good_end(project):
    p = acting(project, "ok hang")
    del p.probe["timeout"]
    assert p.test(p.commits[0]).symptom.passed
    assert p.test().symptom.kind is Kind.HANG  # after seconds, and not after ten minutes


def test_a_spent_budget_gives_the_range_so_far_and_resumes(project):
    p = project()
    stopped = p.bisect({"budget": 0.001})
    assert (stopped.status, stopped.culprit) == (Status.INCONCLUSIVE, None)
    assert p.commits[5] in [commit.hash for commit in stopped.candidates]
    assert p.bisect().culprit == p.commits[5]


def test_a_finished_bisection_builds_nothing_more_until_its_probe_changes(project, tmp_path):
    p = project("ok ok broken ok ok bad bad bad")
    (tmp_path / "check.sh").write_text(CHECK)
    p.probe["command"] = "sh check.sh"
    p.bisect()
    again = p.bisect()
    assert (again.culprit, again.builds) == (p.commits[5], 0)
    (tmp_path / "check.sh").write_text('test "$(cat "$PREFIX/number")" -lt 7')
    assert p.bisect().culprit == p.commits[7]


def start(p):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([*COMMAND, *p.arguments()], start_new_session=True, **quiet)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_killed_in_builds_and_probes_it_goes_on(project, tmp_path, how):
    p = project("ok " * 9 + "bad " * 7)
    mark = f"sleep 600.{os.getpid()}{how}"
    pause = (
        'echo >> "$RECIPE_DIR/steps"; case $(wc -l < "$RECIPE_DIR/steps") in 3|6|10) '
        f'(setsid {mark} &); touch "$RECIPE_DIR/paused"; {mark};; esac'
    )
    p.recipe["build"]["steps"].append(pause)
    p.probe["command"] = f"{pause}; {CHECK}"
    (p.repo / "state").write_text("dirty")
    before = snapshot(p.repo)
    for _ in range(3):
        harness = start(p)
        wait_for((tmp_path / "paused").exists)
        (tmp_path / "paused").unlink()
        os.killpg(harness.pid, how)
        assert harness.wait() == (130 if how == signal.SIGINT else -9)
        wait_for(lambda: not running(mark))
    assert p.bisect().culprit == p.commits[9]
    assert snapshot(p.repo) == before
    assert git(p.repo, "status", "--short") == "M state"


def test_a_second_run_at_once_is_refused(project, tmp_path):
    p = project()
    p.probe["command"] = "touch up; sleep 600"
    first = start(p)
    try:
        wait_for((tmp_path / "up").exists)
        second = cli(*p.arguments())
        assert (second.returncode, first.poll()) == (2, None)
        assert "already running" in second.stderr
    finally:
        first.kill()
        first.wait()


def test_somebody_elses_directory_is_not_emptied(project):
    p = project()
    (p.work / "build").mkdir(parents=True)
    with pytest.raises(InputError, match="was not made by bisect-driver"):
        p.bisect()


@pytest.mark.parametrize("name", ["journal.sqlite", "store/index.sqlite"])
def test_a_newer_format_is_refused_and_left_alone(project, name):
    p = project("ok bad")
    p.bisect()
    database = sqlite3.connect(p.work / name)
    database.execute("PRAGMA user_version = 99")
    database.close()
    before = (p.work / name).read_bytes()
    with pytest.raises(SetupError, match="has format 99"):
        p.bisect()
    assert (p.work / name).read_bytes() == before


def test_a_missing_command_stops_the_look_for_a_good_end(project):
    p = project()
    del p.recipe["source"]["good"]
    with pytest.raises(SetupError, match="not found"):
        p.bisect(run="no-such-tool")


def test_an_in_source_build_with_an_empty_install(project):
    p = project()
    p.recipe["build"]["steps"] = ["cp state made"]
    assert p.bisect(run='grep -q ok "$SOURCE_DIR/made"').culprit == p.commits[5]


def test_a_bad_end_that_does_not_build_is_not_blamed_for_the_probes_failure(project):
    p = project("ok ok bad bad broken")
    result = p.bisect()
    assert (result.status, result.culprit) == (Status.INCONCLUSIVE, None)
    assert f"{p.commits[3]} builds and fails the probe" in result.reason
    p.recipe["build"]["steps"][0] = "! grep broken state || kill -9 $$"
    with pytest.raises(SetupError, match="the machine's doing"):
        p.bisect()


def test_a_symptom_learnt_from_a_stale_build_is_unlearnt(project):
    p = acting(project, "ok " * 5 + "bad " * 7)
    stale = 'test ! -e "$BUILD_DIR/used" || echo crash > "$PREFIX/state"; touch "$BUILD_DIR/used"'
    p.recipe["build"]["steps"].append(stale)
    result = p.bisect()
    assert (result.culprit, result.symptom.kind) == (p.commits[5], Kind.FAILED)
    assert "misses a dependency" in result.notes[0]


def measuring(project, states, before="true"):
    p = project(states)
    p.probe["command"] = f'echo >> runs; n=$(wc -l < runs); {before}; cat "$PREFIX/state"'
    p.probe["metric"] = {"pattern": r"^(\d+)", "better": "higher"}
    return p


def test_a_stray_crash_at_the_good_end_does_not_hide_a_slowdown(project):
    p = measuring(project, "9 9 5 5", "test $n != 1 || kill -SEGV $$")
    assert p.bisect().culprit == p.commits[2]


def test_a_stale_build_is_caught_by_its_metric(project):
    p = measuring(project, "9 " * 6 + "5 " * 6)
    p.recipe["build"]["steps"] = [
        'grep -q 11 number && rm -f "$BUILD_DIR/state"; cp -n state "$BUILD_DIR"; true',
        'cp "$BUILD_DIR/state" number "$PREFIX"',
    ]
    result = p.bisect()
    assert result.culprit == p.commits[6]
    assert "misses a dependency" in result.notes[0]


def test_a_budget_spent_on_a_guess_names_no_range(project):
    p = project("ok ok " + "bad " * 12)
    del p.recipe["source"]["good"]
    assert p.bisect({"budget": 0.001}).candidates == ()


def test_a_good_end_that_does_not_build_is_all_that_is_tried_again(project):
    p = project("broken ok broken broken ok bad")
    assert p.bisect().culprit == p.commits[5]
    assert p.bisect().builds == 1


def test_a_first_recipe_that_does_not_link_is_told_why(project):
    p = project()
    p.recipe["build"]["steps"] = ['echo "int x;" | cc -shared -xc - -o "$PREFIX/lib/d.so"']
    result = p.bisect()
    assert "cannot open output file" in result.symptom.detail
    assert "Neither end builds" in result.notes[-1]


def test_ends_that_leave_nothing_to_search_are_refused(project):
    p = project("ok bad bad")
    git(p.repo, "checkout", "-q", "--orphan", "apart")
    commit(p.repo, "Start afresh", number="9")
    with pytest.raises(InputError, match="share no history"):
        p.bisect(bad="apart")
    del p.recipe["source"]["good"]
    with pytest.raises(InputError, match="has no parent"):
        p.bisect(bad=p.commits[0])
    del p.recipe["source"]["bad"]
    with pytest.raises(InputError, match="--find fix needs a commit that shows the fault"):
        p.bisect({"find": "fix"})


def test_a_shallow_clone_that_lacks_commits_between_the_ends_is_refused(project):
    p = project("ok bad bad bad")
    git(p.repo, "branch", "old", p.commits[0])
    git(p.root, "clone", "-q", "--depth=2", "--no-single-branch", p.repo.as_uri(), "shallow")
    with pytest.raises(InputError, match="git fetch --unshallow"):
        p.bisect(repo=str(p.root / "shallow"))


@pytest.mark.slow
def test_a_test_that_fails_only_after_the_others_is_bisected_with_the_whole_suite(project):
    p = project("ok ok bad")
    fails = 'test -z "$ONLY_TEST" && grep -q bad "$PREFIX/state" && outcome=Fail'
    write = 'echo "first,Pass,0\nsecond,$outcome,0" > "$OUTPUT_DIR/results.csv"'
    p.probe.update(command=f"outcome=Pass; {fails}; {write}", junit="results.csv")
    result = p.bisect(test="second")
    assert (result.culprit, "--whole-suite" in result.repeat_command) == (p.commits[2], True)


def test_a_good_end_that_gives_no_metric_is_named_as_the_obstacle(project):
    result = measuring(project, "9 5", 'grep -q 5 "$PREFIX/state" || kill -SEGV $$').bisect()
    assert (result.status, result.candidates) == (Status.INCONCLUSIVE, ())
    assert "the good end gives no metric" in result.reason


def test_builds_that_failed_together_with_the_good_end_are_tried_again(project):
    p = project("ok ok bad")
    p.recipe["build"]["steps"].insert(0, "test ! -e $OUTAGE")
    p.recipe["vars"] = {"OUTAGE": str(p.root / "network/outage")}
    p.recipe["build"]["writable"] = [str(p.root / "network")]
    (p.root / "network").mkdir()
    (p.root / "network/outage").touch()
    assert p.bisect().status is Status.NO_GOOD
    (p.root / "network/outage").unlink()
    assert p.bisect().culprit == p.commits[2]


def test_a_change_that_cannot_be_carried_is_refused_or_said_to_have_no_effect(project):
    p = project("ok ok bad")

    def carrying(revision):
        return bisector.test(p.load(), p.commits[0], Options(p.work), carry=[revision])

    with pytest.raises(InputError, match="is the first commit"):
        carrying(p.commits[0])
    assert "--carry had no effect" in carrying(commit(p.repo, "Change", number="9")).notes[0]


@pytest.mark.slow
def test_ends_that_were_given_the_wrong_way_round_get_a_hint(project):
    result = project("bad ok").bisect()
    assert result.status is Status.NOT_REPRODUCED
    assert "are the two swapped, or is this --find fix?" in result.reason


def test_a_bisection_that_was_cut_off_before_it_had_a_good_end_is_reported_as_unfinished(project):
    p = project("ok bad")
    del p.recipe["source"]["good"]

    def stop(event):
        if event.kind == "done":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bisector.bisect(p.load(), Options(p.work), stop)
    report = cli("report", "--work-dir", p.work)
    assert "Inconclusive: the bisection is not finished" in report.stdout
