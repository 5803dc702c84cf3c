"""Run one probe once, in a process of its own, and return what was observed."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import gettempdir
from typing import Any, Protocol

from bisector.errors import SetupError
from bisector.model import Kind, Observation, Symptom
from bisector.probing import device, judge, output_file, suites
from bisector.probing.dump import collect
from bisector.probing.interpreter import worker_command
from bisector.probing.isolation import Driver, Loaded, isolated, loaded_by, pyopencl_has_a_loader
from bisector.probing.reference import Reference
from bisector.process import Finished, Limits, run_process
from bisector.recipe import Probe
from bisector.recipe.named import expand
from bisector.recipe.schema import IrSpec
from bisector.storage import empty, remove, require_room, stamps
from bisector.text import plain


@dataclass(frozen=True)
class Attempt:
    """The circumstances of one run."""

    driver: Driver
    limits: Limits
    log: Path
    against: Reference | None = None
    record: Reference | None = None
    options: str | None = None
    """Build options to add to the probe's."""
    prelude: str = ""
    """Text to put before every kernel's source."""
    dump: IrSpec | None = None
    """Have the driver dump this stage, which comes back as the fact `ir`."""
    unattended: bool = False
    """For a hunt: have the device alone, and note every library that is loaded."""


class Runner(Protocol):
    """A prober, here or on another host."""

    probe: Probe

    def run(self, attempt: Attempt) -> Observation: ...


