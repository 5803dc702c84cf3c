"""The reference for `add.cl`. An addition is correctly rounded, so the match is exact."""

from bisector.comparing.numbers import Array


def expected(a: Array, b: Array) -> Array:
    total: Array = a + b
    return total
