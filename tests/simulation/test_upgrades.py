"""`triage` names no innocent package, whatever the machine and the program do."""

from collections import Counter, defaultdict
from random import Random

import pytest

from bisector.bisecting.search_run import BudgetSpent
from bisector.bisecting.upgrades.guilty_set import GuiltySet
from bisector.installed.package import Need, Package
from bisector.model import Kind, Observation, Symptom
from bisector.search import Settings
from bisector.triaging.dependencies import Dependencies
from tests.simulation.world import CRASH, FAULT, PASS

UNLINKED = Symptom(Kind.FAILED, message="a library is missing")
DISTURBANCES = ("nothing", "two causes", "either cures", "exact", "needs", "flaky", "outage")
DISTURBANCES += ("stray crashes", "stale runs", "outside", "undeclared need")


class SimulatedLab:
    settings, sitting, out_of_time = Settings(), "now", False

    def __init__(self, disturbance, rng, size):
        self.disturbance, self.rng = disturbance, rng
        self.names = [f"p{n}" for n in range(size)]
        self.cause, self.other = rng.sample(self.names, 2)
        self.stored, self.drops, self.count = defaultdict(tuple), 0, 0
        start = rng.randint(2, 12)
        self.outage = range(start, start + rng.choice([1, 3])) if disturbance == "outage" else ()
        if disturbance == "stale runs":  # The program has been edited since.
            for name in self.names:
                run = Observation(PASS if name == self.other else FAULT, 1, sitting="earlier")
                self.stored[frozenset([name])] = (run,)
        installed = {name: self.package(name, "2") for name in self.names}
        state = dict.fromkeys(self.names, "1")
        self.put_back = lambda names: Dependencies(installed, self.package).put_back(names, state)

    def package(self, name, version):
        relation = {"exact": "=", "needs": "<="}.get(self.disturbance)
        needs = ((Need(self.other, relation, version),),) if relation and name == self.cause else ()
        return Package(name, version, needs=needs)

    def symptom(self, view):
        kind, cause, other = self.disturbance, self.cause in view, self.other in view
        if kind in ("exact", "needs", "undeclared need") and cause and not other:
            return UNLINKED
        if kind == "stray crashes" and self.rng.random() < 0.1:
            return CRASH
        cured = {"two causes": cause and other, "either cures": cause or other, "outside": False}
        fails = not cured.get(kind, cause) and (kind != "flaky" or self.rng.random() < 0.5)
        return FAULT if fails or self.count in self.outage else PASS

    def run(self, view):
        self.count += 1
        run = Observation(self.symptom(view), 1, time=self.count, sitting=self.sitting)
        self.stored[frozenset(view)] += (run,)
        return run

    def runs(self, view):
        return self.stored[frozenset(view)]

    def key(self, view):
        return f"{sorted(view)} {self.drops}"

    def forget(self, views):
        self.drops += 1
        for view in views:
            self.stored.pop(frozenset(view), None)

    def tell(self, event):
        pass

    def compare_output(self, span, evidence):
        return None


def triage(lab):
    for quick in (True, False)[lab.run({}).symptom.passed :]:
        search = GuiltySet(lab, lab.put_back, quick)
        if search.cures(lab.put_back(lab.names)) and (cure := search.find(lab.names)):
            return cure
    return None


@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_only_the_guilty_are_named(disturbance):
    outcomes = Counter()
    for seed in range(12):
        lab = SimulatedLab(disturbance, Random(seed), 12)
        cure = triage(lab)
        both = {lab.cause, lab.other}
        right = {"two causes": [both], "exact": [both], "outside": []}.get(
            disturbance, [{lab.cause}]
        )
        right += {"either cures": [{lab.other}]}.get(disturbance, [])
        assert cure is None or {name for group in cure.guilty for name in group} in right, seed
        outcomes[cure is not None] += 1
    assert outcomes[disturbance != "outside"] >= 10


def test_a_steady_fault_among_sixteen_likely_suspects_takes_at_most_twelve_runs():
    for seed in range(30):
        lab = SimulatedLab("nothing", Random(seed), 16)
        assert triage(lab).guilty == ((lab.cause,),)
        assert lab.count <= 12


@pytest.mark.parametrize("quick", [True, False])
def test_a_spent_budget_is_not_taken_to_mean_that_nothing_cures_it(quick):
    lab = SimulatedLab("nothing", Random(0), 4)
    lab.out_of_time = True
    with pytest.raises(BudgetSpent):
        GuiltySet(lab, lab.put_back, quick).cures(lab.put_back(lab.names))
    assert lab.count == 0
