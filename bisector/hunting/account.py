"""Account for a new outcome: put it down to chance or to the machine, or bisect it."""

from collections import Counter
from dataclasses import replace

from bisector.errors import SetupError
from bisector.hunting.contrast import Contrast, contrast, suspect
from bisector.hunting.locate import NO_CHANGE, locate
from bisector.hunting.news import Tonight
from bisector.hunting.outcome import MISSING, PASS, SKIP, counts_of, lens, outcome, symptom_of
from bisector.hunting.runs import Fresh, Runs
from bisector.hunting.set_up import RECIPE
from bisector.hunting.state import Before, Pending, State, Track
from bisector.model import Kind, Status, Symptom
from bisector.result import Result
from bisector.session.bench import Bench
from bisector.session.health import WedgedError

_MOST_CHANGES = 5
"""Of one track, between two nights."""


class Account:
    """For the tracks of one probe. Its methods raise OutOfTime."""

    def __init__(self, runs: Runs, state: State, tonight: Tonight) -> None:
        self._runs, self._state, self._tonight, self._tip = runs, state, tonight, tonight.tip

    def settle(self, track: Track, word: str | None, changed: list[str], *, together: bool) -> None:
        """Bring the track up to the tip. `changed` is what differs in its set-up."""
        whole = self._runs.whole
        fresh = whole if together else self._runs.of(track.test)
        self._look_back(track, fresh)
        counts = counts_of(whole.take(self._tip, 1), track)
        if (word := word or suspect(track, counts)) is None:
            track.advance(counts, self._tip)
            self._state.keep(track)
            return
        for _ in range(_MOST_CHANGES):
            found = self._contrast(fresh, track, word)
            # It may take the suite's other tests to bring it out.
            if (
                not found.example
                and fresh is not whole
                and word in counts_of(whole.take(self._tip, 2)[1:], track)
            ):
                fresh, found = whole, self._contrast(whole, track, word)
            if found.cause == "chance":
                track.advance(found.at_tip + Counter({found.word: not found.example}), self._tip)
            elif found.cause == "machine":
                self._blame_the_set_up(track, found, changed)
            elif found.word == PASS and not self._worth_a_fix(track):
                track.restart(found.at_tip, self._tip)
            else:
                self._begin(track, found, alone=fresh is not whole)
            if track.last == self._tip:
                break
        self._state.keep(track)

    def finish(self, track: Track) -> None:
        """Bisect the track's pending change, if it has one."""
        while change := track.pending:
            word, culprits = change["word"], self._tonight.culprits
            bench = self._runs.of(track.test if change["alone"] else "").bench
            others, fix = track.seen.keys() - {word}, word == PASS
            bad, good = (others, {PASS}) if fix else ({word}, others | {PASS})
            view = lens(track.test, bad, good)
            try:
                result = locate(bench, change["old"], change["new"], view, fix=fix, likely=culprits)
            except SetupError:
                track.pending = None  # it will be established again, or put down to the machine
                self._state.keep(track)
                raise
            track.pending = None if fix else self._earlier_change(track, change, bench, result)
            if track.pending is None:
                self._conclude(track, change, result)

    def _begin(self, track: Track, found: Contrast, *, alone: bool) -> None:
        if track.test and not alone:
            alone = found.word in counts_of(self._runs.of(track.test).take(self._tip, 1), track)
        symptom = symptom_of(found.example, track.test).to_json() if found.example else None
        track.pending = Pending(
            old=found.old,
            new=self._tip,
            word=found.word,
            seen=found.at_tip,
            alone=alone,
            symptom=symptom,
        )
        self._state.keep(track)
        self.finish(track)

    def _conclude(self, track: Track, change: Pending, result: Result) -> None:
        if result.culprit and not result.project:
            self._tonight.culprits.append(result.culprit)
        if result.symptom is None and change["symptom"]:
            result = replace(result, symptom=Symptom.from_json(change["symptom"]))
        with self._state.together():
            if result.status in NO_CHANGE:
                track.advance(change["seen"], change["new"])
            else:
                if fix := change["word"] == PASS:
                    self._state.shut(track, "regression")
                self._state.add(track, "fix" if fix else "regression", result.to_json())
                track.restart(change["seen"], change["new"])
            self._state.keep(track)

    def _earlier_change(
        self, track: Track, change: Pending, bench: Bench, result: Result
    ) -> Pending | None:
        """Where another new failure hides the answer, that one is a regression too, and older."""
        inside = {commit.hash for commit in result.candidates[:-1]}
        for step in result.steps if result.status is Status.RANGE else ():
            commit = step.commit.hash
            if commit in inside and step.example.symptom.kind is not Kind.BUILD_FAILED:
                word, again = (outcome(bench.observe(commit), track.test) for _ in range(2))
                if word and word == again and word not in (SKIP, PASS, *track.seen):
                    return {
                        **change,
                        "new": commit,
                        "word": word,
                        "seen": {word: 2},
                        "symptom": None,
                    }
        return None

    def _worth_a_fix(self, track: Track) -> bool:
        """A test that was never run before is not fixed when it first passes."""
        failed = bool(track.seen.keys() - {PASS, SKIP, MISSING})
        return failed or self._state.is_open(track, "regression")

    def _contrast(self, fresh: Fresh, track: Track, word: str) -> Contrast:
        """With `recover`, a wedged device is cured first. Without, it looks like a new machine."""
        bench, journal = fresh.bench, self._runs.space.journal
        if bench.recipe.spec.recover and list(track.seen) == [PASS]:
            bench.ends, drops = (track.last, self._tip), journal.drops
            try:
                found = contrast(fresh, track, self._tip, word)
                if drops == journal.drops:
                    return found
                fresh.forget()
                return contrast(fresh, track, self._tip, word)
            except WedgedError:
                fresh.forget()
            finally:
                bench.ends = ()
        return contrast(fresh, track, self._tip, word)

    def _blame_the_set_up(self, track: Track, found: Contrast, changed: list[str]) -> None:
        assert found.example
        symptom = symptom_of(found.example, track.test).to_json()
        with self._state.together():
            if changed == [RECIPE]:
                self._tonight.notes.append(f"{track.name} has a new baseline: {RECIPE} changed.")
            else:
                record = {"symptom": symptom, "commit": track.last, "changed": changed}
                self._state.add(track, "machine", record)
            if found.word == PASS:
                self._state.shut(track, "regression")
                self._state.shut(track, "machine")
            elif track.before is None:
                track.before = Before(since=track.since, last=track.last, seen=track.seen)
            track.restart(found.at_tip, self._tip)
            self._new_epoch(track)

    def _look_back(self, track: Track, fresh: Fresh) -> None:
        """If the set-up is as it was, so is the track, and the commits since then are new."""
        if not (before := track.before):
            return
        word = outcome(fresh.take(before["last"], 1)[0], track.test, before["seen"])
        if word in before["seen"].keys() - track.seen.keys():
            track.since, track.last, track.seen = before["since"], before["last"], before["seen"]
            track.before = None
            self._tonight.notes.append(f"{track.name} behaves as before its set-up changed.")
            with self._state.together():
                self._state.shut(track, "machine")
                self._new_epoch(track)

    def _new_epoch(self, track: Track) -> None:
        self._runs.own.epoch += 1
        self._state.keep(track)
        self._state.keep(self._runs.own)
