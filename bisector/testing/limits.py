"""The limits of one probe run."""

from dataclasses import replace

from bisector.process import Limits
from bisector.recipe import LimitsSpec, Probe

_LEAST_SECONDS = 10.0
_SHORT_RUN_MARGIN = 10
"""A run of 2 to 4 s has been seen to take 15 s with a cold cache on a busy machine."""
_LONG_RUN_MARGIN = 3
_LONG_RUN_EXTRA_SECONDS = 120
"""A long run varies less, and waiting ten times as long for each hang would take hours."""


def limits_for(
    probe: Probe, spec: LimitsSpec, slowest_pass: float | None, *, backtrace: bool
) -> Limits:
    """Take the probe's own timeout, or else derive one from the slowest pass so far."""
    if probe.spec.timeout is not None or slowest_pass is None:
        seconds = probe.spec.timeout or spec.first_timeout
        return Limits(seconds, spec.log, spec.memory, backtrace=backtrace)
    for_a_long_run = _LONG_RUN_MARGIN * slowest_pass + _LONG_RUN_EXTRA_SECONDS
    seconds = max(_LEAST_SECONDS, min(_SHORT_RUN_MARGIN * slowest_pass, for_a_long_run))
    return Limits(seconds, spec.log, spec.memory, extendable=True, backtrace=backtrace)


def with_own_timeout(probe: Probe, usual: Limits, slowest_pass: float | None) -> Limits:
    """Derive the timeout from this probe's own passes, once it has any, and keep the rest."""
    if slowest_pass is None:
        return usual
    derived = limits_for(probe, LimitsSpec(), slowest_pass, backtrace=False)
    return replace(usual, seconds=derived.seconds, extendable=derived.extendable)
