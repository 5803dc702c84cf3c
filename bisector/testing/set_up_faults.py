"""Faults of the machine or the recipe, which stop a run and say nothing about any commit."""

from pathlib import Path

from bisector.errors import SetupError
from bisector.model import Kind, Observation, Symptom
from bisector.recipe import Probe, Recipe
from bisector.workspace.options import Options

_GPU_VENDORS = {
    "intel": ("Intel", "0x8086"),
    "amd": ("AMD", "0x1002"),
    "nvidia": ("NVIDIA", "0x10de"),
}
_DISPLAY_CLASS = "0x03"


def looks_like_set_up(symptom: Symptom) -> bool:
    return symptom.kind is Kind.NO_DEVICE or symptom.code in ("exit 126", "exit 127")


def set_up_fault(observation: Observation, probe: Probe) -> SetupError:
    """Make the error for a good end that has no device, or whose command cannot start."""
    symptom = observation.symptom
    if symptom.kind is Kind.BUILD_FAILED:
        cure = "install the tool that the step needs, and list it under `build.requires`"
    elif symptom.kind is Kind.NO_DEVICE:
        cure = "check `driver.library`, `driver.device` and access to the device"
    else:
        cure = f"make sure that the command at {probe.where} is found and can run"
    log = f"\nlog: {observation.log}" if observation.log else ""
    return SetupError(f"the good end cannot be tested: {symptom}; {cure}{log}")


def require_gpu(recipe: Recipe, options: Options | None) -> None:
    """Stop before anything is fetched if the probe is to run here, and cannot."""
    if not (options and options.host) and (problem := missing_gpu(recipe)):
        raise SetupError(problem)


def missing_gpu(recipe: Recipe) -> str | None:
    """Say that the recipe's probe needs a GPU which this machine lacks, if that is so."""
    maker = recipe.spec.driver.gpu
    if maker == "none" or recipe.probe.spec.compile_only:
        return None
    name, vendor = _GPU_VENDORS[maker]
    for device in Path("/sys/bus/pci/devices").glob("*"):
        is_gpu = (device / "class").read_text().startswith(_DISPLAY_CLASS)
        if is_gpu and (device / "vendor").read_text().strip() == vendor:
            return None
    cure = "probe on a machine that has one, with --host"
    probes = recipe.spec.probes.items()
    others = [other for other, spec in probes if spec.compile_only or spec.compile_for]
    if others:
        cure += f", or choose a probe that needs none: --probe {' or --probe '.join(others)}"
    where = recipe.document.where("driver", "gpu")
    return f"{where}: this probe needs an {name} GPU, and this machine has none; {cure}"
