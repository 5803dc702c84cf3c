"""`--capture` with `--compile-for`: take an application's programs, to only compile them."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from bisector.capturing.layer_records import BuildEnded
from bisector.capturing.programs import write_program
from bisector.capturing.recorder import Recorder, Side, Sides
from bisector.capturing.search import why_no_launch
from bisector.capturing.trace import CannotReplay, Trace
from bisector.errors import InputError, SetupError
from bisector.installed.icds import system_icds
from bisector.layout import InWork
from bisector.model import DeviceFacts, Event, Progress
from bisector.probing.attempt import Attempt
from bisector.probing.prober import Prober
from bisector.probing.reference_runner import installed_driver
from bisector.process import OWNER
from bisector.recipe import LimitsSpec, Overrides, Probe, Recipe, load_recipe
from bisector.recipe.probe_writer import CAPTURED, as_yaml
from bisector.storage import empty, remove
from bisector.testing.limits import limits_for
from bisector.text import counted
from bisector.workspace.options import Options
from bisector.workspace.workdir import claimed, work_dir_of

_FOR_THE_COMPILER = ("compile-for", "measure")


def with_captured_programs(
    name: str, overrides: Overrides, options: Options, progress: Progress
) -> Recipe:
    """Record the application on an installed driver, and give the recipe with its programs."""
    asked = {key: text for key, text in overrides.settings.items() if key in _FOR_THE_COMPILER}
    rest = {key: text for key, text in overrides.settings.items() if key not in asked}
    recipe = load_recipe(name, replace(overrides, settings=rest))
    if recipe.probe.in_worker and not recipe.probe.is_application:
        raise InputError("--capture needs an application as the probe; give one with --run")
    with claimed(work_dir_of(recipe, options), options.wait, progress) as work:
        scratch = empty(work / InWork.CACHE / "recordings")
        try:
            trace = _recorded(recipe.probe, work, scratch, progress)
            probe = _write_probe(trace, empty(work / InWork.CAPTURED), progress)
        finally:
            remove(scratch)
    own = replace(overrides.without_probe_flags(), probe=str(probe), settings=asked)
    return load_recipe(name, own)


def _recorded(application: Probe, work: Path, scratch: Path, progress: Progress) -> Trace:
    """Take the first installed driver that has a device."""
    limits = limits_for(application, LimitsSpec(), None, backtrace=False)
    runner = partial(Prober, scratch=work / InWork.RUN, owner_env={OWNER: str(work)})
    for icd in system_icds():
        driver = installed_driver(icd, {"RECIPE_DIR": str(application.directory)}, None)
        side = Side(icd.name, partial(Attempt, driver, limits, Path(os.devnull)))
        recorder = Recorder(application, Sides(side, side, runner), scratch, progress)
        if isinstance(recorder.device_of(side), DeviceFacts):
            return recorder.record(side)
    raise SetupError(
        "the application has to run once to show its programs, and no installed driver has a "
        "device; install PoCL, which needs no GPU"
    )


def _write_probe(trace: Trace, folder: Path, progress: Progress) -> Path:
    programs: dict[str, str] = {}
    built = dict.fromkeys(call.built for call in trace.logged(BuildEnded) if not call.error)
    for number, program in enumerate(built, 1):
        home = empty(folder / f"program-{number}")
        try:
            settings = write_program(trace.blobs, program, "", home)
            if "link" in settings:
                raise CannotReplay("it is linked from several sources")
        except CannotReplay as error:
            progress(Event("note", f"program {number} is left out, since {error}"))
            continue
        programs[f"{home.name}/{settings['kernel']}"] = settings["options"]
    if not programs:
        raise SetupError(f"there is no program to compile: {why_no_launch(trace)}")
    progress(Event("note", f"only compiling the application's {counted(len(programs), 'program')}"))
    first = next(iter(programs))
    settings = {"version": 1, "about": CAPTURED, "kernel": first, "options": programs.pop(first)}
    settings |= {"compile-only": True, "programs": programs or None}
    (folder / "probe.yaml").write_text(as_yaml(settings), encoding="utf-8")
    return folder / "probe.yaml"
