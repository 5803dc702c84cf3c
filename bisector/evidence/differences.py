"""Compare the two sides: the kernel's IR, and the device info."""

import difflib
import re
from collections.abc import Sequence
from functools import partial

from bisector.errors import CannotError
from bisector.evidence.pair import Pair, Variation
from bisector.evidence.parts import DeviceDifference, IrDiff
from bisector.probing.prober import Runner
from bisector.recipe import load_probe
from bisector.recipe.probe_schema import IrSpec
from bisector.search.retest import wait_for_failure
from bisector.shipped_files import shipped_probes
from bisector.text import plain

_MOST_DIFF_LINES = 400
"""Nobody reads a longer diff in a report."""
_MOST_COMPARED_LINES = 30_000
"""The time that difflib takes can grow with the square of the length."""
_EXTENSIONS = "CL_DEVICE_EXTENSIONS"

# What differs between two dumps of the same code, and what is put in its place.
_NOISE = [
    # Lines that name the module or its source, and lines of metadata.
    (r"(?m)^\s*(?:; ModuleID|source_filename|; Bound:|!\d+ = |\.(?:file|ident|loc)\b).*\n", ""),
    # Metadata on an instruction, and the list of a block's predecessors.
    (r"(?m),? ![\w.]+ !\d+|\s+; preds = .*", ""),
    (r"(?<![\w.])(?:/[\w.+@-]+){2,}", "PATH"),
    # Addresses are about 12 digits long. Constants have 8 or 16, and may be what changed.
    (r"\b0x[0-9a-f]{9,13}\b", "ADDRESS"),
    # The numbers of attribute groups and of metadata.
    (r"(?m)(?<=\) #)\d+\b|(?<=^attributes #)\d+|(?<=!)\d+\b|(?<=unnamed_addr #)\d+", "N"),
    # Trailing space, and the indentation of an assignment.
    (r"(?m)[ \t]+$|^[ \t]+(?=%[\w.]+ = )", ""),
]
# Values and labels that the compiler numbered, but not registers such as %xmm0 and %r8.
_TEMPORARY = re.compile(
    r"(?m)%(?![xyz]mm\d|r\d+[dwb]?\b)[A-Za-z_.]*\d[\w.]*"
    r"|\bssa_\d+"
    r"|\.L[A-Z]*\d\w*"
    r"|^[A-Za-z_.]*\d[\w.]*(?=:)"
)

# A function in LLVM's IR, or in what objdump prints.
_FUNCTION = re.compile(r"(?ms)^define [^@\n]*@([^(\n]+).*?^\}$|^<([^>\n]+)>:\n.*?(?:\n\n|\Z)")


def _good_side(pair: Pair) -> str:
    if pair.good is None:
        raise CannotError("there is no good side to compare with")
    return pair.good


def without_noise(text: str, *, operands: bool = False) -> list[str]:
    """Give the lines of an IR dump, without what differs between two dumps of the same code.

    Every temporary gets the same name. With `operands`, they are numbered in order of appearance.
    """
    text = plain(text)
    for pattern, replacement in _NOISE:
        text = re.sub(pattern, replacement, text)
    numbers: dict[str, int] = {}

    def renamed(match: re.Match[str]) -> str:
        number = numbers.setdefault(match[0].lstrip("%"), len(numbers))
        stem = re.sub(r"\d.*", "", match[0])
        return f"{stem}{number}" if operands else f"{stem}N"

    return [line for line in _TEMPORARY.sub(renamed, text).splitlines() if line]


def ir_diff(good: str, bad: str) -> str:
    """Give a unified diff of two IR dumps.

    One new value renumbers all that follow it, so operands are compared only if nothing else
    differs.
    """
    lines = _diff_lines(good, bad, operands=False) or _diff_lines(good, bad, operands=True)
    shown = lines[:_MOST_DIFF_LINES]
    if len(lines) > _MOST_DIFF_LINES:
        shown.append(f"[{len(lines) - _MOST_DIFF_LINES} more lines]")
    return "\n".join(shown)


