"""Open the one driver, run the probe on it, and turn whatever is raised into a symptom."""

import ctypes
import inspect
import os
import runpy
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import pyopencl as cl

from bisector.model import Kind, Symptom
from bisector.probing.reference import Reference
from bisector.probing.worker.events import Events, Verdict
from bisector.probing.worker.export import export
from bisector.probing.worker.kernel import run_kernel_probe
from bisector.probing.worker.kit import Kit, compile_error, error_name
from bisector.text import normalised


def run_job(job: dict[str, Any], events: Events) -> Symptom:
    try:
        events.phase("load")
        if job["plan"] and job["plan"].get("deviceless"):
            _compile_only(job, events)
        elif job["plan"] and job["plan"].get("export"):
            numpy = _function(*job["plan"]["numpy"]) if "numpy" in job["plan"] else None
            against = job["against"] and Reference(Path(job["against"]))
            export(job["plan"], numpy, against, Reference(Path(job["record"])))
        else:
            device = _open(job["library"], job["device"], events)
            if job["plan"] is not None:
                _run(job, device, events)
    except Verdict as verdict:
        symptom = verdict.symptom
    except cl.Error as error:
        symptom = _opencl_error(error)
    except AssertionError as error:
        detail = str(error) or traceback.extract_tb(error.__traceback__)[-1].line or ""
        symptom = Symptom(Kind.WRONG_RESULT, detail.strip()[:1000], message=normalised(detail))
    except MemoryError as error:
        symptom = Symptom(Kind.OUT_OF_MEMORY, str(error))
    except Exception as error:  # the probe's own bug says nothing about the driver
        frame = traceback.extract_tb(error.__traceback__)[-1]
        detail = f"{frame.filename}:{frame.lineno}: {type(error).__name__}: {error}"
        symptom = Symptom(Kind.CANNOT_TELL, detail[:1000], message=type(error).__name__)
    else:
        return Symptom(Kind.PASS)
    return replace(symptom, phase=events.current)


def _opencl_error(error: cl.Error) -> Symptom:
    if error.routine == "clBuildProgram":  # raised by a Python probe's own `Program.build`
        return compile_error(error, str(error)).symptom
    name = error_name(error)
    detail = f"{error.routine} returned {name} ({error.code})"
    return Symptom(Kind.API_ERROR, detail, code=name, message=error.routine)


def _open(library: str, wanted: str | None, events: Events) -> cl.Device:
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        platforms = []
    if not platforms or os.path.realpath(library) not in _mapped_files():
        # The loader keeps the reason to itself.
        try:
            ctypes.CDLL(library)
        except OSError as error:
            raise Verdict(Kind.NO_DEVICE, str(error), normalised(str(error))) from None
        raise Verdict(Kind.NO_DEVICE, f"{library} loads, but offers no platform", "no platform")
    devices = [device for platform in platforms for device in _devices(platform)]
    names = [_name(device) for device in devices]
    chosen = [n for n, name in enumerate(names) if (wanted or "").lower() in name.lower()]
    if not chosen:
        found = f"no device matches {wanted!r} among {names}" if names else "it offers no device"
        raise Verdict(Kind.NO_DEVICE, f"{library} loads, but {found}", "no device")
    events.tell(device=names[chosen[0]])
    events.note({"device index": chosen[0]} if wanted else {})
    return devices[chosen[0]]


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


def _function(file: str, name: str) -> Callable[..., Any]:
    sys.dont_write_bytecode = True  # the probe may be in the user's checkout
    sys.path.append(os.path.dirname(file))
    function: Callable[..., Any] | None = runpy.run_path(file).get(name)
    if not callable(function):
        raise Verdict(Kind.CANNOT_TELL, f"{file} defines no function {name}", "no function")
    return function


def _run(job: dict[str, Any], device: cl.Device, events: Events) -> None:
    plan = job["plan"]
    kit = Kit(device, job, events)
    kit.need(*plan["needs"])
    if "kernel" in plan:
        run_kernel_probe(kit, plan, _function(*plan["numpy"]) if "numpy" in plan else None)
    else:
        function = _function(*plan["python"])
        takes = len(inspect.signature(function).parameters)
        events.phase("run")
        _judge(function(*(kit.context, kit.queue, kit)[:takes]), events)
    kit.finish()


def _compile_only(job: dict[str, Any], events: Events) -> None:
    """For a compiler that can be called where the driver has no device to offer."""
    function = _function(*job["plan"]["python"])
    events.phase("compile")
    try:
        _judge(function(job["library"]), events)
    except AssertionError as error:
        raise Verdict(Kind.COMPILE_ERROR, str(error)[:1000], normalised(str(error))) from None


def _judge(returned: object, events: Events) -> None:
    if isinstance(returned, Real) and not isinstance(returned, bool):
        events.tell(metric=float(returned))
    elif returned is not None and not returned:
        raise Verdict(Kind.WRONG_RESULT, "the probe returned False", "returned False")
