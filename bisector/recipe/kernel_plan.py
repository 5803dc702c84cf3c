"""Work a probe's types, sizes, sweeps and files out into plain data for the worker.

Whatever can be wrong with them is found here, where the file and the line are still known.
"""

import itertools
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from bisector.errors import InputError
from bisector.recipe.cl_types import SCALARS, Layout, layout_of
from bisector.recipe.contents import elements_in, extent, known_words, load_array
from bisector.recipe.document import Document
from bisector.recipe.fields import suggest
from bisector.recipe.infer import infer, require_known
from bisector.recipe.named import expand
from bisector.recipe.numbers import literal, without_units
from bisector.recipe.probe_schema import ArgumentSpec, ProbeSpec
from bisector.recipe.signature import Kernel, features_used, read_kernels, unconditional

_FLAGS = ["read-only", "write-only", "read-write", "use-host-ptr", "alloc-host-ptr"]
_FLAGS += ["copy-host-ptr"]
_SAMPLER = ["normalized", "nearest", "linear", "none", "clamp", "clamp-to-edge", "repeat"]
_SAMPLER += ["mirrored-repeat"]
_MOST_CASES = 1000

Plan = dict[str, Any]


def _as_text(value: Any) -> Any:
    """Inferred keys, as they would come from a file."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    return [_as_text(item) for item in value] if isinstance(value, list) else str(value)


class Planner:
    """Plans one probe, and lists in `files` what the plan reads."""

    def __init__(self, spec: ProbeSpec, document: Document, directory: Path) -> None:
        self._spec, self._document, self._directory = spec, document, directory
        self._location: tuple[str, ...] = ()
        self.files: list[Path] = []

    def plan(self) -> Plan:
        spec = self._spec
        plan: Plan = {"compare": spec.compare.model_dump(), "options": spec.options}
        plan |= {"needs": spec.needs, "seed": spec.seed, "timed": spec.metric is not None}
        if spec.python:
            with self._at("python"):
                plan["python"] = self._function(spec.python, "probe")
            plan["deviceless"] = spec.compile_only
        if spec.output and spec.output.reference:
            with self._at("output", "reference"):
                plan["reference"] = self._file(spec.output.reference)
                if plan["reference"].endswith(".npy"):
                    load_array(Path(plan["reference"]))
        if spec.output and spec.output.type:
            with self._at("output", "type"):
                plan["format"] = self._layout(spec.output.type).members[0].format
        if spec.expect and spec.expect.numpy:
            with self._at("expect", "numpy"):
                plan["numpy"] = self._function(spec.expect.numpy, "expected")
        if spec.expect and spec.expect.driver:
            with self._at("expect", "driver"):
                plan["driver"] = self._file(spec.expect.driver)
        if spec.kernel:
            with self._at("kernel"):
                plan["kernel"] = self._file(spec.kernel)
            source = Path(plan["kernel"]).read_text(encoding="utf-8-sig", errors="replace")
            plan |= {"runs": spec.runs, "printf": spec.expect and spec.expect.printf}
            plan["implied"] = features_used(source)
            cases = self._cases(Path(plan["kernel"]), source)
            plan["option sets"] = list(
                dict.fromkeys(expand(spec.options, v) for v in self._sweep())
            )
            plan["cases"] = [] if spec.compile_only else list(cases)
        return plan

    @contextmanager
    def _at(self, *location: str) -> Iterator[None]:
        self._location = location
        try:
            yield
        except ValueError as error:
            self._document.fail(location, f"{'.'.join(location)}: {error}")

    def _file(self, name: str) -> str:
        # With `use`, the keys come from two files.
        known = self._location[:1] in self._document.lines
        home = self._document.home(*self._location) if known else self._directory
        path = home / os.path.expanduser(name)
        if not os.path.isfile(path):
            raise ValueError(f"there is no file {path}; paths start beside the file that has them")
        self.files.append(path)
        return str(path)

    def _function(self, text: str, default: str) -> list[str]:
        file, _, function = text.partition(":")
        return [self._file(file), function or default]

    def _layout(self, name: str) -> Layout:
        try:
            return layout_of(name, self._spec.structs)
        except KeyError as error:
            cure = suggest(error.args[0], [*SCALARS, "float4", *self._spec.structs])
            raise ValueError(f"{error.args[0]!r} is not a type; {cure}") from None

    def _cases(self, path: Path, source: str) -> Iterator[Plan]:
        spec = self._spec
        kernels = read_kernels(source)
        if spec.entry:
            kernels = {spec.entry: kernels.get(spec.entry, Kernel(spec.entry, None, None))}
        if not kernels or (len(kernels) > 1 and spec.args is not None):
            found = ", ".join(kernels) or "no `kernel void` function, as UTF-8 text"
            raise InputError(
                f"{self._document.where('kernel')}: {path.name} has {found}; name the kernel to "
                "run with `entry` in a probe file"
            )
        certain = read_kernels(unconditional(source))
        for kernel in kernels.values():
            with self._at("global"):
                given = [extent(spec.global_, v) for v in self._sweep()] if spec.global_ else []
            keys = infer(kernel, source, max(map(prod, given), default=0))
            if spec.args is None:
                require_known(keys, path)
            elif spec.global_ is None:
                self._document.fail(("args",), "`global` is missing; give the number of work-items")
            inferred = ProbeSpec.model_validate({"kernel": path.name, **_as_text(keys)})
            sizes = spec if spec.global_ else inferred
            args = self._in_order(kernel, (inferred if spec.args is None else spec).args or {})
            if all(argument.role == "in" for argument in args.values()):
                args = self._with_outputs(kernel, args, source)
            for variables in self._sweep():
                label = [kernel.name] * (len(kernels) > 1)
                label += [f"{name}={value}" for name, value in variables.items()]
                case: Plan = {"entry": kernel.name, "label": ", ".join(label)}
                case["options"] = expand(spec.options, variables)
                case["optional"] = len(kernels) > 1 and kernel.name not in certain
                case |= self._sizes(sizes.global_ or [], spec.local or sizes.local, variables)
                case["args"] = [self._argument(*item, variables) for item in args.items()]
                self._add_expectations(case["args"], variables)
                yield case

    def _sweep(self) -> list[dict[str, str]]:
        sweep = self._spec.sweep
        if prod(len(values) for values in sweep.values()) not in range(1, _MOST_CASES + 1):
            self._document.fail(("sweep",), f"a sweep has from 1 to {_MOST_CASES} cases")
        with self._at("sweep"):
            lists = [[without_units(value) for value in values] for values in sweep.values()]
        return [dict(zip(sweep, values, strict=True)) for values in itertools.product(*lists)]

    def _with_outputs(
        self, kernel: Kernel, args: dict[str, ArgumentSpec], source: str
    ) -> dict[str, ArgumentSpec]:
        """Where nothing is marked as an output, whatever the kernel may write is one."""
        if kernel.parameters is None and args and "printf" not in source:
            self._document.fail(("args",), "nothing is an output; mark one with `role: out`")
        written = {
            parameter.name: args[parameter.name].model_copy(update={"role": "inout"})
            for parameter in kernel.parameters or ()
            if not parameter.read_only and args[parameter.name].kind in ("buffer", "image")
        }
        return args | written

    def _in_order(self, kernel: Kernel, args: dict[str, ArgumentSpec]) -> dict[str, ArgumentSpec]:
        """By name where the signature can be read, and otherwise as they are listed."""
        if kernel.parameters is None:
            return args
        names = [parameter.name for parameter in kernel.parameters]
        for name in args:
            if name not in names:
                problem = f"{kernel.name} has no parameter `{name}`; {suggest(name, names)}"
                self._document.fail(("args", name), problem)
        if missing := [name for name in names if name not in args]:
            self._document.fail(("args",), f"{kernel.name} also takes {', '.join(missing)}; add it")
        return {name: args[name] for name in names}

    def _sizes(
        self, global_: list[str], local: list[str] | None, variables: Mapping[str, str]
    ) -> Plan:
        with self._at("global"):
            whole = extent(global_, variables)
        with self._at("local"):
            group = extent(local, variables) if local else None
            if group and len(group) != len(whole):
                raise ValueError("give as many sizes as `global` has")
        return {"global": whole, "local": group}

    def _argument(self, name: str, spec: ArgumentSpec, variables: Mapping[str, str]) -> Plan:
        plan: Plan = {"name": name, "kind": spec.kind, "role": spec.role, "fill": spec.fill}
        plan |= {"align": spec.align, "guard": spec.guard}
        with self._at("args", name):
            if spec.sampler is not None:
                return plan | {"flags": known_words(spec.sampler, _SAMPLER)}
            layout = self._layout(getattr(spec, spec.kind))
            plan |= {"layout": asdict(layout), "flags": known_words(spec.flags, _FLAGS)}
            plan["type"] = getattr(spec, spec.kind)
            count = extent([spec.count], variables)[0] if spec.count else None
            if spec.kind == "scalar":
                count = 1
                if spec.value is None and spec.file is None:
                    raise ValueError("a scalar needs a `value`")
            if spec.kind == "image":
                plan["size"] = extent(spec.size or [], variables)
                count, first = prod(plan["size"]), layout.members[0]
                if len(plan["size"]) < 2 or first.name or first.lanes not in (1, 2, 4):
                    raise ValueError("an image has 2 or 3 sizes, and pixels of 1, 2 or 4 lanes")
                if first.format[1] == "8":
                    raise ValueError("an image cannot hold 64-bit numbers")
            if spec.align and ("use-host-ptr" not in plan["flags"] or spec.align & spec.align - 1):
                raise ValueError("`align` is a power of two, and needs `flags: use-host-ptr`")
            if spec.range:
                plan["range"] = [
                    [literal(text, member.format, variables) for text in spec.range]
                    for member in layout.members
                ]
                if not all(low <= high and high - low < np.inf for low, high in plan["range"]):
                    raise ValueError("a range is two finite numbers, the lower one first")
            content, count = self._content(layout, count, spec.value, spec.file, variables)
            return plan | content | {"count": count}

    def _content(
        self,
        layout: Layout,
        count: int | None,
        values: list[str] | None,
        file: str | None,
        variables: Mapping[str, str],
    ) -> tuple[Plan, int]:
        """Numbers or a file that fill `count` elements, and the count if it was not given."""
        content: Plan = {}
        held = None
        if values is not None:
            forms = [member.format for member in layout.members for _ in range(member.lanes)]
            values = values * len(forms) if len(values) == 1 else values
            if not values or len(values) % len(forms):
                raise ValueError(f"give one number, or {len(forms)} for each element")
            pairs = zip(values, itertools.cycle(forms), strict=False)
            content["values"] = [literal(text, form, variables) for text, form in pairs]
            held = len(values) // len(forms)
            held = count if held == 1 and count else held
        elif file is not None:
            content["file"] = self._file(file)
            held = elements_in(Path(content["file"]), layout)
        if count is None and held is None:
            raise ValueError("`count` is missing; give the number of elements")
        if count is not None and held not in (None, count):
            raise ValueError(f"{held} elements are given, and {count} are needed")
        return content, count or held or 0

    def _add_expectations(self, args: list[Plan], variables: Mapping[str, str]) -> None:
        expect = self._spec.expect
        outputs = {arg["name"]: arg for arg in args if arg["role"] != "in"}
        for key in ("values", "files") if expect else ():
            for name, given in getattr(expect, key).items():
                with self._at("expect", key, name):
                    if name not in outputs:
                        raise ValueError("no such output; mark the argument with `role: out`")
                    spec = (self._spec.args or {}).get(name)
                    if spec is None:
                        raise ValueError("expected values need `args`, to say what the inputs are")
                    layout, count = self._layout(getattr(spec, spec.kind)), outputs[name]["count"]
                    values, file = (given, None) if key == "values" else (None, given)
                    content = self._content(layout, count, values, file, variables)[0]
                    outputs[name]["expected"] = content
