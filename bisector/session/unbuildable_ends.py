"""Say what is known about an end that does not build and could not be repaired."""

from collections.abc import Iterator, Mapping

from bisector.model import BuildRuns
from bisector.testing.real_tester import RealTester
from bisector.text import short


def unbuildable_ends(tester: RealTester, tested: Mapping[str, BuildRuns]) -> Iterator[str]:
    """Give each such end's first error, its toolchain, and the nearest commit that builds."""
    span, place = tester.question.span, tester.graph.index
    building = [commit for commit, build in tested.items() if build.built]
    for name, end in (("good", span.good), ("bad", span.bad)):
        if end not in tested or tested[end].built or tested[end].mark:
            continue
        plans = [part.plan for part in tester.builds.targets.parts(end).values()]
        versions = ", ".join(version for plan in plans for version in plan.versions())
        nearest = "No tested commit builds"
        if building:
            commit = min(building, key=lambda commit: abs(place[commit] - place[end]))
            nearest = f"The nearest tested commit that builds is {short(commit)}"
        repair = ", and no repair was found" if tester.builds.may_repair else ""
        toolchain = versions or "this machine's own tools"
        yield (
            f"The {name} end {short(end)} does not build with {toolchain}{repair}: "
            f"{tested[end].observations[0].symptom.detail}. {nearest}."
        )
