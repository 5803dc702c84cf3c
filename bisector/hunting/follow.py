"""One probe's night: run it on the tip, and account for whatever is not as it was."""

from collections import Counter
from dataclasses import replace
from typing import Any

from bisector.errors import SetupError
from bisector.hunting.contrast import Contrast, Fresh, contrast, suspect
from bisector.hunting.lists import Lists
from bisector.hunting.locate import NO_CHANGE, locate
from bisector.hunting.news import Tonight
from bisector.hunting.outcome import MISSING, PASS, SKIP, brief, lens, outcome, symptom_of
from bisector.hunting.pace import Pace
from bisector.hunting.set_up import RECIPE, changes, set_up
from bisector.hunting.state import State, Track
from bisector.model import Kind, Observation, Status, Symptom
from bisector.recipe import Recipe
from bisector.result import Result
from bisector.session.bench import Bench, looks_like_set_up
from bisector.session.health import WedgedError
from bisector.session.workspace import Workspace

_FLAKY_RUNS, _FLAKY_SECONDS = 10, 30.0
_MANY = 10
"""When more of a suite's tests than this have changed, runs of the whole suite are cheaper."""


def _with_env(recipe: Recipe, **env: str) -> Recipe:
    spec = recipe.probe.spec.model_copy(update={"env": recipe.probe.spec.env | env})
    return replace(recipe, probe=replace(recipe.probe, spec=spec))


