"""The part of an observation's key that is the same for every build: probe, variables, machine."""

import os
import platform
import re
from collections.abc import Mapping
from pathlib import Path

from bisector.probing.reference_runner import installed_driver
from bisector.recipe import Probe
from bisector.recipe.fields import Spec
from bisector.recipe.named import digests, files_in, variables_in
from bisector.text import fingerprint

DRIVER_VARIABLE = re.compile(
    r"(POCL|MESA|RUSTICL|CLOVER|CLC|LP|GALLIUM|GALLIVM|NIR|OCL(?!_ICD)|OCLGRIND|CL|CUDA|AMD|R600"
    r"|RADEON|ACO|INTEL|IGC|NEO|GPU|HSA|ROCR|PIGLIT)(_\w+)?|LD_LIBRARY_PATH|LD_PRELOAD"
)
_NOT_THE_PROBES = {"PWD", "OLDPWD", "PATH", "OUTPUT_DIR", "OCL_ICD_VENDORS", "XDG_CACHE_HOME"}
"""Variables that the harness or the shell sets, and that are therefore no part of a key."""
_GPU_CLASSES = ("0x03", "0x12")
"""The PCI classes of display controllers and of processing accelerators."""


def machine() -> list[str]:
    """Name the kernel, the processor and the GPUs. The host's name changes in containers."""
    cpu = re.search(r"model name.*", Path("/proc/cpuinfo").read_text(errors="replace"))
    gpus = [
        (device / "vendor").read_text() + (device / "device").read_text()
        for device in sorted(Path("/sys/bus/pci/devices").glob("*"))
        if (device / "class").read_text().startswith(_GPU_CLASSES)
    ]
    return [platform.release(), platform.machine(), cpu[0] if cpu else "", *gpus]


def _command(probe: Probe) -> str:
    """Return the shell text that is searched for the files and variables that the probe names."""
    suite = probe.spec.suite
    if suite and suite.program:
        return suite.program
    return probe.spec.shell_command


def named_files(probe: Probe, env: Mapping[str, str], ignored: list[Path]) -> list[Path]:
    """List the programs and files that the probe's command and variables name."""
    values = {**os.environ, **env, **probe.spec.env}
    # After the shell's `:`, a variable's value is read as arguments and not as a program.
    texts = [_command(probe), *(f": {value}" for value in probe.spec.env.values())]
    return [
        file
        for text in texts
        for file in files_in(text, values, probe.directory)
        if not any(file.resolve().is_relative_to(place) for place in ignored)
    ]


def inherited(probe: Probe) -> dict[str, str]:
    """Return those of the user's variables that the probe names, or that drivers read."""
    named = variables_in([_command(probe), *probe.spec.env.values()]) - _NOT_THE_PROBES
    return {
        name: value
        for name, value in os.environ.items()
        if name in named or is_a_driver_setting(name)
    }


def is_a_driver_setting(name: str) -> bool:
    """Say whether a variable can change what a driver does. The place of a cache cannot."""
    return DRIVER_VARIABLE.fullmatch(name) is not None and "CACHE_" not in name


def probe_key(
    probe: Probe, env: Mapping[str, str], ignored: list[Path], machine_facts: list[str]
) -> str:
    """Hash all that can change a probe's outcome, apart from the build.

    `env` is what the recipe gives the driver. Files under `ignored` belong to the build.
    """
    files = [*probe.files, *named_files(probe, env, ignored)]
    if probe.reference_driver:
        library = installed_driver(probe.reference_driver, {}, None).library
        if library:
            files.append(library)
    settings = given_settings(probe.spec)
    if probe.plan.get("own checks"):  # Its file was once run as a bare kernel, under the same key.
        settings["own checks"] = True
    return fingerprint(
        {name: value for name, value in settings.items() if name not in ("about", "version")},
        # The fingerprint sorts mappings, and the order of a struct's fields matters.
        [list(fields) for fields in probe.spec.structs.values()],
        None if probe.in_worker else str(probe.directory),
        digests(files),
        {name: value for name, value in env.items() if name != "RECIPE_DIR"},
        inherited(probe),
        machine_facts,
        *probe.selection.key,
    )


def given_settings(spec: Spec) -> dict[str, object]:
    """Return the settings that differ from their defaults, so that a new one changes no key."""
    return spec.model_dump(exclude_defaults=True)
