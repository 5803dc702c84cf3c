from datetime import date

import pytest

from bisector.toolchains import llvm
from bisector.toolchains.choice import Toolchain, best, for_range, timely


def offer(major, installed=False):
    conda = () if installed else (f"llvmdev {major}",)
    released = llvm.released("llvm-config", (major,))
    return Toolchain(str(major), conda=conda, version=(major,), released=released)


def offers(least, newest, installed=()):
    return [offer(major, major in installed) for major in range(least, newest + 1)]


@pytest.mark.parametrize(
    ("bounds", "day", "chosen"),
    [
        ((6, 16), "2022-09-20", "15"),
        ((6, 12), "2020-07-30", "10"),
        ((10, 17), "2023-06-02", "16"),
        ((10, 17), "2023-12-19", "17"),
        ((18, 23), "2026-06-23", "22"),
        ((17, 21), "2020-01-01", "17"),
    ],
)
def test_an_llvm_from_long_after_the_commit_is_taken_only_if_no_other_fits(bounds, day, chosen):
    assert best(timely(offers(*bounds), date.fromisoformat(day)), ()).name == chosen


@pytest.mark.parametrize(
    ("commits", "installed", "preferred", "chosen"),
    [
        ([(6, 15), (10, 16), (10, 17)], (), (), ["15"]),
        ([(6, 15), (10, 17)], (11,), (), ["11"]),
        ([(6, 15), (10, 17)], (11,), ("12",), ["12"]),
        ([(6, 15), (14, 18)], (11,), ("12",), ["15"]),
        ([(6, 18), (6, 12), (6, 18)], (), (), ["12"]),
        ([(6, 15), (14, 18), (17, 21)], (), (), ["18", "15"]),
        ([(6, 9), (10, 12), (13, 14)], (), (), ["14", "12", "9"]),
    ],
)
def test_a_range_gets_as_few_toolchains_as_can_be(commits, installed, preferred, chosen):
    assert for_range([offers(*bounds, installed) for bounds in commits], preferred) == chosen
