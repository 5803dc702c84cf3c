"""What differs between the two sides: the kernel's IR, and what the device says of itself."""

import difflib
import re
from typing import Any

from bisector.evidence.pair import CannotError, Pair, Variation
from bisector.recipe import load_probe
from bisector.recipe.schema import IrSpec
from bisector.recipe.shipped import shipped_probes
from bisector.text import plain

_MOST_LINES, _EXTENSIONS = 400, "CL_DEVICE_EXTENSIONS"
_NOISE = [
    (
        r"(?m)^\s*(?:; ModuleID|source_filename|; Bound:|!\d+ = |\.(?:file|ident|loc)\b).*\n",
        "",
    ),
    (r"(?m),? ![\w.]+ !\d+|\s+; preds = .*", ""),
    (r"(?<![\w.])(?:/[\w.+@-]+){2,}", "PATH"),
    # Addresses are 12 digits long. Constants, which may be the very change, are 8 or 16.
    (r"\b0x[0-9a-f]{9,13}\b", "ADDRESS"),
    (r"(?m)(?<=\) #)\d+\b|(?<=^attributes #)\d+|(?<=!)\d+\b|(?<=unnamed_addr #)\d+", "N"),
    (r"(?m)[ \t]+$|^[ \t]+(?=%[\w.]+ = )", ""),
]
# Values and labels that the compiler numbered, but not registers such as %xmm0 and %r8.
_TEMPORARY = re.compile(
    r"(?m)%(?![xyz]mm\d|r\d+[dwb]?\b)[A-Za-z_.]*\d[\w.]*|\bssa_\d+|\.L[A-Z]*\d\w*|^[A-Za-z_.]*\d[\w.]*(?=:)"
)


def _both(pair: Pair) -> tuple[str, str]:
    if pair.good is None:
        raise CannotError("there is no good side to compare with")
    return pair.good, pair.bad


def without_noise(text: str, *, operands: bool = False) -> list[str]:
    """With `operands`, temporaries are numbered anew as they come, and otherwise made all alike."""
    text, numbers = plain(text), dict[str, int]()
    for pattern, replacement in _NOISE:
        text = re.sub(pattern, replacement, text)

    def renamed(match: re.Match[str]) -> str:
        number = numbers.setdefault(match[0].lstrip("%"), len(numbers))
        return re.sub(r"\d.*", "", match[0]) + (str(number) if operands else "N")

    return [line for line in _TEMPORARY.sub(renamed, text).splitlines() if line]


def ir_diff(good: str, bad: str) -> str:
    """One new value renumbers all that follow, so operands count only if nothing else differs."""
    for operands in (False, True):
        sides = [without_noise(text, operands=operands)[:30_000] for text in (good, bad)]
        if lines := list(difflib.unified_diff(sides[0], sides[1], "good", "bad", lineterm="")):
            break
    more = [f"[{len(lines) - _MOST_LINES} more lines]"] * (len(lines) > _MOST_LINES)
    return "\n".join(lines[:_MOST_LINES] + more)


def ir_diffs(pair: Pair) -> list[dict[str, str]]:
    """For each stage that the driver dumped. An empty diff means that the stage is the same."""
    sides, found = _both(pair), []
    if not pair.driver.ir:
        raise CannotError("no recipe says how this driver dumps its IR; see `driver.ir`")
    usual = pair.run(sides[0], Variation(dump=IrSpec())).facts.get("ir", "")
    for stage in pair.driver.ir:
        good = pair.run(sides[0], Variation(dump=stage)).facts.get("ir", "")
        if not good or (stage.files is None and good.count("\n") <= usual.count("\n")):
            continue
        for _ in range(pair.enough):  # a flaky fault may be in the IR of its failing runs alone
            if not (run := pair.run(sides[1], Variation(dump=stage))).symptom.passed:
                break
        found.append({"stage": stage.stage, "diff": ir_diff(good, run.facts.get("ir", ""))})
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
    ours, theirs = (set(str(side.pop(_EXTENSIONS, "")).split()) for side in facts)
    good[f"{_EXTENSIONS}, on one side only"] = " ".join(sorted(ours - theirs)) or None
    bad[f"{_EXTENSIONS}, on one side only"] = " ".join(sorted(theirs - ours)) or None
    return [
        {"name": name, "good": good.get(name), "bad": bad.get(name)}
        for name in sorted(good.keys() | bad.keys())
        if good.get(name) != bad.get(name)
    ]
