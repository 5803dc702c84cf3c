"""Choose what to run: the user's program or probe, or else what commonly breaks."""

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from bisector.errors import InputError
from bisector.installed.icds import library_named_by, list_devices_command, system_icds
from bisector.model import Event, Progress
from bisector.recipe import Overrides, Probe, load_probe, typed_probe
from bisector.shipped_files import shipped_probes
from bisector.testing.installed_probe import probe as run_on_a_driver
from bisector.triaging.real_lab import LIST_DEVICES

_SECONDS_TO_LIST = 60
_TOO_HEAVY = ("max-alloc",)
"""This one fills the device's memory, which nobody has asked for."""


@dataclass(frozen=True)
class Asked:
    """A probe as its flags give it. A kernel needs a driver too."""

    flags: Overrides
    icd: Path | None = None

    @property
    def probe(self) -> Probe:
        flags = self.flags
        if flags.run is not None:
            return typed_probe(flags.run, flags.probe_keys, flags.directory)
        return load_probe(flags.probe or "", flags.probe_keys, base=flags.directory)

    @property
    def is_the_device_list(self) -> bool:
        return self.flags.run == LIST_DEVICES

    def __str__(self) -> str:
        if self.is_the_device_list:
            return "clinfo --list"
        driver = f" --icd {self.icd}" if self.icd else ""
        return self.flags.run or f"bisect-driver probe {self.flags.probe}{driver}"


def questions(flags: Overrides, icd: Path | None, progress: Progress) -> Iterator[Asked]:
    """Yield what to try, until one finds something."""
    if flags.run is not None and flags.probe is not None:
        raise InputError("--run and --probe exclude each other; keep one")
    if flags.run is not None or flags.probe is not None:
        needs_driver = Asked(flags).probe.needs_driver
        if icd and not (icd.is_file() and icd.suffix == ".icd" and needs_driver):
            raise InputError("--icd: name an .icd file, and only for a probe that is a kernel")
        for each in ([icd] if icd else _drivers(flags)) if needs_driver else [None]:
            yield Asked(flags, each)
        return
    progress(Event("note", "with no --run, first looking for a device that has gone"))
    yield Asked(replace(flags, run=LIST_DEVICES))
    for each in [icd] if icd else list(filter(_has_a_device, system_icds())):
        for name in shipped_probes():
            probe = load_probe(name)
            if not (probe.spec.metric or name in _TOO_HEAVY):
                progress(Event("doing", f"trying {name} on {each.name}", task=f"{name} {each}"))
                if run_on_a_driver(probe, each).failures:
                    yield Asked(replace(flags, probe=name), each)


def _drivers(flags: Overrides) -> list[Path]:
    if working := list(filter(_has_a_device, system_icds())):
        return working
    raise InputError(f"no driver has a device to run {flags.probe} on; leave --probe out")


def _has_a_device(icd: Path) -> bool:
    try:
        command = list_devices_command(library_named_by(icd))
        return not subprocess.run(command, capture_output=True, timeout=_SECONDS_TO_LIST).returncode
    except subprocess.TimeoutExpired:
        return False
