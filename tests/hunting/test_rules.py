"""The rules of hunts, as tables. Nothing here starts a process."""

from collections import Counter
from itertools import cycle, islice

import pytest
import yaml

import bisector
from bisector.hunting.cause import diagnose, suspect_outcome
from bisector.hunting.changes import repeated_changes
from bisector.hunting.outcome import classifier, failure_of, is_excused, outcome_of, summarise
from bisector.hunting.set_up import RECIPE, changed_parts
from bisector.hunting.track import Behaviour
from bisector.model import Kind, Observation, Signature, Symptom
from bisector.recipe.lists import read_lists

WRONG, OLD = (failure_of(Signature(Kind.FAILED, message=word)) for word in ("wrong", "old"))
ANY_FAILURE = failure_of(Signature(Kind.FAILED), any_message=True)
ANY_CRASH = failure_of(Signature(Kind.CRASH, code="SIGSEGV"), any_message=True)
HANG = failure_of(Signature(Kind.HANG))
KINDS = {"ok": Kind.PASS, "skip": Kind.CANNOT_TELL, "broken": Kind.BUILD_FAILED}


def run(word, seconds=0.1, **tests):
    """A run that ends as the word says. Any other word is the message of a failure."""
    return Observation(Symptom(KINDS.get(word, Kind.FAILED), message=word), seconds, tests=tests)


@pytest.mark.parametrize(
    ("observation", "test", "known", "outcome"),
    [
        (run("ok"), "", [], "pass"),
        (run("skip"), "", [], "skip"),
        (run("broken"), "", [], None),
        (run("wrong"), "", [], WRONG),
        (run("wrong"), "", ["pass", OLD], WRONG),
        (run("wrong"), "", [WRONG, ANY_FAILURE], ANY_FAILURE),
        (run("wrong"), "", [ANY_CRASH], WRONG),
        (run("a|b"), "", [ANY_FAILURE], ANY_FAILURE),
        (run("wrong", a="fail"), "", [], "pass"),
        (run("wrong", a="fail"), "a", [], "fail"),
        (run("wrong", a="fail"), "b", [], "missing"),
        (run("wrong"), "a", [], None),
    ],
)
def test_the_outcome_of_a_run(observation, test, known, outcome):
    assert outcome_of(observation, test, known) == outcome


@pytest.mark.parametrize(
    ("outcome", "key"),
    [
        ("pass", "pass"),
        (ANY_FAILURE, "failed|||*"),
        (failure_of(Signature(Kind.CRASH, "build", "SIGBUS", "a|b")), "crash|build|SIGBUS|a|b"),
    ],
)
def test_the_key_under_which_an_outcome_is_stored(outcome, key):
    behaviour = Behaviour("a", "b", {outcome: 1})
    stored = {"since": "a", "last": "b", "seen": {key: 1}}
    assert (behaviour.to_json(), Behaviour.from_json(stored)) == (stored, behaviour)


@pytest.mark.parametrize(
    ("outcomes", "summary"),
    [
        (["pass"], "pass"),
        ([WRONG, "crash"], "fail"),
        (["pass", WRONG], "flaky"),
        (["skip"], "skip"),
    ],
)
def test_a_nights_outcomes_in_one_word(outcomes, summary):
    assert summarise(outcomes) == summary


@pytest.mark.parametrize(
    ("seen", "tonight", "suspect"),
    [
        ({"pass": 9}, {"pass": 1}, None),
        ({"pass": 9}, {WRONG: 1}, WRONG),
        ({WRONG: 9}, {"pass": 1}, "pass"),
        ({"pass": 9}, {"pass": 9, "skip": 1}, "skip"),
        ({"pass": 80, WRONG: 20}, {"pass": 7, WRONG: 3}, None),
        ({"pass": 80, WRONG: 20}, {"pass": 1, WRONG: 9}, WRONG),
    ],
)
def test_which_outcome_is_suspect(seen, tonight, suspect):
    assert suspect_outcome(seen, Counter(tonight)) == suspect


def diagnosis(seen, since, last, tip, *, suspect=WRONG, seconds=0.1):
    """Each of the three commits gives its words over and over."""
    words = {"since": since, "last": last, "tip": tip}

    def take(commit, count):
        return [run(word, seconds) for word in islice(cycle(words[commit].split()), count)]

    return diagnose(take, "", Behaviour("since", "last", seen), "tip", suspect)


STEADY = {"pass": 30}
FLAKY = {"pass": 20, WRONG: 10}
SOMETIMES = "wrong ok ok"


