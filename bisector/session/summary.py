"""Put the search's conclusion and the evidence behind it into a result."""

import shlex
from dataclasses import asdict, replace
from math import ceil
from pathlib import Path

from bisector.building.stack import Focus
from bisector.building.target import OWN
from bisector.model import BuildRuns, Commit, Kind, Signature, Status, median_metric
from bisector.result import OtherFailure, Result, Step
from bisector.search import Conclusion, Graph
from bisector.session.bench import Bench
from bisector.text import without_credentials


def summarise(bench: Bench, graph: Graph, conclusion: Conclusion, *, find_fix: bool) -> Result:
    known, space = bench.evidence_for(graph), bench.space
    best = {b.commit: b for b in sorted(known, key=lambda build: build.clean) if b.observations}
    order = dict.fromkeys(build.commit for build in known if build.commit in best)
    tested = [commit for commit in order if commit in conclusion.verdicts or best[commit].clean]
    commits = space.history.describe({*order, *conclusion.candidates})
    steps = [_step(commits[commit], best[commit], conclusion) for commit in tested]
    good, bad = (graph.names[0], graph.names[-1])[:: -1 if find_fix else 1]
    log, focus = space.work / "bisect.log", space.builder.focus
    result = Result(
        conclusion.status,
        good,
        bad,
        "fix" if find_fix else "regression",
        candidates=tuple(commits[commit] for commit in conclusion.candidates),
        confidence=conclusion.confidence,
        symptom=conclusion.symptom,
        reason=conclusion.reason,
        change=conclusion.change,
        notes=conclusion.notes,
        steps=tuple(steps),
        bounds=conclusion.bounds,
        other_failures=_other_failures([best[commit] for commit in order], conclusion),
        builds=space.builder.made,
        runs=space.runs,
        seconds=space.clock.seconds,
        project=focus.project or None,
        pins={name or "self": commit for name, commit in focus.pins.items()},
        bisect_log=str(log) if log.exists() else None,
    )
    result = replace(result, notes=(*result.notes, *_hints(result, bench)))
    return _with_shortfall(_with_quotes(result, bench), bench)


def _hints(result: Result, bench: Bench) -> list[str]:
    """For the two endings that a first recipe most often comes to."""
    probe, symptom = bench.recipe.probe, result.symptom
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


def _step(commit: Commit, evidence: BuildRuns, conclusion: Conclusion) -> Step:
    runs = evidence.observations
    failing = [run for run in runs if conclusion.shows(run.symptom)]
    passing = [run for run in runs if run.symptom.passed]
    verdict = conclusion.verdicts.get(commit.hash)
    verdict = verdict or ("bad" if failing else "good" if passing else "skip")
    telling = (failing if verdict == "bad" else passing) or list(runs)
    example = max(telling, key=lambda run: run.backtrace is not None)
    return Step(
        commit,
        verdict,
        evidence.clean,
        len(runs),
        len(failing),
        example,
        median_metric(runs),
        marked=evidence.mark is not None,
    )


def _other_failures(tested: list[BuildRuns], conclusion: Conclusion) -> tuple[OtherFailure, ...]:
    found: dict[Signature, OtherFailure] = {}
    for evidence in tested:
        for run in () if evidence.mark else evidence.observations:
            if not run.symptom.passed and not conclusion.shows(run.symptom):
                other = found.get(run.symptom.signature, OtherFailure(run.symptom, (), run.log))
                commits = tuple(dict.fromkeys((*other.commits, evidence.commit)))
                found[run.symptom.signature] = replace(other, commits=commits)
    return tuple(found.values())


def _with_quotes(result: Result, bench: Bench) -> Result:
    """Quote the symptom as it shows at the edge, with what changed there and how to repeat it."""
    good, bad, notes = result.edge("good"), result.edge("bad"), list(result.notes)
    if bad is None:
        return result
    if good and result.status in (Status.FOUND, Status.RANGE):
        before, after = good.example.facts, bad.example.facts
        notes += [
            f"{name} is {before[name]} on the good side and {after[name]} on the bad side."
            for name in sorted(before.keys() & after.keys())
            if before[name] != after[name]
        ]
        notes += _recipe_changes(bench, result)
    repeat = 5 if result.change else 1
    if 0 < bad.failures < bad.runs:
        repeat = ceil(5 * bad.runs / bad.failures)
    return replace(
        result,
        symptom=bad.example.symptom if bad.failures else result.symptom,
        notes=tuple(notes),
        repeat_command=_repeat_command(bench, bad.commit.hash, result.good, repeat),
    )


def _recipe_changes(bench: Bench, result: Result) -> list[str]:
    """Where the two sides were built differently, the recipe may be the cause."""
    builder = bench.space.builder
    builds = {commit: builder.find(commit, clean=False) for commit in result.bounds}
    eras = {tuple(target.plan for target in builder.targets(commit)) for commit in builds}
    patches = {tuple(build.patches) for build in builds.values() if build}
    changes = ["era"] * (len(eras) > 1) + ["set of patches"] * (len(patches) > 1)
    return [
        f"The recipe's {change} changes exactly here, so the recipe may be the cause."
        for change in changes
    ]


def _repeat_command(bench: Bench, commit: str, good: str, repeat: int) -> str:
    recipe, space = bench.recipe, bench.space
    flags = asdict(recipe.overrides)
    variables, typed = flags.pop("variables"), flags.pop("directory") or Path.cwd()
    given = flags.pop("pins")
    flags |= {"bad": None, "good": good if recipe.probe.expect.good else None}
    flags["repo"] = flags["repo"] and without_credentials(str(recipe.origin))
    if flags["probe"] not in (None, *recipe.spec.probes) and (typed / flags["probe"]).exists():
        flags["probe"] = (typed / flags["probe"]).resolve()
    flags |= {"work_dir": space.options.work_dir and space.work, "host": space.options.host}
    flags["repeat"] = repeat if repeat > 1 else None
    focus = space.builder.focus
    lineup = space.builder.stack.lineup(commit, focus)
    pins = [f"{name}={at}" for name, at in lineup.items() if name and (given or focus != Focus())]
    if pins:
        commit, flags["good"] = lineup[OWN], flags["good"] and focus.pins.get(OWN, good)
    words = ["bisect-driver", "test", str(recipe.path), commit]
    words += [word for k, v in flags.items() if v for word in (f"--{k.replace('_', '-')}", str(v))]
    words += [word for name, value in variables.items() for word in ("--set", f"{name}={value}")]
    words += [word for pin in pins for word in ("--pin", pin)]
    # A typed command runs where it was typed.
    there = f"cd {shlex.quote(str(recipe.probe.directory))} && " if flags["run"] else ""
    return there + shlex.join(words)


def _with_shortfall(result: Result, bench: Bench) -> Result:
    """A pass means little where values went uncompared."""
    shortfall = bench.shortfall
    if not shortfall:
        return result
    if result.symptom is None or result.symptom.kind is Kind.PASS:
        return replace(result, status=Status.INCONCLUSIVE, reason=shortfall)
    return replace(result, notes=(*result.notes, f"{shortfall[0].upper()}{shortfall[1:]}."))
