"""When to check the device, how often, and what a check shows. No I/O."""

from collections.abc import Sequence
from math import ceil, log

from bisector.model import Kind, Observation

_HARMFUL = (Kind.HANG, Kind.CRASH, Kind.HOST_DIED)
"""After one of these, the device may be in a bad state."""
_BAD_LUCK = 1e-4
"""The accepted chance that a flaky build fails every run of a check on a working device."""
_FEWEST_TRIES = 3
_MOST_TRIES = 40
_PATIENCE_SECONDS = 30
_VERY_FLAKY = 0.3
"""A build that fails this often needs all of its tries, however long they take."""


def always_passed(runs: Sequence[Observation]) -> bool:
    return all(run.symptom.passed for run in runs)


def device_needs_a_check(
    failure: Observation,
    unconfirmed: Sequence[Observation],
    *,
    on_steady_good_build: bool,
    wedged_before: bool,
) -> bool:
    """Say whether to run a known good build before believing this failure.

    `unconfirmed` are the failures since the device last passed a run.
    """
    if any(run.symptom.kind in _HARMFUL for run in (failure, *unconfirmed)):
        return True
    return wedged_before or (on_steady_good_build and bool(unconfirmed))


def failure_rate(past: Sequence[Observation]) -> float:
    """Estimate a build's failure rate. It is never 0 or 1, however few the runs are."""
    return (sum(not run.symptom.passed for run in past) + 0.5) / (len(past) + 1)


def keep_trying(past: Sequence[Observation], tries: int, seconds: float) -> bool:
    """Say whether a known good build gets another run, after so many failed tries of a check."""
    rate = failure_rate(past)
    if tries > 1 and seconds > _PATIENCE_SECONDS and rate < _VERY_FLAKY:
        return False
    needed = ceil(log(_BAD_LUCK) / log(rate))
    return tries < min(max(needed, _FEWEST_TRIES), _MOST_TRIES)


def worked_all_along(check: Sequence[Observation], past: Sequence[Observation]) -> bool:
    """Judge a check's runs. A build that never failed, and now needs several, met a reset."""
    return check[-1].symptom.passed and (len(check) == 1 or not always_passed(past))
