"""Describe one probe's outcomes on several installed drivers."""

from textwrap import indent

from bisector.outputs.terminal import describe_outcome
from bisector.testing.driver_comparison import DriverComparison
from bisector.text import plain


def describe_comparison(compared: DriverComparison) -> str:
    """Give a row for each driver, and then each outcome in full."""
    outcomes = compared.outcomes
    kinds = {icd: str(outcome.example.symptom.kind) for icd, outcome in outcomes.items()}
    width = max(map(len, kinds.values()))
    lines = [f"{len(compared.passing)} of {len(outcomes)} drivers pass."]
    lines += [f"  {kind:{width}}  {icd}" for icd, kind in kinds.items()]
    for icd, outcome in outcomes.items():
        lines += ["", f"{icd}:", indent(describe_outcome(outcome), "  ")]
    return plain("\n".join(lines))
