"""Simulated drivers: a history with planted faults, searched with no git, build or process."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from random import Random

from benchmarks.trials import histories
from benchmarks.trials.histories import History
from bisector.model import BuildRuns, Kind, Observation, Status, Symptom
from bisector.search import Conclusion, Costs, Graph, Search, Settings
from bisector.search.closing import ClosingCheck

SYMPTOMS = {
    "crash": Symptom(Kind.CRASH, code="SIGSEGV"),
    "refuses": Symptom(Kind.FAILED, message="refused"),
    "hang": Symptom(Kind.HANG),
    "wrong": Symptom(Kind.FAILED, message="mismatch"),
}
PASSED, BROKEN = Symptom(Kind.PASS), Symptom(Kind.BUILD_FAILED)
READ = {*histories.COMPILED, *histories.INSTALLED}


@dataclass
class World:
    """One history, and what a search of it cost."""

    history: History
    rng: Random
    drift: float = 0.0
    """The deviation of the machine's own change of speed from one run to the next."""
    outliers: float = 0.0
    """The share of runs that something else on the machine slows down by up to half."""
    reproducible: bool = True
    """Whether a clean and an incremental build of a commit install the same bytes."""
    built: list[int] = field(default_factory=list)
    runs: int = 0
    drops: int = 0
    """How often the closing check disagreed, so that all runs were made again."""

    def __post_init__(self) -> None:
        self.reach: list[int] = []
        for n, parents in enumerate(self.history.parents):
            bits = 1 << n
            for parent in parents:
                bits |= self.reach[parent]
            self.reach.append(bits)
        paths = list(enumerate(self.history.paths))
        self._tracked = sum(1 << n for n, path in paths if path in READ)
        self._untracked = sum(1 << n for n, path in paths if path in histories.UNTRACKED)
        self._linked = 0
        self._speed = 200.0
        self._installs: dict[tuple[int, bool], tuple[int, str]] = {}
        self._seen: dict[str, tuple[Observation, ...]] = {}

    @property
    def builds(self) -> int:
        return len(set(self.built) - {self.history.old, self.history.new})

    @property
    def rebuilds(self) -> int:
        return len(self.built) - len(set(self.built))

    def graph(self) -> Graph:
        history = self.history
        inside = self.reach[history.new] & ~self.reach[history.old]
        lines = [(n, *parents) for n, parents in enumerate(history.parents) if inside >> n & 1]
        return Graph(str(history.old), [[str(n) for n in line] for line in lines])

    def search(
        self,
        costs: Costs,
        settings: Settings | None = None,
        weights: dict[str, float] | None = None,
    ) -> Conclusion:
        history, graph = self.history, self.graph()
        settings = replace(
            settings or Settings(),
            find_fix=history.find == "fix",
            better="higher" if history.noise else None,
        )
        search = Search(graph, settings)
        by_path = dict.fromkeys(READ, 1.0) | dict.fromkeys([None, *histories.UNTRACKED], 0.3)
        search.weigh(weights or {n: by_path.get(history.paths[int(n)], 0.02) for n in graph.names})
        while True:
            assert self.runs < 20_000 and len(self.built) < 1000, "the search does not end"
            step = search.next(self.evidence(), costs)
            if isinstance(step, Conclusion):
                check = ClosingCheck(step, self.evidence(), "", costs, self._observe)
                if check.make(settings.better):
                    self._forget_runs()
                elif not check.runs:
                    return step
                continue
            for place, commit in enumerate(step.commits):
                passed = self.probe(int(commit), clean=step.clean and place == 0)
                if step.until_failure and not passed:
                    break

    def _observe(self, commit: str) -> Observation:
        self.probe(int(commit), clean=False)
        return self._last

    def _forget_runs(self) -> None:
        self.drops += 1
        self._seen = {key: runs for key, runs in self._seen.items() if key.startswith("broken")}

    def git_bisect(self, repeats: int) -> str:
        """Plain halving of a straight history, where any failure is bad."""
        good, bad = self.history.old, self.history.new
        while bad - good > 1:
            middle = (good + bad) // 2
            passed = all(self.probe(middle, clean=False) for _ in range(repeats))
            good, bad = (middle, bad) if passed else (good, middle)
        return "right" if {bad} == self.history.answer else "wrong"

    def judge(self, conclusion: Conclusion) -> str:
        """`right`, `wrong` or `silent`, as the trials count them."""
        if conclusion.status not in (Status.FOUND, Status.RANGE):
            return "silent"
        named = {int(name) for name in conclusion.candidates}
        if named == self.history.answer:
            return "right"
        return "silent" if self.history.answer and self.history.answer < named else "wrong"

    def evidence(self) -> list[BuildRuns]:
        return [
            BuildRuns(str(commit), clean, f"{key} {self.drops}", self._seen.get(key, ()))
            for (commit, clean), (_, key) in self._installs.items()
        ]

    def probe(self, commit: int, *, clean: bool) -> bool:
        clean = clean or (commit, True) in self._installs or not self.built
        if (commit, clean) not in self._installs:
            self._build(commit, clean)
        driver, key = self._installs[commit, clean]
        if key.startswith("broken"):
            return False
        self.runs += 1
        self._speed *= self.rng.lognormvariate(0, self.drift) if self.drift else 1
        speed = self._speed * self.rng.gauss(1, self.history.noise)
        if self.rng.random() < self.outliers:
            speed *= self.rng.uniform(0.5, 0.9)
        shown = set()
        for fault in self.faults_in(driver):
            if fault.kind == "slow":
                speed *= 1 - fault.rate
            elif self.rng.random() < fault.rate:
                shown.add(fault.kind)
        symptom = next((SYMPTOMS[kind] for kind in SYMPTOMS if kind in shown), PASSED)
        now = self.runs + 30 * len(self.built)
        self._last = Observation(symptom, metric=speed, time=now)
        self._seen[key] = (*self._seen.get(key, ()), self._last)
        return symptom.passed

    def faults_in(self, driver: int) -> list[histories.Fault]:
        driver |= 1
        return [
            fault
            for fault in self.history.faults
            if driver >> fault.on & 1 and not (fault.off is not None and driver >> fault.off & 1)
        ]

    def _build(self, commit: int, clean: bool) -> None:
        self.built.append(commit)
        driver = self.reach[commit] & (self._tracked | self._untracked)
        if not clean and (driver ^ self._linked) & self._tracked == 0:
            driver = self._linked
        self._linked = driver
        key = f"{driver:x}" + ("" if self.reproducible else f":{len(self.built)}")
        if any(fault.kind == "broken" for fault in self.faults_in(driver)):
            key = f"broken {commit} {clean}"
            first = not any(name.startswith("broken") for name in self._seen)
            self._seen[key] = (Observation(BROKEN),)
            if first and not clean:
                self._build(commit, True)
        self._installs[commit, clean] = driver, key
