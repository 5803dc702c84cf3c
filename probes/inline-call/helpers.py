"""The reference for `helpers.cl`. Its arithmetic wraps at 32 bits, as NumPy's does here."""

import numpy as np

from bisector.comparing.numbers import Array


def expected(input: Array) -> dict[str, Array]:
    ids = np.arange(input.size, dtype=np.uint32)
    rounds = 3 + ids % 4
    state = input
    for done in range(rounds.max()):
        stirred = (state ^ ids) * np.uint32(2654435761) + (ids >> 2)
        state = np.where(done < rounds, stirred + ids, state)
    return {"ids": ids, "mixed": state}
