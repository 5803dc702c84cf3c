"""Act on a suspect outcome: accept it as chance, report a change in the machine, or bisect it."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import assert_never

from bisector.errors import SetupError
from bisector.hunting.cause import Diagnosis, diagnose, suspect_outcome
from bisector.hunting.database import HuntDatabase
from bisector.hunting.locate import locate_change
from bisector.hunting.night_log import NightLog
from bisector.hunting.outcome import (
    MISSING,
    PASS,
    SKIP,
    count_outcomes,
    outcome_of,
    symptom_of,
)
from bisector.hunting.records import MachineChange
from bisector.hunting.runs import FreshRuns, ProbeRuns
from bisector.hunting.set_up import RECIPE
from bisector.hunting.track import PendingBisection, Track
from bisector.model import Kind
from bisector.result import Result
from bisector.testing.health import WedgedError
from bisector.testing.observer import Observer

_MOST_CHANGES = 5
"""The most changes of one track that are bisected in a night, so that others get a turn."""


class ChangeTriage:
    """The handling of changed outcomes, for one probe and its tests. It raises OutOfTime."""

    def __init__(self, runs: ProbeRuns, database: HuntDatabase, log: NightLog) -> None:
        self._runs = runs
        self._database = database
        self._log = log
        self._tip = log.tip

    def triage(
        self, track: Track, outcome: str | None, changed: list[str], *, whole_suite: bool
    ) -> None:
        """Bring the track up to the tip, and report each change on the way.

        `outcome` is the suspect one, if any. `changed` lists what differs in the probe's set-up.
        With `whole_suite`, a test is not run alone.
        """
        whole = self._runs.whole
        fresh = whole if whole_suite else self._runs.of(track.test)
        self._undo_a_set_up_change(track, fresh)
        counts = count_outcomes(whole.take(self._tip, 1), track.test, track.seen)
        outcome = outcome or suspect_outcome(track.seen, counts)
        if outcome is None:
            track.outcomes.advance(counts, self._tip)
            self._database.save(track)
            return
        for _ in range(_MOST_CHANGES):
            diagnosis = self._diagnose(fresh, track, outcome)
            if fresh is not whole and not diagnosis.example and self._needs_suite(track, outcome):
                fresh = whole
                diagnosis = self._diagnose(whole, track, outcome)
            self._act_on(diagnosis, track, changed, alone=fresh is not whole)
            if track.outcomes.current.last == self._tip:
                break
        self._database.save(track)

    def bisect_pending(self, track: Track) -> None:
        """Bisect the track's pending change, if it has one."""
        while change := track.outcomes.pending:
            tester = self._runs.of(track.test if change.alone else "").tester
            fix = change.outcome == PASS
            try:
                result = locate_change(
                    self._runs, track.test, change, track.seen.keys(), self._log.culprits
                )
            except SetupError:
                # The change will be confirmed again, or put down to the machine.
                track.outcomes.pending = None
                self._database.save(track)
                raise
            older = None if fix else self._older_change(track, change, tester, result)
            track.outcomes.pending = older
            if older is None:
                self._record_bisection(track, change, result)

    def _needs_suite(self, track: Track, outcome: str) -> bool:
        """Return whether a second run of the whole suite shows what the test alone did not."""
        second_run = self._runs.whole.take(self._tip, 2)[1]
        return outcome_of(second_run, track.test, track.seen) == outcome

    def _diagnose(self, fresh: FreshRuns, track: Track, outcome: str) -> Diagnosis:
        """Find the cause. A wedged device looks like a new machine, unless `recover` cures it."""
        space, conditions = self._runs.space, fresh.tester.conditions
        usual = track.outcomes.current
        if conditions.recipe.spec.recover and list(usual.seen) == [PASS]:
            checking = Observer(space, conditions, among=(usual.since, usual.last, self._tip))
            take = partial(fresh.take, tester=checking)
            drops = space.journal.drops
            try:
                diagnosis = diagnose(take, track.test, usual, self._tip, outcome)
                if drops == space.journal.drops:
                    return diagnosis
                fresh.forget()
                return diagnose(take, track.test, usual, self._tip, outcome)
            except WedgedError:
                fresh.forget()
        return diagnose(fresh.take, track.test, usual, self._tip, outcome)

    def _act_on(
        self, diagnosis: Diagnosis, track: Track, changed: list[str], *, alone: bool
    ) -> None:
        match diagnosis.cause:
            case "chance":
                counts = Counter(diagnosis.at_tip)
                if diagnosis.example is None:
                    counts[diagnosis.outcome] += 1  # the one run that raised the suspicion
                track.outcomes.advance(counts, self._tip)
            case "machine":
                self._record_set_up_change(track, diagnosis, changed)
            case "code":
                if diagnosis.outcome == PASS and not self._was_failing(track):
                    track.outcomes.restart(diagnosis.at_tip, self._tip)
                else:
                    self._start_bisection(track, diagnosis, alone=alone)
            case _:
                assert_never(diagnosis.cause)

    def _was_failing(self, track: Track) -> bool:
        """Return whether a pass is a fix. It is not for a test that has never been run."""
        failed = bool(track.seen.keys() - {PASS, SKIP, MISSING})
        return failed or self._database.has_open(track, "regression")

    def _start_bisection(self, track: Track, diagnosis: Diagnosis, *, alone: bool) -> None:
        if track.test and not alone:
            (run,) = self._runs.of(track.test).take(self._tip, 1)
            alone = outcome_of(run, track.test, track.seen) == diagnosis.outcome
        track.outcomes.pending = PendingBisection(
            old=diagnosis.old,
            new=self._tip,
            outcome=diagnosis.outcome,
            seen=diagnosis.at_tip,
            alone=alone,
            symptom=symptom_of(diagnosis.example, track.test) if diagnosis.example else None,
        )
        self._database.save(track)
        self.bisect_pending(track)

    def _older_change(
        self, track: Track, change: PendingBisection, tester: Observer, result: Result
    ) -> PendingBisection | None:
        """Look for another new failure that hid the answer. It is an older regression."""
        if not result.status.names_commits:
            return None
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

    def _record_bisection(self, track: Track, change: PendingBisection, result: Result) -> None:
        if result.culprit and not result.project:
            self._log.culprits.append(result.culprit)
        with self._database.transaction():
            if result.status.ends_agree:
                track.outcomes.advance(change.seen, change.new)
            else:
                if change.outcome == PASS:
                    self._database.close_news(track, "regression")
                    self._database.add_bisection(track, "fix", result, alone=change.alone)
                else:
                    self._database.add_bisection(track, "regression", result, alone=change.alone)
                track.outcomes.restart(change.seen, change.new)
            self._database.save(track)

    def _record_set_up_change(self, track: Track, diagnosis: Diagnosis, changed: list[str]) -> None:
        """Take the new outcome as usual from now on. It is news unless only the recipe changed."""
        assert diagnosis.example
        history = track.outcomes
        with self._database.transaction():
            if changed == [RECIPE]:
                self._log.notes.append(f"{track.name} has a new baseline: {RECIPE} changed.")
            else:
                change = MachineChange(
                    probe=track.probe,
                    test=track.test or None,
                    symptom=symptom_of(diagnosis.example, track.test),
                    commit=history.current.last,
                    changed=tuple(changed),
                )
                self._database.add_news(track, "machine", change)
            if diagnosis.outcome == PASS:
                self._database.close_news(track, "regression")
                self._database.close_news(track, "machine")
            elif history.before_set_up_changed is None:
                history.before_set_up_changed = history.current
            history.restart(diagnosis.at_tip, self._tip)
            self._start_epoch(track)

    def _undo_a_set_up_change(self, track: Track, fresh: FreshRuns) -> None:
        """Go back to the earlier behaviour, if its last commit shows it again.

        The commits that came while the set-up was different then count as new.
        """
        before = track.outcomes.before_set_up_changed
        if before is None:
            return
        (run,) = fresh.take(before.last, 1)
        if outcome_of(run, track.test, before.seen) in before.seen.keys() - track.seen.keys():
            track.outcomes.current = before
            track.outcomes.before_set_up_changed = None
            self._log.notes.append(f"{track.name} behaves as before its set-up changed.")
            with self._database.transaction():
                self._database.close_news(track, "machine")
                self._start_epoch(track)

    def _start_epoch(self, track: Track) -> None:
        """Keep the probe's later runs apart from those that were made in the old set-up."""
        self._runs.probe_track.set_up.epoch += 1
        self._database.save(track)
        self._database.save(self._runs.probe_track)
