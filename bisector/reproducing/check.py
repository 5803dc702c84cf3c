"""Build the claimed commit and its parents, and go on to the true culprit if the claim is wrong."""

from contextlib import suppress
from dataclasses import replace

from bisector.errors import InputError
from bisector.history import Clone
from bisector.model import Kind, Observation, Progress, Status, median_metric
from bisector.recipe import Recipe
from bisector.reproducing.claim import Claim, read_claim
from bisector.reproducing.verdict import Reproduction
from bisector.result import Outcome, Result
from bisector.search import Graph
from bisector.search.tally import runs_to_rule_out
from bisector.session import Options
from bisector.session.bench import Bench, looks_like_set_up
from bisector.session.bisection import past_the_followers
from bisector.session.ending import keep_ending
from bisector.session.loop import Loop
from bisector.session.span import resolve, tip_of
from bisector.session.workspace import Workspace, open_workspace
from bisector.text import short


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
    with open_workspace(recipe, options, progress) as space:
        claim = _claim(space, commit, report)
        described = space.history.describe(claim.candidates)
        ending = Reproduction(
            "inconclusive",
            _reading(claim),
            claim.claimed,
            claim.good,
            claim.bad,
            tuple(described[name] for name in claim.candidates),
            claim.fixes,
            notes=claim.notes,
            dry_run=dry_run,
        )
        if not dry_run and (claim.claimed or (claim.log and claim.good and claim.bad)):
            ending = _Check(space, claim).run(ending)
        return replace(
            ending, builds=space.builder.made, runs=space.runs, seconds=space.clock.seconds
        )


def _claim(space: Workspace, commit: str | None, report: str | None) -> Claim:
    """A flag outweighs the report, and the report the recipe."""
    recipe, history, claim = space.recipe, space.history, Claim()
    if report is not None:
        if not isinstance(history, Clone):
            raise InputError("--report reads commits, and this recipe has releases; use --commit")
        claim = read_claim(report, history)
    if commit is not None:
        claimed = history.resolve(commit, "--commit")
        claim = replace(claim, claimed=claimed, candidates=(claimed,))
    for end in ("good", "bad"):
        if getattr(recipe.overrides, end) is not None or (
            report is None and not getattr(claim, end)
        ):
            claim = replace(claim, **{end: resolve(recipe, history, end)})  # type: ignore[arg-type]
    return claim


def _reading(claim: Claim) -> str:
    if claim.claimed:
        return f"{short(claim.claimed)} is said to be the first bad commit"
    if claim.candidates:
        return "the report may mean any of several commits; choose one with --commit"
    return "the report blames no commit of this repository; name one with --commit"


