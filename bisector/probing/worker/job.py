"""Open the one driver, run the probe on it, and turn whatever is raised into a symptom."""

import ctypes
import inspect
import os
import runpy
import sys
import traceback
from collections.abc import Callable
from dataclasses import asdict, replace
from numbers import Real
from pathlib import Path
from typing import Any, assert_never

import pyopencl as cl

from bisector.comparing.reference import Reference
from bisector.kernels.includes import with_includes
from bisector.masking import masked
from bisector.model import Kind, Symptom
from bisector.probe_plan import ProbePlan
from bisector.probing.worker.device_facts import facts_of, versions_of
from bisector.probing.worker.expected import NumpyReference
from bisector.probing.worker.export import export
from bisector.probing.worker.kernel import build_programs, run_kernel_probe
from bisector.probing.worker.kit import Kit, compile_error, error_name
from bisector.probing.worker.messages import Events, Job, ProbeEnded
from bisector.probing.worker.offline import offline_context
from bisector.probing.worker.trials import run_trials
from bisector.text import normalised

_LONGEST_DETAIL = 1000
"""Characters. An exception's text may hold a whole array, and every run stores its detail."""
_SKIP_STATUS = 125
_MESA_SETTINGS = {
    "Rusticl": "name a driver in RUSTICL_ENABLE, as in RUSTICL_ENABLE=llvmpipe",
    "MesaOpenCL": "without a GPU that Clover supports, set LP_CL=1",
}


def run_job(job: Job, events: Events) -> Symptom:
    try:
        events.phase("load")
        _do_task(job, events)
    except ProbeEnded as ended:
        symptom = ended.symptom
    except cl.Error as error:
        symptom = _opencl_error(error)
    except AssertionError as error:
        detail = str(error) or traceback.extract_tb(error.__traceback__)[-1].line or ""
        shown = detail.strip()[:_LONGEST_DETAIL]
        symptom = Symptom(Kind.WRONG_RESULT, shown, message=normalised(detail))
    except MemoryError as error:
        symptom = Symptom(Kind.OUT_OF_MEMORY, str(error))
    except Exception as error:  # the probe's own bug says nothing about the driver
        frame = traceback.extract_tb(error.__traceback__)[-1]
        detail = f"{frame.filename}:{frame.lineno}: {type(error).__name__}: {error}"
        symptom = Symptom(
            Kind.CANNOT_TELL, masked(detail)[:_LONGEST_DETAIL], message=type(error).__name__
        )
    else:
        return Symptom(Kind.PASS)
    return replace(symptom, phase=events.current_phase)


def _do_task(job: Job, events: Events) -> None:
    match job["task"]:
        case "find device":
            device = _find_device(job["library"], job["device"], events)
            events.tell(about=asdict(facts_of(device)))
        case "export data":
            _export_data(job)
        case "run probe":
            if "absent gpu" in job["plan"] and "kernel" in job["plan"]:
                _compile_for_an_absent_gpu(job, events)
            elif job["plan"].get("deviceless"):
                _call_the_compiler(events, _load_function(*job["plan"]["python"]), job["library"])
            elif job["plan"].get("python", [""])[-1] == "__main__":
                _run_script(job, events)
            else:
                _run_on_device(job, events)
        case unknown:
            assert_never(unknown)


def _opencl_error(error: cl.Error) -> Symptom:
    if error.routine == "clBuildProgram":  # raised by a Python probe's own `Program.build`
        return compile_error(error, str(error)).symptom
    name = error_name(error)
    detail = f"{error.routine} returned {name} ({error.code})"
    return Symptom(Kind.API_ERROR, detail, code=name, message=error.routine)


def _platforms(library: str) -> list[cl.Platform]:
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        platforms = []
    if not platforms or os.path.realpath(library) not in _mapped_files():
        # The ICD loader does not say why it left a driver out, so load it here to find out.
        try:
            ctypes.CDLL(library)
        except OSError as error:
            raise ProbeEnded(Kind.NO_DEVICE, str(error), normalised(str(error))) from None
        raise ProbeEnded(Kind.NO_DEVICE, f"{library} loads, but offers no platform", "no platform")
    return list(platforms)


def _find_device(library: str, wanted: str | None, events: Events) -> cl.Device:
    devices = [device for platform in _platforms(library) for device in _devices(platform)]
    names = [_name(device) for device in devices]
    chosen = [n for n, name in enumerate(names) if (wanted or "").lower() in name.lower()]
    if not chosen:
        found = f"no device matches {wanted!r} among {names}" if names else "it offers no device"
        detail = f"{library} loads, but {found}{_how_to_enable(library)}"
        raise ProbeEnded(Kind.NO_DEVICE, detail, "no device")
    events.tell(device=names[chosen[0]], versions=versions_of(devices[chosen[0]]))
    if wanted:
        events.note({"device index": chosen[0]})
    return devices[chosen[0]]


def _how_to_enable(library: str) -> str:
    """Mesa's drivers offer a device only when a variable asks for it."""
    for name, setting in _MESA_SETTINGS.items():
        if name in os.path.basename(library):
            return f"; {setting}"
    return ""


def _mapped_files() -> set[str]:
    rows = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    return {row.split(maxsplit=5)[-1] for row in rows}


def _devices(platform: cl.Platform) -> list[cl.Device]:
    try:
        return list(platform.get_devices())
    except cl.Error:
        return []


