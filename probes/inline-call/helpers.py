"""The ids are known outright; `mixed` is compared with the unoptimised build."""

import numpy as np

from bisector.comparing.numbers import Array


def expected(ids: Array) -> dict[str, Array]:
    return {"ids": np.arange(ids.size)}
