"""Shrink a kernel probe that shows a fault: first its sizes, and then its source with C-Vise."""

import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

from bisector.building.requirements import variants
from bisector.errors import InputError, SetupError
from bisector.evidence.case import Case
from bisector.evidence.cvise import shrink_with_cvise
from bisector.evidence.oclgrind import own_faults
from bisector.evidence.pair import AS_WRITTEN, CannotError, Pair
from bisector.evidence.probe_file import write_probe_file
from bisector.evidence.sizes import Plan, fewer_items, smaller_buffers
from bisector.model import Event, Kind
from bisector.probing.worker.source import with_includes
from bisector.process import System
from bisector.recipe import Probe
from bisector.recipe.signature import read_kernels
from bisector.storage import empty
from bisector.text import counted

_CLANG_WARNINGS = (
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


def reduce(case: Case, output: Path | None) -> dict[str, Any]:
    """Returns the best so far when the budget runs out. Raises BisectError if it cannot begin."""
    probe = case.probe
    if probe.spec.kind != "kernel":
        raise InputError(f"{probe.where}: only a kernel probe can be reduced; give a .cl file")
    if not shutil.which("cvise"):
        raise SetupError("reduce needs C-Vise; on Debian, `sudo apt-get install cvise`")
    output = (output or case.directory / "reduced").absolute()
    earlier = case.kept().get("reduced") or {}
    if (
        output.exists()
        and any(output.iterdir())
        and earlier.get("directory") != str(output)
        and output != case.directory / "reduced"
    ):
        raise InputError(f"--output: {output} is not empty; name a new directory")
    try:
        reducer = _Reducer(case.pair)
    except CannotError as error:
        raise InputError(f"there is nothing to reduce: {error}") from None
    if earlier:
        reducer.source, reducer.plan = earlier["source"].encode(), earlier["plan"]

    def publish() -> dict[str, Any]:
        record = reducer.record() | {"directory": str(output)}
        record["probe"] = str(write_probe_file(probe, reducer.plan, reducer.source, output))
        case.keep(
            {
                "reduced": record
                | {"source": reducer.source.decode(errors="replace"), "plan": reducer.plan}
            }
        )
        return record

    try:
        reducer.run(publish)
    except CannotError as error:
        reducer.notes.append(f"It stopped early: {error}.")
    return publish()


class _Reducer:
    """A candidate keeps the signature, passes on the good side, shows the symptom on the bad one,
    and draws no report from Oclgrind."""

    def __init__(self, pair: Pair) -> None:
        if pair.good is None:
            raise CannotError("no side works; give --against, or bisect to a good commit")
        if pair.symptom.kind in (Kind.SLOW, Kind.BUILD_FAILED, Kind.NO_DEVICE):
            raise CannotError(
                f"a smaller kernel says nothing about the symptom {pair.symptom.kind}"
            )
        self._pair, self._file = pair, empty(pair.scratch / "candidate") / "kernel.cl"
        self.source = self._original = with_includes(Path(pair.probe.plan["kernel"]))
        self.plan: Plan = {k: v for k, v in pair.probe.plan.items() if k not in ("numpy", "driver")}
        self.plan |= {"printf": None, "timed": False}
        self.plan["cases"] = [
            case | {"args": [{k: v for k, v in a.items() if k != "expected"} for a in case["args"]]}
            for case in self.plan["cases"]
        ]
        self.notes: list[str] = []
        self._tests, self._checked, self._clang = 0, False, _clang()
        self._rejected: set[bytes] = set()
        self._items = self._size()

    def record(self) -> dict[str, Any]:
        lines = [
            sum(bool(line.strip()) for line in text.splitlines())
            for text in (self._original, self.source)
        ]
        record = {
            "lines_before": lines[0],
            "lines": lines[1],
            "tests": self._tests,
            "notes": self.notes,
        }
        record |= {"work_items_before": self._items, "work_items": self._size()}
        return record | {"seconds": self._pair.clock.seconds}

    def run(self, publish: Callable[[], dict[str, Any]]) -> None:
        self._clang = self._clang if self._compiles(self.source) else None
        for case in self.plan["cases"] or [None]:
            plan = self.plan | ({"cases": [case], "option sets": [case["options"]]} if case else {})
            if self._holds(self.source, plan):
                self.plan = plan
                break
        else:
            raise InputError(
                "there is nothing to reduce: against the good side's own outputs, the kernel does "
                "not show the symptom"
            )
        self._shrink_sizes()
        publish()

        def accept(source: bytes) -> bool:
            if source == self.source:
                return True
            if source in self._rejected or not self._holds(source, self.plan):
                self._rejected.add(source)
                return False
            self.source = source
            lines = counted(publish()["lines"], "line")
            self._pair.progress(Event("done", f"{lines} after {counted(self._tests, 'test')}"))
            return True

        shrink_with_cvise(self.source, accept, self._pair.scratch / "cvise")
        self._shrink_sizes()
        accept(re.sub(rb"\n\s*\n", b"\n", self.source).lstrip())
        if b"".join(self.source.split()) == b"".join(self._original.split()):
            self.source = self._original  # it was only laid out anew

    def _size(self) -> int:
        return sum(prod(case["global"]) for case in self.plan["cases"])

    def _shrink_sizes(self) -> None:
        """Oclgrind is slow on many work-items, so they go first. The buffers need it to shrink."""
        self._shrink(fewer_items)
        if not self._checked and self.plan["cases"]:
            try:
                if reports := own_faults(
                    self._probe(self.source, self.plan),
                    self._pair.scratch,
                    min(self._pair.clock.left, 120),
                ):
                    raise InputError(
                        f"first mend the kernel's own fault. Oclgrind says:\n{reports}"
                    )
                self._checked = True
            except CannotError as error:
                note = f"Candidates were not checked for races and stray accesses: {error}."
                self.notes += [note] * (note not in self.notes)
        if self._checked:
            self._shrink(smaller_buffers)

    def _shrink(self, smaller: Callable[[Plan], Iterator[Plan]]) -> None:
        while self.plan["cases"]:
            plans = (self.plan | {"cases": [case]} for case in smaller(self.plan["cases"][0]))
            if (plan := next((p for p in plans if self._holds(self.source, p)), None)) is None:
                break
            self.plan = plan

    def _probe(self, source: bytes, plan: Plan) -> Probe:
        self._file.write_bytes(source)
        probe = self._pair.probe
        return replace(
            probe, plan=plan | {"kernel": str(self._file)}, files=[*probe.files, self._file]
        )

    def _compiles(self, source: bytes) -> bool:
        """Clang turns most candidates away in a hundredth of the time that a driver takes."""
        if self._clang is None:
            return True
        options = self.plan["option sets"][0].split()
        command = [
            self._clang,
            "-x",
            "cl",
            "-cl-std=CL1.2",
            "-fsyntax-only",
            "-fno-caret-diagnostics",
        ]
        command += [f"-Werror={name}" for name in _CLANG_WARNINGS]
        command += [word for word in options if word.startswith(("-D", "-cl-std"))]
        return subprocess.run([*command, "-"], input=source, capture_output=True).returncode == 0

    def _holds(self, source: bytes, plan: Plan) -> bool:
        pair = self._pair
        pair.check_time()
        if source != self.source:
            ours, theirs = (
                read_kernels(text.decode(errors="replace")) for text in (self._original, source)
            )
            entries = [case["entry"] for case in plan["cases"]]
            if any(ours.get(name) != theirs.get(name) for name in entries) or not self._compiles(
                source
            ):
                return False
        self._tests += 1
        probe, enough = self._probe(source, plan), pair.enough
        runner, wrong = pair.runner(probe), pair.symptom.kind is Kind.WRONG_RESULT
        # A wrong result needs the good side's outputs. Any other symptom is the cheaper test.
        good, reference = pair.outputs(probe) if wrong else (None, None)
        if good and not good.symptom.passed:
            return False
        for _ in range(1 if enough <= 3 else enough // 2):
            run = runner.run(replace(pair.varied(pair.bad, AS_WRITTEN), against=reference))
            if not run.symptom.passed:
                break
        if not pair.shows(run) or not (good or pair.outputs(probe)[0]).symptom.passed:
            return False
        try:
            return not (self._checked and own_faults(probe, pair.scratch, 60))
        except CannotError:
            return False


def _clang() -> str | None:
    names = variants("clang", System(), None)
    return names[0] if names else None
