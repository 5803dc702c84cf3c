"""Put the search's conclusion and the evidence behind it into a result."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace

from bisector.bisecting.gate import Answer
from bisector.building.builds import Builds
from bisector.building.repairs import Repair
from bisector.layout import InWork
from bisector.model import (
    BuildRuns,
    Commit,
    Kind,
    Signature,
    Status,
    Verdict,
    best_builds,
    median_metric,
)
from bisector.recipe import Probe, Recipe
from bisector.result import OtherFailure, Result, Step, UsedRepair, UsedToolchain
from bisector.search import Conclusion
from bisector.session.next_command import next_command
from bisector.session.repeat_command import evidence_command, repeat_command
from bisector.session.unbuildable_ends import unbuildable_ends
from bisector.testing import empty_passes
from bisector.testing.real_tester import RealTester
from bisector.text import sentence, short


def summarise(answer: Answer) -> Result:
    tester, conclusion, span = answer.tester, answer.conclusion, answer.span
    assert isinstance(tester, RealTester)
    space, conditions, builds = tester.space, tester.conditions, tester.builds
    tested = best_builds(build for build in tester.evidence() if build.observations)
    commits = builds.history.describe({*tested, *conclusion.candidates})
    steps = [
        _step(commits[commit], build, conclusion, tested.values())
        for commit, build in tested.items()
        if commit in conclusion.verdicts or build.clean
    ]
    log = space.work / InWork.BISECT_LOG
    result = Result(
        conclusion.status,
        span.good,
        span.bad,
        span.find,
        candidates=tuple(commits[commit] for commit in conclusion.candidates),
        confidence=conclusion.confidence,
        symptom=conclusion.symptom,
        reason=conclusion.reason,
        change=conclusion.change,
        notes=conclusion.notes,
        steps=tuple(steps),
        bounds=conclusion.bounds,
        checks=answer.checks,
        patterns=conclusion.patterns,
        other_failures=_other_failures(list(tested.values()), conclusion),
        builds=space.builder.made,
        runs=space.runs,
        seconds=space.clock.seconds,
        project=builds.axis.project or None,
        pins={name or "self": commit for name, commit in builds.axis.pins.items()},
        bisect_log=str(log) if log.exists() else None,
        toolchains=_toolchains(builds, [step.commit.hash for step in steps if not step.marked]),
        repairs=_repairs(builds, [step.commit.hash for step in steps if not step.marked]),
    )
    notes = [*result.notes, *unbuildable_ends(tester, tested)]
    notes += [*_hints(result, conditions.recipe.probe), *_differing_facts(result)]
    result = replace(result, notes=tuple(notes))
    if bad := result.edge("bad"):
        result = replace(
            result,
            symptom=bad.example.symptom if bad.failures else result.symptom,
            repeat_command=repeat_command(space, conditions.recipe, builds, result, bad),
            evidence_command=evidence_command(space) if result.status.names_commits else None,
        )
    command, remarks = next_command(conditions.recipe, space.options, result)
    result = replace(result, next_command=command, notes=(*result.notes, *remarks))
    result = _with_empty_passes(result, conditions.recipe)
    return _with_shortfall(result, conditions.shortfall)


def _with_empty_passes(result: Result, recipe: Recipe) -> Result:
    """Say if the driver was not loaded, and what else there is to say about the runs."""
    passing = [step for step in result.steps if step.commit.hash in result.bounds]
    passing = [step for step in passing if step.example.symptom.passed and not step.marked]
    unused = [
        step.commit.hash
        for step in passing
        if empty_passes.has_a_driver(recipe)
        and empty_passes.passed_without_the_driver(recipe.probe, step.example)
    ]
    if {result.good, result.bad} <= set(unused):
        return replace(result, reason=f"at both ends, {empty_passes.DRIVER_UNUSED}")
    notes = [f"At {short(commit)}, {empty_passes.DRIVER_UNUSED}." for commit in unused]
    bounds = [step for step in result.steps if step.commit.hash in result.bounds]
    notes += dict.fromkeys(note for step in bounds for note in step.example.notes)
    return replace(result, notes=(*result.notes, *notes))


def _hints(result: Result, probe: Probe) -> list[str]:
    """Give advice for the two endings that a first recipe most often comes to."""
    symptom = result.symptom
    if result.status is Status.NO_GOOD and symptom and symptom.kind is Kind.BUILD_FAILED:
        return ["Neither end builds, so look at `build.steps` and at the log first."]
    size = probe.made_up_work_size
    if result.status is Status.NOT_REPRODUCED and size:
        return [
            f"The kernel ran on {' x '.join(map(str, size))} work-items, with "
            "made-up inputs. If the fault needs others, give `global` and `args`, as in "
            f"`probes: {{mine: {{kernel: {probe.spec.kernel}, global: 1000}}}}`."
        ]
    return []


def _step(
    commit: Commit, build: BuildRuns, conclusion: Conclusion, tested: Iterable[BuildRuns]
) -> Step:
    runs = build.observations
    failing = [run for run in runs if conclusion.shows(run.symptom)]
    passing = [run for run in runs if run.symptom.passed]
    by_its_runs: Verdict = "bad" if failing else "good" if passing else "skip"
    verdict = conclusion.verdicts.get(commit.hash, by_its_runs)
    telling = failing if verdict == "bad" else passing
    example = max(telling or runs, key=lambda run: run.backtrace is not None)
    return Step(
        commit,
        verdict,
        build.clean,
        len(runs),
        len(failing),
        example,
        median_metric(runs),
        marked=build.mark is not None,
        alike=tuple(each.commit for each in tested if each.key == build.key and each is not build),
    )


def _other_failures(tested: list[BuildRuns], conclusion: Conclusion) -> tuple[OtherFailure, ...]:
    found: dict[Signature, OtherFailure] = {}
    for build in tested:
        if build.mark:
            continue
        for run in build.observations:
            if not run.symptom.passed and not conclusion.shows(run.symptom):
                other = found.get(run.symptom.signature, OtherFailure(run.symptom, (), run.log))
                commits = tuple(dict.fromkeys((*other.commits, build.commit)))
                found[run.symptom.signature] = replace(other, commits=commits)
    return tuple(found.values())


def _toolchains(builds: Builds, commits: list[str]) -> tuple[UsedToolchain, ...]:
    """List the toolchains that were chosen or fetched, each with the commits that it built."""
    users: dict[UsedToolchain, dict[str, None]] = {}
    for commit in commits:
        for part in builds.targets.parts(commit).values():
            plan = part.plan
            if plan.requests or plan.toolchain.tools:
                packages = tuple(str(package) for lock in plan.locks for package in lock.packages)
                used = UsedToolchain(plan.toolchain.name, tuple(plan.versions()), packages)
                users.setdefault(used, {})[commit] = None
    return tuple(replace(used, commits=tuple(commits)) for used, commits in users.items())


def _repairs(builds: Builds, commits: list[str]) -> tuple[UsedRepair, ...]:
    """List the repairs, each with the commits that were built with it."""
    users: dict[Repair, list[str]] = {}
    for commit in commits:
        for repair in builds.repairs_of(commit):
            users.setdefault(repair, []).append(commit)
    used = []
    for repair, built in users.items():
        when: dict[str, object] = {"after" if repair.reverts else "before": repair.commit}
        if repair.line:
            when["contains"] = {repair.file: re.escape(repair.line)}
        patch = str(builds.builder.repairs.path(repair))
        era = json.dumps({"when": when, "patches": [patch]})
        about = repair.commit, repair.reverts, repair.error
        used.append(UsedRepair(*about, patch, era, tuple(built), repair.carried))
    return tuple(used)


def _differing_facts(result: Result) -> list[str]:
    """Say what the probe noted differently about the device on the two sides."""
    good, bad = result.edge("good"), result.edge("bad")
    if not (good and bad and result.status.names_commits):
        return []
    before, after = good.example.facts, bad.example.facts
    return [
        f"{name} is {before[name]} on the good side and {after[name]} on the bad side."
        for name in sorted(before.keys() & after.keys())
        if before[name] != after[name]
    ]


def _with_shortfall(result: Result, shortfall: str | None) -> Result:
    """A pass means little where values went uncompared, so say that they did."""
    if not shortfall:
        return result
    if result.symptom is None or result.symptom.kind is Kind.PASS:
        return replace(result, status=Status.INCONCLUSIVE, reason=shortfall)
    return replace(result, notes=(*result.notes, sentence(shortfall)))
