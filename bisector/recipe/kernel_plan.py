"""Plan a kernel probe's launches: which kernels run, with what options and sizes."""

import itertools
import re
from collections.abc import Iterator, Mapping
from math import prod
from pathlib import Path

from bisector.errors import InputError
from bisector.kernels.infer import FileTraits, infer
from bisector.kernels.numbers import extent, without_units
from bisector.kernels.piglit_header import read_header
from bisector.kernels.piglit_plan import piglit_launches, piglit_options
from bisector.kernels.program import Kernel, Program
from bisector.kernels.source import features_used, kernel_text, unconditional
from bisector.probe_plan import LaunchPlan, ProbePlan
from bisector.recipe.argument_plan import plan_arguments
from bisector.recipe.fields import suggest
from bisector.recipe.named import expand
from bisector.recipe.probe_schema import ArgumentSpec, ProbeSpec
from bisector.recipe.probe_source import ProbeSource
from bisector.recipe.probe_writer import CAPTURED, as_text

_MOST_CASES = 1000
"""A larger sweep is most likely a mistake, and every run of the probe would go through it all."""

Arguments = dict[str, ArgumentSpec]
Sweep = list[dict[str, str]]
"""The values of the sweep's variables in each case. Without a sweep there is one empty case."""


def plan_kernel(source: ProbeSource, path: Path) -> ProbePlan:
    """Make the part of the plan that only a kernel probe has."""
    # A test host imports this module, and has no libclang.
    from bisector.kernels.signature import read_program

    spec, given = source.spec, path
    sweep = _sweep(source)
    option_sets = list(dict.fromkeys(expand(spec.options, values) for values in sweep))
    is_spirv = path.suffix == ".spv"
    header = None if is_spirv or spec.args is not None else read_header(path)
    if header:
        option_sets = [f"{piglit_options(header, source.device)} {option_sets[0]}".strip()]
        if name := header.get("program_source_file"):
            path = source.find_file(str(path.parent / name), "kernel")
    text = b"" if is_spirv else kernel_text(path)
    code = text.decode(errors="replace")
    program = read_program(path, text, option_sets[0], source.directory, source.device)
    source.structs.update(program.structs)
    plan: ProbePlan = {
        "kernel": str(path),
        "runs": spec.runs,
        "printf": spec.expect.printf if spec.expect else None,
        "implied": features_used(code),
        "option sets": option_sets,
        "cases": [],
    }
    if spec.about == CAPTURED:
        plan["captured"] = True
    if program.undefined:
        plan["undefined"] = program.undefined
    if program.missing_headers:
        plan["missing headers"] = program.missing_headers
    if spec.link:
        files = [
            [str(source.find_file(name, "link")), how] for name, how in spec.link.files.items()
        ]
        plan["link"] = {"files": files, "options": spec.link.options}
    if spec.programs:
        plan["programs"] = [
            [str(source.find_file(name, "programs")), how] for name, how in spec.programs.items()
        ]
    if spec.compile_only:
        plan["compile only"] = True
        return plan
    if header or (spec.args is None and program.tests_the_device):
        plan["depends on the device"] = str(given)
    if header:
        plan["own checks"] = True
        plan["implied"] += header.get("require_device_extensions").split()
        plan["cases"] = list(piglit_launches(header, program, option_sets[0]))
    elif program.undefined and not program.kernels and not spec.entry:
        # The driver will most likely refuse it, and that message leads to the missing option.
        plan["unreadable"] = program.first_error
    else:
        plan["cases"] = list(_launches(source, path, program, code, sweep))
    fixed = [name for name, each in program.kernels.items() if each.group and not each.conditional]
    if spec.args is None and fixed:
        plan["fixed groups"] = fixed
    if spec.args is None and (spec.global_ or spec.local):
        plan["sizes given"] = True
    return plan


def _sweep(source: ProbeSource) -> Sweep:
    sweep = source.spec.sweep
    if not 1 <= prod(len(values) for values in sweep.values()) <= _MOST_CASES:
        source.document.fail(("sweep",), f"a sweep has from 1 to {_MOST_CASES} cases")
    with source.errors_at("sweep"):
        choices = [[without_units(value) for value in values] for values in sweep.values()]
    return [dict(zip(sweep, values, strict=True)) for values in itertools.product(*choices)]