class _Check:
    def __init__(self, space: Workspace, claim: Claim) -> None:
        self._space, self._claim, self._history = space, claim, space.history
        self._bench = Bench(space, space.recipe)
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
        if ending.culprit and not last.project:
            wrong = [
                (commit, said)
                for commit, said in claim.log
                if said != "skip"
                and self._history.contains(commit, ending.culprit) != (said == "bad")
            ]
            ending = replace(
                ending, wrong_steps=tuple(s for s in wrong[:3] if self._is_wrong(*s, last))
            )
        faulty = last.symptom and (ending.culprit or last.symptom.kind is not Kind.BUILD_FAILED)
        if faulty and not last.project and last.edge("bad"):
            tip, fails = self._shows(self._tip, last)
            ending = replace(ending, tip=tip, tip_fails=fails)
        return ending

    def _judge(self, ending: Reproduction, claimed: str) -> Reproduction:
        bench, parents = self._bench, self._history.parents(claimed)
        if not parents:
            raise InputError(f"{short(claimed)} has no parent here, so there is nothing to compare")
        bench.compare_with(self._good or parents[0])
        if farm := self._space.farm:
            for commit in (claimed, *parents, self._tip):
                farm.start(commit, clean=True)
        for commit in (*parents, claimed):
            self._space.built(commit, clean=True)
        graph = Graph(parents[0], [[claimed, *parents]])
        check = Loop(bench).over(graph)
        ending = replace(ending, check=check)
        symptom, bad = check.symptom, self._claim.bad
        if symptom and looks_like_set_up(symptom) and check.status is Status.NO_GOOD:
            raise bench.set_up_fault(Observation(symptom))
        if symptom and symptom.kind is Kind.BUILD_FAILED and not self._unbuildable(bad, check):
            return replace(ending, reason=f"the claim cannot be tested: {symptom}")
        if check.status is Status.FOUND:
            if (guilty := past_the_followers(self._bench, check)).project or not guilty.culprit:
                reason = "another project of the stack moved together with the claimed commit"
                return replace(
                    ending,
                    status="refuted" if guilty.culprit else "inconclusive",
                    reason=reason,
                    search=guilty,
                )
            if bad and bad != claimed and not self._history.contains(bad, claimed):
                ending = replace(
                    ending, notes=(*ending.notes, f"{short(bad)} is called bad, but lacks it.")
                )
            return replace(ending, status="confirmed", reason="it fails, and its parents pass")
        failing = [
            s.commit.hash for s in check.steps if s.verdict == "bad" and s.commit.hash in parents
        ]
        if failing:
            ending = replace(
                ending,
                status="refuted",
                reason=f"its parent {short(failing[0])} fails in the same way",
            )
            older = [good for good in self._goods if not self._history.contains(good, failing[0])]
            if not older:
                hint = "With --good, the true culprit would be searched for."
                return replace(ending, notes=(*ending.notes, hint))
            return replace(ending, search=self._bisect(older[0], failing[0]))
        if check.status is Status.NOT_REPRODUCED:
            return self._passes(ending, claimed, bad or self._tip)
        return replace(ending, reason=check.reason or "the runs do not settle it")

    def _passes(self, ending: Reproduction, claimed: str, bad: str) -> Reproduction:
        """The claimed commit is good. Whether that refutes the claim is for the bad end to say."""
        assert ending.check
        reason = (ending.check.reason or "").replace("the bad end", "it", 1)
        nothing = replace(ending, status="not-reproduced", reason=reason)
        good = claimed if not self._history.contains(claimed, bad) else self._good
        if bad == claimed or good is None or self._history.contains(good, bad):
            return nothing
        search = self._bisect(good, bad)
        if search.status is Status.NOT_REPRODUCED:
            return replace(nothing, reason=f"it passes, and so does {short(bad)}", search=search)
        edge, symptom = search.edge("bad"), search.symptom
        if symptom is None or not (edge or search.candidates) or symptom.kind is Kind.BUILD_FAILED:
            return replace(
                ending, reason=f"it passes, and {short(bad)} gives no verdict", search=search
            )
        if search.culprit == claimed:  # a rare fault, which the first runs missed
            return replace(
                ending, status="confirmed", reason="it fails, though rarely", search=search
            )
        return replace(
            ending, status="refuted", reason=f"it passes, and {short(bad)} fails", search=search
        )

    def _bisect(self, good: str, bad: str) -> Result:
        self._bench.trust(good)
        return past_the_followers(self._bench, Loop(self._bench).between(good, bad))

    def _unbuildable(self, bad: str | None, check: Result) -> bool:
        """A failed build is the fault that was claimed only if the bad end has it too."""
        failure = self._space.built(bad, clean=True).failure if bad and bad != check.bad else None
        return bool(
            check.culprit
            and failure
            and check.symptom
            and failure.signature == check.symptom.signature
        )

    def _is_wrong(self, commit: str, said: str, result: Result) -> bool:
        return self._shows(commit, result)[1] is not (said == "bad")

    def _shows(self, commit: str, result: Result) -> tuple[Outcome, bool | None]:
        """Enough runs to tell whether it has the result's symptom. None if something hides that."""
        bad, good, symptom = result.edge("bad"), result.edge("good"), result.symptom
        assert bad and symptom
        described = self._history.describe([commit])[commit]
        if result.change and good:
            return self._as_slow(commit, good.commit.hash, bad.commit.hash)
        runs = []
        for _ in range(runs_to_rule_out(bad.failures, bad.runs, self._space.options.confidence)):
            runs.append(self._bench.observe(commit, clean=True))
            if (
                runs[-1].symptom.signature == symptom.signature
                or runs[-1].symptom.kind is Kind.BUILD_FAILED
            ):
                break
        shows = any(run.symptom.signature == symptom.signature for run in runs)
        passes = any(run.symptom.passed for run in runs)
        return Outcome(tuple(runs), described), shows if shows or passes else None

    def _as_slow(self, commit: str, good: str, bad: str) -> tuple[Outcome, bool | None]:
        """Which side of the step it is nearer to, in runs that take turns."""
        rounds = [
            [self._bench.observe(c, clean=True) for c in (good, commit, bad)] for _ in range(7)
        ]
        fast, own, slow = (median_metric(runs) for runs in zip(*rounds, strict=True))
        outcome = Outcome(
            tuple(runs[1] for runs in rounds), self._history.describe([commit])[commit]
        )
        if fast is None or own is None or slow is None:
            return outcome, None
        return outcome, abs(own - slow) < abs(own - fast)
