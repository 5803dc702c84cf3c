"""Shrink a kernel probe that shows a fault: first its sizes, and then its source with C-Vise."""

import re
import subprocess
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from math import prod
from pathlib import Path

from bisector.comparing.reference import Reference
from bisector.errors import CannotError, InputError
from bisector.evidence.cvise import shrink_with_cvise
from bisector.evidence.oclgrind import own_faults
from bisector.evidence.pair import Pair
from bisector.evidence.parts import OclgrindCheck
from bisector.evidence.sizes import fewer_items, smaller_buffers
from bisector.kernels.includes import with_includes
from bisector.kernels.program import Program
from bisector.kernels.signature import read_program, without_unused_functions
from bisector.model import Event, Kind
from bisector.probe_plan import LaunchPlan, ProbePlan
from bisector.process import System
from bisector.recipe import Probe
from bisector.storage import empty
from bisector.text import counted
from bisector.toolchains.requirements import variants

# Oclgrind checks the kernel once before it is reduced, and then each of the smaller candidates.
_FIRST_OCLGRIND_SECONDS = 120
_CANDIDATE_OCLGRIND_SECONDS = 60
_SYNTAX_ONLY = ["-x", "cl", "-cl-std=CL1.2", "-fsyntax-only", "-fno-caret-diagnostics"]
_WARNINGS = (
    "uninitialized",
    "sometimes-uninitialized",
    "return-type",
    "implicit-int",
    "implicit-function-declaration",
    "int-conversion",
    "incompatible-pointer-types",
    "division-by-zero",
    "array-bounds",
)
"""These count as errors, because a kernel that draws one may fail through its own fault."""


def count_lines(source: bytes) -> int:
    """Count the lines that are not blank."""
    return len([line for line in source.splitlines() if line.strip()])


def count_work_items(plan: ProbePlan) -> int:
    return sum(prod(launch["global"]) for launch in plan["cases"])


def with_kernel(probe: Probe, plan: ProbePlan, kernel: Path) -> Probe:
    """Return a copy of the probe that has another plan and another source file."""
    return replace(probe, plan=plan | {"kernel": str(kernel)}, files=[*probe.files, kernel])


