"""Give a capture the builds of two commits as its sides."""

from dataclasses import replace

from bisector.building.builds import Builds
from bisector.capturing.recorder import Side, Sides
from bisector.layout import InWork
from bisector.probing.attempt import Attempt
from bisector.repairs.repairer import Repairer
from bisector.span import Span
from bisector.testing.probe_runner import ProbeRunner
from bisector.text import fingerprint, short
from bisector.workspace.workspace import Workspace


class BuiltSides:
    """The builds of one range, as the sides on which an application is recorded."""

    def __init__(self, space: Workspace, span: Span) -> None:
        self.space = space
        self.span = span
        self.runner = ProbeRunner(space, space.recipe)
        self.builds = space.builds.for_range(span.older, span.newer)
        self.scratch = space.work / InWork.CACHE / "recordings"

    def sides(self, builds: Builds, good: str, bad: str) -> Sides:
        """Take each commit's clean build, if it has one."""

        def side(commit: str) -> Side:
            def attempt() -> Attempt:
                build = self.runner.placed(builds, commit, clean=False)
                attempt = self.runner.attempt(builds, commit, build)
                return replace(attempt, limits=replace(attempt.limits, backtrace=False))

            return Side(short(commit), attempt)

        return Sides(side(good), side(bad), self.runner.prober)

    def key(self) -> str | None:
        """Identify the application on both ends. Gives None if an end does not build."""
        keys = []
        for end in (self.span.good, self.span.bad):
            self.builds.targets.require_buildable(end)
            if self.space.built(self.builds, end, clean=True).failure:
                Repairer(self.space, self.builds).repair(end)
            build = self.runner.placed(self.builds, end, clean=True)
            if build.failure:
                return None
            keys.append(self.runner.key(self.builds, end, build))
        return fingerprint(keys)
