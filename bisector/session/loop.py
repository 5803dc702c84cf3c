"""The one loop: ask the search, make the test, and go round again."""

from collections import Counter
from dataclasses import replace
from math import log2
from textwrap import shorten

from bisector.building.reads import commit_weights
from bisector.history import Clone, GitBisect
from bisector.model import Event, Observation, Status
from bisector.result import Result
from bisector.search import Conclusion, Costs, Graph, Search, Settings, Test
from bisector.session.bench import Bench, looks_like_set_up
from bisector.session.picker import GitVoice
from bisector.session.side_by_side import SideBySide
from bisector.session.span import graph_between, older_and_older
from bisector.session.summary import summarise
from bisector.text import counted, duration, short

_MOST_WEIGHED = 20_000
"""Listing the files of more commits than this takes longer than the build that it could save."""


class Loop:
    """Searches with one bench."""

    def __init__(self, bench: Bench, *, find_fix: bool = False, metric: bool = True) -> None:
        """Without `metric`, only failures count, whatever the probe measures."""
        self._bench, self._space, self._find_fix = bench, bench.space, find_fix
        spec, options = bench.recipe.probe.spec, bench.space.options
        self._settings = Settings(
            find_fix=find_fix,
            confidence=options.confidence,
            repeat=options.repeat,
            better=spec.metric.better if spec.metric and metric else None,
            declared=spec.bad_if is not None or bench.lens is not None,
        )
        self.finished = True
        """False if the budget ran out."""

    def between(self, old: str, new: str) -> Result:
        return self.over(graph_between(self._space.history, old, new, find_fix=self._find_fix))

    def over(self, graph: Graph) -> Result:
        return summarise(self._bench, graph, self._run(graph), find_fix=self._find_fix)

    def so_far(self, graph: Graph, reason: str) -> Result:
        """What the stored runs say, with no new one."""
        space, search = self._space, Search(graph, self._settings)
        evidence = self._bench.evidence_for(graph)
        conclusion = search.next(evidence, costs := self._bench.costs(evidence))
        # The device may still have to be checked, or a stack's projects told apart.
        unsure = space.journal.doubts(space.options.host or "") or space.recipe.spec.stack
        if not isinstance(conclusion, Conclusion) or (conclusion.candidates and unsure):
            conclusion = search.stop(evidence, costs, reason)
        return summarise(self._bench, graph, conclusion, find_fix=self._find_fix)

    def without_a_good_end(self, new: str) -> Result:
        """Try ever older commits as the good end, until one proves to be good."""
        guesses = list(older_and_older(self._space.history, new))
        for old in guesses:
            self._space.note(f"trying {short(old)} as the good end")
            graph = graph_between(self._space.history, old, new, find_fix=False)
            conclusion = self._run(graph, guess=old != guesses[-1])
            if not conclusion.look_further:
                break
        symptom = conclusion.symptom
        if conclusion.status is Status.NO_GOOD and symptom and looks_like_set_up(symptom):
            raise self._bench.set_up_fault(Observation(symptom))
        return summarise(self._bench, graph, conclusion, find_fix=False)

    def _run(self, graph: Graph, *, guess: bool = False) -> Conclusion:
        bench, space, settings = self._bench, self._space, replace(self._settings, guess=guess)
        log, voice = space.work / "bisect.log", None
        if isinstance(space.history, Clone):
            voice = GitVoice(GitBisect(space.history, log, find_fix=settings.find_fix), graph)
        picker = voice.pick if voice and space.options.strategy == "git" else None
        search = Search(graph, settings, picker)
        ends = graph.names[0], graph.names[-1]
        bench.ends = ends[1:] if bench.good is None else ends
        for end in ends:
            space.builder.require_tools(end)
        size = len(graph) - graph.first
        space.progress(Event("note", f"{counted(size, 'commit')} to search", size))
        side_by_side = SideBySide(bench, search) if space.options.parallel else None
        weighed = False
        while True:
            weighed = weighed or self._weigh(search)
            evidence = bench.evidence_for(graph)
            costs = bench.costs(evidence)
            step = search.next(evidence, costs)
            if isinstance(step, Conclusion):
                if bench.stands(step, ends[settings.find_fix]):
                    break
            elif space.clock.out_of_time:
                reason = (
                    f"the budget of {duration(space.options.budget or 0)} ran out; run the same "
                    "command again to go on"
                )
                step, self.finished = search.stop(evidence, costs, reason), False
                break
            elif test := side_by_side.instead_of(step, evidence, costs) if side_by_side else step:
                self._make(test, costs, step.remaining or size)
        if side_by_side:
            side_by_side.stop()
        log.unlink(missing_ok=True)
        return voice.check(step) if voice and step.status in (Status.FOUND, Status.RANGE) else step

    def _weigh(self, search: Search) -> bool:
        """Once both ends are built, tell the search which commits touch what the build reads."""
        builder, names = self._space.builder, search.graph.names
        builds = [builder.find(end, clean=False) for end in (names[0], names[-1])]
        if None in builds:
            return False
        reads = {name for build in builds if build for name in builder.reads(build)}
        hints = builder.stack.projects[builder.focus.project].member.recipe.spec.source.paths
        commits = names[search.graph.first :]
        if (reads or hints) and len(commits) <= _MOST_WEIGHED:
            changes = builder.history.changed_files(commits)
            search.weigh(commit_weights(commits, changes, reads, hints))
        return True

    def _make(self, test: Test, costs: Costs, remaining: int) -> None:
        bench, space = self._bench, self._space
        left = (log2(remaining) + 2) * (costs.build + 3 * costs.run)
        space.progress(Event("doing", test.why, remaining, left if space.builder.made else None))
        outcomes: Counter[str] = Counter()
        for place, commit in enumerate(test.commits):
            run = bench.observe(commit, clean=test.clean and place == 0)
            run = bench.lens(run) if bench.lens else run
            if commit == test.commits[0]:
                metric = "" if run.metric is None else f" {run.metric:.4g}"
                outcomes[shorten(f"{run.symptom}{metric}", 160, placeholder=" ...")] += 1
            if (test.until_failure and not run.symptom.passed) or space.clock.out_of_time:
                break
        seen = ", ".join(f"{text} x{n}" if n > 1 else text for text, n in outcomes.items())
        if not seen.startswith("build-failed"):
            space.progress(Event("done", f"{short(test.commits[0])} {seen}", remaining))
