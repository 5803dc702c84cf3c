"""The reference for `barriers.cl`."""

from bisector.probing.compare import Array


def expected(input: Array, odd: Array) -> dict[str, Array]:
    groups = input.reshape(odd.size, -1)
    turned = groups.copy()
    turned[1::2] = groups[1::2, ::-1]
    return {
        "scanned": groups.cumsum(axis=1),
        "turned": turned,
        "odd": (groups & 1).sum(axis=1),
        "total": input.sum(keepdims=True),
    }
