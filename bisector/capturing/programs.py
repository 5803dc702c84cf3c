"""Rebuild a recorded program's sources, with the headers that they included written out."""

import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bisector.capturing.layer_records import Linked, Unreplayable
from bisector.capturing.trace import Blobs, CannotReplay
from bisector.kernels.includes import (
    has_includes_by_macro,
    include_folders,
    with_include_folders,
    written_out,
)
from bisector.kernels.source import SPIRV_MAGIC
from bisector.recipe.probe_writer import Settings

_UNREPLAYABLE = {
    "binary": "its program came from a binary; delete the application's cache of kernels, or turn "
    "that cache off",
    "specialised": "its program has specialisation constants",
}


@dataclass(frozen=True)
class Unit:
    """One source, in OpenCL C or SPIR-V, and the options that it was compiled with."""

    source: bytes
    options: str

    @property
    def suffix(self) -> str:
        return ".spv" if self.source.startswith(SPIRV_MAGIC) else ".cl"


def write_program(blobs: Blobs, program: str, entry: str, folder: Path) -> Settings:
    """Write the sources into the folder, and return the probe's settings that name them."""
    description = blobs.program(program)
    units = _units(blobs, program)
    # The probe's `kernel` is the file in which its arguments' names and types are looked up.
    defines_entry = re.compile(rb"\b%b\s*\([^;]*\{" % re.escape(entry.encode()))
    first, *others = sorted(units, key=lambda unit: not defines_entry.search(unit.source))
    settings: Settings = {"kernel": f"kernel{first.suffix}", "options": first.options}
    (folder / settings["kernel"]).write_bytes(first.source)
    if isinstance(description, Linked):
        files = {}
        for number, unit in enumerate(others, 1):
            name = f"linked{number}{unit.suffix}"
            (folder / name).write_bytes(unit.source)
            files[name] = unit.options
        settings["link"] = {"files": files, "options": blobs.text(description.options)}
    return settings


def _units(blobs: Blobs, program: str) -> list[Unit]:
    description = blobs.program(program)
    if isinstance(description, Unreplayable):
        raise CannotReplay(_UNREPLAYABLE[blobs.text(description.unreplayable)])
    if isinstance(description, Linked):
        return [unit for each in filter(None, description.units) for unit in _units(blobs, each)]
    source = blobs.read(description.source)
    options = blobs.text(description.options)
    if source.startswith(SPIRV_MAGIC):
        return [Unit(source, options)]

    headers = [
        (blobs.text(folder), blobs.text(name), Path(blobs.text(path)), text)
        for folder, name, path, text in filter(None, description.headers)
    ]
    embedded = {blobs.text(name): text for name, text in filter(None, description.embedded)}
    folders = include_folders(options)

    def find(name: str, quoted: bool, includer: Path) -> tuple[Path, bytes] | None:
        if name in embedded:
            return Path("/embedded", name), blobs.read(embedded[name])
        for wanted in (str(includer.parent), *folders, "."):
            for folder, found_as, path, text in headers:
                if (folder, found_as) == (wanted, name):
                    return path, blobs.read(text)
        return None

    source = written_out(source, Path("/program"), find)
    if not has_includes_by_macro(source):  # A name that was not found is in none of the folders.
        return [Unit(source, with_include_folders(options, lambda _: None).strip())]
    # An include that a macro names is still looked for in the application's own folders.
    absolute = partial(os.path.join, blobs.text(description.directory))
    return [Unit(source, with_include_folders(options, absolute))]
