"""Try what users try: less optimisation, and the driver's own switches."""

from typing import Any

from bisector.evidence.pair import CannotError, Pair, Variation

_NO_INLINING = "#define always_inline noinline\n#define inline __attribute__((noinline))\n"
# The narrowest comes first, since it costs least and says most about the fault.
_FOR_KERNELS = {
    "contraction off": Variation(prelude="#pragma OPENCL FP_CONTRACT OFF\n"),
    "no inlining": Variation(prelude=_NO_INLINING),
    "-cl-opt-disable": Variation(options="-cl-opt-disable"),
}


def workarounds(pair: Pair) -> list[dict[str, Any]]:
    """Each that was tried, and whether it cures the fault."""
    tries = dict(_FOR_KERNELS) if pair.probe.in_worker else {}
    tries |= {name: Variation(env=env) for name, env in pair.driver.workarounds.items()}
    if not tries:
        raise CannotError(
            "a command's kernels cannot be changed, and `driver.workarounds` is empty"
        )
    found: list[dict[str, Any]] = []
    for name, variation in tries.items():
        switches = " ".join(f"{variable}={value}" for variable, value in variation.env.items())
        how = switches or variation.prelude.strip() or variation.options
        try:
            shows, run = pair.verdict(pair.bad, variation)
            detail = None if shows is not None else f"it ends in {run.symptom}"
        except CannotError as error:
            if not found:
                raise
            shows, detail = None, str(error)
        found.append({"name": name, "how": how, "cures": shows is False, "detail": detail})
    return found
