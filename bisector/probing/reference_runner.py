"""Give a run its reference: the same probe with other options, or on another driver or device."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from bisector.comparing.reference import Reference
from bisector.errors import InputError
from bisector.installed.icds import library_named_by
from bisector.installed.libraries import find_library
from bisector.model import Kind, Observation, Symptom
from bisector.probing.against import Against, BuildOptions, OtherDriver
from bisector.probing.attempt import Attempt
from bisector.probing.isolation import Driver
from bisector.probing.made_up_inputs import MadeUpInputs
from bisector.probing.prober import Runner
from bisector.probing.programs import steady_difference
from bisector.storage import empty


def installed_driver(icd: str | Path, env: Mapping[str, str], device: str | None) -> Driver:
    """Find a driver by its `.icd` file, its library, or a name that the dynamic linker knows."""
    path = Path(icd).expanduser()
    name = str(icd)
    if path.suffix == ".icd" or path.is_dir():
        try:
            name = library_named_by(path)
        except OSError as error:
            raise InputError(f"{icd}: {error.strerror}; name an .icd file or a library") from None
        path = Path(name)
    from_icd_file = name != str(icd)
    if "/" not in name and (from_icd_file or not path.exists()):
        path = find_library(name) or path
    if not path.is_file():
        if not from_icd_file:
            raise InputError(f"{icd}: no such file; name an .icd file or a driver's library")
        return Driver(name, missing=f"{icd} names {name or 'nothing'}, which does not exist")
    return Driver(str(path), path.absolute(), env=env, device=device)


class ReferenceRunner:
    """A runner that records the reference once for each driver, and compares every run with it."""

    def __init__(
        self, prober: Runner, directory: Path, patience: float, against: Against | None = None
    ) -> None:
        """Choose the reference: `against` if it is given, and otherwise the probe's own choice.

        A reference may be far slower, so it gets `patience` seconds in place of a derived timeout.
        """
        self.prober = MadeUpInputs(prober)
        self._directory = directory
        self._patience = patience
        expect = prober.probe.expect
        self._needed = against is not None or expect.another_run
        self._device = expect.device
        self._options: str | None = None
        icd = None
        match against:
            case None:
                self._options = expect.options
                icd = prober.probe.reference_driver
            case BuildOptions():
                self._options = against.text
            case OtherDriver():
                icd = against.text
        self._other_driver = installed_driver(icd, {}, self._device) if icd else None
        self._references: dict[str, Reference] = {}
        self.last: Observation | None = None
        """The latest reference run."""

    def run(self, attempt: Attempt) -> Observation:
        """Run the probe, after its reference if that has not been recorded yet."""
        if not self._needed:
            return self.prober.run(attempt)
        driver = self._reference_driver(attempt)
        if driver.identity not in self._references:
            reference = Reference(empty(self._directory / str(len(self._references))))
            self.last = self._record(attempt, driver, reference)
            if not self.last.symptom.passed:
                return self._run_without_reference(attempt, self.last.symptom)
            self._references[driver.identity] = reference
        attempt = replace(attempt, against=self._references[driver.identity])
        return self._with_what_it_prints(attempt, self.prober.run(attempt))

    def _with_what_it_prints(self, attempt: Attempt, run: Observation) -> Observation:
        """Fail a program that steadily prints something else than it does on the reference."""
        again = partial(self.run_reference, attempt), partial(self.prober.run, attempt)
        difference = steady_difference(self.last, run, *again) if self.last else None
        if difference is None:
            return run
        return replace(run, symptom=Symptom(Kind.WRONG_RESULT, str(difference), message="prints"))

    def run_reference(self, attempt: Attempt) -> Observation:
        """Run the reference once more, for its metric."""
        scratch = Reference(empty(self._directory / "again"))
        return self._record(attempt, self._reference_driver(attempt), scratch)

    def _reference_driver(self, attempt: Attempt) -> Driver:
        if self._other_driver:
            return self._other_driver
        return replace(attempt.driver, device=self._device or attempt.driver.device)

    def _record(self, attempt: Attempt, driver: Driver, reference: Reference) -> Observation:
        """Run the probe as it is written on `driver`, and store its outputs in `reference`."""
        limits = attempt.limits
        if limits.extendable:
            limits = replace(limits, seconds=max(limits.seconds, self._patience))
        recording = replace(
            attempt,
            driver=driver,
            limits=limits,
            options=self._options,
            prelude="",
            dump=None,
            against=None,
            record=reference,
        )
        return self.prober.run(recording)

    def _run_without_reference(self, attempt: Attempt, reference_failure: Symptom) -> Observation:
        """Run the probe alone. A failure still counts, but a pass cannot be trusted."""
        run = self.prober.run(attempt)
        if not run.symptom.passed:
            return run
        detail = f"the reference run ended in {reference_failure}"
        return replace(run, symptom=Symptom(Kind.CANNOT_TELL, detail, message="no reference"))
