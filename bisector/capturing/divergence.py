"""Say where an application's own calls first went another way on the bad side."""

import numpy as np

from bisector.capturing.layer_records import Answer, FailedCall
from bisector.capturing.trace import Trace
from bisector.text import plain

_QUERIES = {
    0x1000: "CL_DEVICE_TYPE", 0x1002: "CL_DEVICE_MAX_COMPUTE_UNITS",
    0x1004: "CL_DEVICE_MAX_WORK_GROUP_SIZE", 0x1005: "CL_DEVICE_MAX_WORK_ITEM_SIZES",
    0x1006: "CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR",
    0x1007: "CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT",
    0x1008: "CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT", 0x1009: "CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG",
    0x100A: "CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT", 0x100C: "CL_DEVICE_MAX_CLOCK_FREQUENCY",
    0x100B: "CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE", 0x100D: "CL_DEVICE_ADDRESS_BITS",
    0x1010: "CL_DEVICE_MAX_MEM_ALLOC_SIZE", 0x1011: "CL_DEVICE_IMAGE2D_MAX_WIDTH",
    0x1012: "CL_DEVICE_IMAGE2D_MAX_HEIGHT", 0x1016: "CL_DEVICE_IMAGE_SUPPORT",
    0x1019: "CL_DEVICE_MEM_BASE_ADDR_ALIGN", 0x101B: "CL_DEVICE_SINGLE_FP_CONFIG",
    0x101E: "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE", 0x101F: "CL_DEVICE_GLOBAL_MEM_SIZE",
    0x1020: "CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE", 0x1022: "CL_DEVICE_LOCAL_MEM_TYPE",
    0x1023: "CL_DEVICE_LOCAL_MEM_SIZE", 0x102B: "CL_DEVICE_NAME", 0x102C: "CL_DEVICE_VENDOR",
    0x102D: "CL_DRIVER_VERSION", 0x102F: "CL_DEVICE_VERSION",
    0x1032: "CL_DEVICE_DOUBLE_FP_CONFIG", 0x1033: "CL_DEVICE_HALF_FP_CONFIG",
    0x1035: "CL_DEVICE_HOST_UNIFIED_MEMORY", 0x103D: "CL_DEVICE_OPENCL_C_VERSION",
    0x11B0: "CL_KERNEL_WORK_GROUP_SIZE", 0x11B2: "CL_KERNEL_LOCAL_MEM_SIZE",
    0x11B3: "CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE", 0x11B4: "CL_KERNEL_PRIVATE_MEM_SIZE",
}  # fmt: skip
_EXTENSIONS = 0x1030
_LABELS = {0x102B, 0x102C, 0x102D, 0x102F, 0x103D}
"""These differ between any two builds, and seldom steer an application. They are listed last."""
_HANDLES = {0x1031, 0x1042}
_MOST_LISTED = 6
_LONGEST_ANSWER = 80


def divergence(good: Trace, bad: Trace, found: int | None) -> list[str]:
    """List the new errors, the launch at which the sides part, and the answers given before it.

    With the index of a launch that was `found`, only what came before that one counts.
    """
    last = len(bad.launches) + 1 if found is None else found
    known = {(call.call, call.error) for call in good.logged(FailedCall)}
    lines = [
        f"{call.call} returns error {call.error} after {call.launches} launches, and "
        "does not on the good side"
        for call in bad.logged(FailedCall)
        if (call.call, call.error) not in known and call.launches <= last
    ]
    parting = _first_other_inputs(good, bad)
    if parting is not None and parting < last:
        lines.append(_describe_parting(good, bad, parting))
    if not lines and (bad.run.symptom.passed or found is not None):
        return []
    before = len(bad.launches) if parting is None else parting
    return lines + _other_answers(good, bad, before)[:_MOST_LISTED]


def _first_other_inputs(good: Trace, bad: Trace) -> int | None:
    """Find the first launch that only one side makes, unless an output differs before it."""
    ours, theirs = bad.launches, good.launches
    new = np.flatnonzero(~np.isin(ours["outputs"], theirs["outputs"]))
    if len(new):
        return None if ours["inputs"][new[0]] in theirs["inputs"] else int(new[0])
    return len(ours) if len(ours) < len(theirs) else None


def _describe_parting(good: Trace, bad: Trace, index: int) -> str:
    if index >= len(bad.launches):
        return f"the bad side stops before launch {index}, of {good.kernel(index)}"
    if index >= len(good.launches):
        return f"only the bad side makes launch {index}, of {bad.kernel(index)}"
    if good.kernel(index) != bad.kernel(index):
        return f"launch {index} is of {bad.kernel(index)}, in place of {good.kernel(index)}"
    return f"the host gives launch {index}, of {bad.kernel(index)}, other sizes or inputs"


def _other_answers(good: Trace, bad: Trace, before: int) -> list[str]:
    answers = {(call.query, call.kernel): call for call in good.logged(Answer)}
    lines = []
    for call in sorted(bad.logged(Answer), key=lambda call: call.query in _LABELS):
        theirs = answers.get((call.query, call.kernel), call)
        if call.launches > before or call.query in _HANDLES or theirs.answer == call.answer:
            continue
        if call.query == _EXTENSIONS:
            lines += _other_extensions(_words(good, theirs), _words(bad, call))
        else:
            name = _QUERIES.get(call.query, f"the query {call.query:#x}")
            if int(call.kernel, 16):
                name += f" of {bad.name(call.kernel)}"
            lines.append(
                f"{name} is {_answer(bad, call)}, and {_answer(good, theirs)} on the good side"
            )
    return lines


def _words(trace: Trace, call: Answer) -> set[str]:
    return set(plain(trace.blobs.text(call.answer)).split())


def _other_extensions(good: set[str], bad: set[str]) -> list[str]:
    changes = {"lacks": good - bad, "alone has": bad - good}
    return [
        f"the bad side {how} {' '.join(sorted(names))}" for how, names in changes.items() if names
    ]


def _answer(trace: Trace, call: Answer) -> str:
    raw = trace.blobs.read(call.answer)
    if call.query in _LABELS or len(raw) % 4:
        return repr(plain(raw.decode(errors="replace"))[:_LONGEST_ANSWER])
    numbers = np.frombuffer(raw, np.uint32 if len(raw) % 8 else np.uint64)
    return " x ".join(map(str, numbers))[:_LONGEST_ANSWER]