def _launches(
    source: ProbeSource, path: Path, program: Program, code: str, sweep: Sweep
) -> Iterator[LaunchPlan]:
    spec = source.spec
    kernels = _kernels_to_run(source, path, program)
    several = len(kernels) > 1
    always_compiled = set(re.findall(r"\w+", unconditional(code)))
    traits = FileTraits.of(program.kernels.values())
    for kernel in kernels:
        settings = spec
        if spec.args is None:
            settings = _inferred_settings(source, kernel, path, traits, sweep)
        elif spec.global_ is None:
            source.document.fail(("args",), "`global` is missing; give the number of work-items")
        global_size = spec.global_ or settings.global_ or []
        local_size = spec.local if spec.global_ else spec.local or settings.local
        args = _in_signature_order(source, kernel, settings.args or {})
        if all(argument.role == "in" for argument in args.values()):
            args = _with_outputs(source, kernel, args, code)
        for variables in sweep:
            label = [f"{name}={value}" for name, value in variables.items()]
            if several:
                label.insert(0, kernel.name)
            work_items, group = _work_sizes(source, global_size, local_size, variables)
            launch: LaunchPlan = {
                "entry": kernel.name,
                "label": ", ".join(label),
                "options": expand(spec.options, variables),
                "optional": several and kernel.name not in always_compiled,
                "global": work_items,
                "local": group,
                "args": plan_arguments(source, args, variables),
            }
            if spec.offset:
                if len(spec.offset) != len(work_items):
                    source.document.fail(("offset",), "give as many offsets as `global` has sizes")
                launch["offset"] = spec.offset
            yield launch


def _kernels_to_run(source: ProbeSource, path: Path, program: Program) -> list[Kernel]:
    """Choose the kernel that `entry` names, or else all that the file has."""
    spec, kernels = source.spec, program.kernels
    where = source.document.where("kernel")
    if spec.entry and (spec.entry in kernels or spec.args is not None):
        return [kernels.get(spec.entry, Kernel(spec.entry, parameters=None))]
    if not kernels:
        why = f" ({program.first_error})" if program.first_error else ""
        raise InputError(
            f"{where}: {path.name} has no kernel{why}; it must be OpenCL C in UTF-8. Pass what the "
            "host defines with --options, or give `entry` and `args` in a probe file"
        )
    if spec.entry or (len(kernels) > 1 and spec.args is not None):
        raise InputError(
            f"{where}: {path.name} has {', '.join(kernels)}; name the kernel to run with `entry` "
            "in a probe file"
        )
    return list(kernels.values())


def _inferred_settings(
    source: ProbeSource, kernel: Kernel, path: Path, traits: FileTraits, sweep: Sweep
) -> ProbeSpec:
    """Make up the sizes and arguments, for use where the probe gives none."""
    spec = source.spec
    most_work_items = 0
    if spec.global_:
        with source.errors_at("global"):
            most_work_items = max(prod(extent(spec.global_, values)) for values in sweep)
    try:
        settings = infer(kernel, traits, most_work_items)
    except KeyError as error:
        raise InputError(
            f"{path}: the kernel {kernel.name} takes a `{error.args[0]}`, which a kernel probe "
            "cannot pass; define that type with --options, or give a host program as the probe"
        ) from None
    return ProbeSpec.model_validate(as_text({"kernel": path.name, **settings}))


def _in_signature_order(source: ProbeSource, kernel: Kernel, args: Arguments) -> Arguments:
    """Order the arguments by name. If the signature cannot be read, they stay as listed."""
    if kernel.parameters is None:
        return args
    names = [parameter.name for parameter in kernel.parameters]
    for name in args:
        if name not in names:
            problem = f"{kernel.name} has no parameter `{name}`; {suggest(name, names)}"
            source.document.fail(("args", name), problem)
    if missing := [name for name in names if name not in args]:
        source.document.fail(("args",), f"{kernel.name} also takes {', '.join(missing)}; add it")
    return {name: args[name] for name in names}


def _with_outputs(source: ProbeSource, kernel: Kernel, args: Arguments, code: str) -> Arguments:
    """Mark whatever the kernel may write as an output."""
    if kernel.parameters is None and args and "printf" not in code:
        source.document.fail(("args",), "nothing is an output; mark one with `role: out`")
    written = {
        parameter.name: args[parameter.name].model_copy(update={"role": "inout"})
        for parameter in kernel.parameters or ()
        if not parameter.read_only and args[parameter.name].kind in ("buffer", "image")
    }
    return args | written


def _work_sizes(
    source: ProbeSource,
    global_size: list[str],
    local_size: list[str] | None,
    variables: Mapping[str, str],
) -> tuple[list[int], list[int] | None]:
    with source.errors_at("global"):
        work_items = extent(global_size, variables)
    if not local_size:
        return work_items, None
    with source.errors_at("local"):
        group = extent(local_size, variables)
        if len(group) != len(work_items):
            raise ValueError("give as many sizes as `global` has")
    return work_items, group
