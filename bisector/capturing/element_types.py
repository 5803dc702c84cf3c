"""Choose the type in which a recorded buffer's bytes are compared."""

import numpy as np

from bisector.comparing.numbers import Array
from bisector.kernels.cl_types import layout_of
from bisector.kernels.program import Parameter

_SAMPLE_BYTES = 1 << 20
_USUAL_FLOATS = (1e-12, 1e12)
_USUAL_SHARE = 0.99


def declared_type(parameter: Parameter | None, size: int) -> tuple[str, int]:
    """Give a type and a count for so many bytes: the parameter's own type, if that fits."""
    names = ["uint", "uchar"]
    if parameter and parameter.layout and size % parameter.layout.size == 0:
        return parameter.type, size // parameter.layout.size
    if parameter:
        names[:0] = [parameter.type, parameter.type.rstrip("0123456789")]
    for name in names:
        try:
            count, left_over = divmod(size, layout_of(name, {}).size)
        except KeyError:
            continue
        if not left_over:
            return name, count
    raise AssertionError("any size is a number of bytes")


def float_type_of(raw: Array) -> str | None:
    """Say whether bytes look like floats or doubles.

    OpenCV, for one, passes every buffer as bytes, and casts it inside the kernel. As bytes, floats
    that are one ULP apart may differ by 255. Read backwards, real floats make no sense, and pixels
    make as much as they did.
    """
    for name, size in (("float", 4), ("double", 8)):
        if len(raw) % size == 0:
            sample = np.array(raw[:_SAMPLE_BYTES]).view(f"f{size}")
            if _usual_share(sample) > _USUAL_SHARE > _usual_share(sample.byteswap()):
                return name
    return None


def _usual_share(numbers: Array) -> float:
    sizes = abs(numbers[numbers != 0])
    low, high = _USUAL_FLOATS
    return float(((sizes > low) & (sizes < high)).mean()) if len(sizes) else 0.0
