"""Act on a suspect outcome: accept it as chance, report a change in the machine, or bisect it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from bisector.errors import SetupError
from bisector.hunting.cause import suspect_outcome
from bisector.hunting.changes import bisect_change, establish, go_together
from bisector.hunting.database import HuntDatabase
from bisector.hunting.news import Night
from bisector.hunting.outcome import MISSING, PASS, SKIP, RunOutcome, count_outcomes, outcome_of
from bisector.hunting.records import CodeChange, MachineChange
from bisector.hunting.runs import FreshRuns, ProbeRuns
from bisector.hunting.set_up import RECIPE
from bisector.hunting.track import PendingBisection, Track
from bisector.model import Kind
from bisector.result import Result

_MOST_CHANGES = 5
"""The most changes of one track that are bisected in a night, so that others get a turn."""


class ChangeTriage:
    """The handling of changed outcomes, for one probe and its tests. It raises OutOfTime."""

    def __init__(self, runs: ProbeRuns, database: HuntDatabase, night: Night) -> None:
        self._runs = runs
        self._database = database
        self._night = night
        self._tip = night.tip

    def triage(
        self, suspects: Sequence[tuple[Track, RunOutcome | None]], changed: list[str]
    ) -> None:
        """Bring the tracks up to the tip, and report each change on the way.

        Each comes with its suspect outcome, if any. `changed` lists what differs in the set-up.
        """
        together = go_together(self._runs, [track.test for track, _ in suspects])
        behind = []
        for track, suspect in suspects:
            self._undo_a_set_up_change(track, self._runs.of("" if together else track.test))
            counts = count_outcomes(self._runs.whole.take(self._tip, 1), track.test, track.seen)
            if outcome := suspect or suspect_outcome(track.seen, counts):
                behind.append((track, outcome))
            else:
                track.advance(counts, self._tip)
                self._database.save(track)
        for _ in range(_MOST_CHANGES):
            for track, outcome in behind:
                self._look_into(track, outcome, changed, together=together)
            self.bisect_pending(track for track, _ in behind)
            behind = [(track, outcome) for track, outcome in behind if track.last != self._tip]

    def bisect_pending(self, tracks: Iterable[Track]) -> None:
        """Bisect every change that is pending in these tracks."""
        for track in tracks:
            while change := track.pending:
                try:
                    found = bisect_change(
                        self._runs, track.test, change, track.seen.keys(), self._night
                    )
                except SetupError:
                    # The change will be established again, or put down to the machine.
                    track.pending = None
                    self._database.save(track)
                    raise
                track.pending = self._older_change(track, change, found.result)
                if track.pending is None:
                    self._record_bisection(track, change, found)

    def _look_into(
        self, track: Track, outcome: RunOutcome, changed: list[str], *, together: bool
    ) -> None:
        cause, change = establish(self._runs, track.test, track.usual, outcome, together=together)
        if cause == "chance":
            # If it never came again, the one run that raised the suspicion still counts.
            track.advance(Counter(change.seen) | Counter([change.outcome]), self._tip)
        elif cause == "machine":
            self._record_set_up_change(track, change, changed)
        elif change.outcome == PASS and not self._was_failing(track):
            track.restart(change.seen, self._tip)
        elif track.test and not (change.alone or together):
            (run,) = self._runs.of(track.test).take(self._tip, 1)
            track.pending = replace(change, alone=outcome_of(run, track.test) == change.outcome)
        else:
            track.pending = change
        self._database.save(track)

    def _was_failing(self, track: Track) -> bool:
        """Return whether a pass is a fix. It is not for a test that has never been run."""
        failed = bool(track.seen.keys() - {PASS, SKIP, MISSING})
        return failed or self._database.has_open(track, "regression")

    def _older_change(
        self, track: Track, change: PendingBisection, result: Result
    ) -> PendingBisection | None:
        """Look for another new failure that hid the answer. It is an older regression."""
        if change.outcome == PASS or not result.status.names_commits:
            return None
        tester = self._runs.of(track.test if change.alone else "").tester
        hidden = {commit.hash for commit in result.candidates[:-1]}
        for step in result.steps:
            commit = step.commit.hash
            if commit not in hidden or step.example.symptom.kind is Kind.BUILD_FAILED:
                continue
            first = outcome_of(tester.observe(commit), track.test)
            second = outcome_of(tester.observe(commit), track.test)
            if first and first == second and first not in (SKIP, PASS, *track.seen):
                return replace(change, new=commit, outcome=first, seen={first: 2}, symptom=None)
        return None

    def _record_bisection(self, track: Track, change: PendingBisection, found: CodeChange) -> None:
        with self._database.transaction():
            if found.result.status.ends_agree:
                track.advance(change.seen, change.new)
            else:
                if found.kind == "fix":
                    self._database.close_news(track, "regression")
                self._database.add_news(track, found)
                self._night.changes.append(found)
                track.restart(change.seen, change.new)
            self._database.save(track)

    def _record_set_up_change(
        self, track: Track, change: PendingBisection, changed: list[str]
    ) -> None:
        """Take the new outcome as usual from now on. It is news unless only the recipe changed."""
        assert change.symptom
        with self._database.transaction():
            if changed == [RECIPE]:
                self._night.notes.append(f"{track.name} has a new baseline: {RECIPE} changed.")
            else:
                test = track.test or None
                news = MachineChange(track.probe, test, change.symptom, track.last, tuple(changed))
                self._database.add_news(track, news)
            if change.outcome == PASS:
                self._database.close_news(track, "regression")
                self._database.close_news(track, "machine")
            elif track.before_set_up_changed is None:
                track.before_set_up_changed = track.usual
            track.restart(change.seen, self._tip)
            self._start_epoch(track)

    def _undo_a_set_up_change(self, track: Track, fresh: FreshRuns) -> None:
        """Go back to the earlier behaviour, if its last commit shows it again.

        The commits that came while the set-up was different then count as new.
        """
        before = track.before_set_up_changed
        if before is None:
            return
        (run,) = fresh.take(before.last, 1)
        if outcome_of(run, track.test, before.seen) in before.seen.keys() - track.seen.keys():
            track.since, track.last, track.seen = before.since, before.last, before.seen
            track.before_set_up_changed = None
            self._night.notes.append(f"{track.name} behaves as before its set-up changed.")
            with self._database.transaction():
                self._database.close_news(track, "machine")
                self._start_epoch(track)

    def _start_epoch(self, track: Track) -> None:
        """Keep the probe's later runs apart from those that were made in the old set-up."""
        self._runs.probe_track.epoch += 1
        self._database.save(track)
        self._database.save(self._runs.probe_track)
