"""Run one probe once, in a process of its own, and return what was observed."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from bisector.model import Kind, Observation, Symptom
from bisector.probing import device
from bisector.probing.attempt import Attempt
from bisector.probing.command_run import CommandRunner
from bisector.probing.gpu_offer import GpuOffer
from bisector.probing.launcher import Launcher
from bisector.probing.worker_run import run_in_worker
from bisector.recipe import Probe
from bisector.storage import remove


class Runner(Protocol):
    """A prober, here or on another host."""

    probe: Probe

    def run(self, attempt: Attempt) -> Observation: ...


class Prober:
    """The runner of one probe on this machine, on one driver after another."""

    def __init__(self, probe: Probe, scratch: Path, owner_env: Mapping[str, str]) -> None:
        """`owner_env` has variables that every process started from here must carry."""
        self.probe = probe
        self._launcher = Launcher(probe, scratch, owner_env)
        self._commands = CommandRunner(self._launcher)
        self._gpu_offer = GpuOffer()

    def run(self, attempt: Attempt) -> Observation:
        """Wait for a turn on the device, and run the probe."""
        driver = attempt.driver
        if driver.missing:
            symptom = Symptom(Kind.NO_DEVICE, driver.missing, "load", message="no library")
            return Observation(symptom, time=time.time())
        timed = self.probe.spec.metric is not None
        alone = attempt.unattended or timed or bool(driver.library and device.gpu_files())
        with device.turn(alone=alone), device.kernel_log() as read_kernel_log:
            try:
                if attempt.only_the_device:
                    run = run_in_worker(self._launcher, attempt, "find device")
                elif self.probe.is_reproducer:
                    run = self._gpu_offer.run(self._run, attempt)
                else:
                    run = self._run(attempt)
            finally:
                remove(self._launcher.scratch)
            return replace(run, kernel_log=read_kernel_log())

    def _run(self, attempt: Attempt) -> Observation:
        if self.probe.in_worker:
            return run_in_worker(self._launcher, attempt, "run probe")
        return self._commands.run(attempt)

    def export_data(self, attempt: Attempt) -> Observation:
        """Save a kernel probe's inputs and expected outputs in `attempt.record`, with no device."""
        try:
            return run_in_worker(self._launcher, attempt, "export data")
        finally:
            remove(self._launcher.scratch)
