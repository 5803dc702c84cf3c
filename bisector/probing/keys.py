"""The part of an observation's key that is the same for every build: probe, variables, machine."""

import os
import platform
import re
from collections.abc import Mapping
from pathlib import Path

from bisector.probing.reference_runner import installed_driver
from bisector.recipe import Probe
from bisector.recipe.named import digests, files_in, variables_in
from bisector.text import fingerprint

DRIVER_VARIABLE = re.compile(
    r"(POCL|MESA|RUSTICL|CLOVER|CLC|LP|GALLIUM|GALLIVM|NIR|OCL(?!_ICD)|OCLGRIND|CL|CUDA|AMD|R600"
    r"|RADEON|ACO|INTEL|IGC|NEO|GPU|HSA|ROCR|PIGLIT)(_\w+)?|LD_LIBRARY_PATH|LD_PRELOAD"
)
_NOT_THE_PROBES = {"PWD", "OLDPWD", "PATH", "OUTPUT_DIR", "OCL_ICD_VENDORS", "XDG_CACHE_HOME"}


def machine() -> list[str]:
    """The kernel, the processor and the GPUs. Not the host's name: containers change theirs."""
    cpu = re.search(r"model name.*", Path("/proc/cpuinfo").read_text(errors="replace"))
    gpus = [
        (device / "vendor").read_text() + (device / "device").read_text()
        for device in sorted(Path("/sys/bus/pci/devices").glob("*"))
        if (device / "class").read_text().startswith(("0x03", "0x12"))
    ]
    return [platform.release(), platform.machine(), cpu[0] if cpu else "", *gpus]


def _command(probe: Probe) -> str:
    return probe.spec.command or probe.spec.cts or ("piglit" if probe.spec.piglit else "")


def named_files(probe: Probe, env: Mapping[str, str], ignored: list[Path]) -> list[Path]:
    """The programs and files that the probe's command and variables name."""
    values = {**os.environ, **env, **probe.spec.env}
    return [
        file
        for text in (_command(probe), *(f": {value}" for value in probe.spec.env.values()))
        for file in files_in(text, values, probe.directory)
        if not any(file.resolve().is_relative_to(place) for place in ignored)
    ]


def inherited(probe: Probe) -> dict[str, str]:
    """Those of the user's variables that the probe names, or that drivers read."""
    named = variables_in([_command(probe), *probe.spec.env.values()]) - _NOT_THE_PROBES
    return {
        name: value
        for name, value in os.environ.items()
        if name in named or (DRIVER_VARIABLE.fullmatch(name) and "CACHE_" not in name)
    }


def probe_key(
    probe: Probe, env: Mapping[str, str], ignored: list[Path], machine_facts: list[str]
) -> str:
    """`env` is what the recipe gives the driver. Files under `ignored` belong to the build."""
    spec, files = probe.spec, named_files(probe, env, ignored)
    if other := probe.reference_driver:
        files += filter(None, [installed_driver(other, {}, None).library])
    return fingerprint(
        spec.model_dump(exclude_defaults=True, exclude={"about", "version"}),
        [list(members) for members in spec.structs.values()],
        None if probe.in_worker else str(probe.directory),
        digests([*probe.files, *files]),
        {name: value for name, value in env.items() if name != "RECIPE_DIR"},
        inherited(probe),
        machine_facts,
    )
