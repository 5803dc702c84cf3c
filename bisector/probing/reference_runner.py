"""Give a run its reference: the same probe with other options, or on another driver or device."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bisector.errors import InputError
from bisector.model import Kind, Observation, Symptom
from bisector.probing.isolation import Driver
from bisector.probing.prober import Attempt, Runner
from bisector.probing.reference import Reference
from bisector.storage import empty


def installed_driver(icd: str | Path, env: Mapping[str, str], device: str | None) -> Driver:
    """A driver from its `.icd` file, its library, or a name that the dynamic linker knows."""
    path = Path(icd).expanduser()
    name = str(icd)
    if path.suffix == ".icd" or path.is_dir():
        try:
            name = os.fsdecode(path.read_bytes()).strip().partition("\n")[0].strip("\ufeff\r ")
        except OSError as error:
            raise InputError(f"{icd}: {error.strerror}; name an .icd file or a library") from None
        path = Path(name)
    if "/" not in name and (name != str(icd) or not path.exists()):
        path = _on_the_system(name) or path
    if not path.is_file():
        if name == str(icd):
            raise InputError(f"{icd}: no such file; name an .icd file or a driver's library")
        return Driver(name, missing=f"{icd} names {name or 'nothing'}, which does not exist")
    return Driver(str(path), path.absolute(), env=env, device=device)


def _on_the_system(name: str) -> Path | None:
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    ldconfig = shutil.which("ldconfig", path=f"{os.defpath}:/sbin:/usr/sbin")
    if ldconfig:
        listing = os.fsdecode(subprocess.run([ldconfig, "-p"], capture_output=True).stdout)
        folders += map(os.path.dirname, re.findall(r"=> (.+)", listing))
    paths = (Path(folder, name) for folder in dict.fromkeys(folders) if folder)
    return next(filter(Path.is_file, paths), None)


class ReferenceRunner:
    """Runs the reference once for each driver, and the probe against it."""

    def __init__(
        self, prober: Runner, directory: Path, patience: float, against: str | None = None
    ) -> None:
        """`against`, build options or another driver, replaces the probe's own choice.

        A reference may be far slower, so it gets `patience` seconds in place of a derived timeout.
        """
        self._patience = patience
        self.prober, self._directory = prober, directory
        expect = prober.probe.expect
        self._options, self._device = expect.options, expect.device
        self._icd = prober.probe.reference_driver
        if against is not None:
            self._options = against if against.startswith("-") else None
            self._icd = None if against.startswith("-") else against
        self._needed = against is not None or expect.another_run
        self._other = installed_driver(self._icd, {}, self._device) if self._icd else None
        self._references: dict[str, Reference] = {}
        self.last: Observation | None = None
        """The latest reference run."""

    def run(self, attempt: Attempt) -> Observation:
        if not self._needed:
            return self.prober.run(attempt)
        driver = self._other or replace(
            attempt.driver, device=self._device or attempt.driver.device
        )
        if driver.identity not in self._references:
            reference = Reference(empty(self._directory / str(len(self._references))))
            other = replace(attempt, driver=driver, options=self._options, against=None)
            other = replace(other, prelude="", dump=None)
            limits = attempt.limits
            if limits.extendable:
                limits = replace(limits, seconds=max(limits.seconds, self._patience))
            self.last = self.prober.run(replace(other, limits=limits, record=reference))
            if not self.last.symptom.passed:
                own = self.prober.run(attempt)
                detail = f"the reference run ended in {self.last.symptom}"
                unknown = Symptom(Kind.CANNOT_TELL, detail, message="no reference")
                return replace(own, symptom=unknown) if own.symptom.passed else own
            self._references[driver.identity] = reference
        return self.prober.run(replace(attempt, against=self._references[driver.identity]))
