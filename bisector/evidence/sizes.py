"""Propose smaller sizes for one launch of a kernel probe. The boldest proposal comes first."""

from collections.abc import Iterator
from math import prod

from bisector.probe_plan import ArgumentPlan, LaunchPlan, numbers_per_element

# Each proposal costs a test. After the smallest size, large steps save tests and halving finishes.
_WORK_DIVISORS = (64, 8, 2)
_BUFFER_DIVISORS = (32, 2)


def fewer_items(launch: LaunchPlan) -> Iterator[LaunchPlan]:
    """Shrink one dimension at a time. A global size stays a multiple of the local one."""
    for axis, size in enumerate(launch["global"]):
        step = launch["local"][axis] if launch["local"] else 1
        group_counts = [1, *(max(size // divisor // step, 1) for divisor in _WORK_DIVISORS)]
        for groups in dict.fromkeys(group_counts):
            if groups * step < size:
                sizes = list(launch["global"])
                sizes[axis] = groups * step
                yield launch | {"global": sizes}


def smaller_buffers(launch: LaunchPlan) -> Iterator[LaunchPlan]:
    """Shrink all the buffers together, and then one by one, to no less than the work-items."""
    names = [argument["name"] for argument in launch["args"] if _can_shrink(argument)]
    choices = [names]
    if len(names) > 1:
        choices += [[name] for name in names]
    work_items = prod(launch["global"])
    for chosen in choices:
        for divisor in (None, *_BUFFER_DIVISORS):
            args = [
                _shrunk(argument, divisor, work_items) if argument["name"] in chosen else argument
                for argument in launch["args"]
            ]
            if args != launch["args"]:
                yield launch | {"args": args}


def _can_shrink(argument: ArgumentPlan) -> bool:
    """Say whether it is a buffer whose contents are not spelt out element by element."""
    if argument["kind"] != "buffer" or "file" in argument or "within" in argument:
        return False
    return len(argument.get("values", [])) <= numbers_per_element(argument["layout"])


def _shrunk(buffer: ArgumentPlan, divisor: int | None, least: int) -> ArgumentPlan:
    """Divide the count, or without a divisor go straight to `least`. A buffer never grows."""
    count = least if divisor is None else max(buffer["count"] // divisor, least)
    return buffer | {"count": min(count, buffer["count"])}
