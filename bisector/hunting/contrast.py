"""Tell a change in the code from a flake, and from a change in the machine, by fresh runs."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from bisector.hunting.outcome import any_message, outcome
from bisector.hunting.runs import Fresh
from bisector.hunting.state import Track
from bisector.model import Observation
from bisector.search.tally import by_chance

_ALARM = 0.0005
"""The chance of a false alarm at one look. There are many probes, and many nights."""
_SECONDS, _FEWEST, _MOST, _STRAY = 120.0, 3, 80, 25


@dataclass(frozen=True)
class Contrast:
    """Why the tip showed `word`."""

    cause: Literal["code", "machine", "chance"]
    word: str
    old: str
    """With `code`: a commit that shows it less."""
    at_tip: Counter[str]
    example: Observation | None


def contrast(fresh: Fresh, track: Track, tip: str, word: str) -> Contrast:
    """A fault that comes on some runs may have slipped past `last`, so `since` is asked too."""
    first = [outcome(run, track.test, track.seen) for run in fresh.take(tip, _FEWEST)]
    if len({*first, word}) > 2 and all(w and any_message(w) == any_message(word) for w in first):
        word = any_message(word)
    known = {*track.seen, word}
    before = sum(n for seen, n in track.seen.items() if word in (seen, any_message(seen)))
    total, steady = sum(track.seen.values()), len(track.seen) == 1

    def counts(commit: str, runs: int) -> Counter[str]:
        return Counter(
            filter(None, (outcome(r, track.test, known) for r in fresh.take(commit, runs)))
        )

    pace = max(run.seconds for run in fresh.take(tip, _FEWEST)) + 0.01
    most = int(min(max(_SECONDS / 2 / pace, _FEWEST), _MOST))
    cause: Literal["code", "machine", "chance"] = "chance"
    for old in dict.fromkeys([track.last, track.since] if steady else [track.since]):
        for runs in range(1, most + 1):
            at_old, at_tip = counts(old, runs), counts(tip, runs)
            new, was = at_tip[word], at_old[word]
            always = runs == most and new == runs and not was
            if at_old and (always or by_chance(new, runs, was, at_old.total()) < _ALARM):
                cause = "code"
            if cause == "code" or (not new and runs >= _STRAY) or (was >= 7 and was >= 0.7 * new):
                break
        if cause == "code" or not new:
            break
    else:
        # Every build shows it. Either it always came now and then, or something else has changed.
        both = at_tip + at_old if old != tip else counts(tip, min(2 * runs, 2 * most))
        always = not before and both[word] == both.total()
        if always or by_chance(both[word], both.total(), before, total) < _ALARM:
            cause = "machine" if at_old else "code"
    shown = [run for run in fresh.take(tip, runs) if outcome(run, track.test, known) == word]
    return Contrast(cause, word, old, at_tip, shown[0] if shown else None)


def suspect(track: Track, tonight: Counter[str]) -> str | None:
    """An outcome that is new, or that came much more often than it used to."""
    total = sum(track.seen.values())
    for word, count in tonight.most_common():
        past = track.seen.get(word, 0)
        if not past or by_chance(count, tonight.total(), past, total) < 0.05:
            return word
    return None
