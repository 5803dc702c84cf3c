"""Load a probe from a name, a probe file, a bare kernel, a recipe's entry or a typed command."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bisector.errors import InputError
from bisector.kernels.includes import includes_of
from bisector.model import DeviceFacts
from bisector.probe_plan import ProbePlan
from bisector.recipe.absent_gpus import compiling_for, find_gpu, gpu_plan, shipped_gpu_files
from bisector.recipe.document import Document, read_document
from bisector.recipe.fields import suggest, validate
from bisector.recipe.kernel_plan import plan_kernel
from bisector.recipe.named import listed_files
from bisector.recipe.planning import plan_probe
from bisector.recipe.probe_flags import with_flags
from bisector.recipe.probe_schema import ExpectSpec, IrSpec, ProbeSpec
from bisector.recipe.probe_source import ProbeSource
from bisector.recipe.reproducer import reproducer_settings
from bisector.shipped_files import shipped_probes
from bisector.suites.selection import Selection

_MOST_USES = 8
"""A longer chain of `use` is taken to be a circle."""


@dataclass(frozen=True)
class Probe:
    """A valid probe. Its relative paths start at `directory`, and a command runs there."""

    name: str
    spec: ProbeSpec
    directory: Path
    where: str
    files: Sequence[Path] = ()
    """What it reads, besides the files that its command names."""
    plan: ProbePlan = field(default_factory=lambda: ProbePlan())
    """What the worker needs, with every size, type and path worked out."""
    selection: Selection = field(default_factory=Selection)
    """For a suite: the tests that count."""
    is_reproducer: bool = False
    """It is a program or a script as a reporter gave it, and no probe file says how to judge it."""

    @property
    def goes_by_what_it_prints(self) -> bool:
        spec = self.spec
        return self.is_reproducer and not (spec.bad_if or spec.good_if or spec.must_print)

    @property
    def in_worker(self) -> bool:
        return self.spec.kind in ("kernel", "python")

    @property
    def is_application(self) -> bool:
        """Whether it is somebody's own program or script, which makes its own calls."""
        is_script = (self.spec.python or "").endswith(":__main__")
        return is_script or (self.spec.kind == "command" and not self.is_suite)

    @property
    def is_suite(self) -> bool:
        return self.spec.suite is not None

    def selecting(self, selection: Selection) -> "Probe":
        """Give the same probe, with these of its tests. Only a suite has tests."""
        if selection.test is not None and not selection.test.strip():
            raise InputError("--test: the name is empty; give one test of the suite")
        if selection.test and not self.is_suite:
            raise InputError(
                f"--test: the probe {self.name} is no suite; choose a `piglit`, `cts` or `junit` "
                "probe with --probe"
            )
        if selection.whole_suite and not selection.test:
            raise InputError("--whole-suite needs --test NAME")
        return replace(self, selection=selection)

    @property
    def stages(self) -> list[IrSpec]:
        """How the driver dumps what it compiles for an absent GPU. The last is the assembly."""
        stages = self.plan["absent gpu"].get("ir", []) if "absent gpu" in self.plan else []
        return list(map(IrSpec.model_validate, stages))

    @property
    def needs_driver(self) -> bool:
        return self.spec.kind != "command"

    @property
    def reference_driver(self) -> str | None:
        """The other driver whose outputs are the reference, if the probe names one."""
        return self.plan.get("driver")

    @property
    def has_made_up_inputs(self) -> bool:
        plan = self.plan
        return bool(plan.get("cases")) and self.spec.args is None and not plan.get("own checks")

    @property
    def made_up_work_size(self) -> list[int] | None:
        """The kernel's global size, if the probe leaves that size or the inputs to be made up."""
        return list(self.plan["cases"][0]["global"]) if self.has_made_up_inputs else None

    @property
    def expect(self) -> ExpectSpec:
        """What the outputs are compared with. By default that is the good end's outputs."""
        if self.spec.expect:
            return self.spec.expect
        spec = self.spec
        runs_kernel = spec.kind == "kernel" and not (
            spec.compile_only or self.plan.get("own checks")
        )
        good = runs_kernel or (spec.output is not None and spec.output.reference is None)
        return ExpectSpec.model_validate({"good": good})

    def changes_for(self, device: DeviceFacts) -> ProbePlan:
        """Read the kernel as this device compiles it, and give what changes in the plan."""
        source = ProbeSource(self.spec, Document(self.where, {}), self.directory, device=device)
        plan = plan_kernel(source, Path(self.plan["depends on the device"]))
        anew = {(each["entry"], each["label"]): each for each in plan["cases"]}
        cases = [anew.get((old["entry"], old["label"]), old) for old in self.plan["cases"]]
        return {"cases": cases, "option sets": plan["option sets"]}


