"""Run the program in views of this machine, and keep the runs in the journal."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from bisector.bisecting.upgrades.lab import View, describe
from bisector.comparing.reference import Reference
from bisector.installed.icds import library_named_by, list_devices_command
from bisector.installed.libraries import find_library
from bisector.layout import InWork
from bisector.model import BuildRuns, Event, Kind, Observation, Progress, Symptom
from bisector.probing.attempt import Attempt
from bisector.probing.isolation import Driver
from bisector.probing.keys import machine as machine_facts
from bisector.probing.keys import probe_key
from bisector.probing.prober import Prober
from bisector.probing.reference_runner import ReferenceRunner
from bisector.process import OWNER
from bisector.process.system import OUTSIDE
from bisector.recipe import Probe, typed_probe
from bisector.recipe.schema import LimitsSpec
from bisector.search import Conclusion, Settings, Test
from bisector.span import Span
from bisector.testing.baseline import Baseline
from bisector.testing.limits import limits_for
from bisector.testing.printed_output import OutputComparison
from bisector.text import fingerprint
from bisector.triaging.machine import Machine, Unavailable
from bisector.triaging.trees import real_place, tree_for
from bisector.triaging.usage import Usage, observed
from bisector.workspace.journal import Journal
from bisector.workspace.options import Clock, Options

LIST_DEVICES = shlex.join(list_devices_command())
_PLATFORM = re.compile(r"^platform with a device: (.*)", re.MULTILINE)
_CHOOSES_DRIVERS = ("OCL_ICD_", "OPENCL_", "PYOPENCL_")
"""The machine is tested as it is, so the user's own variables of these kinds stay."""


@dataclass
class Sitting:
    """What one invocation's labs share."""

    machine: Machine
    work: Path
    journal: Journal
    options: Options
    progress: Progress
    clock: Clock
    name: str = field(default_factory=lambda: os.urandom(8).hex())
    runs: int = 0


