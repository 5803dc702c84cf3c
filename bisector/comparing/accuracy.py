"""How far off each built-in function may be, from the tables in OpenCL's specification."""

import re
from dataclasses import dataclass
from math import inf

PRECISIONS = ("float", "double", "half")
EPSILON = {"float": 2.0**-23, "double": 2.0**-52, "half": 2.0**-10}

# ULPs for float, double and half: first in the full profile, and then in the embedded one. 0 is
# for a result that is correctly rounded, and `inf` for one whose accuracy is up to the driver.
# Where the bound grows with a vector's width, this is the one for four lanes.
_ULPS: dict[str, tuple[float, ...]] = {
    "/": (2.5, 0, 0, 3, 3, 1),
    "sqrt": (3, 0, 0, 4, 4, 1),
    "rsqrt": (2, 2, 1, 4, 4, 1),
    "cbrt": (2, 2, 2, 4, 4, 2),
    "log1p": (2, 2, 2, 4, 4, 3),
    "exp exp2 exp10 expm1 log log2 log10": (3, 3, 2, 4, 4, 3),
    "sin cos sincos sinpi cospi": (4, 4, 2, 4, 4, 2),
    "asin acos sinh cosh asinh acosh hypot": (4, 4, 2, 4, 4, 3),
    "tan tanh atan atanh asinpi acospi atanpi": (5, 5, 2, 5, 5, 3),
    "tanpi atan2 atan2pi": (6, 6, 2, 6, 6, 3),
    "erf erfc tgamma": (16, 16, 4, 16, 16, 4),
    "pow pown powr rootn": (16, 16, 4, 16, 16, 5),
    "degrees radians": (2, 2, 2, 2, 2, 2),
    "length": (4.75, 9.5, 2.25, inf, inf, inf),
    "distance": (10.5, 13.5, 8, inf, inf, inf),
    "normalize": (6, 8.5, 5, inf, inf, inf),
    "lgamma lgamma_r": (inf, inf, inf, inf, inf, inf),
}
_TABLE = {name: row for names, row in _ULPS.items() for name in names.split()}
_ABSOLUTE = {"mix": 1e-3, "smoothstep": 1e-5}
_ESTIMATED = "cos|divide|exp|exp2|exp10|log|log2|log10|powr|recip|rsqrt|sin|sqrt|tan"
_HALF = re.compile(f"half_(?:{_ESTIMATED})|fast_(?:distance|length|normalize)")
_HALF_ULPS = 8192
_EXACT = re.compile(
    r"[=*+]|ceil|clamp|copysign|fabs|fdim|floor|fma|f?max|f?min|(?:max|min)mag|fmod|fract|frexp"
    r"|ldexp|logb|modf|nan|nextafter|remainder|remquo|rint|round|sign|step|trunc|(?:bit)?select"
    r"|shuffle2?|convert_\w+|vloada?(?:_half)?\d*|atomic_(?:xchg|load|exchange)\w*"
    r"|(?:work|sub)_group_(?:broadcast|shuffle|\w+_m(?:in|ax))\w*|__builtin_\w+"
)


@dataclass(frozen=True)
class Freedom:
    """One way in which two right drivers may give different results."""

    text: str
    share: float = 0.0
    """The error that it brings, as a share of the value."""
    absolute: float = 0.0


def freedom_of(name: str, precision: str, *, embedded: bool, exact_divide: bool) -> Freedom | None:
    """Give None for an exact operation. Raises KeyError where the specification has no bound."""
    epsilon = EPSILON[precision]
    title = "a division" if name == "/" else name
    unbounded = Freedom(f"the accuracy of {title} is up to the driver", inf)
    if _EXACT.fullmatch(name) or (exact_divide and precision == "float" and name in ("/", "sqrt")):
        return None
    if re.fullmatch(f"native_(?:{_ESTIMATED})", name):
        return unbounded
    if _HALF.fullmatch(name):
        return Freedom(f"{name} may be {_HALF_ULPS} ULP off", _HALF_ULPS * epsilon)
    if name in ("read_imagef", "read_imageh"):
        return Freedom("an image's pixels may be converted and filtered less precisely", epsilon)
    if name in ("mad", "dot", "cross", *_ABSOLUTE) and embedded:
        return unbounded
    if name == "mad":
        return Freedom("mad may round once or twice", epsilon)
    if name in ("dot", "cross"):
        # The table has the epsilon of float for double too.
        share = 7 * max(epsilon, EPSILON["float"])
        return Freedom(f"{name} may be off by a few roundings of its largest product", share)
    if name in _ABSOLUTE:
        bound = _ABSOLUTE[name]
        exact = Freedom(f"{name} may be off by {bound:g}", epsilon, bound)
        return exact if precision == "float" else unbounded
    ulps = _TABLE[name][PRECISIONS.index(precision) + len(PRECISIONS) * embedded]
    if ulps == inf:
        return unbounded
    return Freedom(f"{title} may be {ulps:g} ULP off", ulps * epsilon) if ulps else None
