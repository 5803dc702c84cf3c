import pytest

from bisector import Kind, Observation, Symptom
from bisector.testing import health_rules

KINDS = {".": Kind.PASS, "F": Kind.FAILED, "C": Kind.CRASH, "H": Kind.HANG}


def runs(letters):
    return [Observation(Symptom(KINDS[letter])) for letter in letters]


@pytest.mark.parametrize(
    ("failure", "unconfirmed", "on_good_build", "wedged_before", "check"),
    [
        ("F", "", False, False, False),
        ("F", "FF", False, False, False),
        ("C", "", False, False, True),
        ("H", "", False, False, True),
        ("F", "C", False, False, True),
        ("F", "", True, False, False),
        ("F", "F", True, False, True),
        ("F", "", False, True, True),
    ],
)
def test_when_the_device_is_checked(failure, unconfirmed, on_good_build, wedged_before, check):
    needed = health_rules.device_needs_a_check(
        *runs(failure),
        runs(unconfirmed),
        on_steady_good_build=on_good_build,
        wedged_before=wedged_before,
    )
    assert needed is check


@pytest.mark.parametrize(
    ("past", "seconds", "tries"),
    [
        ("." * 50, 0, 3),
        (".", 0, 7),
        (".F", 0, 14),
        (".FFFFFFFFF", 0, 40),
        (".", 60, 2),
        (".F", 60, 14),
    ],
)
def test_how_often_a_good_build_is_tried(past, seconds, tries):
    last = next(n for n in range(99) if not health_rules.keep_trying(runs(past), n, seconds))
    assert last == tries


@pytest.mark.parametrize(
    ("check", "past", "worked"),
    [(".", "..", True), ("F.", "..", False), ("F.", ".F", True), ("FFF", ".F", False)],
)
def test_what_a_check_shows(check, past, worked):
    assert health_rules.worked_all_along(runs(check), runs(past)) is worked
