"""Try the workarounds that users try: less optimisation, and the driver's own switches."""

from bisector.errors import CannotError
from bisector.evidence.pair import Pair, Variation
from bisector.evidence.parts import Workaround

_NO_INLINING = "#define always_inline noinline\n#define inline __attribute__((noinline))\n"
# The narrowest comes first, since it costs the user least and says most about the fault.
_FOR_KERNELS = {
    "contraction off": Variation(prelude="#pragma OPENCL FP_CONTRACT OFF\n"),
    "no inlining": Variation(prelude=_NO_INLINING),
    "-cl-opt-disable": Variation(options="-cl-opt-disable"),
}


def workarounds(pair: Pair) -> list[Workaround]:
    """Try each workaround on the bad side, and say whether it cures the fault."""
    variations = dict(_FOR_KERNELS) if pair.probe.in_worker else {}
    for name, env in pair.driver.workarounds.items():
        variations[name] = Variation(env=env)
    if not variations:
        raise CannotError(
            "a command's kernels cannot be changed, and `driver.workarounds` is empty"
        )
    tried: list[Workaround] = []
    for name, variation in variations.items():
        how = _describe(variation)
        try:
            tested = pair.test(pair.bad, variation)
        except CannotError as error:
            if not tried:
                raise
            tried.append(Workaround(name=name, how=how, cures=False, detail=str(error)))
            continue
        fails = tested.has_fault
        detail = f"it ends in {tested.example.symptom}" if fails is None else None
        tried.append(Workaround(name=name, how=how, cures=fails is False, detail=detail))
    return tried


def _describe(variation: Variation) -> str:
    """Give what a user has to add: variables, lines of source, or build options."""
    variables = " ".join(f"{name}={value}" for name, value in variation.env.items())
    return variables or variation.prelude.strip() or variation.options