class Prober:
    """Runs one probe on one driver after another."""

    def __init__(self, probe: Probe, scratch: Path, marks: Mapping[str, str]) -> None:
        """`marks` are variables that every process started from here must carry."""
        self.probe, self._scratch, self._marks = probe, scratch, marks
        self._checked: dict[str, Observation] = {}
        self._as_file = False

    def run(self, attempt: Attempt) -> Observation:
        driver = attempt.driver
        if driver.missing:
            symptom = Symptom(Kind.NO_DEVICE, driver.missing, "load", message="no library")
            return Observation(symptom, time=time.time())
        timed = self.probe.spec.metric is not None
        alone = attempt.unattended or timed or bool(driver.library and device.gpu_files())
        with device.turn(alone=alone), device.kernel_log() as resets:
            return replace(self._run(attempt), kernel_log=resets())

    def _run(self, attempt: Attempt) -> Observation:
        driver = attempt.driver
        try:
            if self.probe.in_worker:
                return self._in_worker(attempt, dict(self.probe.plan))
            if driver.library is None or self.probe.spec.compile_only:
                return self._as_command(attempt, None)
            # An application cannot be asked which driver it got, so the worker asks first.
            if driver.identity not in self._checked:
                limits = replace(attempt.limits, seconds=max(attempt.limits.seconds, 10))
                check = self._in_worker(replace(attempt, limits=limits, dump=None), None)
                if not check.symptom.passed:
                    return check
                self._checked[driver.identity] = check
            return self._as_command(attempt, self._checked[driver.identity])
        finally:
            remove(self._scratch)

    def _environment(self, attempt: Attempt, *, as_file: bool) -> dict[str, str]:
        driver = attempt.driver
        values = {**os.environ, **driver.env, "OUTPUT_DIR": str(self._scratch / "output")}
        given = self.probe.spec.env | (attempt.dump.env if attempt.dump else {})
        own = {name: expand(value, values) for name, value in given.items()}
        driver = replace(driver, env={**driver.env, **own, **self._marks})
        return isolated(driver, empty(self._scratch), as_file=as_file, traced=attempt.unattended)

    def _in_worker(self, attempt: Attempt, plan: dict[str, Any] | None) -> Observation:
        """Without a plan, the worker only looks for the device."""
        driver, scratch = attempt.driver, self._scratch
        env = self._environment(attempt, as_file=pyopencl_has_a_loader())
        env |= {"PYOPENCL_NO_CACHE": "1", "OPENBLAS_NUM_THREADS": "1"}
        job = {
            "library": str(driver.library),
            "device": driver.device,
            "plan": plan,
            "options": attempt.options,
            "prelude": attempt.prelude,
            "against": attempt.against and str(attempt.against.directory),
            "record": attempt.record and str(attempt.record.directory),
        }
        (scratch / "job.json").write_text(json.dumps(job))
        (events := scratch / "events").touch()
        command = worker_command(driver.system, env, scratch)
        run = self._start([*command, str(scratch)], attempt, env, events)
        told: dict[str, Any] = {}
        for line in events.read_bytes().splitlines():
            with suppress(ValueError):  # a line torn by a crash
                told |= json.loads(line)
        if not told and not run.hang:
            require_room([scratch], run.output)
            raise SetupError(f"the probe's worker cannot start: {judge.error_line(run)}")
        symptom = judge.fate(run, told.get("phase", "load"))
        if symptom is None and "symptom" in told:
            symptom = Symptom.from_json(told["symptom"])
        elif symptom is None:
            detail = f"the driver ended the process: {judge.exit_verdict(run).detail or 'exit 0'}"
            symptom = Symptom(Kind.CRASH, detail, told.get("phase"), message="exit")
        metric = None
        if plan is not None:
            symptom, metric = judge.apply_patterns(self.probe.spec, symptom, run)
        observation = self._observe(attempt, run, symptom, loaded_by(scratch, driver))
        return replace(
            observation,
            metric=told.get("metric") if metric is None else metric,
            wrong=told.get("wrong"),
            device=told.get("device") and plain(told["device"]),
            facts=told.get("facts", {}) | observation.facts,
        )

    def _as_command(self, attempt: Attempt, check: Observation | None) -> Observation:
        spec, driver = self.probe.spec, attempt.driver
        env = self._environment(attempt, as_file=self._as_file)
        output = Path(env["OUTPUT_DIR"])
        if check and driver.device:
            index = str(check.facts["device index"])
            env |= {"DEVICE_INDEX": index, "CL_DEVICE_INDEX": index, "PYOPENCL_CTX": f"0:{index}"}
            env["PIGLIT_CL_DEVICE"] = check.device or ""
        if tests := spec.env.get("ONLY_TEST") or spec.piglit:
            env["PIGLIT_TEST"] = suites.piglit_filter(tests)
        if spec.cts:
            env["CL_CONFORMANCE_RESULTS_FILENAME"] = str(output / suites.CTS_RESULTS)
        command = spec.command or spec.cts or suites.PIGLIT
        run = self._start(["/bin/sh", "-c", command], attempt, env, None)
        loaded = loaded_by(self._scratch, driver)
        if loaded.foreign and loaded.ours and not self._as_file:
            # Its loader adds drivers of its own to a directory, and may not to a file.
            self._as_file = True
            return self._as_command(attempt, check)
        suite, outcomes = self._suite(run, env)
        symptom = judge.fate(run) or suite or self._verdict(run, attempt, env)
        symptom, metric = judge.apply_patterns(spec, symptom, run)
        observation = self._observe(attempt, run, symptom, loaded)
        differs = attempt.against and symptom.kind is Kind.WRONG_RESULT
        facts = observation.facts | ({"differs": list(output_file.NAMES)} if differs else {})
        name = check.device if check else None
        return replace(observation, metric=metric, device=name, facts=facts, tests=outcomes)

    def _suite(self, run: Finished, env: dict[str, str]) -> tuple[Symptom | None, dict[str, str]]:
        """A suite's own verdict, where that outweighs the exit code, and each test's outcome."""
        spec = self.probe.spec
        if not self.probe.is_suite:
            return None, {}
        if spec.cts and run.status == suites.CTS_SKIPPED:
            return Symptom(Kind.CANNOT_TELL, "the suite skipped itself", message="skipped"), {}
        results = spec.junit or (suites.CTS_RESULTS if spec.cts else suites.PIGLIT_RESULTS)
        read = suites.cts_results if spec.cts else suites.junit_results
        verdict, outcomes = read(Path(env["OUTPUT_DIR"], expand(results, env)))
        if verdict.kind is Kind.CANNOT_TELL and (spec.piglit or run.status == 0):
            why = judge.error_line(run)
            return replace(verdict, detail=verdict.detail + (why and f": {why}")), outcomes
        return verdict if verdict.kind in (Kind.FAILED, Kind.CRASH) else None, outcomes

    def _verdict(self, run: Finished, attempt: Attempt, env: dict[str, str]) -> Symptom:
        spec, output = self.probe.spec, Path(env["OUTPUT_DIR"])
        symptom = judge.exit_verdict(run)
        if symptom.passed and spec.output:
            path = output / expand(spec.output.file, env)
            return output_file.judge_output(self.probe, path, attempt.against, attempt.record)
        return symptom

    def _start(
        self, argv: list[str], attempt: Attempt, env: dict[str, str], events: Path | None
    ) -> Finished:
        cwd = self.probe.directory
        argv, outer = attempt.driver.system.command(argv, env, cwd, self._scratch)
        return run_process(
            argv,
            cwd=cwd,
            env=outer,
            log=attempt.log,
            limits=attempt.limits,
            patterns=judge.patterns(self.probe.spec),
            progress=events,
        )

    def _observe(
        self, attempt: Attempt, run: Finished, symptom: Symptom, loaded: Loaded
    ) -> Observation:
        if not symptom.passed:
            said = "" if symptom.declared else f"{run.output}\n{symptom.detail}"
            require_room([self._scratch, Path(gettempdir())], said)
        if loaded.stale:
            raise SetupError(
                f"the probe loaded {loaded.stale[0]}, which belongs to whichever commit was built "
                "last; install that library into $PREFIX, or name $BUILD_DIR in the probe's env"
            )
        if loaded.foreign:
            how = "beside" if loaded.ours else "in place of"
            detail = f"the probe loaded another driver {how} this one: {', '.join(loaded.foreign)}"
            symptom = Symptom(Kind.CANNOT_TELL, detail, message="another driver")
        backtrace = run.hang.backtrace if run.hang else None
        if backtrace:
            with attempt.log.open("a", encoding="utf-8") as log:
                print(f"\n{backtrace}", file=log)
        dump, work = attempt.dump, str(self._scratch.parent)
        libraries = [p for p in loaded.everything if attempt.unattended and not p.startswith(work)]
        return Observation(
            replace(symptom, detail=plain(symptom.detail)),
            run.seconds,
            time=time.time(),
            log=str(attempt.log),
            library=str(attempt.driver.library) if loaded.ours else None,
            backtrace=backtrace,
            facts={"ir": collect(dump, run, self._scratch, attempt.driver)} if dump else {},
            loaded={p: f"{size} {changed}" for p, size, changed in stamps(sorted(libraries))},
        )
