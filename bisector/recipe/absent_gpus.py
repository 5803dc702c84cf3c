"""`compile-for`: how a driver offers a GPU that is not there, and a probe that only compiles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from bisector.kernels.piglit_header import read_header
from bisector.probe_plan import AbsentGpuPlan
from bisector.recipe.document import Document, read_document
from bisector.recipe.fields import FORMAT, Pattern, Spec, Variables, Version, suggest, validate
from bisector.recipe.probe_schema import IrSpec, MetricSpec, ProbeSpec
from bisector.recipe.probe_writer import CAPTURED
from bisector.shipped_files import shipped_recipes


class AbsentGpusSpec(Spec):
    """A file in `recipes/gpus`, or a recipe's own."""

    version: Version = FORMAT
    gpus: dict[str, Variables]
    """For each name, its own variables."""
    env: Variables = Field(default_factory=dict)
    """`$GPU` in a value stands for the name."""
    offline_device: bool = False
    """The GPU is one of AMD's offline devices, which only a context lists."""
    function: str | None = None
    """`FILE:FUNCTION`, where the driver gives no device and its compiler is called directly."""
    vars: Variables = Field(default_factory=dict)
    """New defaults for those of a recipe's variables that it has."""
    ir: list[IrSpec] = Field(default_factory=list)
    """The last stage is the assembly."""
    measures: dict[str, Pattern] = Field(default_factory=dict)
    """Each is the sum of the numbers in its matches' groups, or else the count of its matches."""


@dataclass(frozen=True)
class AbsentGpu:
    name: str
    how: AbsentGpusSpec
    home: Path


def shipped_gpu_files() -> dict[str, Path]:
    folder = shipped_recipes()["debian"].with_name("gpus")
    return {file.stem: file for file in sorted(folder.glob("*.yaml"))}


def find_gpu(name: str, files: Sequence[Path], document: Document) -> AbsentGpu:
    """Raises InputError with the names that there are."""
    known: dict[str, AbsentGpu] = {}
    for file in files:
        how = validate(AbsentGpusSpec, read_document(file))
        known = {gpu.lower(): AbsentGpu(gpu, how, file.parent) for gpu in how.gpus} | known
    if name.lower() not in known:
        names = ", ".join(sorted(known))
        cure = f"choose from: {names}" if known else "its recipe has no `driver.absent-gpus`"
        document.fail(("compile-for",), f"the driver offers no absent GPU {name!r}; {cure}")
    return known[name.lower()]


def compiling_for(gpu: AbsentGpu, spec: ProbeSpec, document: Document, home: Path) -> ProbeSpec:
    """Make the probe one that only compiles, or refuse it if it would judge anything else."""
    if problem := _why_it_has_to_run(spec, gpu, home):
        document.fail(
            ("compile-for",),
            f"nothing runs on a GPU that is not there, and {problem}. Give a bare kernel, a probe "
            "with `compile-only: true`, or an application with --capture",
        )
    if spec.measure and spec.measure not in gpu.how.measures:
        cure = suggest(spec.measure, list(gpu.how.measures))
        document.fail(("measure",), f"{spec.measure!r} cannot be measured for {gpu.name}; {cure}")
    shared = {name: re.sub(r"\$GPU\b", gpu.name, text) for name, text in gpu.how.env.items()}
    changes: dict[str, object] = {"env": shared | gpu.how.gpus[gpu.name] | spec.env}
    changes |= {"compile_only": True, "expect": None, "compile_for": gpu.name}
    if spec.measure:
        changes["metric"] = MetricSpec(better="lower")
    return spec.model_copy(update=changes)


def gpu_plan(gpu: AbsentGpu, spec: ProbeSpec) -> AbsentGpuPlan:
    how = gpu.how
    plan = AbsentGpuPlan(name=gpu.name, offline=how.offline_device, vars=how.vars)
    plan["ir"] = [stage.model_dump(exclude_none=True) for stage in how.ir]
    if how.function:
        file, _, function = how.function.partition(":")
        plan["function"] = [str(gpu.home / file), function]
    if spec.measure:
        plan["measure"] = how.measures[spec.measure]
    return plan


def _why_it_has_to_run(spec: ProbeSpec, gpu: AbsentGpu, home: Path) -> str | None:
    if spec.kernel is None:
        is_for_kernels_only = gpu.how.offline_device or gpu.how.function
        fits = spec.compile_only and not is_for_kernels_only
        return None if fits else "this probe is a program that may judge its results"
    if spec.compile_only or (spec.about == CAPTURED and not spec.metric):
        return None
    if spec.metric:
        return "this probe measures speed"
    kernel = home / spec.kernel
    has_checks = spec.expect or (kernel.is_file() and spec.args is None and read_header(kernel))
    return "this probe judges results" if has_checks else None
