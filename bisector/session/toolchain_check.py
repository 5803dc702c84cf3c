"""Where the toolchain changes at the culprit, find out which of the two brings the symptom."""

from dataclasses import replace

from bisector.building.builds import Builds
from bisector.building.targets import PlannedBuild
from bisector.model import Kind, Status
from bisector.search import Conclusion
from bisector.session.search_run import SearchRun
from bisector.span import Span
from bisector.testing.conditions import GoodEnd, Question
from bisector.text import short
from bisector.toolchains.choice import Toolchain, best


def check_toolchain(run: SearchRun, conclusion: Conclusion) -> Conclusion:
    """Keep the conclusion only if it holds with one toolchain on both sides."""
    if not conclusion.status.names_commits or run.builds.axis.combinations:
        return conclusion
    sides = {
        verdict: [c for c in conclusion.bounds if conclusion.verdicts.get(c) == verdict]
        for verdict in ("good", "bad")
    }
    for good in sides["good"]:
        for bad in sides["bad"]:
            span = Span.between(good, bad, find_fix=run.question.span.find_fix)
            older, newer = _part(run.builds, span.older), _part(run.builds, span.newer)
            if older.toolchain != newer.toolchain and not newer.rule.supplied:
                conclusion = _with_one_toolchain(run, conclusion, span)
            if not conclusion.status.names_commits:
                return conclusion
    return conclusion


def has_one_toolchain(run: SearchRun, conclusion: Conclusion) -> bool:
    return len({_part(run.builds, commit).toolchain for commit in conclusion.bounds}) <= 1


def _with_one_toolchain(run: SearchRun, conclusion: Conclusion, span: Span) -> Conclusion:
    older, newer = _part(run.builds, span.older), _part(run.builds, span.newer)
    change = _describe_change(older, newer)
    run.space.note(f"the toolchain changes here too, {change}; trying both commits with one")
    alike = None
    for toolchain in _worth_trying(older, newer):
        builds = run.builds.with_toolchains({run.builds.axis.project: toolchain})
        conditions = replace(run.question.conditions, builds=builds)
        question = Question(
            conditions, span, GoodEnd.UNPROVEN, run.question.classify, (span.older,)
        )
        trial = SearchRun(run.space, question).conclude()
        used = ", ".join(_part(builds, span.newer).plan.versions()) or toolchain.name
        if trial.status is Status.FOUND and _same_symptom(conclusion, trial):
            note = (
                f"The toolchain changes here too, {change}. It is not the cause: the two sides "
                f"still differ when both are built with {used}."
            )
            return replace(conclusion, notes=(*conclusion.notes, note))
        both_fail = trial.status is Status.NO_GOOD and _same_symptom(conclusion, trial)
        if both_fail or trial.status is Status.NOT_REPRODUCED:
            alike = f"{'both fail' if both_fail else 'they behave alike'} with {used}"
            # If the newer commit has merely lost its change, it may take both to bring that out.
            if toolchain == newer.toolchain or both_fail != span.find_fix:
                break
        if run.space.clock.out_of_time:
            reason = "the budget ran out before the toolchain could be ruled out as the cause"
            return replace(conclusion, status=Status.INCONCLUSIVE, reason=reason)
    pair = f"{short(span.older)} and {short(span.newer)}"
    if alike:
        reason = (
            f"the symptom follows the toolchain and not a commit. It changes between {pair}, "
            f"{change}, and {alike}"
        )
        return replace(conclusion, status=Status.INCONCLUSIVE, reason=reason, candidates=())
    reason = (
        f"the commit and the toolchain cannot be told apart. The toolchain changes between "
        f"{pair}, {change}, and no one toolchain builds and tests both"
    )
    return replace(conclusion, status=Status.INCONCLUSIVE, reason=reason)


def _worth_trying(older: PlannedBuild, newer: PlannedBuild) -> list[Toolchain]:
    """Start with what fits both. A side's own toolchain costs one build, and a third one two."""
    planner = newer.project.planner
    fit_both = [
        each for each in planner.fitting(newer.commit) if each in planner.fitting(older.commit)
    ]
    own = [newer.toolchain, older.toolchain]
    first = [toolchain for toolchain in own if toolchain in fit_both]
    if fit_both and not first:
        timely = [each for each in planner.options(older.commit) if each in fit_both]
        first = [best(timely or fit_both, newer.rule.preferred)]
    return list(dict.fromkeys([*first, *own]))


def _same_symptom(conclusion: Conclusion, trial: Conclusion) -> bool:
    if trial.symptom is None or conclusion.symptom is None:
        return False
    if conclusion.symptom.kind is Kind.SLOW:
        return trial.symptom.kind is Kind.SLOW
    return conclusion.shows(trial.symptom)


def _describe_change(older: PlannedBuild, newer: PlannedBuild) -> str:
    before, after = older.plan.versions(), newer.plan.versions()
    gone = ", ".join(each for each in before if each not in after) or older.toolchain.name
    come = ", ".join(each for each in after if each not in before) or newer.toolchain.name
    return f"from {gone} to {come}"


def _part(builds: Builds, commit: str) -> PlannedBuild:
    return builds.targets.parts(commit)[builds.axis.project]