def own_code(dump: str, kernels: Sequence[str]) -> str:
    """Keep the functions that are named after a kernel, and not the built-ins that were linked."""
    patterns = [re.compile(rf"(?<![A-Za-z0-9]){re.escape(k)}(?![A-Za-z0-9])") for k in kernels]
    functions = _FUNCTION.finditer(dump)
    return "\n".join(
        each[0] for each in functions if any(p.search(each[1] or each[2]) for p in patterns)
    )


def _diff_lines(good: str, bad: str, *, operands: bool) -> list[str]:
    good_lines = without_noise(good, operands=operands)[:_MOST_COMPARED_LINES]
    bad_lines = without_noise(bad, operands=operands)[:_MOST_COMPARED_LINES]
    return list(difflib.unified_diff(good_lines, bad_lines, "good", "bad", lineterm=""))


def ir_diffs(pair: Pair) -> list[IrDiff]:
    """Compare the two sides' IR, at each stage that the driver dumps."""
    good_side = _good_side(pair)
    stages = pair.probe.stages or pair.driver.ir
    if not stages:
        raise CannotError("no recipe says how this driver dumps its IR; see `driver.ir`")
    usual_output = _dump(pair, good_side, IrSpec())
    found = []
    for stage in stages:
        good = _dump(pair, good_side, stage)
        # A stage with no files is printed, so it has to add lines to what the probe prints anyway.
        nothing_printed = stage.files is None and good.count("\n") <= usual_output.count("\n")
        if not good or nothing_printed:
            continue
        bad = _dump_of_a_failure(pair, stage)
        found.append(IrDiff(stage=stage.stage, diff=ir_diff(good, bad)))
        kernels = [launch["entry"] for launch in pair.probe.plan.get("cases", ())]
        if all(own := [own_code(dump, kernels) for dump in (good, bad)]):
            found[-1]["own"] = ir_diff(*own)
    if not found:
        names = "; ".join(stage.stage for stage in stages)
        raise CannotError(f"the driver dumped nothing for: {names}")
    return found


def _dump(pair: Pair, side: str, stage: IrSpec) -> str:
    return str(pair.run(side, Variation(dump=stage)).facts.get("ir", ""))


def _dump_of_a_failure(pair: Pair, stage: IrSpec) -> str:
    """Run the bad side until it fails, since a flaky fault may be only in a failing run's IR."""
    dump = partial(pair.run, pair.bad, Variation(dump=stage))
    runs = wait_for_failure(dump, [], pair.retest.runs_to_show)
    return str(runs[-1].facts.get("ir", ""))


def device_diff(pair: Pair) -> list[DeviceDifference]:
    """List the fields of the device info that differ between the two sides."""
    if pair.probe.spec.compile_for:
        raise CannotError("there is no GPU to ask")
    runner = pair.sides.runner(load_probe(shipped_probes()["device-info"].with_name("limits.yaml")))
    good = _device_info(pair, runner, _good_side(pair))
    bad = _device_info(pair, runner, pair.bad)
    # The list of extensions is long, so only those that one side lacks are shown.
    good_extensions = set(str(good.pop(_EXTENSIONS, "")).split())
    bad_extensions = set(str(bad.pop(_EXTENSIONS, "")).split())
    one_sided = f"{_EXTENSIONS}, on one side only"
    good[one_sided] = " ".join(sorted(good_extensions - bad_extensions)) or None
    bad[one_sided] = " ".join(sorted(bad_extensions - good_extensions)) or None
    return [
        DeviceDifference(name=name, good=good.get(name), bad=bad.get(name))
        for name in sorted(good.keys() | bad.keys())
        if good.get(name) != bad.get(name)
    ]


def _device_info(pair: Pair, runner: Runner, side: str) -> dict[str, object]:
    pair.check_time()
    attempt = pair.attempt(side)
    if attempt.driver.library is None:
        raise CannotError("the recipe has no driver")
    run = runner.run(attempt)
    if not run.facts:
        raise CannotError(f"the device does not answer: {run.symptom}")
    return dict(run.facts)
