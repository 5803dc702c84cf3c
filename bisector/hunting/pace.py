"""Follow a probe's metric, against stored builds that are run again so that the machine cancels."""

from dataclasses import dataclass
from math import exp, log1p
from typing import Literal

from bisector.hunting.locate import NO_CHANGE, locate
from bisector.hunting.news import Tonight
from bisector.hunting.runs import OutOfTime
from bisector.hunting.state import State, Track
from bisector.model import Observation, median_metric
from bisector.session.bench import Bench

_REAL, _SECONDS, _FEWEST, _MOST = 4.0, 180.0, 4, 40


@dataclass(frozen=True)
class _Measured:
    ratio: float
    """Of the newest build's metric to the base's."""
    moved: Literal["worse", "better"] | None


class Pace:
    """The accepted level moves only when a change is settled, so a slow slide adds up."""

    def __init__(self, bench: Bench, track: Track, state: State, tonight: Tonight) -> None:
        self._bench, self._track, self._state, self._tonight = bench, track, state, tonight

    def follow(self, cell: str) -> None:
        """Raises OutOfTime."""
        track, tip = self._track, self._tonight.tip
        self._search()
        track.base, track.level = track.base or tip, track.level or tip
        if (found := self._measure(track.level, tip, track.base)) is None:
            self._tonight.notes.append(f"{track.name} has a new baseline; the old gave no metric.")
            track.base = track.level = tip
            return
        self._tonight.metrics[track.probe] = found.ratio
        if found.moved:
            track.ranges = [[track.level, tip]]
            self._state.keep(track)
            self._search()
        self._state.cell(track, "slow" if track.sound else cell, found.ratio)

    def _search(self) -> None:
        """Each range is measured again first. What lies on either side of a culprit is next."""
        track, state, history = self._track, self._state, self._bench.space.history
        while track.ranges:
            (old, new), *rest = track.ranges
            moved, result = self._moved(old, new), None
            if moved == "worse" or (moved and track.sound):
                result = locate(self._bench, old, new, None, fix=moved == "better", likely=[])
                moved = None if result.status in NO_CHANGE else moved
            cured = moved == "better" and track.sound and self._moved(track.sound, new) != "worse"
            with state.together():
                if moved and result:
                    state.add(track, "slowdown" if moved == "worse" else "fix", result.to_json())
                    track.sound = track.sound or old
                    if result.culprit and not result.project:
                        sides = [old, history.parents(result.culprit)[0]], [result.culprit, new]
                        rest = [side for side in sides if side[0] != side[1]] + rest
                if cured:
                    state.shut(track, "slowdown")
                    track.sound = None
                if moved and old == track.level and not track.ranges[1:]:
                    track.level = new
                track.ranges = rest
                state.keep(track)

    def _moved(self, old: str, new: str) -> str | None:
        found = self._measure(old, new, old)
        return found.moved if found else None

    def _measure(self, old: str, new: str, base: str) -> _Measured | None:
        """None if one of them gives no metric."""
        from bisector.search.levels import Levels  # SciPy is slow to import

        bench, space, spec = self._bench, self._bench.space, self._bench.recipe.probe.spec.metric
        assert spec
        builds = {commit: space.built(commit, clean=True) for commit in (base, old, new)}
        if any(build.failure for build in builds.values()):
            return None
        # Commits that install the same files are one build.
        keys = {commit: bench.rig.key(commit, build) for commit, build in builds.items()}
        order = list({key: commit for commit, key in keys.items()}.values())
        place = {commit: [keys[other] for other in order].index(keys[commit]) for commit in keys}
        if len(order) == 1:
            return _Measured(1.0, None)
        runs: list[list[Observation]] = [[] for _ in order]
        least = log1p(bench.recipe.spec.hunt.threshold)
        for turn in range(1, _MOST + 1):
            for n in range(len(order))[:: 1 if turn % 2 else -1]:
                if space.clock.out_of_time:
                    raise OutOfTime
                runs[n].append(bench.observe(order[n], clean=True))
            if turn < _FEWEST:
                continue
            if any(median_metric([r for r in own if r.symptom.passed]) is None for own in runs):
                return None
            levels = Levels(runs, spec.better)
            step = levels.difference(place[old], place[new])
            real, small = abs(step.z) > _REAL and abs(step.value) > least, abs(step.value) < least
            long = sum(run.seconds for own in runs for run in own) > _SECONDS
            if (
                real
                or abs(step.value) + step.margin < least
                or (turn > _FEWEST + 1 and (long or (small and abs(step.z) < 1)))
            ):
                break
        worse = levels.difference(place[base], place[new]).value
        ratio = exp(-worse if spec.better == "higher" else worse)
        return _Measured(ratio, None if not real else "worse" if step.value > 0 else "better")
