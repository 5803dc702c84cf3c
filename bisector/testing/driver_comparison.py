"""Run one probe on several installed drivers, and compare what they do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bisector.errors import InputError
from bisector.model import Event, Progress
from bisector.probing.reference_runner import installed_driver
from bisector.recipe import Probe
from bisector.records import Json
from bisector.result import Outcome
from bisector.testing.installed_probe import probe as probe_one
from bisector.workspace.options import Options


@dataclass(frozen=True)
class DriverComparison:
    """The outcome on each driver, in the order in which the drivers were named."""

    outcomes: dict[str, Outcome]
    reference: str | None
    """The driver whose outputs or metric the others were compared with, if there was one."""

    @property
    def passing(self) -> list[str]:
        return [icd for icd, outcome in self.outcomes.items() if outcome.example.symptom.passed]

    @property
    def worst(self) -> str:
        """The first driver that fails; or else one that gives no verdict; or else the last."""
        failing = [icd for icd, outcome in self.outcomes.items() if outcome.failures]
        unclear = [icd for icd in self.outcomes if icd not in self.passing]
        return [*failing, *unclear, *reversed(self.outcomes)][0]

    @property
    def nearest_passing(self) -> str | None:
        """The passing driver that is named last before the worst one, or else first after it."""
        names = list(self.outcomes)
        place = names.index(self.worst)
        nearest_first = [*reversed(names[:place]), *names[place + 1 :]]
        return next((icd for icd in nearest_first if icd in self.passing), None)

    def to_json(self) -> Json:
        """Give the fields of one driver's outcome, for the worst, and all of them as `drivers`."""
        drivers = [{"icd": icd, **outcome.to_json()} for icd, outcome in self.outcomes.items()]
        record = {"icd": self.worst, **self.outcomes[self.worst].to_json()}
        return record | {"reference": self.reference, "drivers": drivers}


def compare_drivers(
    probe: Probe,
    icds: Sequence[str],
    *,
    against: str | None = None,
    device: str | None = None,
    repeat: int = 1,
    progress: Progress | None = None,
) -> DriverComparison:
    """Probe each driver. The first to pass is the reference, if the probe wants a good end's."""
    for icd in icds:
        installed_driver(icd, {}, device)  # A mistyped name is refused before anything runs.
        if icds.count(icd) > 1:
            raise InputError(f"--icd: {icd} is given twice; name each driver once")
    compares = against is None and bool(
        probe.expect.good or probe.spec.metric or probe.goes_by_what_it_prints
    )
    reference = None
    outcomes: dict[str, Outcome] = {}
    for icd in icds:
        if progress:
            progress(Event("note", f"probing {icd}"))
        outcome = probe_one(
            probe,
            icd,
            against=against or reference,
            device=device,
            repeat=repeat,
            progress=progress,
        )
        if reference:
            outcome = replace(outcome, notes=(*outcome.notes, f"compared with {reference}"))
        elif compares and outcome.example.symptom.passed:
            reference = icd
        outcomes[icd] = outcome
    return DriverComparison(outcomes, reference)


def two_sides(
    probe: Probe,
    icds: Sequence[str],
    against: str | None,
    device: str | None,
    options: Options,
    progress: Progress,
) -> tuple[str, str | None]:
    """Choose the failing driver that evidence is to be about, and what it is compared with."""
    compared = compare_drivers(
        probe, icds, against=against, device=device, repeat=options.repeat, progress=progress
    )
    for icd, outcome in compared.outcomes.items():
        progress(Event("done", f"{icd}: {outcome.example.symptom}"))
    return compared.worst, against or compared.nearest_passing
