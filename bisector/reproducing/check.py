"""Build the claimed commit and its parents, and go on to the true culprit if the claim is wrong."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import assert_never

from bisector.errors import InputError
from bisector.history import Clone
from bisector.model import Kind, Observation, Progress, Status
from bisector.recipe import Recipe
from bisector.reproducing.claim import Claim, read_claim
from bisector.reproducing.retest import Retest
from bisector.reproducing.verdict import Reproduction
from bisector.result import Outcome, Result
from bisector.search.matching import FailurePattern
from bisector.session import Options
from bisector.session.answering import answer
from bisector.session.ending import keep_ending
from bisector.session.guilty_project import past_the_followers
from bisector.session.probe_runner import ProbeRunner
from bisector.session.question import Conditions, GoodEnd, Question, question_for
from bisector.session.revisions import resolve, tip_of
from bisector.session.set_up_faults import looks_like_set_up, require_gpu, set_up_fault
from bisector.session.tester import Tester
from bisector.session.workspace import Workspace, open_workspace
from bisector.span import Span
from bisector.text import short

_MOST_STEPS_RETESTED = 3
"""Each doubtful step of a pasted log costs a build, and the first wrong one explains the rest."""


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
        )
        testable = claim.claimed or (claim.log and claim.good and claim.bad)
        if testable and not dry_run:
            ending = _ClaimCheck(space, claim).run(ending)
        return replace(
            ending, builds=space.builder.made, runs=space.runs, seconds=space.clock.seconds
        )


def _gather_claim(space: Workspace, commit: str | None, report: str | None) -> Claim:
    """Put the claim together. A flag outweighs the report, and the report outweighs the recipe."""
    recipe, history = space.recipe, space.history
    claim = Claim()
    if report is not None:
        if not isinstance(history, Clone):
            raise InputError("--report reads commits, and this recipe has releases; use --commit")
        claim = read_claim(report, history)
    if commit is not None:
        claimed = history.resolve(commit, "--commit")
        claim = replace(claim, claimed=claimed, candidates=(claimed,))
    if report is None or recipe.overrides.good is not None:
        claim = replace(claim, good=resolve(recipe, history, "good"))
    if report is None or recipe.overrides.bad is not None:
        claim = replace(claim, bad=resolve(recipe, history, "bad"))
    return claim


def _describe(claim: Claim) -> str:
    if claim.claimed:
        return f"{short(claim.claimed)} is said to be the first bad commit"
    if claim.candidates:
        return "the report may mean any of several commits; choose one with --commit"
    return "the report blames no commit of this repository; name one with --commit"


class _ClaimCheck:
    """The builds and runs that test one claim. Each step returns the ending with more filled in."""

    def __init__(self, space: Workspace, claim: Claim) -> None:
        self._space = space
        self._claim = claim
        self._history = space.history
        self._runner = ProbeRunner(space, space.recipe)
        self._asked: list[Question] = []
        self._tip = tip_of(space.recipe, space.history)
        goods = [claim.good, *claim.goods]
        with suppress(InputError):  # a shipped recipe's default may not be in this clone
            goods.append(resolve(space.recipe, space.history, "good"))
        self._goods = [
            good
            for good in goods
            if good and not (claim.claimed and self._history.contains(good, claim.claimed))
        ]
        self._good = self._goods[0] if self._goods else None

    def run(self, ending: Reproduction) -> Reproduction:
        claim = self._claim
        if claim.claimed:
            ending = self._judge(ending, claim.claimed)
        elif claim.good and claim.bad:
            ending = replace(ending, search=self._bisect(claim.good, claim.bad))
        last = ending.search or ending.check
        assert last
        keep_ending(self._space, last)
        if last.project or not last.symptom or not last.edge("bad"):
            return ending
        if not ending.culprit and last.symptom.kind is Kind.BUILD_FAILED:
            return ending
        return self._retest_others(ending, last)

    def _retest_others(self, ending: Reproduction, result: Result) -> Reproduction:
        """Look for the fault at the tip, and at the steps of a pasted log that seem wrong."""
        metric = self._space.recipe.probe.spec.metric
        question = self._asked[-1]
        good = question.span.good if question.good_end is GoodEnd.TRUSTED else None
        tester = Tester(self._space, question.conditions, good=good, among=result.bounds)
        retest = Retest(
            result,
            partial(tester.observe, clean=True),
            confidence=self._space.options.confidence,
            better=metric.better if metric else None,
        )
        wrong_steps = []
        for commit, said_bad in self._doubtful_steps(ending.culprit):
            fails, _ = retest.has_fault(commit)
            if fails != said_bad:
                wrong_steps.append((commit, "bad" if said_bad else "good"))
        tip_fails, runs = retest.has_fault(self._tip)
        tip = Outcome(runs, self._history.describe([self._tip])[self._tip])
        return replace(ending, wrong_steps=tuple(wrong_steps), tip=tip, tip_fails=tip_fails)

    def _doubtful_steps(self, culprit: str | None) -> list[tuple[str, bool]]:
        """List the logged commits that do not fit the culprit, and whether each was called bad."""
        if culprit is None:
            return []
        steps = [(commit, said == "bad") for commit, said in self._claim.log if said != "skip"]
        doubtful = [
            (commit, said_bad)
            for commit, said_bad in steps
            if self._history.contains(commit, culprit) != said_bad
        ]
        return doubtful[:_MOST_STEPS_RETESTED]

    def _judge(self, ending: Reproduction, claimed: str) -> Reproduction:
        """Compare the claimed commit with its parents, and follow up on what that shows."""
        parents = self._history.parents(claimed)
        if not parents:
            raise InputError(f"{short(claimed)} has no parent here, so there is nothing to compare")
        check = self._compare_with_parents(claimed, parents)
        ending = replace(ending, check=check)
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
                return self._only_it_fails(ending, check, claimed)
            case _ if failing_parents:
                return self._a_parent_fails(ending, failing_parents[0])
            case Status.NOT_REPRODUCED:
                return self._it_passes(ending, check, claimed)
            case Status.RANGE | Status.NO_GOOD | Status.INCONCLUSIVE:
                return replace(ending, reason=check.reason or "the runs do not settle it")
            case _:
                assert_never(check.status)

    def _compare_with_parents(self, claimed: str, parents: list[str]) -> Result:
        space = self._space
        builds = space.builds.for_range(parents[0], claimed)
        conditions = Conditions(self._runner, builds).compared_with(self._good or parents[0])
        for commit in (*parents, claimed):
            builds.targets.require_buildable(commit)
        if pool := space.pool:
            for commit in (claimed, *parents, self._tip):
                pool.start(builds, commit, clean=True)
        for commit in (*parents, claimed):
            space.built(builds, commit, clean=True)
        span = Span(parents[0], claimed)
        question = Question(conditions, span, GoodEnd.UNPROVEN, parents=tuple(parents))
        self._asked.append(question)
        check = answer(space, question)
        if check.symptom and looks_like_set_up(check.symptom) and check.status is Status.NO_GOOD:
            raise set_up_fault(Observation(check.symptom), space.recipe.probe)
        return check

    def _only_it_fails(self, ending: Reproduction, check: Result, claimed: str) -> Reproduction:
        """Confirm the claim, unless another project of the stack is to blame."""
        search = past_the_followers(self._space, self._asked[-1], check)
        if search.project or not search.culprit:
            return replace(
                ending,
                status="refuted" if search.culprit else "inconclusive",
                reason="another project of the stack moved together with the claimed commit",
                search=search,
            )
        bad = self._claim.bad
        if bad and bad != claimed and not self._history.contains(bad, claimed):
            ending = _with_note(ending, f"{short(bad)} is called bad, but lacks it.")
        return replace(ending, status="confirmed", reason="it fails, and its parents pass")

    def _a_parent_fails(self, ending: Reproduction, parent: str) -> Reproduction:
        """Refute the claim, and search for the true culprit among the older commits."""
        reason = f"its parent {short(parent)} fails in the same way"
        ending = replace(ending, status="refuted", reason=reason)
        older = [good for good in self._goods if not self._history.contains(good, parent)]
        if not older:
            return _with_note(ending, "With --good, the true culprit would be searched for.")
        return replace(ending, search=self._bisect(older[0], parent))

    def _it_passes(self, ending: Reproduction, check: Result, claimed: str) -> Reproduction:
        """Search up to the bad end. The claim is refuted only if the fault shows there."""
        bad = self._claim.bad or self._tip
        good = self._good if self._history.contains(claimed, bad) else claimed
        if bad == claimed or good is None or self._history.contains(good, bad):
            reason = (check.reason or "").replace("the bad end", "it", 1)
            return replace(ending, status="not-reproduced", reason=reason)
        search = self._bisect(good, bad)
        ending = replace(ending, search=search)
        match search.status:
            case Status.NOT_REPRODUCED:
                reason = f"it passes, and so does {short(bad)}"
                return replace(ending, status="not-reproduced", reason=reason)
            case Status.FOUND | Status.RANGE | Status.NO_GOOD | Status.INCONCLUSIVE:
                return _after_the_search(ending, search, bad)
            case _:
                assert_never(search.status)

    def _bisect(self, good: str, bad: str) -> Result:
        question = question_for(Conditions(self._runner, self._space.builds), Span(good, bad))
        self._asked.append(question)
        return past_the_followers(self._space, question, answer(self._space, question))

    def _claims_a_broken_build(self, check: Result) -> bool:
        """Return whether the failed build is the claimed fault. It is if the bad end has it too."""
        bad = self._claim.bad
        if not bad or bad == check.bad:
            return False
        failure = self._space.built(self._asked[-1].conditions.builds, bad, clean=True).failure
        if not (failure and check.culprit and check.symptom):
            return False
        return FailurePattern(check.symptom.signature).matches(failure.signature)


def _after_the_search(ending: Reproduction, search: Result, bad: str) -> Reproduction:
    """Judge a claimed commit that passed, given a search in which the bad end did not."""
    saw_a_failure = search.edge("bad") or search.candidates
    if not saw_a_failure or search.symptom is None or search.symptom.kind is Kind.BUILD_FAILED:
        return replace(ending, reason=f"it passes, and {short(bad)} gives no verdict")
    if search.culprit == ending.claimed:  # a rare fault, which the first runs missed
        return replace(ending, status="confirmed", reason="it fails, though rarely")
    return replace(ending, status="refuted", reason=f"it passes, and {short(bad)} fails")


def _with_note(ending: Reproduction, note: str) -> Reproduction:
    return replace(ending, notes=(*ending.notes, note))