class Reducer:
    """A reduction in progress. `source` and `plan` are the smallest that are known to work.

    A candidate works if it keeps the kernel's signature, passes on the good side, shows the
    symptom on the bad side, and draws no report from Oclgrind.
    """

    def __init__(self, pair: Pair) -> None:
        if pair.good is None:
            raise CannotError("no side works; give --against, or bisect to a good commit")
        if pair.symptom.kind in (Kind.SLOW, Kind.BUILD_FAILED, Kind.NO_DEVICE):
            raise CannotError(
                f"a smaller kernel says nothing about the symptom {pair.symptom.kind}"
            )
        if pair.probe.plan["kernel"].endswith(".spv"):
            raise CannotError("the kernel is SPIR-V, and only OpenCL C can be reduced")
        self.original_source = with_includes(Path(pair.probe.plan["kernel"]))
        self.source = self.original_source
        self.plan = _without_expectations(pair.probe_with_its_inputs().plan)
        self.notes: list[str] = []
        self.tests = 0
        self._pair = pair
        self._file = empty(pair.scratch / "candidate") / "kernel.cl"
        self._clang = next(iter(variants("clang", System(), None)), None)
        self._first_check: OclgrindCheck | None = None
        self._rejected: set[bytes] = set()

    def run(self, save: Callable[[], object], system: System) -> None:
        """Reduce with the C-Vise of `system`, and call `save` after each gain.

        Raises CannotError when the budget runs out.
        """
        self._keep_one_launch()
        if not self._compiles(self.source):
            self._clang = None  # The driver takes what Clang does not, so Clang cannot judge.
        self._shrink_sizes()
        save()

        def accept(source: bytes) -> bool:
            if source == self.source:
                return True
            if source in self._rejected or not self._works(source, self.plan):
                self._rejected.add(source)
                return False
            self.source = source
            save()
            lines = counted(count_lines(source), "line")
            self._pair.progress(Event("done", f"{lines} after {counted(self.tests, 'test')}"))
            return True

        if entries := [launch["entry"] for launch in self.plan["cases"]]:
            accept(without_unused_functions(self.source, self._read(self.source), entries))
        shrink_with_cvise(self.source, accept, self._pair.scratch / "cvise", system)
        self._shrink_sizes()
        without_blank_lines = re.sub(rb"\n\s*\n", b"\n", self.source).lstrip()
        accept(without_blank_lines)
        if b"".join(self.source.split()) == b"".join(self.original_source.split()):
            self.source = self.original_source  # Only the layout changed, so keep the user's.

    def _keep_one_launch(self) -> None:
        """Keep the first launch that shows the symptom, or with no launches, the first options."""
        plans = [
            self.plan | {"cases": [launch], "option sets": [launch["options"]]}
            for launch in self.plan["cases"]
        ]
        if not plans:
            plans = [self.plan | {"option sets": [options]} for options in self.plan["option sets"]]
        for plan in plans:
            if self._works(self.source, plan):
                self.plan = plan
                return
        raise InputError(
            "there is nothing to reduce: against the good side's own outputs, the kernel does "
            "not show the symptom"
        )

    def _shrink_sizes(self) -> None:
        if not self.plan["cases"]:
            return
        # The work-items go first, because Oclgrind is slow on many of them.
        self._shrink(fewer_items)
        if not self._first_check:
            self._try_oclgrind()
        # Only Oclgrind can tell that a buffer has become too small.
        if self._first_check:
            self._shrink(smaller_buffers)

    def _shrink(self, proposals: Callable[[LaunchPlan], Iterator[LaunchPlan]]) -> None:
        """Take the first proposal that works, again and again, until none does."""
        while True:
            for launch in proposals(self.plan["cases"][0]):
                plan = self.plan | {"cases": [launch]}
                if self._works(self.source, plan):
                    self.plan = plan
                    break
            else:
                return

    def _try_oclgrind(self) -> None:
        """See whether Oclgrind can run the kernel. Raises InputError if it finds a fault."""
        pair = self._pair
        seconds = min(pair.clock.left, _FIRST_OCLGRIND_SECONDS)
        try:
            check = own_faults(self._probe(self.source, self.plan), pair.scratch, seconds)
        except CannotError as error:
            note = f"Candidates were not checked for races and stray accesses: {error}."
            if note not in self.notes:
                self.notes.append(note)
            return
        if reports := check["reports"]:
            raise InputError(f"first mend the kernel's own fault. Oclgrind says:\n{reports}")
        self._first_check = check
        for name in check.get("not_checked", ()):
            self.notes.append(f"The smaller kernel may have {name}, since that check aborts.")

    def _works(self, source: bytes, plan: ProbePlan) -> bool:
        """Test a candidate, with the cheapest checks first."""
        self._pair.check_time()
        is_new = source != self.source
        if is_new and not (self._keeps_signatures(source, plan) and self._compiles(source)):
            return False
        self.tests += 1
        probe = self._probe(source, plan)
        return self._tells_the_sides_apart(probe) and self._passes_oclgrind(probe)

    def _keeps_signatures(self, source: bytes, plan: ProbePlan) -> bool:
        before, after = self._read(self.source).kernels, self._read(source).kernels
        return all(before.get(each["entry"]) == after.get(each["entry"]) for each in plan["cases"])

    def _read(self, source: bytes) -> Program:
        options = self.plan["option sets"][0]
        return read_program(self._file, source, options, self._pair.probe.directory)

    def _compiles(self, source: bytes) -> bool:
        """Ask Clang, which takes a hundredth of the time that a driver does."""
        if self._clang is None:
            return True
        command = [self._clang, *_SYNTAX_ONLY, *(f"-Werror={name}" for name in _WARNINGS)]
        options = self.plan["option sets"][0].split()
        command += [option for option in options if option.startswith(("-D", "-cl-std"))]
        return subprocess.run([*command, "-"], input=source, capture_output=True).returncode == 0

    def _tells_the_sides_apart(self, probe: Probe) -> bool:
        pair = self._pair
        if pair.symptom.kind is Kind.WRONG_RESULT:
            good_run, outputs = pair.outputs(probe)
            return good_run.symptom.passed and self._shows_symptom(probe, outputs)
        # No outputs are needed, so the bad side goes first. Most candidates end there.
        if not self._shows_symptom(probe, None):
            return False
        good_run, _ = pair.outputs(probe)
        return good_run.symptom.passed

    def _shows_symptom(self, probe: Probe, against: Reference | None) -> bool:
        pair = self._pair
        runner = pair.sides.runner(probe)
        return pair.retest.shows_soon(
            lambda: runner.run(replace(pair.attempt(pair.bad), against=against))
        )

    def _passes_oclgrind(self, probe: Probe) -> bool:
        if self._first_check is None:
            return True
        without = self._first_check.get("not_checked", [])
        try:
            check = own_faults(probe, self._pair.scratch, _CANDIDATE_OCLGRIND_SECONDS, without)
            return check == self._first_check
        except CannotError:
            return False

    def _probe(self, source: bytes, plan: ProbePlan) -> Probe:
        self._file.write_bytes(source)
        return with_kernel(self._pair.probe, plan, self._file)


def _without_expectations(plan: ProbePlan) -> ProbePlan:
    """Drop the probe's own expected values, since a smaller kernel computes something else."""
    plan = deepcopy(plan)
    plan.pop("numpy", None)
    plan.pop("driver", None)
    plan["printf"] = None
    plan["timed"] = False
    for launch in plan["cases"]:
        for argument in launch["args"]:
            argument.pop("expected", None)
            argument.pop("compare", None)
    return plan