def _name(device: cl.Device) -> str:
    try:
        return device.name.strip()
    except (cl.Error, UnicodeError):
        return "a device that gives no name"


def _load_function(file: str, name: str) -> Callable[..., Any]:
    sys.dont_write_bytecode = True  # the probe may be in the user's checkout
    sys.path.append(os.path.dirname(file))
    function: Callable[..., Any] | None = runpy.run_path(file).get(name)
    if not callable(function):
        raise ProbeEnded(Kind.CANNOT_TELL, f"{file} defines no function {name}", "no function")
    return function


def _numpy_reference(plan: ProbePlan) -> NumpyReference | None:
    return _load_function(*plan["numpy"]) if "numpy" in plan else None


def _export_data(job: Job) -> None:
    assert job["record"], "an export needs a directory to write to"
    against = Reference(Path(job["against"])) if job["against"] else None
    export(job["plan"], _numpy_reference(job["plan"]), against, Reference(Path(job["record"])))


def _run_on_device(job: Job, events: Events) -> None:
    plan = job["plan"]
    kit = Kit(_find_device(job["library"], job["device"], events), job, events)
    kit.need(*plan["needs"])
    if job["trials"]:
        run_trials(kit, plan, job["trials"])
    elif "kernel" in plan:
        run_kernel_probe(kit, plan, _numpy_reference(plan))
    else:
        function = _load_function(*plan["python"])
        # A probe may leave out the parameters at the end that it does not need.
        count = len(inspect.signature(function).parameters)
        arguments = [kit.context, kit.queue, kit][:count]
        events.phase("run")
        _judge_returned(function(*arguments), events)
    kit.finish()


def _compile_for_an_absent_gpu(job: Job, events: Events) -> None:
    plan = job["plan"]
    gpu = plan["absent gpu"]
    if "function" in gpu:
        events.tell(device=gpu["name"])
        function = _load_function(*gpu["function"])
        source = job["prelude"].encode() + with_includes(Path(plan["kernel"]))
        for options in plan["option sets"]:
            options = f"{options} {job['options'] or ''}".strip()
            _call_the_compiler(events, function, job["library"], source, options)
        return
    if gpu["offline"]:
        context, device = _offline_device(job["library"], gpu["name"], events)
        kit = Kit(device, job, events, context)
    else:
        device = _find_device(job["library"], job["device"], events)
        kit = Kit(device, job, events, cl.Context([device]))
    for program in build_programs(kit, plan).values():
        kit.generate_code(program)


def _offline_device(library: str, name: str, events: Events) -> tuple[cl.Context, cl.Device]:
    context = offline_context(_platforms(library)[0])
    if context is None:
        raise ProbeEnded(Kind.NO_DEVICE, f"{library} offers no offline device", "no device")
    names = [_name(device).partition(":")[0] for device in context.devices]
    if name not in names:
        detail = f"this release has no {name}, but it has {', '.join(dict.fromkeys(names))}"
        raise ProbeEnded(Kind.NO_DEVICE, detail, "no device")
    device = context.devices[names.index(name)]
    events.tell(device=name, versions=versions_of(device))
    return context, device


def _run_script(job: Job, events: Events) -> None:
    """Run a Python file as `python FILE` would. Any exception but a missing module fails it."""
    device = _find_device(job["library"], job["device"], events)
    events.tell(about=asdict(facts_of(device)))
    os.environ["PYOPENCL_CTX"] = f"0:{_devices(device.platform).index(device)}"
    file = job["plan"]["python"][0]
    sys.dont_write_bytecode = True
    sys.path.insert(0, os.path.dirname(file))
    sys.argv = [file]
    events.phase("run")
    try:
        runpy.run_path(file, run_name="__main__")
    except SystemExit as ending:
        if ending.code == _SKIP_STATUS:
            raise ProbeEnded(Kind.CANNOT_TELL, f"exit {_SKIP_STATUS}") from None
        if ending.code:
            is_status = isinstance(ending.code, int)
            detail = f"exit {ending.code}" if is_status else f"exit 1: {ending.code}"
            detail = masked(detail)[:_LONGEST_DETAIL]
            raise ProbeEnded(Kind.FAILED, detail, normalised(detail)) from None
    except (cl.Error, AssertionError, ImportError, MemoryError):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == file]
        where = f" at line {lines[-1]}" if lines else ""
        detail = masked(f"{type(error).__name__}{where}: {error}")[:_LONGEST_DETAIL]
        raise ProbeEnded(Kind.FAILED, detail, normalised(detail)) from None


def _call_the_compiler(events: Events, function: Callable[..., object], *arguments: object) -> None:
    """Run a function that calls the driver's compiler by the library's path, with no device."""
    events.phase("compile")
    try:
        _judge_returned(function(*arguments), events)
    except AssertionError as error:
        detail = str(error)
        raise ProbeEnded(
            Kind.COMPILE_ERROR, masked(detail)[:_LONGEST_DETAIL], normalised(detail)
        ) from None


def _judge_returned(returned: object, events: Events) -> None:
    """Take a number as the metric, and a false value other than None as a failure."""
    if isinstance(returned, Real) and not isinstance(returned, bool):
        events.tell(metric=float(returned))
    elif returned is not None and not returned:
        raise ProbeEnded(Kind.WRONG_RESULT, "the probe returned False", "returned False")
