"""Write the report for the distribution's tracker."""

import platform
from pathlib import Path

from bisector.logs import log_lines
from bisector.outputs.pages import render
from bisector.outputs.sharing import Scrubber, publish
from bisector.triaging.ending import Triage

_LOG_LINES = 30


def write_report(found: Triage, path: Path) -> None:
    try:
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        system = platform.system()
    failure = found.failure
    facts = [found.command, *(package.change for package in found.packages)]
    scrubber = Scrubber((), facts)
    output = scrubber.clean("\n".join(log_lines(failure.log if failure else None)[-_LOG_LINES:]))
    machine = f"{system}, Linux {platform.release()} on {platform.machine()}"
    publish(path, render("upgrade.md", found=scrubber.clean(found), machine=machine, output=output))
