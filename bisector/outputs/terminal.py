"""Describe results and runs as plain text that can be pasted anywhere."""

from math import floor
from textwrap import indent
from typing import assert_never

from bisector.logs import log_lines
from bisector.model import Commit, Kind, Observation, Status, median_metric
from bisector.result import Outcome, Result, Step
from bisector.text import counted, duration, plain, short

# These keep a result to about one screen. `--json` has everything.
_MOST_LISTED = 30
_MOST_FRAMES = 14
_LAST_LINES = 8
_LONGEST_LINE = 200

_LABEL_WIDTH = len("without the patch: ")


def describe_result(result: Result) -> str:
    lines = headline(result) + describe_evidence(result)
    if result.checks:
        lines += ["", "Checked:", *(f"  {check}" for check in result.checks)]
    if result.other_failures:
        lines += ["", "Other failures, which are not the symptom:"]
        for other in result.other_failures[:_MOST_LISTED]:
            lines += [f"  {other.symptom}", f"    at {' '.join(short(c) for c in other.commits)}"]
            if other.log:
                lines.append(f"    log: {other.log}")
    if notes := [note for note in result.notes if note not in result.checks]:
        lines += ["", *notes]
    if result.repeat_command:
        lines += ["", "Repeat the failure with:", f"  {result.repeat_command}"]
    if result.evidence_command:
        lines += ["", "Pack the evidence for a bug report with:", f"  {result.evidence_command}"]
    if result.next_command:
        lines += ["", "Go on to the commit with:", f"  {result.next_command}"]
    cost = f"{counted(result.builds, 'build')} and {counted(result.runs, 'probe run')}"
    lines += ["", f"{cost} in {duration(result.seconds)}."]
    if result.bisect_log:
        lines.append(f"For `git bisect replay`: {result.bisect_log}")
    return plain("\n".join(lines))


def describe_evidence(result: Result) -> list[str]:
    """Give the symptom, the confidence, and the tested commits that the ending rests on."""
    lines = []
    if result.symptom and not result.symptom.passed:
        lines += ["", f"Symptom: {result.symptom}"]
    if confidence := describe_confidence(result):
        lines.append(f"Confidence: {confidence}")
    bounds = [step for step in result.steps if step.commit.hash in result.bounds]
    if bounds:
        lines += ["", "Evidence:"]
        for step in sorted(bounds, key=lambda step: step.verdict):
            lines += _evidence(step)
            lines += [
                f"       toolchain: {', '.join(toolchain.versions)}"
                for toolchain in result.toolchains
                if step.commit.hash in toolchain.commits
            ]
    if carried := describe_carried(result):
        lines += ["", *carried]
    if repairs := [repair for repair in result.repairs if not repair.carried]:
        lines += ["", "Repairs, without which these commits do not build:"]
        for repair in repairs:
            source = f"{'a revert' if repair.reverts else 'part'} of {short(repair.source)}"
            tested = " ".join(short(commit) for commit in repair.commits[:_MOST_LISTED])
            lines += [f"  {source}, against: {repair.error}", f"    at {tested}"]
        lines.append("To keep them, copy the patches and add these to the recipe's `build.eras`:")
        lines += [f"  - {repair.era}" for repair in repairs]
    return lines


def describe_confidence(result: Result) -> str | None:
    """Round it down, and never show 100%, so that it promises no more than is known."""
    if result.confidence is None or not result.candidates:
        return None
    return f"{min(floor(result.confidence * 1000), 999) / 10}%"


def describe_carried(result: Result) -> list[str]:
    """Say which other commits' changes the two sides were given, so that their drivers work."""
    return list(
        dict.fromkeys(
            f"The answer rests on builds {'without' if repair.reverts else 'with'} the change of "
            f"{short(repair.source)}. As they were committed, their driver does not work."
            for repair in result.repairs
            if repair.carried and set(repair.commits) & set(result.bounds)
        )
    )


def describe_outcome(outcome: Outcome) -> str:
    example, runs = outcome.example, outcome.runs
    lines = [_one_line(outcome.commit)] if outcome.commit else []
    lines.append(str(example.symptom))
    if len(runs) > 1:
        lines.append(f"{outcome.failures} of {len(runs)} runs failed")
    if (metric := median_metric(runs)) is not None:
        lines.append(f"metric: {metric:.6g}")
    return plain(
        "\n".join([*lines, *_circumstances(example), *_last_lines(example), *outcome.notes])
    )


