"""Tell the type of a recorded buffer from its bytes."""

import numpy as np

from bisector.comparing.numbers import Array

_SAMPLE_BYTES = 1 << 20
_USUAL_FLOATS = (1e-12, 1e12)
_USUAL_SHARE = 0.99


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