@pytest.mark.parametrize(
    ("seen", "since", "last", "tip", "cause", "old"),
    [
        pytest.param(STEADY, "ok", "ok", "wrong", "code", "last", id="a plain regression"),
        pytest.param(STEADY, "ok", "ok", SOMETIMES, "code", "last", id="a flaky regression"),
        pytest.param(STEADY, "ok", SOMETIMES, SOMETIMES, "code", "since", id="slipped past"),
        pytest.param(STEADY, "broken", "broken", "wrong", "code", "since", id="no old build"),
        pytest.param(STEADY, "wrong", "wrong", "wrong", "machine", "since", id="old ones fail"),
        pytest.param(STEADY, "ok", "ok", "ok", "chance", "last", id="never again"),
        pytest.param(FLAKY, SOMETIMES, SOMETIMES, SOMETIMES, "chance", "since", id="as ever"),
        pytest.param(FLAKY, SOMETIMES, SOMETIMES, "wrong", "code", "since", id="worse at the tip"),
        pytest.param(FLAKY, "wrong", "wrong", "wrong", "machine", "since", id="worse everywhere"),
    ],
)
def test_code_against_machine_against_chance(seen, since, last, tip, cause, old):
    found = diagnosis(seen, since, last, tip)
    assert (found.cause, found.change.old) == (cause, old)
    assert (found.change.symptom is not None) == ("wrong" in tip)


def test_three_runs_a_side_settle_a_slow_probe():
    found = diagnosis(STEADY, "ok", "ok", "wrong", seconds=60)
    assert (found.cause, found.change.seen) == ("code", {WRONG: 3})


@pytest.mark.parametrize(
    ("tip", "outcome"), [("wrong a b", ANY_FAILURE), ("wrong a", WRONG), ("a b ok wrong", WRONG)]
)
def test_a_message_that_varies_is_dropped_from_the_outcome(tip, outcome):
    assert diagnosis(STEADY, "ok", "ok", tip).change.outcome == outcome


@pytest.mark.parametrize(
    ("word", "passed", "declared"),
    [("wrong", False, True), ("ok", True, False), ("old", True, False), ("other", False, False)],
)
def test_the_search_sees_only_the_new_outcome_as_its_symptom(word, passed, declared):
    symptom = classifier("", bad={WRONG}, good={"pass", OLD})(run(word)).symptom
    assert (symptom.passed, symptom.declared) == (passed, declared)


@pytest.mark.parametrize(
    ("before", "now", "changed"),
    [
        ({}, {"libc": "1"}, []),
        ({"libc": "1"}, {"libc": "2"}, ["libc"]),
        ({"libc": "1", "libm": "1"}, {"libc": "1"}, []),
        ({"libc": "1"}, {"libc": "1", "libm": "1"}, ["libm"]),
        ({RECIPE: "1"}, {RECIPE: "2", "libm": "1"}, [RECIPE]),
    ],
)
def test_what_counts_as_a_change_in_the_set_up(before, now, changed):
    assert changed_parts(before, now) == changed


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    files = {
        "fails": "api@a,Fail\napi@b,Timeout,1.5\napi@c,Skip\nprobe,Timeout\nany,ExpectedFail\n",
        "flakes": "shak\n",
        "skips": "slow\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    recipe = {
        "source": {"repo": "https://example.org/driver.git"},
        "build": {"steps": "make"},
        "probes": {"probe": {"command": "true"}},
        "hunt": {name: name for name in files},
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    loaded = bisector.load_recipe(folder / "recipe.yaml")
    return read_lists(loaded.spec.hunt, loaded.document)


@pytest.mark.parametrize(
    ("probe", "test", "outcome", "excused"),
    [
        ("suite", "api@a", "fail", True),
        ("suite", "piglit.api_.a", "fail", True),
        ("suite", "api@a", "crash", False),
        ("suite", "api@a", "pass", False),
        ("suite", "api@a", "missing", False),
        ("suite", "api@a", None, False),
        ("suite", "api@b", "crash", True),
        ("suite", "api@c", "skip", True),
        ("suite", "api@c", "fail", False),
        ("suite", "unlisted", "fail", False),
        ("suite", "any", "crash", True),
        ("probe", "", HANG, True),
        ("probe", "", WRONG, False),
        ("suite", "api@shaky", "pass", True),
        ("shaky", "", WRONG, False),
        ("shak", "", WRONG, True),
    ],
)
def test_what_the_lists_excuse(lists, probe, test, outcome, excused):
    assert is_excused(lists, probe, test, outcome) is excused


def test_a_skip_matches_part_of_a_tests_name_and_all_of_a_probes(lists):
    assert lists.skipped("api@slow-copy")
    assert not lists.skipped("slow-copy", whole=True)
    assert lists.skipped("slow", whole=True)


@pytest.mark.parametrize(
    ("test", "subtest", "repeated"),
    [
        ("fail", "fail", {"piglit.add"}),
        ("crash", "missing", {"piglit.add.small"}),
        ("crash", "fail", set()),
    ],
)
def test_a_test_and_its_subtest_are_one_change_if_one_explains_the_other(test, subtest, repeated):
    changes = {"piglit.add": {"pass", test}, "piglit.add.small": {"pass", subtest}}
    assert repeated_changes(changes) == repeated
