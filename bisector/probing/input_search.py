"""Find made-up inputs that suit each kernel of a probe, on a driver that is taken to work."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bisector.installed.libraries import oclgrind_library
from bisector.model import Kind, Observation
from bisector.probing.attempt import Attempt
from bisector.probing.input_choices import CHOICES, LEFT_OUT
from bisector.probing.isolation import Driver
from bisector.probing.prober import Prober, Runner
from bisector.process import OWNER, Limits

_TRIAL_SECONDS = 60
"""Made-up scalars can make a loop endless. A run that makes no progress for this long is one."""
_MOST_HANGS = 2
"""Each hang costs a whole timeout, so a kernel is given up after so many."""
_OCLGRIND_LIMITS = Limits(seconds=15, log_bytes=100_000)
"""Oclgrind interprets the kernel. One that takes longer goes unchecked."""


class InputSearch:
    """One search. Inputs suit a kernel if the driver and Oclgrind both have no objection."""

    def __init__(self, prober: Runner, attempt: Attempt) -> None:
        self._prober = prober
        limits = replace(attempt.limits, backtrace=False)
        if prober.probe.spec.timeout is None:
            limits = replace(limits, seconds=min(limits.seconds, _TRIAL_SECONDS), extendable=True)
        self._attempt = replace(attempt, limits=limits, against=None, record=None, dump=None)
        launches = prober.probe.plan["cases"]
        self._left = [list(range(len(CHOICES))) for _ in launches]
        self._deaths: list[dict[int, Observation]] = [{} for _ in launches]
        """For each launch, the runs that crashed or hung, by their choice."""
        self.chosen = [LEFT_OUT] * len(launches)
        self.objections: list[list[str]] = [[] for _ in launches]

    def run(self) -> Observation | None:
        """Fill `chosen`. Returns the run if it failed for a reason that no inputs could cause."""
        while any(self._left):
            run = self._prober.run(replace(self._attempt, trials=self._left))
            if "trials" not in run.facts:
                return run
            passed = self._take_results(run)
            reports = self._ask_oclgrind({launch: [choice] for launch, choice in passed.items()})
            for launch, choice in passed.items():
                if report := reports.get((launch, choice)):
                    self._strike(launch, choice, report)
                else:
                    self.chosen[launch], self._left[launch] = choice, []
        self._blame_the_driver()
        return None

    def _take_results(self, run: Observation) -> dict[int, int]:
        """Strike the choices that failed, and return the one that passed for each launch."""
        passed = {}
        for launch, choice, objection in run.facts["trials"]:
            if objection is None:
                self._deaths[launch][choice] = run
                self._strike(launch, choice, f"it ends in {run.symptom}")
                hangs = [r for r in self._deaths[launch].values() if r.symptom.kind is Kind.HANG]
                if len(hangs) >= _MOST_HANGS:
                    self._left[launch] = []
            elif objection:
                self._strike(launch, choice, objection)
            else:
                passed[launch] = choice
        return passed

    def _strike(self, launch: int, choice: int, objection: str) -> None:
        self._left[launch].remove(choice)
        if objection not in self.objections[launch]:
            self.objections[launch].append(objection)

    def _blame_the_driver(self) -> None:
        """Where no inputs work, keep any that kill the driver though they are not at fault.

        Oclgrind can show that. So can an abort on every set of inputs, which is an assertion.
        """
        hopeless = {
            launch: list(deaths)
            for launch, deaths in enumerate(self._deaths)
            if deaths and self.chosen[launch] == LEFT_OUT
        }
        for (launch, choice), report in self._ask_oclgrind(hopeless).items():
            if not report:
                self.chosen[launch] = choice
        for launch in hopeless:
            codes = [run.symptom.code for run in self._deaths[launch].values()]
            if self.chosen[launch] == LEFT_OUT and codes == ["SIGABRT"] * len(CHOICES):
                self.chosen[launch] = 0

    def _ask_oclgrind(self, choices: dict[int, list[int]]) -> dict[tuple[int, int], str]:
        """Give its report, which is empty if all is well, for each choice that it could run."""
        library = oclgrind_library()
        if library is None or not choices:
            return {}
        with TemporaryDirectory(prefix="bisect-driver-") as folder:
            env = {"OCLGRIND_LOG": f"{folder}/log", "OCLGRIND_MAX_ERRORS": "100000"}
            # That runs only the first and the last work-group, where most stray accesses are.
            env["OCLGRIND_QUICK"] = "1"
            attempt = Attempt(
                Driver(library, Path(library), env=env),
                _OCLGRIND_LIMITS,
                Path(os.devnull),
                # The optimiser would remove some of the accesses that are looked for.
                options=f"{self._attempt.options or ''} -cl-opt-disable",
                trials=[choices.get(launch, []) for launch in range(len(self.chosen))],
            )
            run = Prober(self._prober.probe, Path(folder, "run"), {OWNER: folder}).run(attempt)
        return {
            (launch, choice): report
            for launch, choice, report in run.facts.get("trials", ())
            if report is not None
        }
