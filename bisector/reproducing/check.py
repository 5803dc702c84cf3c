"""Build the claimed commit and its parents. With a wrong claim or none, go on to the culprit."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import assert_never

from bisector.bisecting.checks.one_project import START
from bisector.bisecting.question import GoodEnd, Question
from bisector.errors import InputError
from bisector.model import Kind, Observation, Progress, Status
from bisector.recipe import Recipe
from bisector.recipe.known_drivers import driver_of
from bisector.recipe.named import expand
from bisector.reproducing.claim import Claim, read_claim
from bisector.reproducing.owners import Naming
from bisector.reproducing.survey import Survey
from bisector.reproducing.trial import obstacle
from bisector.reproducing.verdict import Reproduction
from bisector.result import Outcome, Result
from bisector.search.matching import FailurePattern
from bisector.search.retest import Retest
from bisector.session.answering import answer
from bisector.span import Span
from bisector.testing.conditions import Conditions
from bisector.testing.observer import Observer
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.revisions import resolve, tip_of
from bisector.testing.set_up_faults import looks_like_set_up, require_gpu, set_up_fault
from bisector.text import short
from bisector.workspace.ending import keep_ending
from bisector.workspace.options import Options
from bisector.workspace.workspace import Workspace, open_workspace

_MOST_STEPS_RETESTED = 3
"""Each doubtful verdict of a report costs a build, and the first wrong one explains the rest."""
_OUT_OF_TIME = "the budget ran out; run the same command again to go on"


def reproduce(
    recipe: Recipe,
    commit: str | None = None,
    options: Options | None = None,
    progress: Progress | None = None,
    *,
    report: str | None = None,
    dry_run: bool = False,
) -> Reproduction:
    """Test the claim that `commit`, or the one that the text `report` blames, is the first bad one.

    A report that blames nothing leads to a bisection between revisions that it names.
    Raises BisectError for bad input and for a fault of the set-up.
    """
    if commit is None and report is None:
        raise InputError("give the claim, with --commit REV or --report FILE")
    if not dry_run:
        require_gpu(recipe, options)
    with open_workspace(recipe, options, progress) as space:
        claim = _gather_claim(space, commit, report)
        described = space.history.describe(claim.candidates)
        ending = Reproduction(
            "inconclusive",
            _describe(claim),
            claim.claimed,
            claim.good,
            claim.bad,
            tuple(described[name] for name in claim.candidates),
            claim.fixes,
            notes=claim.notes,
            dry_run=dry_run,
            mentioned=claim.hints,
            passed_over=claim.passed_over,
            guessed=claim.guessed,
            logged=tuple(commit for commit, _ in claim.log),
        )
        if _gives_a_start(claim) and not dry_run:
            ending = _ClaimCheck(space, claim, has_a_report=report is not None).run(ending)
        return replace(
            ending, builds=space.builder.made, runs=space.runs, seconds=space.clock.seconds
        )


def _gather_claim(space: Workspace, commit: str | None, report: str | None) -> Claim:
    """Put the claim together. A flag outweighs the report, and the report outweighs the recipe."""
    recipe, history = space.recipe, space.history
    claim = Claim() if report is None else read_claim(report, history, naming_of(recipe))
    if commit is not None:
        claimed = history.resolve(commit, "--commit")
        claim = replace(claim, claimed=claimed, candidates=(claimed,))
    if report is None or recipe.overrides.good is not None:
        claim = replace(claim, good=resolve(recipe, history, "good"))
    if report is None or recipe.overrides.bad is not None:
        claim = replace(claim, bad=resolve(recipe, history, "bad"))
    flags = {"good": recipe.overrides.good, "bad": recipe.overrides.bad}
    return replace(claim, guessed=tuple(side for side in claim.guessed if flags[side] is None))


def naming_of(recipe: Recipe) -> Naming:
    driver = driver_of(recipe)
    names = [expand(name, recipe.variables) for name in driver.names]
    names = names or [recipe.name, Path(recipe.setting("repo")[0] or "").stem]
    return Naming(fields=tuple(driver.prints_version)).with_names(names)


def _gives_a_start(claim: Claim) -> bool:
    return any([claim.claimed, claim.hints, claim.log, claim.good, claim.bad])


def _describe(claim: Claim) -> str:
    if claim.claimed:
        return f"{short(claim.claimed)} is said to be the first bad commit"
    if claim.candidates:
        return "the report blames no single commit, so the probe has to choose"
    if _gives_a_start(claim):
        return (
            "the report blames no commit, so the probe has to say which revisions are good or bad"
        )
    return "the report names no revision of this history; name one with --commit or --bad"


class _ClaimCheck:
    """The builds and runs that test one claim. Each step returns the ending with more filled in."""

    def __init__(self, space: Workspace, claim: Claim, *, has_a_report: bool) -> None:
        self._space = space
        self._claim = claim
        self._has_a_report = has_a_report
        self._history = space.history
        self._runner = ProbeRunner(space, space.recipe)
        self._check_conditions: Conditions | None = None
        self._tip = tip_of(space.recipe, space.history)
        self._survey = Survey(space, self._runner, claim, self._tip)

    def run(self, ending: Reproduction) -> Reproduction:
        claimed = self._claim.claimed
        ending = self._judge(ending, claimed) if claimed else self._search_without_a_claim(ending)
        fixes = [fix for fix in ending.fixes if fix != ending.first_bad]
        ending = replace(ending, tried=self._survey.trials.symptoms, fixes=tuple(fixes))
        last = ending.search or ending.check
        if last is None:
            return ending
        keep_ending(self._space, last)
        if last.status is Status.NOT_REPRODUCED:
            is_called_bad = self._said().get(last.bad) == "bad"
            return replace(ending, wrong_steps=((last.bad, "bad"),)) if is_called_bad else ending
        if _is_about_other_projects(last) or not last.symptom or not last.edge("bad"):
            return ending
        if not ending.culprit and last.symptom.kind is Kind.BUILD_FAILED:
            return ending
        return self._retest_others(ending, last)

    def _search_without_a_claim(self, ending: Reproduction) -> Reproduction:
        """End as a bisection does, between two revisions that the probe has chosen."""
        search = self._survey.search()
        if search is None:
            return self._without_ends(ending)
        if other := self._survey.other_start(search):
            reason = (
                f"the report names {short(other)} and {short(search.bad)}. Both fail, and "
                f"{short(search.good)} between them passes, so they have different culprits; say "
                "with --bad which is meant"
            )
            return replace(ending, reason=reason)
        return replace(
            ending,
            status=search.status.value,
            reason=search.reason or "the report blames no single commit, so it was searched for",
            good=search.good,
            bad=search.bad,
            guessed=(),
            search=search,
        )

    def _without_ends(self, ending: Reproduction) -> Reproduction:
        """Say why no two revisions were fit to be a bisection's ends."""
        trials = self._survey.trials
        verdicts = {trials.verdict(commit) for commit in trials.symptoms}
        if self._space.clock.out_of_time:
            return replace(ending, reason=_OUT_OF_TIME)
        if "bad" in verdicts:
            reason = "the oldest revision fails already, and no later one was seen to pass"
            return replace(ending, status="no-good", reason=reason)
        if verdicts == {"good"}:
            return replace(ending, status="not-reproduced", reason="all that was tried passes")
        reason = "no revision that could be tested fails; name one that does with --bad"
        return replace(ending, reason=reason)

    def _retest_others(self, ending: Reproduction, result: Result) -> Reproduction:
        """Look for the fault at the tip, and where the report's verdicts seem wrong."""
        metric = self._space.recipe.probe.spec.metric
        conditions = self._survey.conditions or self._check_conditions
        assert conditions
        tester = Observer(self._space, conditions, among=result.bounds)
        observe = partial(tester.observe, clean=True)
        good_edge, bad_edge = result.edge("good"), result.edge("bad")
        assert bad_edge and result.symptom
        retest = Retest(
            result.symptom,
            partial(observe, bad_edge.commit.hash),
            self._space.options.confidence,
            good=partial(observe, good_edge.commit.hash) if good_edge else None,
            better=metric.better if metric else None,
            unrelated=tuple(other.symptom for other in result.other_failures),
            failed_before=(bad_edge.failures, bad_edge.runs),
        )
        wrong_steps = []
        for commit, said in self._doubtful_verdicts(ending):
            if obstacle(conditions.builds, commit):
                continue
            fails = retest.test(partial(observe, commit)).has_fault
            if fails is not None and fails != (said == "bad"):
                wrong_steps.append((commit, said))
        at_tip = retest.test(partial(observe, self._tip))
        tip = Outcome(at_tip.runs, self._history.describe([self._tip])[self._tip])
        return replace(ending, wrong_steps=tuple(wrong_steps), tip=tip, tip_fails=at_tip.has_fault)

    def _said(self) -> dict[str, str]:
        """Give the commits that the report calls good or bad. Those of its log come first."""
        said: dict[str, str] = {c: verdict for c, verdict in self._claim.log if verdict != "skip"}
        for hint in self._claim.hints:
            if hint.guess:
                said.setdefault(hint.commit, hint.guess)
        return said

    def _doubtful_verdicts(self, ending: Reproduction) -> list[tuple[str, str]]:
        """List the report's verdicts that do not fit the culprit, or that a first run belied."""
        trials = self._survey.trials
        doubtful = []
        for commit, said in self._said().items():
            if commit in trials.symptoms and trials.verdict(commit) != said:
                doubtful.append((commit, said))
            elif ending.culprit:
                has_the_change = self._history.contains(commit, ending.culprit)
                should_fail = has_the_change == (ending.first_bad is not None)
                if should_fail != (said == "bad"):
                    doubtful.append((commit, said))
        return doubtful[:_MOST_STEPS_RETESTED]

    def _judge(self, ending: Reproduction, claimed: str) -> Reproduction:
        """Compare the claimed commit with its parents, and follow up on what that shows."""
        parents = self._history.parents(claimed)
        if not parents:
            raise InputError(f"{short(claimed)} has no parent here, so there is nothing to compare")
        check = self._compare_with_parents(claimed, parents)
        ending = replace(ending, check=check)
        if _is_about_other_projects(check):
            return replace(
                ending,
                status="refuted" if check.culprit else "inconclusive",
                reason="another project of the stack moved together with the claimed commit",
                search=check,
            )
        symptom = check.symptom
        if symptom and symptom.kind is Kind.BUILD_FAILED and not self._claims_a_broken_build(check):
            return replace(ending, reason=f"the claim cannot be tested: {symptom}")
        failing_parents = [
            step.commit.hash
            for step in check.steps
            if step.verdict == "bad" and step.commit.hash in parents
        ]
        match check.status:
            case Status.FOUND:
                return self._only_it_fails(ending, claimed)
            case _ if failing_parents:
                return self._a_parent_fails(ending, failing_parents[0])
            case Status.NOT_REPRODUCED:
                return self._it_passes(ending, check)
            case Status.RANGE | Status.NO_GOOD | Status.INCONCLUSIVE:
                return replace(ending, reason=check.reason or "the runs do not settle it")
            case _:
                assert_never(check.status)

    def _compare_with_parents(self, claimed: str, parents: list[str]) -> Result:
        space = self._space
        builds = space.builds.for_range(parents[0], claimed)
        conditions = Conditions(self._runner, builds).compared_with(
            self._reference(claimed) or parents[0]
        )
        for commit in (*parents, claimed):
            builds.targets.require_buildable(commit)
        if pool := space.pool:
            for commit in (claimed, *parents, self._tip):
                pool.start(builds, commit, clean=True)
        for commit in (*parents, claimed):
            space.built(builds, commit, clean=True)
        span = Span(parents[0], claimed)
        self._check_conditions = conditions
        check = answer(conditions, Question(span, GoodEnd.UNPROVEN, parents=tuple(parents)))
        if check.symptom and looks_like_set_up(check.symptom) and check.status is Status.NO_GOOD:
            raise set_up_fault(Observation(check.symptom), space.recipe.probe)
        return check

    def _reference(self, claimed: str) -> str | None:
        """Choose the good commit whose outputs are the right ones, if the probe compares any."""
        good = self._claim.good
        if not self._space.recipe.probe.expect.good:
            return None
        if good and "good" in self._claim.guessed and self._survey.trials.verdict(good) != "good":
            good = None
        goods = filter(None, [good, self._survey.from_recipe("good")])
        return next((each for each in goods if not self._history.contains(each, claimed)), None)

    def _only_it_fails(self, ending: Reproduction, claimed: str) -> Reproduction:
        bad = self._claim.bad
        is_stated = "bad" not in self._claim.guessed
        if bad and is_stated and not self._history.contains(bad, claimed):
            ending = _with_note(ending, f"{short(bad)} is called bad, but lacks it.")
        return replace(ending, status="confirmed", reason="it fails, and its parents pass")

    def _a_parent_fails(self, ending: Reproduction, parent: str) -> Reproduction:
        """Refute the claim, and search for the true culprit among the older commits."""
        reason = f"its parent {short(parent)} fails in the same way"
        ending = replace(ending, status="refuted", reason=reason)
        if not self._has_a_report and not self._survey.older_than(parent):
            return _with_note(ending, "With --good, the true culprit would be searched for.")
        return replace(ending, search=self._survey.search_below(parent))

    def _it_passes(self, ending: Reproduction, check: Result) -> Reproduction:
        """Look for the fault elsewhere. The claim is refuted only if it shows there."""
        search = self._survey.search()
        if search is None:
            trials = self._survey.trials
            for commit in trials.symptoms:
                if trials.verdict(commit) == "bad":
                    reason = f"it passes, and {short(commit)} fails"
                    return replace(ending, status="refuted", reason=reason)
            if self._space.clock.out_of_time and self._claim.bad != self._claim.claimed:
                return replace(ending, reason=f"it passes, but {_OUT_OF_TIME}")
            for commit in trials.symptoms:
                if trials.verdict(commit) == "skip":
                    return replace(
                        ending, reason=f"it passes, and {short(commit)} gives no verdict"
                    )
            reason = (check.reason or "").replace("the bad end", "it", 1)
            return replace(ending, status="not-reproduced", reason=reason)
        ending = replace(ending, search=search)
        match search.status:
            case Status.NOT_REPRODUCED:
                reason = f"it passes, and so does {short(search.bad)}"
                return replace(ending, status="not-reproduced", reason=reason)
            case Status.FOUND | Status.RANGE | Status.NO_GOOD | Status.INCONCLUSIVE:
                return _after_the_search(ending, search)
            case _:
                assert_never(search.status)

    def _claims_a_broken_build(self, check: Result) -> bool:
        """Return whether the failed build is the claimed fault. It is if the bad end has it too."""
        bad = self._claim.bad
        if not bad or bad == check.bad or not self._check_conditions:
            return False
        failure = self._space.built(self._check_conditions.builds, bad, clean=True).failure
        if not (failure and check.culprit and check.symptom):
            return False
        return FailurePattern(check.symptom.signature).matches(failure.signature)


def _after_the_search(ending: Reproduction, search: Result) -> Reproduction:
    """Judge a claimed commit that passed, given a search in which the bad end did not."""
    saw_a_failure = search.edge("bad") or search.candidates
    if not saw_a_failure or search.symptom is None or search.symptom.kind is Kind.BUILD_FAILED:
        return replace(ending, reason=f"it passes, and {short(search.bad)} gives no verdict")
    if ending.first_bad == ending.claimed:  # a rare fault, which the first runs missed
        return replace(ending, status="confirmed", reason="it fails, though rarely")
    return replace(ending, status="refuted", reason=f"it passes, and {short(search.bad)} fails")


def _is_about_other_projects(result: Result) -> bool:
    return result.project is not None or START in (result.good, result.bad)


def _with_note(ending: Reproduction, note: str) -> Reproduction:
    return replace(ending, notes=(*ending.notes, note))