class RealLab:
    """`bisecting.upgrades.lab.Lab` says what its members are for."""

    def __init__(self, sitting: Sitting, probe: Probe, icd: Path | None) -> None:
        """A kernel runs on the driver `icd`. A command gets all the drivers that there are."""
        self.probe = probe
        self.icd = icd
        self.usage = Usage(frozenset(), ())
        self.machine = sitting.machine
        self.sitting = sitting.name
        spec, options = probe.spec, sitting.options
        self.settings = Settings(
            confidence=options.confidence,
            repeat=options.repeat,
            better=spec.metric.better if spec.metric else None,
            declared=spec.bad_if is not None,
            any_failure=options.any_failure,
        )
        self._shared = sitting
        self.home = sitting.work / InWork.TRIAGE
        references = sitting.work / InWork.REFERENCES
        self._runner = ReferenceRunner(self._prober(probe), references, LimitsSpec().first_timeout)
        installed = {name: each.version for name, each in self.machine.installed.items()}
        self._key = fingerprint(
            probe_key(probe, {}, [sitting.work], machine_facts()), icd, installed
        )
        self._slowest_pass: float | None = None
        self._baseline: Baseline | None = None
        self._unmade: dict[str, Observation] = {}
        self._platforms: dict[str, set[str]] = {}
        self._may_go: set[str] = set()

    @property
    def out_of_time(self) -> bool:
        return self._shared.clock.out_of_time

    def tell(self, event: Event) -> None:
        self._shared.progress(event)

    def key(self, view: View) -> str:
        return f"{self._journal_key(view)} {self._shared.journal.drops}"

    def runs(self, view: View) -> tuple[Observation, ...]:
        key = self._journal_key(view)
        return (self._unmade[key],) if key in self._unmade else self._shared.journal.under(key)

    def forget(self, views: Iterable[View]) -> None:
        self._shared.journal.drop(map(self._journal_key, views))

    def compare_output(self, span: Span, evidence: Sequence[BuildRuns]) -> Test | Conclusion | None:
        repeat = self._shared.options.repeat
        return OutputComparison(self.probe, span, self.sitting, repeat).next(evidence)

    def run_as_it_is(self) -> Observation:
        """Run the program outside any view, and see what it uses."""
        run, self.usage = observed(partial(self._run, None, {}), self.home / "accesses")
        return self._record({}, run)

    def run(self, view: View) -> Observation:
        try:
            tree = self._tree(view)
        except Unavailable as problem:
            failure = Symptom(Kind.BUILD_FAILED, str(problem), message="cannot be had")
            self._unmade[self._journal_key(view)] = Observation(failure, sitting=self.sitting)
            return self.runs(view)[0]
        run = self._run(tree, view, {}, self._baseline.reference if self._baseline else None)
        if run.symptom.passed and (lost := self.lost_platforms(view) - self._may_go):
            detail = f"it passes, but {' and '.join(sorted(lost))} then has no device"
            run = replace(run, symptom=Symptom(Kind.CANNOT_TELL, detail, message="lost device"))
        return self._record(view, run)

    def take_as_whole(self, view: View) -> None:
        """Note that the machine once was like this view.

        It may rightly lack a device that there is now. If the probe compares its outputs with the
        good side's, they are this view's.
        """
        self._may_go = self.lost_platforms(view)
        if self.probe.expect.good:
            tree = self._tree(view)
            name = fingerprint(self._key, dict(view))
            self._baseline = Baseline(self._shared.work / InWork.BASELINES / name)
            self._baseline.record(partial(self._run, tree, view, {}))

    def lost_platforms(self, view: View) -> set[str]:
        """Name the platforms that have a device as installed, and none in the view."""
        if not view or not self.usage.uses_opencl:
            return set()
        return self._platforms_in({}) - self._platforms_in(view)

    def _platforms_in(self, view: View) -> set[str]:
        key = fingerprint(dict(view))
        if key not in self._platforms:
            probe, log = typed_probe(LIST_DEVICES), self.home / "devices.log"
            log.write_bytes(b"")
            limits = limits_for(probe, LimitsSpec(), 2.0, backtrace=False)
            self._prober(probe).run(Attempt(all_drivers(self._tree(view)), limits, log))
            self._platforms[key] = set(_PLATFORM.findall(log.read_text(errors="replace")))
        return self._platforms[key]

    def _tree(self, view: View) -> Path:
        return tree_for(self.machine.plan(view, self.usage), self.home / "views")

    def _prober(self, probe: Probe) -> Prober:
        work = self._shared.work
        return Prober(probe, work / InWork.RUN, {OWNER: str(work)})

    def _run(
        self,
        tree: Path | None,
        view: View,
        variables: Mapping[str, str],
        against: Reference | None = None,
        record: Reference | None = None,
    ) -> Observation:
        shared = self._shared
        shared.runs += 1
        shared.progress(Event("doing", f"running it {describe(view)}"))
        log = shared.work / InWork.LOGS / f"run-{shared.name[:6]}-{shared.runs}.log"
        log.parent.mkdir(exist_ok=True)
        driver = _one_driver(self.icd, tree) if self.icd else all_drivers(tree)
        limits = limits_for(self.probe, LimitsSpec(), self._slowest_pass, backtrace=tree is None)
        run = self._runner.run(Attempt(driver, limits, log, against, record, variables=variables))
        if run.symptom.passed:
            self._slowest_pass = max(run.seconds, self._slowest_pass or 0.0)
        return replace(run, sitting=shared.name)

    def _journal_key(self, view: View) -> str:
        return fingerprint(self._key, dict(view), self._baseline.key if self._baseline else "")

    def _record(self, view: View, run: Observation) -> Observation:
        self._shared.journal.add(self._journal_key(view), describe(view), run, unconfirmed=False)
        metric = "" if run.metric is None else f" {run.metric:.4g}"
        self.tell(Event("done", f"{describe(view)}: {str(run.symptom)[:160]}{metric}"))
        return run


def all_drivers(tree: Path | None) -> Driver:
    env = {name: text for name, text in os.environ.items() if name.startswith(_CHOOSES_DRIVERS)}
    return Driver(str(tree), env=env, view=tree)


def _one_driver(icd: Path, tree: Path | None) -> Driver:
    """Read the `.icd` file as the view has it, since it may name another library there."""
    if not (file := _in_tree(icd, tree)).is_file():
        return Driver(str(tree), missing=f"there is no {icd}")
    name = library_named_by(file)
    library = Path(name) if "/" in name else find_library(name)
    if library is None:  # Only the view has it. Most drivers lie beside the C library.
        library = (find_library("libc.so.6") or Path("/usr/lib/libc")).resolve().with_name(name)
    return Driver(str(tree), library, view=tree)


def _in_tree(path: Path, tree: Path | None) -> Path:
    """Give a path here for the file that a view shows at `path`."""
    place = real_place(str(path))
    if tree is None or not (tree / place.parts[1]).exists():
        return path
    for part in (*reversed(place.parents[:-1]), place):
        entry = tree / part.relative_to("/")
        if entry.is_symlink() and os.readlink(entry).startswith(str(OUTSIDE)):
            return path
    return tree / place.relative_to("/")
