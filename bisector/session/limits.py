"""The limits of one probe run."""

from bisector.process import Limits
from bisector.recipe import LimitsSpec, Probe

_LEAST = 10.0


def limits_for(
    probe: Probe, spec: LimitsSpec, slowest_pass: float | None, *, backtrace: bool
) -> Limits:
    """An explicit timeout is final. A derived one allows for a cold cache on a busy machine."""
    seconds = probe.spec.timeout or spec.first_timeout
    derived = probe.spec.timeout is None and slowest_pass is not None
    if derived and slowest_pass is not None:
        seconds = max(_LEAST, min(10 * slowest_pass, 3 * slowest_pass + 120))
    return Limits(seconds, spec.log, spec.memory, extendable=derived, backtrace=backtrace)