def typed_probe(
    command: str, keys: Mapping[str, str] | None = None, directory: Path | None = None
) -> Probe:
    """Make a probe of the command of `--run`, which runs where it was typed."""
    if not command.strip():
        raise InputError("--run: the command is empty; give one, in quotes")
    document = Document("--run", {"command": command})
    return replace(
        probe_from("run", document, directory or Path.cwd(), keys or {}), is_reproducer=True
    )


def load_probe(
    name: str | Path,
    keys: Mapping[str, str] | None = None,
    *,
    others: Sequence[str] = (),
    base: Path | None = None,
    where: str = "--probe",
    gpu_files: Sequence[Path] | None = None,
) -> Probe:
    """Load a shipped probe, a probe file, a kernel or a program. `keys` replace what it says."""
    document, directory = _open(str(name), base or Path(), where, others)
    probe = probe_from(Path(name).stem, document, directory, keys or {}, gpu_files)
    return replace(probe, is_reproducer=probe.is_application and not document.lines)


def probe_from(
    name: str,
    document: Document,
    directory: Path,
    keys: Mapping[str, str],
    gpu_files: Sequence[Path] | None = None,
) -> Probe:
    """Check and plan the probe in `document`. `keys` come from flags, and replace what it says.

    `gpu_files` say which absent GPUs the driver offers. By default they are all the shipped ones.
    """
    document, directory = _follow_uses(document, directory)
    spec = validate(ProbeSpec, replace(document, data=with_flags(document.data, keys)))
    if getattr(spec, spec.kind) == "":
        document.fail((spec.kind,), f"`{spec.kind}` is empty; say what the probe is to run")
    gpu = None
    if spec.compile_for is not None:
        asked = Document("--compile-for", {}) if "compile-for" in keys else document
        known = list(shipped_gpu_files().values()) if gpu_files is None else gpu_files
        gpu = find_gpu(spec.compile_for, known, asked)
        spec = compiling_for(gpu, spec, asked, directory)
    source = ProbeSource(spec, document, directory)
    plan = plan_probe(source)
    if gpu:
        plan["absent gpu"] = gpu_plan(gpu, spec)
        source.files.extend(Path(file) for file in plan["absent gpu"].get("function", [])[:1])
    try:
        files = listed_files(spec.files, directory) + source.files
    except FileNotFoundError as error:
        document.fail(("files",), f"nothing matches {error} in {directory}; correct or remove it")
    if spec.kernel:
        files += includes_of(Path(plan["kernel"]), spec.options, directory)
    linked = plan["link"]["files"] if "link" in plan else []
    for path, options in (*linked, *plan.get("programs", [])):
        files += includes_of(Path(path), options, directory)
    return Probe(name, spec, directory, document.where(spec.kind), files, plan)


def _follow_uses(document: Document, directory: Path) -> tuple[Document, Path]:
    """Lay a probe's own settings over those of the probe that it names with `use`."""
    for _ in range(_MOST_USES):
        used = validate(ProbeSpec, document).use
        if used is None:
            break
        own = {key: value for key, value in document.data.items() if key != "use"}
        base, base_directory = _open(used, directory, document.where("use"), ())
        if "files" in own:
            names = [own["files"]] if isinstance(own["files"], str) else own["files"]
            own["files"] = [str(directory / file) for file in names]
        # An error is to name the file in which its setting is written.
        lines = {at: line for at, line in base.lines.items() if not at or at[0] not in own}
        lines |= {at: line for at, line in document.lines.items() if at and at[0] in own}
        document = Document(base.name, base.data | own, lines)
        directory = base_directory
    else:
        document.fail(("use",), "`use` goes round in a circle; name a probe that does not")
    return document, directory


def _open(name: str, base: Path, where: str, others: Sequence[str]) -> tuple[Document, Path]:
    """Read a probe, and return it with its directory. `others` are names to suggest."""
    shipped = shipped_probes()
    path = base / os.path.expanduser(name)
    if name in shipped and not os.path.isfile(path):
        path = shipped[name]
    elif os.path.isdir(path):
        path /= "probe.yaml"
    if not os.path.isfile(path):
        raise InputError(
            f"{where}: {name!r} is no file and no known probe; {suggest(name, [*others, *shipped])}"
        )
    if settings := reproducer_settings(path):
        return Document(str(path), settings), path.parent.resolve()
    return read_document(path), path.parent.resolve()


def is_a_probe_file(path: Path) -> bool:
    """Tell a kernel, a script or a probe file from a recipe."""
    if path.is_dir() or path.name == "probe.yaml":
        return (path / "probe.yaml").is_file() or path.is_file()
    return path.is_file() and path.name.endswith((".cl", ".spv", ".py", ".probe.yaml"))
