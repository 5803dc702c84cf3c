"""Build a kernel so that its work-groups run in the opposite order.

A kernel with a race, or one that adds floats atomically, depends on that order. Running it twice
often does not show this, because a busy machine runs the groups in the same order each time.
"""

from pathlib import Path
from typing import Any

from bisector.kernels.includes import with_includes
from bisector.probe_plan import ProbePlan
from bisector.probing.worker.events import ProbeEnded
from bisector.probing.worker.kit import Kit

# Each group takes the ids of the group at the other end. Groups of unequal sizes keep their own.
_PRELUDE = b"""\
size_t reversed_group_id_(uint d) {
    if (get_num_groups(d) * get_local_size(d) != get_global_size(d)) return get_group_id(d);
    return get_num_groups(d) - 1 - get_group_id(d);
}
size_t reversed_global_id_(uint d) {
    return get_global_id(d) + (reversed_group_id_(d) - get_group_id(d)) * get_local_size(d);
}
#undef get_group_id
#undef get_global_id
#define get_group_id(d) reversed_group_id_(d)
#define get_global_id(d) reversed_global_id_(d)
#define reversed_index_(d) (get_global_id(d) - get_global_offset(d))
#define get_global_linear_id() ((reversed_index_(2) * get_global_size(1) + reversed_index_(1)) \\
    * get_global_size(0) + reversed_index_(0))
#line 1
"""


def build_reversed(kit: Kit, plan: ProbePlan, options: str) -> Any | None:
    """Give the program, or None if the driver does not accept it in this form."""
    try:
        return kit.build(_PRELUDE + with_includes(Path(plan["kernel"])), options)
    except ProbeEnded:
        return None
