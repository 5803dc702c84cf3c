"""Turn recorded launches into the settings of probes. Each program is read once."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bisector.capturing.arguments import argument_settings
from bisector.capturing.layer_records import Linked
from bisector.capturing.programs import write_program
from bisector.capturing.trace import CannotReplay, Trace
from bisector.kernels.program import Kernel, Program
from bisector.kernels.signature import calls_in, read_program
from bisector.model import DeviceFacts
from bisector.recipe.probe_writer import Settings
from bisector.storage import empty


@dataclass(frozen=True)
class RecordedKernel:
    """A kernel of the application, with its sources written out in `folder`."""

    name: str
    folder: Path
    settings: Settings
    program: Program

    @property
    def kernel(self) -> Kernel | None:
        """It is None for SPIR-V, and for source that only the driver's compiler can read."""
        return self.program.kernels.get(self.name)

    @property
    def prints(self) -> bool:
        if self.kernel and "link" not in self.settings:
            return "printf" in calls_in(self.kernel)
        return any(b"printf" in source.read_bytes() for source in self.folder.iterdir())

    @property
    def variables(self) -> list[str]:
        """List the program's variables that this kernel uses."""
        words = set(re.findall(r"\w+", self.kernel.code)) if self.kernel else set()
        return [name for name in self.program.variables if name in words]

    def untyped(self, args: dict[str, Settings]) -> list[str]:
        """List the buffers whose declared type may not be that of their contents."""
        types = ("char", "uchar") if self.kernel else ("uint", "uchar")
        return [name for name, argument in args.items() if argument.get("buffer") in types]

    def launch_settings(self, trace: Trace, index: int) -> Settings:
        launch = trace.saved_launch(index)
        settings = self.settings | {"entry": self.name, "global": launch.global_size}
        if any(launch.local):
            settings["local"] = launch.local
        if any(launch.offset):
            settings["offset"] = launch.offset
        parameters = self.kernel.parameters if self.kernel else None
        return settings | {"args": argument_settings(launch.values, parameters, trace.blobs)}


class RecordedKernels:
    def __init__(self, folder: Path, device: DeviceFacts) -> None:
        self._folder = folder
        self._device = device
        self._kernels: dict[int, RecordedKernel] = {}
        self._programs: dict[str, tuple[Settings, Program]] = {}

    def of(self, trace: Trace, index: int) -> RecordedKernel:
        """Give the kernel of this launch. Raises CannotReplay."""
        key = int(trace.launches["kernel"][index])
        if key not in self._kernels:
            name, program = trace.kernel(index), trace.program(index)
            # Which source of a linked program comes first depends on the kernel.
            is_linked = isinstance(trace.blobs.program(program), Linked)
            folder = self._folder / (f"{key:x}" if is_linked else program)
            if folder.name not in self._programs:
                settings = write_program(trace.blobs, program, name, empty(folder))
                self._programs[folder.name] = settings, self._read(folder, settings)
            self._kernels[key] = RecordedKernel(name, folder, *self._programs[folder.name])
        return self._kernels[key]

    def printing(self, trace: Trace) -> list[int]:
        """List the hashes of the names of the kernels that print."""
        names = []
        for index in np.unique(trace.launches["kernel"], return_index=True)[1].tolist():
            with suppress(CannotReplay):
                if self.of(trace, index).prints:
                    names.append(int(trace.launches["name"][index]))
        return names

    def _read(self, folder: Path, settings: Settings) -> Program:
        path = folder / settings["kernel"]
        if path.suffix != ".cl":
            return Program({}, [], "")
        return read_program(path, path.read_bytes(), settings["options"], device=self._device)
