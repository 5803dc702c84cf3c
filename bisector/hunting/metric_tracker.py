"""Watch a probe's metric from night to night, and bisect it when it moves."""

from dataclasses import dataclass
from functools import partial

from bisector.hunting.database import HuntDatabase
from bisector.hunting.locate import locate
from bisector.hunting.news import Night
from bisector.hunting.outcome import Summary
from bisector.hunting.records import ChangeKind, CodeChange
from bisector.hunting.runs import OutOfTime
from bisector.hunting.track import Track
from bisector.model import Observation
from bisector.result import Result
from bisector.search.metrics import Direction, Measurement, measure_change
from bisector.span import Span
from bisector.testing.observer import Observer


@dataclass
class MetricTracker:
    """The comparison of the tip's metric with that of the last accepted commit.

    That commit is run again each night, so the machine's own speed cancels out. It is replaced
    only when a change has been bisected, so a slow slide adds up until it is noticed.
    """

    tester: Observer
    track: Track
    database: HuntDatabase
    night: Night

    def run(self, summary: Summary) -> None:
        """Measure the tip. `summary` is its outcome apart from the metric. Raises OutOfTime."""
        track, tip = self.track, self.night.tip
        self._search_ranges()
        track.baseline = track.baseline or tip
        track.accepted = track.accepted or tip
        measurement = measure(self.tester, track.accepted, tip, track.baseline)
        if measurement is None:
            self.night.notes.append(f"{track.name} has a new baseline; the old gave no metric.")
            track.baseline = track.accepted = tip
            return
        self.night.metrics[track.probe] = measurement.ratio
        if measurement.moved:
            track.to_search = [(track.accepted, tip)]
            self.database.save(track)
            self._search_ranges()
        if track.before_slowdowns:
            summary = "slow"
        self.database.set_cell(track, summary, measurement.ratio)

    def _search_ranges(self) -> None:
        while self.track.to_search:
            self._search_first_range()

    def _search_first_range(self) -> None:
        """Measure the range again, bisect it if that is news, and store how far we have come."""
        track, database = self.track, self.database
        (old, new), *later = track.to_search
        moved = self._moved(old, new)
        result = None
        # A speed-up is news only while a slowdown is open.
        if moved == "worse" or (moved == "better" and track.before_slowdowns):
            result = locate(self.tester, Span(old, new, find_fix=moved == "better"))
            if result.status.ends_agree:
                moved = None
        cured = False
        if moved == "better" and track.before_slowdowns:
            cured = self._moved(track.before_slowdowns, new) != "worse"
        with database.transaction():
            track.to_search = later
            if moved and result:
                kind: ChangeKind = "slowdown" if moved == "worse" else "fix"
                database.add_news(track, CodeChange(track.probe, None, result, kind))
                track.before_slowdowns = track.before_slowdowns or old
                track.to_search = self._either_side(result, old, new) + later
            if cured:
                database.close_news(track, "slowdown")
                track.before_slowdowns = None
            if moved and old == track.accepted and not later:
                track.accepted = new
            database.save(track)

    def _either_side(self, result: Result, old: str, new: str) -> list[tuple[str, str]]:
        """Return the ranges before and after the culprit, which may hold further changes."""
        if not result.culprit or result.project:
            return []
        parent = self.tester.space.history.parents(result.culprit)[0]
        sides = [(old, parent), (result.culprit, new)]
        return [(older, newer) for older, newer in sides if older != newer]

    def _moved(self, old: str, new: str) -> Direction | None:
        measurement = measure(self.tester, old, new, baseline=old)
        return measurement.moved if measurement else None


def measure(tester: Observer, old: str, new: str, baseline: str) -> Measurement | None:
    """Compare the commits. Returns None if one does not build or gives no metric."""
    metric = tester.conditions.recipe.probe.spec.metric
    assert metric
    builds = {commit: tester.built(commit, clean=True) for commit in (baseline, old, new)}
    if any(build.failure for build in builds.values()):
        return None
    # Commits that install the same files share a key, and only one of them is run.
    key_of = {commit: tester.reader.key(commit, build) for commit, build in builds.items()}
    commit_of = {key: commit for commit, key in key_of.items()}
    keys = list(commit_of)
    return measure_change(
        [partial(_observe, tester, commit_of[key]) for key in keys],
        baseline=keys.index(key_of[baseline]),
        old=keys.index(key_of[old]),
        new=keys.index(key_of[new]),
        better=metric.better,
        threshold=tester.conditions.recipe.spec.hunt.threshold,
    )


def _observe(tester: Observer, commit: str) -> Observation:
    if tester.space.clock.out_of_time:
        raise OutOfTime
    return tester.observe(commit, clean=True)
