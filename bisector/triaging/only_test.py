"""Run the program on the machine as it is, with nothing put back, as a kernel bisection needs."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from bisector.probing.attempt import Attempt
from bisector.probing.prober import Prober
from bisector.recipe import Overrides
from bisector.recipe.schema import LimitsSpec
from bisector.result import Outcome
from bisector.testing.installed_probe import probe as run_on_a_driver
from bisector.testing.limits import limits_for
from bisector.triaging.questions import questions
from bisector.triaging.real_lab import all_drivers


def only_test(flags: Overrides, icd: Path | None, repeat: int) -> Outcome:
    asked = next(questions(flags, icd, lambda event: None))
    probe = asked.probe
    if asked.icd:
        return run_on_a_driver(probe, asked.icd, repeat=repeat)
    with TemporaryDirectory(prefix="bisect-driver-") as scratch:
        limits = limits_for(probe, LimitsSpec(), None, backtrace=False)
        attempt = Attempt(all_drivers(None), limits, Path(os.devnull))
        prober = Prober(probe, Path(scratch, "run"), {})
        return Outcome(tuple(prober.run(attempt) for _ in range(repeat)))
