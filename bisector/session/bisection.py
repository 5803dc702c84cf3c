"""One bisection: ask the search, make the test, and go round again."""

import time
from collections import Counter
from dataclasses import replace
from math import log2

from bisector.building.reads import commit_weights
from bisector.history import Clone, GitBisect
from bisector.model import Event, Observation, Progress, Result, Status
from bisector.recipe import Recipe
from bisector.search import Conclusion, Costs, Graph, Search, Settings, Test
from bisector.session.bench import Bench, looks_like_set_up, open_bench
from bisector.session.options import Options
from bisector.session.picker import GitVoice
from bisector.session.span import graph_between, older_and_older, resolve_ends
from bisector.session.summary import summarise
from bisector.text import counted, duration, short

_MOST_WEIGHED = 20_000
"""Listing the files of more commits than this takes longer than the build that it could save."""


def bisect(
    recipe: Recipe, options: Options | None = None, progress: Progress | None = None
) -> Result:
    """Find the commit that brought the symptom, or with `find="fix"` the one that cured it.

    Calling it again resumes. Raises BisectError for bad input and for a fault of the set-up.
    """
    options, started = options or Options(), time.monotonic()
    find_fix = options.find == "fix"
    with open_bench(recipe, options, progress or (lambda event: None)) as bench:
        old, new = resolve_ends(recipe, bench.history, find_fix=find_fix)
        bench.ends = (old, new) if old else (new,)
        loop = _Loop(bench, options, started)
        if old is None:
            graph, conclusion = loop.without_a_good_end(new)
        else:
            graph = graph_between(bench.history, old, new, find_fix=find_fix)
            bench.trust(new if find_fix else old)
            conclusion = loop.run(graph)
        result = summarise(bench, options, graph, conclusion)
        return replace(result, seconds=time.monotonic() - started)


class _Loop:
    def __init__(self, bench: Bench, options: Options, started: float) -> None:
        self._bench, self._options, self._started = bench, options, started
        spec = bench.recipe.probe.spec
        self._settings = Settings(
            find_fix=options.find == "fix",
            confidence=options.confidence,
            repeat=options.repeat,
            better=spec.metric.better if spec.metric else None,
            declared=spec.bad_if is not None,
        )

    def without_a_good_end(self, new: str) -> tuple[Graph, Conclusion]:
        """Try ever older commits as the good end, until one proves to be good."""
        guesses = list(older_and_older(self._bench.history, new))
        for old in guesses:
            self._bench.progress(Event("note", f"trying {short(old)} as the good end"))
            graph = graph_between(self._bench.history, old, new, find_fix=False)
            conclusion = self.run(graph, guess=old != guesses[-1])
            if not conclusion.look_further:
                break
        symptom = conclusion.symptom
        if conclusion.status is Status.NO_GOOD and symptom and looks_like_set_up(symptom):
            raise self._bench.set_up_fault(Observation(symptom))
        return graph, conclusion

    def run(self, graph: Graph, *, guess: bool = False) -> Conclusion:
        bench, settings = self._bench, replace(self._settings, guess=guess)
        log, voice = bench.work / "bisect.log", None
        if isinstance(bench.history, Clone):
            voice = GitVoice(GitBisect(bench.history, log, find_fix=settings.find_fix), graph)
        picker = voice.pick if voice and self._options.strategy == "git" else None
        search = Search(graph, settings, picker)
        for end in (graph.names[0], graph.names[-1]):
            bench.builder.require_tools(end)
        size = len(graph) - graph.first
        bench.progress(Event("note", f"{counted(size, 'commit')} to search", size))
        weighed = False
        while True:
            weighed = weighed or self._weigh(search)
            evidence = bench.evidence_for(graph)
            costs = bench.costs(evidence)
            step = search.next(evidence, costs)
            if isinstance(step, Conclusion):
                break
            if self._out_of_time():
                reason = (
                    f"the budget of {duration(self._options.budget or 0)} ran out; run the same "
                    "command again to go on"
                )
                step = search.stop(evidence, costs, reason)
                break
            self._make(step, costs, step.remaining or size)
        log.unlink(missing_ok=True)
        return voice.check(step) if voice and step.status in (Status.FOUND, Status.RANGE) else step

    def _out_of_time(self) -> bool:
        budget = self._options.budget
        return budget is not None and time.monotonic() - self._started > budget

    def _weigh(self, search: Search) -> bool:
        """Once both ends are built, tell the search which commits touch what the build reads."""
        builder, names = self._bench.builder, search.graph.names
        builds = [builder.find(end, clean=False) for end in (names[0], names[-1])]
        if None in builds:
            return False
        reads = {name for build in builds if build for name in builder.reads(build)}
        hints, commits = self._bench.recipe.spec.source.paths, names[search.graph.first :]
        if (reads or hints) and len(commits) <= _MOST_WEIGHED:
            changes = self._bench.history.changed_files(commits)
            search.weigh(commit_weights(commits, changes, reads, hints))
        return True

    def _make(self, test: Test, costs: Costs, remaining: int) -> None:
        bench = self._bench
        left = (log2(remaining) + 2) * (costs.build + 3 * costs.run)
        bench.progress(Event("doing", test.why, remaining, left if bench.builder.made else None))
        outcomes: Counter[str] = Counter()
        for place, commit in enumerate(test.commits):
            run = bench.observe(commit, clean=test.clean and place == 0)
            if commit == test.commits[0]:
                metric = "" if run.metric is None else f" {run.metric:.4g}"
                outcomes[f"{run.symptom}{metric}"[:200]] += 1
            if (test.until_failure and not run.symptom.passed) or self._out_of_time():
                break
        seen = ", ".join(f"{text} x{n}" if n > 1 else text for text, n in outcomes.items())
        if not seen.startswith("build-failed"):
            bench.progress(Event("done", f"{short(test.commits[0])} {seen}", remaining))
