"""Nights and comparisons on a history in memory, so that their decisions need no builds.

A commit is a number, and has a word for each test. The probe as a whole has the empty name.
`40%` fails on that share of its runs, a number is a metric, and `needs-suite` passes when alone.
"""

from collections import Counter
from random import Random
from types import SimpleNamespace

import yaml

import bisector
from bisector.hunting import changes, metric_tracker, probe_night
from bisector.hunting.comparison import Comparer
from bisector.hunting.database import HuntDatabase
from bisector.hunting.news import Check, Night
from bisector.hunting.outcome import count_outcomes
from bisector.hunting.probes import run_probes
from bisector.hunting.runs import FreshRuns, ProbeRuns
from bisector.hunting.track import Track
from bisector.model import Commit, Kind, Observation, Status, Symptom
from bisector.result import Result
from bisector.span import Span
from bisector.suites.lists import Lists

KINDS = {"ok": Kind.PASS, "skip": Kind.CANNOT_TELL}


class Scripted:
    def __init__(self, folder, monkeypatch, word="ok", **tests):
        probe = {"command": "true"} | ({"junit": "r.xml"} if tests else {})
        if word.isdigit():
            probe["metric"] = {"pattern": "(.*)", "better": "higher"}
        source = {"repo": "https://example.org/driver.git"}
        recipe = {"source": source, "build": {"steps": "make"}, "probes": {"p": probe}}
        (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
        self.recipe = bisector.load_recipe(folder / "recipe.yaml")
        self.database = HuntDatabase(folder / "hunt.sqlite")
        self.commits = [{"": word, **tests}]
        self.lists, self.load, self.random = Lists(), 10, Random(0)
        self.set_up, self.everywhere = {"libc": "1"}, {}
        """`everywhere` has words that hold at every commit, as when the machine has changed."""
        self.asked = Counter()
        self.space = SimpleNamespace(
            clock=SimpleNamespace(out_of_time=False),
            options=bisector.Options(),
            history=SimpleNamespace(parents=lambda commit: [str(int(commit) - 1)]),
            progress=lambda event: None,
        )
        monkeypatch.setattr(ProbeRuns, "of", lambda runs, test: self._fresh_runs(runs, test))
        monkeypatch.setattr(probe_night, "set_up_parts", lambda *_: dict(self.set_up))
        monkeypatch.setattr(changes, "locate_change", self._locate_change)
        monkeypatch.setattr(metric_tracker, "locate", self._locate_metric)

    @property
    def tip(self):
        return str(len(self.commits) - 1)

    def change(self, word=None, **tests):
        """One commit, between two harmless ones."""
        changed = self.commits[-1] | tests | ({"": word} if word else {})
        self.commits += [self.commits[-1], changed, changed]
        return str(len(self.commits) - 2)

    def night(self):
        self.database.begin_night(self.tip)
        night = Night(self.tip, self.database.night)
        work = probe_night.ProbeNight(
            self.space, None, self.recipe, self.database, self.lists, night
        )
        run_probes([work], night)
        night.changes, night.machine_changes = self.database.news(not_yet="reported")
        self.database.mark_all("reported")
        return night

    def news(self):
        night = self.night()
        assert not night.problems
        assert not night.machine_changes
        return {(change.kind, change.test, change.result.culprit) for change in night.changes}

    def compare(self, base="0"):
        """Give the check, and the outcome of each test that is established to differ."""
        check = Check(self.tip, base=base)
        runs = ProbeRuns(self.space, None, self.recipe, Track.starting_at(base, "p"), self.tip)
        comparer = Comparer(runs, check, self.lists, self.database.tracks("p"))
        run_probes([comparer], check)
        return check, {each.test: each.change for each in comparer.differences}

    def _fresh_runs(self, runs, test):
        tester = SimpleNamespace(
            space=self.space,
            conditions=SimpleNamespace(recipe=self.recipe, shortfall=None),
            reader=SimpleNamespace(key=lambda commit, build: commit),
            built=lambda commit, clean: SimpleNamespace(failure=None),
            observe=lambda commit, clean=False: self._observe(commit, test),
        )
        return runs._fresh.setdefault(test, FreshRuns(tester))

    def _observe(self, commit, only):
        self.asked[only] += 1
        words = self.commits[int(commit)] | self.everywhere
        words = {test: self._draw(word, alone=bool(only)) for test, word in words.items()}
        whole = words.pop("")
        if whole.isdigit():
            metric = int(whole) * self.load + self.random.randrange(3)
            return Observation(Symptom(Kind.PASS), 0.1, metric)
        tests = {
            test: word.replace("ok", "pass")
            for test, word in words.items()
            if word != "missing" and only in ("", test)
        }
        return Observation(Symptom(KINDS.get(whole, Kind.FAILED), message=whole), 0.1, tests=tests)

    def _draw(self, word, alone):
        if word.endswith("%"):
            return "fail" if self.random.randrange(100) < int(word[:-1]) else "ok"
        if word == "needs-suite":
            return "ok" if alone else "fail"
        return f"noise {self.random.random()}" if word == "noisy" else word

    def _locate_change(self, runs, test, change, earlier, likely):
        """Blame the first commit that changes the word, if it does lead to the outcome."""
        culprit = self._first_change(change.old, change.new, test)
        made = [self._observe(culprit, test if change.alone else "") for _ in range(30)]
        assert count_outcomes(made, test, {change.outcome})[change.outcome]
        return found(culprit, Span(change.old, change.new, find_fix=change.kind == "fix"))

    def _locate_metric(self, tester, span):
        return found(self._first_change(span.older, span.newer, ""), span)

    def _first_change(self, old, new, test):
        words = [commit.get(test) for commit in self.commits]
        changed = [n for n in range(int(old), int(new) + 1) if words[n] != words[int(old)]]
        assert changed, f"a bisection of {old}..{new} began, and nothing changed there"
        return str(changed[0])


def found(culprit, span):
    return Result(Status.FOUND, span.good, span.bad, span.find, (Commit(culprit, "", "", ""),))