def describe_drivers(outcomes: dict[str, Outcome]) -> str:
    """Give a row for each installed driver, and then each outcome in full."""
    kinds = {icd: outcome.example.symptom.kind for icd, outcome in outcomes.items()}
    width = max(map(len, kinds.values()))
    lines = [f"{list(kinds.values()).count(Kind.PASS)} of {len(outcomes)} drivers pass."]
    lines += [f"  {kind:{width}}  {icd}" for icd, kind in kinds.items()]
    for icd, outcome in outcomes.items():
        lines += ["", f"{icd}:", indent(describe_outcome(outcome), "  ")]
    return plain("\n".join(lines))


def describe_patch(unpatched: Outcome, patched: Outcome) -> str:
    lines = [_one_line(unpatched.commit)] if unpatched.commit else []
    lines += _labelled("without the patch:", unpatched)
    lines += _labelled("with the patch:", patched)
    passes = patched.example.symptom.passed
    if passes != unpatched.example.symptom.passed:
        lines.append("The patch cures it." if passes else "The patch breaks it.")
    return plain("\n".join([*lines, *patched.notes]))


def _labelled(label: str, outcome: Outcome) -> list[str]:
    summary = str(outcome.example.symptom)
    if len(outcome.runs) > 1:
        summary += f" ({outcome.failures} of {len(outcome.runs)} runs failed)"
    if (metric := median_metric(outcome.runs)) is not None:
        summary += f", metric {metric:.6g}"
    return [label.ljust(_LABEL_WIDTH) + summary, " " * _LABEL_WIDTH + f"log: {outcome.example.log}"]


def _one_line(commit: Commit) -> str:
    return f"{commit.hash} {commit.subject}"


def headline(result: Result) -> list[str]:
    """Say how the bisection ended, and name the culprit or the candidates."""
    first = "first fixed" if result.find == "fix" else "first bad"
    noun = "release" if any(not step.commit.date for step in result.steps) else "commit"
    match result.status:
        case Status.FOUND:
            return _culprit(result.candidates[0], first)
        case Status.RANGE:
            ending = f"The {first} {noun} is one of {len(result.candidates)}"
        case Status.NOT_REPRODUCED:
            ending = "Not reproduced"
        case Status.NO_GOOD:
            ending = f"No good {noun}, so nobody is to blame"
        case Status.INCONCLUSIVE:
            ending = "Inconclusive"
        case _:
            assert_never(result.status)
    lines = [f"{ending}: {result.reason}."]
    lines += [f"  {_one_line(commit)}" for commit in result.candidates[:_MOST_LISTED]]
    if len(result.candidates) > _MOST_LISTED:
        lines.append(f"  and {len(result.candidates) - _MOST_LISTED} more, which --json lists")
    return lines


def _culprit(commit: Commit, first: str) -> list[str]:
    if not commit.date:  # An entry in a list of releases has no date or author.
        return [f"{commit.hash} is the {first} release"]
    return [
        f"{commit.hash} is the {first} commit",
        f"  {commit.subject}",
        f"  {commit.author}, {commit.date}",
    ]


def _evidence(step: Step) -> list[str]:
    symptom = step.example.symptom
    seen = f"{step.failures} of {counted(step.runs, 'run')} showed the symptom"
    if step.metric is not None and not step.failures:
        seen = f"the metric is {step.metric:.6g}, in {counted(step.runs, 'run')}"
    if symptom.kind is Kind.BUILD_FAILED:
        seen = "it failed"
    how = f"{'clean' if step.clean else 'incremental'} build; " if step.commit.date else ""
    details = [f"{how}{seen}"]
    if not symptom.passed or symptom.detail:
        details.append(str(symptom))
    if step.alike and symptom.kind is not Kind.BUILD_FAILED:
        others = " ".join(map(short, step.alike))
        details.append(f"it installs the same files as {others}, so they share runs and logs")
    if step.marked:
        details = [f"{symptom.detail}, and not tested"]
    return [
        f"  {step.verdict:4} {short(step.commit.hash)} {step.commit.subject}",
        *(f"       {line}" for line in [*details, *_circumstances(step.example)]),
    ]


def _circumstances(run: Observation) -> list[str]:
    facts = {"driver": run.library, "device": run.device, "host": run.host, "log": run.log}
    frames = f"{run.kernel_log or ''}\n{run.backtrace or ''}".strip().splitlines()[:_MOST_FRAMES]
    named = [f"{name}: {value}" for name, value in facts.items() if value]
    return [*named, *run.facts.get("inputs", ()), *frames]


def _last_lines(run: Observation) -> list[str]:
    """Quote the end of what a failing run printed."""
    if run.symptom.passed or run.symptom.kind is Kind.BUILD_FAILED or run.backtrace:
        return []
    lines = [line[:_LONGEST_LINE] for line in log_lines(run.log)]
    return [f"  | {line}" for line in lines[-_LAST_LINES:]]
