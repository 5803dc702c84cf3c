"""Propose smaller sizes for one case of a kernel probe."""

from collections.abc import Iterator
from math import prod
from typing import Any

Plan = dict[str, Any]


def fewer_items(case: Plan) -> Iterator[Plan]:
    """A global size stays a multiple of the local one."""
    for n, size in enumerate(case["global"]):
        step = case["local"][n] if case["local"] else 1
        for fewer in dict.fromkeys(max(size // by // step, 1) * step for by in (size, 64, 8, 2)):
            if fewer < size:
                yield case | {"global": [*case["global"][:n], fewer, *case["global"][n + 1 :]]}


def smaller_buffers(case: Plan) -> Iterator[Plan]:
    """All together, and then one by one. One whose contents are spelt out stays as it is."""
    free = [
        n
        for n, argument in enumerate(case["args"])
        if argument["kind"] == "buffer" and "file" not in argument
        if len(argument.get("values", ())) <= sum(m["lanes"] for m in argument["layout"]["members"])
    ]
    items = prod(case["global"])
    for chosen in (free, *([n] for n in free if len(free) > 1)):
        for by in (None, 32, 2):
            args = [
                each | {"count": min(max(each["count"] // by if by else 0, items), each["count"])}
                if n in chosen
                else each
                for n, each in enumerate(case["args"])
            ]
            if args != case["args"]:
                yield case | {"args": args}
