"""One probe's night: run it on the tip, and pick out whatever is not as it was."""

from bisector.building.builds import Builds
from bisector.hunting.cause import suspect_outcome
from bisector.hunting.database import HuntDatabase
from bisector.hunting.groups import Groups
from bisector.hunting.metric_tracker import MetricTracker
from bisector.hunting.night_log import NightLog
from bisector.hunting.outcome import PASS, count_outcomes, summarise
from bisector.hunting.probes import MANY_SUSPECTS, affordable_runs, why_not_in_full
from bisector.hunting.runs import ProbeRuns
from bisector.hunting.set_up import changed_parts, set_up_parts
from bisector.hunting.subtests import repeated_changes
from bisector.hunting.track import Track
from bisector.hunting.triage import ChangeTriage
from bisector.model import Observation
from bisector.recipe import Recipe
from bisector.suites.lists import Lists
from bisector.workspace.workspace import Workspace

_NEW_PROBE_RUNS = 3
"""A probe's first night has this many runs, so that a very flaky one is known as such."""
_FLAKY_PROBE_RUNS = 10
"""A flaky probe has this many runs a night, so that a change in its rate can show."""


class ProbeNight:
    """A night's work on one probe. It stores each step at once, so a kill loses nothing."""

    def __init__(
        self,
        space: Workspace,
        builds: Builds,
        recipe: Recipe,
        database: HuntDatabase,
        lists: Lists,
        log: NightLog,
    ) -> None:
        self._database = database
        self._lists = lists
        self._log = log
        self._tracks = database.tracks(recipe.probe.name)
        if "" not in self._tracks:
            self._tracks[""] = Track.starting_at(log.tip, recipe.probe.name)
            self._tracks[""].set_up.baseline = log.tip
        self._probe_track = self._tracks[""]
        self._runs = ProbeRuns(space, builds, recipe, self._probe_track, log.tip)
        self._groups = Groups(database, recipe.probe.name, lists, log.tip)
        self._triage = ChangeTriage(self._runs, database, log)

    @property
    def priority(self) -> tuple[bool, int]:
        """A sort key that puts unfinished work first, and then what has waited longest."""
        unfinished = any(
            track.outcomes.pending or track.metric.to_search for track in self._tracks.values()
        )
        return not unfinished, self._probe_track.last_night

    def run(self) -> None:
        """Finish earlier nights' bisections, and then test the tip. Raises OutOfTime."""
        for track in self._tracks.values():
            self._triage.bisect_pending(track)

        runs = self._run_the_tip()
        tester, set_up = self._runs.whole.tester, self._probe_track.set_up
        tracks = self._tracks_to_follow(runs)
        parts = set_up_parts(tester, self._log.tip, runs)
        changed = changed_parts(set_up.parts, parts)
        suspects = self._pick_suspects(tracks, runs)
        for track, outcome in suspects:
            self._triage.triage(track, outcome, changed, whole_suite=len(suspects) > MANY_SUSPECTS)

        if tester.conditions.recipe.probe.spec.metric and any(run.symptom.passed for run in runs):
            summary = summarise(count_outcomes(runs, "", self._probe_track.seen) or [PASS])
            MetricTracker(tester, self._probe_track, self._database, self._log).run(summary)

        if any(run.symptom.passed or run.tests for run in runs):
            set_up.parts = parts
        else:
            set_up.parts |= parts  # a run that fails early loads only some of its libraries
        self._database.save(self._probe_track)
        self._log_outcomes(tracks, runs)

    def _run_the_tip(self) -> list[Observation]:
        """Run the probe on the tip. A new or a flaky one gets several runs, if those are quick."""
        whole, log, name = self._runs.whole, self._log, self._probe_track.name
        runs = whole.take(log.tip, self._runs.space.options.repeat)
        if any(len(track.seen) != 1 for track in self._tracks.values()):
            wanted = _FLAKY_PROBE_RUNS if self._probe_track.seen else _NEW_PROBE_RUNS
            runs = whole.take(log.tip, max(len(runs), min(affordable_runs(runs[0]), wanted)))
        if problem := why_not_in_full(whole.tester.conditions.recipe, runs):
            log.problems.append(problem)
        if shortfall := whole.tester.conditions.shortfall:
            log.notes.append(f"{name}: {shortfall}.")
        return runs

    def _tracks_to_follow(self, runs: list[Observation]) -> list[Track]:
        """Start a track for each new test, and return those that the lists do not skip."""
        if results := [run.tests for run in runs if run.tests]:
            started = self._groups.follow(results, self._tracks.keys())
            self._tracks |= {track.test: track for track in started}
        return [
            track
            for track in self._tracks.values()
            if not track.test or not self._lists.skipped(track.test)
        ]

    def _pick_suspects(
        self, tracks: list[Track], runs: list[Observation]
    ) -> list[tuple[Track, str | None]]:
        """Advance the tracks that are as they were. Return the others, with what is suspect."""
        counts = {track.test: count_outcomes(runs, track.test, track.seen) for track in tracks}
        tracks = [track for track in tracks if counts[track.test]]
        new_outcomes = {
            track.test: suspect_outcome(track.seen, counts[track.test])
            for track in tracks
            if track.seen
        }
        repeated = repeated_changes(
            {test: {*self._tracks[test].seen, new} for test, new in new_outcomes.items() if new}
        )
        suspects = []
        with self._database.transaction():
            for track in tracks:
                track.last_night = self._database.night
                tonight, outcome = counts[track.test], new_outcomes.get(track.test)
                is_open = outcome == PASS and self._database.has_open(track, "regression")
                is_repeated = track.test in repeated and not is_open
                if is_repeated or self._lists.excuses(track.probe, track.test, outcome):
                    track.outcomes.restart(tonight, self._log.tip)
                elif outcome or track.outcomes.before_set_up_changed:
                    suspects.append((track, outcome))
                else:
                    track.outcomes.advance(tonight, self._log.tip)
                self._database.save(track)
                self._database.set_cell(track, summarise(tonight))
        return suspects

    def _log_outcomes(self, tracks: list[Track], runs: list[Observation]) -> None:
        probe = self._probe_track.probe
        for track in tracks:
            if runs[0].tests and not track.test:
                continue  # a suite is reported test by test
            if counts := count_outcomes(runs, track.test, track.seen):
                summary = "flaky" if len(track.seen) > 1 else summarise(counts)
                self._log.add_outcome(probe, track.test, summary, runs)
        for group in self._groups.groups:
            if group.track.last_night == self._database.night:
                summary = summarise([group.outcome])
                for test in group.tests:
                    self._log.add_outcome(probe, test, summary, runs)
