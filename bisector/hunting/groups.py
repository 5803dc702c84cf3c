"""Follow the steady tests of a large suite in groups, so that a night stores only what changed.

A group is one track for tests that have had the same outcome in every run. A test that does
anything else leaves its group, and takes a copy of the group's history with it.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from bisector.hunting.database import HuntDatabase
from bisector.hunting.outcome import MISSING, summarise
from bisector.hunting.track import Group, Track
from bisector.suites.lists import Lists

_MOST_FOLLOWED_SINGLY = 200
"""Each test of a suite that is no larger than this has a track, and a row on the dashboard."""


class Groups:
    """One probe's groups, on one night."""

    def __init__(self, database: HuntDatabase, probe: str, lists: Lists, tip: str) -> None:
        self._database = database
        self._probe = probe
        self._lists = lists
        self._tip = tip
        self.groups = database.groups(probe)

    def follow(self, runs: Sequence[Mapping[str, str]], single: Collection[str]) -> list[Track]:
        """Advance the groups by tonight's outcomes. `single` are the tests that have a track.

        Returns a track for each test that has left its group, or that is new and joins none.
        """
        known = set(single).union(*(group.tests for group in self.groups))
        new = {test for run in runs for test in run if test not in known}
        new = {test for test in new if not self._lists.skipped(test)}
        with self._database.transaction():
            tracks = [track for group in self.groups for track in self._take_out(group, runs)]
            if max(map(len, runs)) > _MOST_FOLLOWED_SINGLY:
                new -= self._start_groups(new, runs)
            self.groups = [group for group in self.groups if group.tests]
            for group in self.groups:
                group.track.advance(dict.fromkeys(group.track.seen, len(runs)), self._tip)
                group.track.last_night = self._database.night
                self._database.save(group.track)
                self._database.set_cell(group.track, summarise(group.track.seen))
        return tracks + [Track.starting_at(self._tip, self._probe, test) for test in sorted(new)]

    def _take_out(self, group: Group, runs: Sequence[Mapping[str, str]]) -> list[Track]:
        """Take out the tests that differ. Those that the lists now skip get no track."""
        (usual,) = group.track.seen
        differing = {
            test for run in runs for test in group.tests if run.get(test, MISSING) != usual
        }
        followed = [test for test in sorted(differing) if not self._lists.skipped(test)]
        tracks = [self._database.copy_track(group.track, test) for test in followed]
        self._database.remove_members(group, differing)
        return tracks

    def _start_groups(self, new: set[str], runs: Sequence[Mapping[str, str]]) -> set[str]:
        """Make a group of the new tests that have each outcome, and return those tests."""
        by_outcome = defaultdict(list)
        for test in sorted(new):
            outcome = runs[0].get(test)
            if outcome and all(run.get(test) == outcome for run in runs):
                by_outcome[outcome].append(test)
        for outcome, tests in by_outcome.items():
            name = f"(group of night {self._database.night}: {outcome})"
            group = Group(Track.starting_at(self._tip, self._probe, name), tests)
            group.track.restart({outcome: 0}, self._tip)
            self._database.add_group(group)
            self.groups.append(group)
        return {test for tests in by_outcome.values() for test in tests}
