"""What differs between the two sides: the kernel's IR, and what the device says of itself."""

import difflib
import re
from typing import Any

from bisector.evidence.pair import CannotError, Pair, Variation
from bisector.model import Kind
from bisector.recipe import load_probe
from bisector.recipe.schema import IrSpec
from bisector.recipe.shipped import shipped_probes
from bisector.text import plain

_MOST_LINES = 400
_NOISE = [
    (
        r"(?m)^\s*(?:; ModuleID|source_filename|; Bound:|!\d+ = |\.(?:file|ident|loc)\b).*\n",
        "",
    ),
    (r"(?m),? ![\w.]+ !\d+|\s+; preds = .*", ""),
    (r"(?<![\w.])(?:/[\w.+@-]+){2,}", "PATH"),
    # Addresses are 12 digits long. Constants, which may be the very change, are 8 or 16.
    (r"\b0x[0-9a-f]{9,13}\b", "ADDRESS"),
    (r"(?<=[%#!])\d+\b|(?<=\bssa_)\d+|(?<=\.L)[A-Z]*\d+(?:_\d+)?|(?m:^\d+(?=:))", "N"),
    (r"(%[A-Za-z_.][A-Za-z_.]*)[\w.]*\d[\w.]*(?<!%[xyz]mm\d)(?<!%[xyz]mm\d\d)", r"\1N"),
    (r"(?m)^([A-Za-z_.]+)[\w.]*\d[\w.]*:", r"\1N:"),
    (r"(?m)[ \t]+$|^[ \t]+(?=%N = )", ""),
]


def _both(pair: Pair) -> tuple[str, str]:
    if pair.good is None:
        raise CannotError("there is no good side to compare with")
    return pair.good, pair.bad


def without_noise(text: str) -> list[str]:
    text = plain(text)
    for pattern, replacement in _NOISE:
        text = re.sub(pattern, replacement, text)
    return [line for line in text.splitlines() if line]


def ir_diffs(pair: Pair) -> list[dict[str, str]]:
    """For each stage that the driver dumped. An empty diff means that the stage is the same."""
    sides, found = _both(pair), []
    if not pair.driver.ir:
        raise CannotError("no recipe says how this driver dumps its IR; see `driver.ir`")
    usual = without_noise(pair.run(sides[0], Variation(dump=IrSpec())).facts.get("ir", ""))
    for stage in pair.driver.ir:
        good = without_noise(pair.run(sides[0], Variation(dump=stage)).facts.get("ir", ""))
        if not good or (stage.files is None and len(good) <= len(usual)):
            continue
        for _ in range(pair.enough):  # a flaky fault may be in the IR of its failing runs alone
            run = pair.run(sides[1], Variation(dump=stage))
            if pair.symptom.kind is Kind.SLOW or not run.symptom.passed:
                break
        bad = without_noise(run.facts.get("ir", ""))
        lines = list(difflib.unified_diff(good[:30_000], bad[:30_000], "good", "bad", lineterm=""))
        more = [f"[{len(lines) - _MOST_LINES} more lines]"] * (len(lines) > _MOST_LINES)
        found.append({"stage": stage.stage, "diff": "\n".join(lines[:_MOST_LINES] + more)})
    if not found:
        stages = "; ".join(stage.stage for stage in pair.driver.ir)
        raise CannotError(f"the driver dumped nothing for: {stages}")
    return found


def device_diff(pair: Pair) -> list[dict[str, Any]]:
    runner, facts = pair.runner(load_probe(shipped_probes()["device-info"])), []
    for side in _both(pair):
        pair.check_time()
        if (attempt := pair.attempt(side)).driver.library is None:
            raise CannotError("the recipe has no driver")
        if not (run := runner.run(attempt)).facts:
            raise CannotError(f"the device does not answer: {run.symptom}")
        facts.append(run.facts)
    good, bad = facts
    return [
        {"name": name, "good": good.get(name), "bad": bad.get(name)}
        for name in sorted(good.keys() | bad.keys())
        if good.get(name) != bad.get(name)
    ]
