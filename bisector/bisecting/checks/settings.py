"""Nothing but the commit differs between the two sides.

Where the toolchain, an era's flags or patches, or the fetched submodules change at the culprit
too, both sides are built with one. If the symptom follows the setting, the ending names that.
"""

from bisector.bisecting.controls import outage_now
from bisector.bisecting.proposal import Finding, Passed, Proposal
from bisector.bisecting.tester import Alike, Difference, Tester
from bisector.model import Status
from bisector.search import Conclusion
from bisector.span import Span
from bisector.text import short


def settings_are_the_same(proposal: Proposal) -> Finding:
    edges = proposal.edges()
    if not edges or proposal.tester.set_up.steps:
        return None
    sentences = []
    for edge in edges:
        tester = proposal.tester
        dealt_with: set[str] = set()
        while difference := _next_difference(tester, edge, dealt_with):
            dealt_with.add(difference.name)
            outcome = _with_one_setting(proposal, difference, edge)
            if outcome is None:
                outcome = _again_after_a_control(proposal, difference, edge)
            if isinstance(outcome, Conclusion):
                return outcome
            text = f"{difference.name.capitalize()} changes here too, {difference.change}."
            if outcome:
                tester = outcome.tester
                text += " It is not the cause: the two sides still differ when both are built with"
                sentences.append(f"{text} {outcome.setting}.")
            else:
                text += " Neither side can be tested with the other's, so the check that it is not"
                sentences.append(f"{text} the cause could not be made.")
    if sentences:
        return Passed(" ".join(dict.fromkeys(sentences)), is_news=True)
    if not proposal.tester.set_up.is_built_here:
        return None  # A release comes with the toolchain that its packager chose.
    return Passed("Both sides have the same toolchain, flags, patches and submodules.")


def _next_difference(tester: Tester, edge: Span, dealt_with: set[str]) -> Difference | None:
    differences = tester.set_up.differences(edge.older, edge.newer)
    return next((each for each in differences if each.name not in dealt_with), None)


def _again_after_a_control(
    proposal: Proposal, difference: Difference, edge: Span
) -> Alike | Conclusion | None:
    """The builds with the other's setting may have failed through an outage."""
    for way in difference.ways:
        failed = [build.commit for build in way.tester.evidence() if not build.built]
        way.tester.forget_builds({edge.older, edge.newer}.intersection(failed))
    if not difference.ways or not proposal.builds[edge.good].built:
        return None
    return outage_now(proposal, edge.good) or _with_one_setting(proposal, difference, edge)


def _with_one_setting(
    proposal: Proposal, difference: Difference, edge: Span
) -> Alike | Conclusion | None:
    """Give a way in which the sides still differ, or an ending, or None if neither can be had."""
    name, change = difference.name, difference.change
    if difference.ways:
        proposal.note(f"{name} changes here too, {change}; trying both commits with one")
    alike = None
    for way in difference.ways:
        trial = proposal.compare(way.tester, edge)
        if proposal.is_confirmed_by(trial, way.tester, edge):
            return way
        both_fail = trial.status is Status.NO_GOOD and proposal.has_the_symptom(trial)
        if both_fail or trial.status is Status.NOT_REPRODUCED:
            alike = f"{'both fail' if both_fail else 'they behave alike'} with {way.setting}"
            # If the newer commit has merely lost its change, it may take both to bring that out.
            if way.is_the_newers or both_fail != edge.find_fix:
                break
    where = f"It changes between {short(edge.older)} and {short(edge.newer)}, {change}"
    if alike:
        reason = f"the symptom follows {name} and not a commit. {where}, and {alike}"
        return proposal.withdrawn(reason, clears_the_candidates=True)
    if difference.belongs_to_the_commit:
        return None
    return proposal.withdrawn(
        f"the commit and {name} cannot be told apart. {where}, and both cannot be tested with one"
    )
