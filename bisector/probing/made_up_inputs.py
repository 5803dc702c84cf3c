"""Run a probe whose inputs are made up: choose them on the reference, and keep to that choice."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from bisector.comparing.reference import Reference
from bisector.model import DeviceFacts, Kind, Observation, Symptom
from bisector.probe_plan import ProbePlan, is_output, output_name
from bisector.probing.attempt import Attempt
from bisector.probing.input_choices import CHOICES, LEFT_OUT, with_choices
from bisector.probing.input_search import InputSearch
from bisector.probing.prober import Runner
from bisector.recipe import Probe
from bisector.recipe.probe_writer import write_draft

FACT = "made-up inputs"
"""The name of the number of each launch's choice, in a run's facts and in a reference."""


class ForTheDevice:
    """A runner that first reads a kernel as the device will compile it, where that matters."""

    def __init__(self, prober: Runner) -> None:
        self.probe = prober.probe
        self._prober = prober
        self._read: dict[str, tuple[DeviceFacts, ProbePlan]] = {}

    def run(self, attempt: Attempt) -> Observation:
        if "depends on the device" not in self.probe.plan:
            return self._prober.run(attempt)
        identity = f"{attempt.driver.identity} {attempt.driver.device}"
        if identity not in self._read:
            asked = self._prober.run(replace(attempt, only_the_device=True))
            if asked.about is None:
                return asked
            self._read[identity] = asked.about, self.probe.changes_for(asked.about)
        about, changes = self._read[identity]
        return replace(self._prober.run(replace(attempt, plan_changes=changes)), about=about)


class MadeUpInputs:
    """A runner that gives every run of a bare kernel inputs that are known to suit it."""

    def __init__(self, prober: Runner) -> None:
        self.probe = prober.probe
        self._prober = ForTheDevice(prober)
        self._chosen: list[int] | None = None

    def run(self, attempt: Attempt) -> Observation:
        if not self.probe.has_made_up_inputs:
            return self._prober.run(attempt)
        chosen = self._stored_choice(attempt.against) or self._chosen
        if chosen is None:
            search = InputSearch(self._prober, attempt)
            if failure := search.run():
                return failure
            if set(search.chosen) == {LEFT_OUT}:
                return self._without_inputs(attempt, search.objections[0])
            chosen = self._chosen = search.chosen
        if attempt.record:
            attempt.record.save(FACT, np.array(chosen))
        run = self._prober.run(replace(attempt, inputs=chosen))
        return replace(
            run, facts={**run.facts, FACT: chosen, "inputs": _described(self.probe, chosen)}
        )

    def _stored_choice(self, reference: Reference | None) -> list[int] | None:
        """Read what the reference was recorded with. One that does not say has the first choice."""
        if reference is None or not reference.files():
            return None
        stored = reference.load(FACT)
        return [0] * len(self.probe.plan["cases"]) if stored is None else stored.tolist()

    def _without_inputs(self, attempt: Attempt, objections: list[str]) -> Observation:
        plan = self.probe.plan
        detail = (
            f"no made-up inputs suit {plan['cases'][0]['entry']}: {'; '.join(objections)}. "
            f"{write_draft(Path(plan['kernel']), plan['cases'][0])}"
        )
        symptom = Symptom(Kind.CANNOT_TELL, detail, message="no inputs")
        return Observation(symptom, time=time.time(), log=str(attempt.log))


def fits(probe: Probe, reference: Reference) -> bool:
    """Say whether stored outputs are of the launches that the probe has now.

    The kernels that a file is seen to have, and so the names of their outputs, depend on the
    compiler that reads it.
    """
    if not probe.has_made_up_inputs:
        return True
    launches = probe.plan["cases"]
    if (stored := reference.load(FACT)) is not None:
        return len(stored) == len(launches)
    names = [output_name(launch, "printf") for launch in launches]
    for launch in launches:
        names += [output_name(launch, each["name"]) for each in launch["args"] if is_output(each)]
    return sum(reference.load(name) is not None for name in names) == len(reference.files())


def with_inputs_of(probe: Probe, run: Observation) -> Probe:
    """Give the probe with the inputs that this run of it had."""
    if run.about and "depends on the device" in probe.plan:
        plan = probe.plan | probe.changes_for(run.about)
        del plan["depends on the device"]
        probe = replace(probe, plan=plan)
    if FACT not in run.facts:
        return probe
    return replace(probe, plan=with_choices(probe.plan, run.facts[FACT]))


def _described(probe: Probe, chosen: list[int]) -> list[str]:
    """Say that the inputs were made up, and which they were."""
    kernels: dict[int, list[str]] = {}
    for launch, number in zip(probe.plan["cases"], chosen, strict=True):
        kernels.setdefault(number, []).append(launch["entry"])
    notes = []
    for number, entries in kernels.items():
        names = ", ".join(dict.fromkeys(entries))
        if number == LEFT_OUT:
            notes.append(f"No made-up inputs suit {names}, which did not run; give `args` for it.")
        else:
            notes.append(f"The inputs of {names} were made up: {CHOICES[number].description}.")
    return notes
