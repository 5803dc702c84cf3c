"""From a workspace and a question to a result. Bisections, hunts and `reproduce` all come here."""

from dataclasses import replace
from pathlib import Path

from bisector.history import Clone, GitBisect
from bisector.model import Observation, Status, Verdict
from bisector.result import Result
from bisector.search import Conclusion
from bisector.session.git_cross_check import GitCrossCheck
from bisector.session.living_change import later_suspects, undone_at
from bisector.session.search_run import SearchRun
from bisector.session.summary import summarise
from bisector.session.toolchain_check import check_toolchain, has_one_toolchain
from bisector.span import Span
from bisector.testing.conditions import Conditions, GoodEnd, Question
from bisector.testing.revisions import older_and_older
from bisector.testing.set_up_faults import looks_like_set_up, set_up_fault
from bisector.text import short
from bisector.workspace.workspace import Workspace


def answer(space: Workspace, question: Question) -> Result:
    """Search between the question's ends, and check what is found."""
    run = SearchRun(space, question)
    conclusion = _checked_conclusion(run)
    builds, span = run.builds, question.span
    only_bad_was_repaired = builds.repairs_of(span.bad) and not builds.repairs_of(span.good)
    if conclusion.status is Status.NOT_REPRODUCED and only_bad_was_repaired:
        space.note("once repaired, the bad end passes; so its broken build is the symptom")
        conditions = replace(question.conditions, builds=builds.unrepaired())
        return answer(space, replace(question, conditions=conditions))
    return _living_result(run, conclusion)


def answer_without_a_good_end(space: Workspace, conditions: Conditions, bad: str) -> Result:
    """Try ever older commits as the good end, until one proves to be good."""
    guesses = list(older_and_older(conditions.builds.history, bad))
    for older in guesses:
        space.note(f"trying {short(older)} as the good end")
        builds = conditions.builds.for_range(older, bad)
        good_end = GoodEnd.UNPROVEN if older == guesses[-1] else GoodEnd.GUESSED
        question = Question(replace(conditions, builds=builds), Span(older, bad), good_end)
        run = SearchRun(space, question)
        conclusion = _checked_conclusion(run)
        if not conclusion.look_further:
            break
    symptom = conclusion.symptom
    if conclusion.status is Status.NO_GOOD and symptom and looks_like_set_up(symptom):
        raise set_up_fault(Observation(symptom), conditions.recipe.probe)
    return _living_result(run, conclusion)


def _living_result(run: SearchRun, conclusion: Conclusion) -> Result:
    """Give the result. If the culprit's change was undone, search on from where it was."""
    later = undone_at(run, conclusion)
    if later is None:
        return summarise(run, conclusion)
    question = run.question
    note = (
        f"{short(conclusion.candidates[0])} made the same change earlier, and {short(later)} "
        "undid it. This result is about the change that is still in force."
    )
    run.space.note(note)
    result = answer(run.space, replace(question, span=replace(question.span, older=later)))
    span = question.span
    return replace(result, good=span.good, bad=span.bad, notes=(note, *result.notes))


def answer_so_far(space: Workspace, question: Question, reason: str) -> Result:
    """Answer from the stored runs. A culprit that needs a further check is not named."""
    run = SearchRun(space, question)

    def needs_no_check(conclusion: Conclusion) -> bool:
        if not conclusion.status.names_commits:
            return True
        return has_one_toolchain(run, conclusion) and not later_suspects(run, conclusion)

    return summarise(run, run.so_far(reason, needs_no_check))


def _checked_conclusion(run: SearchRun) -> Conclusion:
    space, span, history = run.space, run.question.span, run.builds.history
    for end in (span.older, span.newer):
        run.builds.targets.require_buildable(end)
    run.leave_out_foreign_histories()
    log = space.work / "bisect.log"
    git = None
    if isinstance(history, Clone):
        git = GitCrossCheck(GitBisect(history, log, find_fix=span.find_fix), run.graph)

    def keep_log(so_far: Conclusion) -> None:
        ends: dict[str, Verdict] = {span.good: "good", span.bad: "bad"}
        if git:
            git.log_so_far({**so_far.verdicts, **ends})

    run.announce()
    keep_log(Conclusion(Status.INCONCLUSIVE))
    picker = git.pick if git and space.options.strategy == "git" else None
    conclusion = run.conclude(picker, keep_log)
    while _dropped_imported_builds(run, conclusion):
        conclusion = run.conclude(picker, keep_log)
    conclusion = check_toolchain(run, conclusion)
    log.unlink(missing_ok=True)
    if conclusion.status is Status.INCONCLUSIVE and space.clock.out_of_time:
        keep_log(conclusion)
    if not git or not conclusion.status.names_commits:
        return conclusion
    merge = conclusion.candidates[0]
    foreign = [parent for parent in history.parents(merge) if parent not in run.graph.index]
    if not foreign:
        conclusion = git.check(conclusion)
        _note_repairs_in(log, run, conclusion)
        return conclusion
    note = (
        f"{short(merge)} merges an unrelated history, whose own commits cannot be tested. The "
        f"cause may be any of them, up to {short(foreign[0])}."
    )
    return replace(conclusion, notes=(*conclusion.notes, note))


def _dropped_imported_builds(run: SearchRun, conclusion: Conclusion) -> bool:
    """Drop the imported builds that the conclusion rests on, so that they are made here."""
    if conclusion.status is Status.INCONCLUSIVE or conclusion.look_further:
        return False
    stored = run.builds.stored({*conclusion.bounds, *conclusion.candidates})
    imported = [(commit, build) for commit, build in stored if build.imported]
    for commit, build in imported:
        run.space.note(
            f"the answer would rest on an imported build of {short(commit)}; building it"
        )
        run.space.builder.forget(build)
    return bool(imported)


def _note_repairs_in(log: Path, run: SearchRun, conclusion: Conclusion) -> None:
    """Say in git's log which of its verdicts are of repaired builds."""
    with log.open("a", encoding="utf-8") as file:
        for commit in conclusion.verdicts:
            for repair in run.builds.repairs_of(commit):
                print(f"# {commit} was built with {repair.name}", file=file)
