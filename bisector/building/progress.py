"""Say how far a build is, by the count that ninja or CMake's makefiles print."""

import re

from bisector.building.target import BuildRequest
from bisector.model import Event
from bisector.text import short

_COUNT = re.compile(r"^\[ *(\d{1,9})(?:/(\d{1,9})|%)\]", re.MULTILINE)


def build_event(request: BuildRequest, output: str) -> Event:
    """Make the progress event of a build whose steps have printed `output` so far."""
    target = request.target
    task = " ".join(filter(None, ["building", target.project, short(target.commit)]))
    if "VERSION" in target.env and target.env["VERSION"] in target.commit:
        task = f"unpacking {target.commit}"
    elif request.clean:
        task += ", clean"
    counts = list(_COUNT.finditer(output))
    if not counts:
        return Event("doing", task, task=task)
    last = counts[-1]
    share = int(last[1]) / max(int(last[2] or 100), 1)
    return Event("doing", f"{task} {last[0]}", task=task, share=min(share, 1.0))
