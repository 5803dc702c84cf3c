"""Give a bare kernel the made-up inputs with which its fault was seen."""

from bisector.evidence.pair import Pair
from bisector.probing.made_up_inputs import with_inputs_of
from bisector.recipe import Probe


def probe_with_its_inputs(pair: Pair) -> Probe:
    """Return the pair's probe. If its inputs are made up, one run shows which were chosen."""
    if not pair.probe.has_made_up_inputs:
        return pair.probe
    return with_inputs_of(pair.probe, pair.run(pair.bad))