class Follower:
    """Whatever it establishes is stored at once, so a kill or a spent budget loses nothing."""

    def __init__(
        self, space: Workspace, recipe: Recipe, state: State, lists: Lists, tonight: Tonight
    ) -> None:
        self._space, self._state, self._lists, self._tonight = space, state, lists, tonight
        self._tip, name = tonight.tip, recipe.probe.name
        if lists.skips and recipe.probe.is_suite:
            recipe = _with_env(recipe, SKIP_TESTS="|".join(p.pattern for p in lists.skips))
        self._recipe, self._tracks = recipe, state.tracks(name)
        self._own = self._tracks.setdefault(
            "", Track(name, "", self._tip, self._tip, base=self._tip)
        )
        self._fresh: dict[str, Fresh] = {}
        self._changed: list[str] = []

    @property
    def priority(self) -> tuple[bool, int]:
        """Unfinished work goes first, and then what has waited longest."""
        return not any(
            track.pending or track.ranges for track in self._tracks.values()
        ), self._own.night

    def run(self) -> None:
        """Raises OutOfTime."""
        for track in list(self._tracks.values()):
            self._finish(track)
        whole = self._runs_of("")
        runs = whole.take(self._tip, self._space.options.repeat)
        if any(len(track.seen) != 1 for track in self._tracks.values()):
            count = min(int(_FLAKY_SECONDS / (runs[0].seconds + 0.01)), _FLAKY_RUNS)
            runs = whole.take(self._tip, max(len(runs), count if self._own.seen else min(count, 3)))
        silent = self._recipe.probe.is_suite and not any(
            run.tests or run.symptom.message == "skipped" for run in runs
        )
        if silent or all(looks_like_set_up(run.symptom) for run in runs):
            self._tonight.problems.append(f"{self._own.name} could not run: {runs[0].symptom}")
        if shortfall := whole.bench.shortfall:
            self._tonight.notes.append(f"{self._own.name}: {shortfall}.")
        now = set_up(whole.bench, self._tip, runs)
        self._changed = changes(self._own.set_up, now)
        suspects = self._sort_out(runs)
        for track, word in suspects:
            self._account_for(track, word, whole if len(suspects) > _MANY else None)
        if self._recipe.probe.spec.metric and any(run.symptom.passed for run in runs):
            pace = Pace(whole.bench, self._own, self._state, self._tonight)
            pace.follow(brief(self._counts(self._own, runs) or [PASS]))
        passed = any(run.symptom.passed or run.tests for run in runs)
        self._own.set_up = now if passed else self._own.set_up | now
        self._state.keep(self._own)
        for track in self._tracks.values():
            if (counts := self._counts(track, runs)) and (track.test or not runs[0].tests):
                self._tonight.saw(track, counts, runs)

    def _runs_of(self, test: str) -> Fresh:
        """Of the whole probe, or of one test alone."""
        if test not in self._fresh:
            recipe = _with_env(self._recipe, ONLY_TEST=test) if test else self._recipe
            epoch = f" epoch {self._own.epoch}" if self._own.epoch else ""
            bench = Bench(self._space, recipe, unattended=True, epoch=epoch)
            base = self._own.base or self._tip
            if recipe.probe.expect.good:
                bench.compare_with(base)
            if bench.baseline and bench.baseline.failure and base != self._tip:
                self._own.base = self._tip  # so that outputs are compared again, from now on
                bench.compare_with(self._tip)
            self._fresh[test] = Fresh(bench)
        return self._fresh[test]

    def _counts(self, track: Track, runs: list[Observation]) -> Counter[str]:
        if track.test and self._lists.skipped(track.test):
            return Counter()
        return Counter(filter(None, (outcome(run, track.test, track.seen) for run in runs)))

    def _sort_out(self, runs: list[Observation]) -> list[tuple[Track, str]]:
        """Advance the tracks that are as they were. The others come back, with what is new."""
        for test in {test for run in runs for test in run.tests} - self._tracks.keys():
            self._tracks[test] = Track(self._own.probe, test, self._tip, self._tip)
        suspects = []
        with self._state.together():
            for track in self._tracks.values():
                if not (counts := self._counts(track, runs)):
                    continue
                name, track.night = track.test or track.probe, self._state.night
                word = suspect(track, counts) if track.seen else None
                if self._lists.flaky(name, whole=not track.test) or (
                    word and self._lists.expects(name, word)
                ):
                    self._restart(track, counts)
                elif word or track.before:
                    suspects.append((track, word or ""))
                else:
                    self._advance(track, counts)
                self._state.keep(track)
                self._state.cell(track, brief(counts))
        return suspects

    def _advance(self, track: Track, counts: Counter[str]) -> None:
        track.seen, track.last = dict(Counter(track.seen) + counts), self._tip

    def _restart(self, track: Track, counts: Counter[str], commit: str | None = None) -> None:
        track.seen, track.since, track.last = dict(counts), commit or self._tip, commit or self._tip

    def _account_for(self, track: Track, word: str, shared: Fresh | None) -> None:
        fresh = shared or self._runs_of(track.test)
        self._check_the_machine_again(track, fresh)
        for _ in range(5):  # several changes may have come since the last night
            counts = self._counts(track, self._runs_of("").take(self._tip, 1)) if not word else None
            if counts is not None and not (word := suspect(track, counts) or ""):
                self._advance(track, counts)
                break
            found = self._contrast(fresh, track, word)
            if found.example is None and fresh is not self._runs_of(""):
                again = self._runs_of("").take(self._tip, 2)[1:]
                if word in self._counts(track, again):  # it takes the other tests to bring it out
                    fresh = self._runs_of("")
                    found = self._contrast(fresh, track, word)
            if found.cause == "chance":
                self._advance(track, found.at_tip + Counter({found.word: found.example is None}))
            elif found.cause == "machine":
                self._blame_the_machine(track, found)
            elif found.word == PASS and not self._worth_a_fix(track):
                self._restart(track, found.at_tip)
            else:
                alone = shared and word in self._counts(
                    track, self._runs_of(track.test).take(self._tip, 1)
                )
                track.pending = {"old": found.old, "new": self._tip, "word": found.word}
                track.pending |= {
                    "seen": found.at_tip,
                    "alone": bool(alone) or fresh is not self._runs_of(""),
                }
                track.pending["symptom"] = (
                    found.example and symptom_of(found.example, track.test).to_json()
                )
                self._state.keep(track)
                self._finish(track)
            if track.last == self._tip:
                break
        self._state.keep(track)

    def _worth_a_fix(self, track: Track) -> bool:
        """A test that was never run before is not fixed when it first passes."""
        return bool(track.seen.keys() - {PASS, SKIP, MISSING}) or self._state.is_open(
            track, "regression"
        )

    def _contrast(self, fresh: Fresh, track: Track, word: str) -> Contrast:
        """With `recover`, a wedged device is cured first. Without, it looks like a new machine."""
        bench = fresh.bench
        if self._recipe.spec.recover and list(track.seen) == [PASS]:
            bench.ends = (track.last, self._tip)
            try:
                drops = self._space.journal.drops
                found = contrast(fresh, track, self._tip, word)
                if drops == self._space.journal.drops:
                    return found
                fresh.forget()
                return contrast(fresh, track, self._tip, word)
            except WedgedError:
                fresh.forget()
            finally:
                bench.ends = ()
        return contrast(fresh, track, self._tip, word)

    def _blame_the_machine(self, track: Track, found: Contrast) -> None:
        assert found.example
        before = {"since": track.since, "last": track.last, "seen": track.seen}
        record: dict[str, Any] = {"symptom": symptom_of(found.example, track.test).to_json()}
        record |= {"commit": track.last, "changed": self._changed}
        with self._state.together():
            if self._changed != [RECIPE]:
                self._state.add(track, "machine", record)
            else:
                self._tonight.notes.append(
                    f"{track.name} has a new baseline, since {RECIPE} changed."
                )
            track.before = track.before or (before if found.word != PASS else None)
            if found.word == PASS:
                self._state.shut(track, "regression")
                self._state.shut(track, "machine")
            self._restart(track, found.at_tip)
            self._own.epoch += 1
            self._state.keep(track)
            self._state.keep(self._own)

    def _check_the_machine_again(self, track: Track, fresh: Fresh) -> None:
        """If the machine is as it was, so is the track, and the commits since then are new."""
        if not (before := track.before):
            return
        words = {outcome(run, track.test, before["seen"]) for run in fresh.take(before["last"], 1)}
        if words <= before["seen"].keys() - track.seen.keys():
            track.since, track.last, track.seen = before["since"], before["last"], before["seen"]
            track.before = None
            self._tonight.notes.append(f"{track.name} behaves as before its set-up changed.")
            with self._state.together():
                self._state.shut(track, "machine")
                self._own.epoch += 1
                self._state.keep(track)
                self._state.keep(self._own)

    def _finish(self, track: Track) -> None:
        """Bisect the track's pending change, if it has one."""
        if not (change := track.pending):
            return
        word, seen = change["word"], Counter(change["seen"])
        bench, others = (
            self._runs_of(track.test * change["alone"]).bench,
            track.seen.keys() - {word},
        )
        view = (
            lens(track.test, others, {PASS})
            if word == PASS
            else lens(track.test, {word}, others | {PASS})
        )
        try:
            culprits = self._tonight.culprits
            result = locate(
                bench, change["old"], change["new"], view, fix=word == PASS, likely=culprits
            )
        except SetupError:
            track.pending = None  # it will be established again, or put down to the machine
            self._state.keep(track)
            raise
        if word != PASS and (earlier := self._earlier_change(track, bench, result)):
            track.pending = change | earlier
            self._finish(track)
            return
        culprits += [result.culprit] if result.culprit and not result.project else []
        if result.symptom is None and change["symptom"]:
            result = replace(result, symptom=Symptom.from_json(change["symptom"]))
        with self._state.together():
            if result.status in NO_CHANGE:
                track.seen, track.last = dict(Counter(track.seen) + seen), change["new"]
            else:
                if word == PASS:
                    self._state.shut(track, "regression")
                self._state.add(track, "fix" if word == PASS else "regression", result.to_json())
                self._restart(track, seen, change["new"])
            track.pending = None
            self._state.keep(track)

    def _earlier_change(self, track: Track, bench: Bench, result: Result) -> dict[str, Any] | None:
        """Where another new failure hides the answer, that one is a regression too, and older."""
        inside = {commit.hash for commit in result.candidates[:-1]}
        for step in result.steps if result.status is Status.RANGE else ():
            if step.commit.hash in inside and step.example.symptom.kind is not Kind.BUILD_FAILED:
                words = {outcome(bench.observe(step.commit.hash), track.test) for _ in range(2)}
                if (word := words.pop()) and not words and word not in (SKIP, PASS, *track.seen):
                    return {
                        "new": step.commit.hash,
                        "word": word,
                        "seen": {word: 2},
                        "symptom": None,
                    }
        return None
