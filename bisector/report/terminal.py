"""The final report, as plain text that can be pasted anywhere."""

from math import floor

from bisector.model import Commit, Kind, Observation, Status, median_metric
from bisector.result import Outcome, Result, Step
from bisector.text import counted, duration, plain, short

_MOST_LISTED, _MOST_FRAMES = 30, 14
_HEADLINES = {
    Status.NOT_REPRODUCED: "Not reproduced",
    Status.NO_GOOD: "No good commit, so nobody is to blame",
    Status.INCONCLUSIVE: "Inconclusive",
}


def describe_result(result: Result) -> str:
    lines = headline(result) + describe_evidence(result)
    if result.other_failures:
        lines += ["", "Other failures, which are not the symptom:"]
        for other in result.other_failures[:_MOST_LISTED]:
            lines += [f"  {other.symptom}", f"    at {' '.join(short(c) for c in other.commits)}"]
            lines += [f"    log: {other.log}"] if other.log else []
    lines += ["", *result.notes] if result.notes else []
    if result.repeat_command:
        lines += ["", "Repeat the failure with:", f"  {result.repeat_command}"]
    cost = f"{counted(result.builds, 'build')} and {counted(result.runs, 'probe run')}"
    lines += ["", f"{cost} in {duration(result.seconds)}."]
    lines += [f"For `git bisect replay`: {result.bisect_log}"] if result.bisect_log else []
    return plain("\n".join(lines))


def describe_evidence(result: Result) -> list[str]:
    lines = []
    if result.symptom and not result.symptom.passed:
        lines += ["", f"Symptom: {result.symptom}"]
    if result.confidence is not None and result.candidates:
        lines.append(f"Confidence: {min(floor(result.confidence * 1000), 999) / 10}%")
    bounds = [step for step in result.steps if step.commit.hash in result.bounds]
    if bounds:
        lines += ["", "Evidence:"]
        for step in sorted(bounds, key=lambda step: step.verdict):
            lines += _evidence(step)
    return lines


def describe_outcome(outcome: Outcome) -> str:
    example, runs = outcome.example, outcome.runs
    lines = [_one_line(outcome.commit)] if outcome.commit else []
    lines.append(str(example.symptom))
    if len(runs) > 1:
        lines.append(f"{outcome.failures} of {len(runs)} runs failed")
    if (metric := median_metric(runs)) is not None:
        lines.append(f"metric: {metric:.6g}")
    return plain("\n".join([*lines, *_circumstances(example), *outcome.notes]))


def describe_patch(plain_run: Outcome, patched: Outcome) -> str:
    lines = [_one_line(plain_run.commit)] if plain_run.commit else []
    for name, outcome in (("without the patch", plain_run), ("with the patch", patched)):
        counts = f" ({outcome.failures} of {len(outcome.runs)} runs failed)" * (
            len(outcome.runs) > 1
        )
        metric = median_metric(outcome.runs)
        measured = "" if metric is None else f", metric {metric:.6g}"
        lines += [f"{name + ':':19}{outcome.example.symptom}{counts}{measured}"]
        lines += [f"{'':19}log: {outcome.example.log}"]
    before, after = plain_run.example.symptom.passed, patched.example.symptom.passed
    if before != after:
        lines.append("The patch cures it." if after else "The patch breaks it.")
    return plain("\n".join([*lines, *patched.notes]))


def _one_line(commit: Commit) -> str:
    return f"{commit.hash} {commit.subject}"


def headline(result: Result) -> list[str]:
    what = "fixed" if result.find == "fix" else "bad"
    if result.status is Status.FOUND:
        commit = result.candidates[0]
        return (
            [
                f"{commit.hash} is the first {what} commit",
                f"  {commit.subject}",
                f"  {commit.author}, {commit.date}",
            ]
            if commit.date
            else [f"{commit.hash} is the first {what} release"]
        )
    count = len(result.candidates)
    words = _HEADLINES.get(result.status, f"The first {what} commit is one of {count}")
    lines = [f"{words}: {result.reason}."]
    lines += [f"  {_one_line(commit)}" for commit in result.candidates[:_MOST_LISTED]]
    if count > _MOST_LISTED:
        lines.append(f"  and {count - _MOST_LISTED} more, which --json lists")
    return lines


def _evidence(step: Step) -> list[str]:
    symptom = step.example.symptom
    seen = f"{step.failures} of {counted(step.runs, 'run')} showed the symptom"
    if step.metric is not None and not step.failures:
        seen = f"the metric is {step.metric:.6g}, in {counted(step.runs, 'run')}"
    if symptom.kind is Kind.BUILD_FAILED:
        seen = "it failed"
    details = [f"{'clean' if step.clean else 'incremental'} build; {seen}"]
    details += [str(symptom)] if not symptom.passed or symptom.detail else []
    if step.marked:
        details = [f"{symptom.detail}, and not tested"]
    return [
        f"  {step.verdict:4} {short(step.commit.hash)} {step.commit.subject}",
        *(f"       {line}" for line in [*details, *_circumstances(step.example)]),
    ]


def _circumstances(run: Observation) -> list[str]:
    facts = {"driver": run.library, "device": run.device, "host": run.host, "log": run.log}
    frames = f"{run.kernel_log or ''}\n{run.backtrace or ''}".strip().splitlines()[:_MOST_FRAMES]
    return [f"{name}: {value}" for name, value in facts.items() if value] + frames
