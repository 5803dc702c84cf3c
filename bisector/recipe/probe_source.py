"""What planning needs from a probe's file: its settings, its paths, and its lines for errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bisector.kernels.cl_types import SCALARS, Layout, layout_of
from bisector.model import DeviceFacts
from bisector.recipe.document import Document
from bisector.recipe.fields import suggest
from bisector.recipe.probe_schema import ProbeSpec


@dataclass(frozen=True)
class ProbeSource:
    """A probe as it is written. A `location` is the path of keys to one of its settings."""

    spec: ProbeSpec
    document: Document
    directory: Path
    files: list[Path] = field(default_factory=list)
    """Every file that `find_file` has found. They become part of the probe's key."""
    structs: dict[str, Layout] = field(default_factory=dict)
    """The structs that the kernels take, as the compiler lays them out."""
    device: DeviceFacts | None = None

    @contextmanager
    def errors_at(self, *location: str) -> Iterator[None]:
        """Turn a ValueError into an InputError that gives the setting's file and line."""
        try:
            yield
        except ValueError as error:
            self.document.fail(location, f"{'.'.join(location)}: {error}")

    def find_file(self, name: str, *location: str) -> Path:
        """Find the file that a setting names, and add it to `files`."""
        # With `use`, the settings come from two files, which may be in different folders.
        has_a_line = location[:1] in self.document.lines
        home = self.document.home(*location) if has_a_line else self.directory
        path = home / os.path.expanduser(name)
        with self.errors_at(*location):
            if not os.path.isfile(path):
                raise ValueError(
                    f"there is no file {path}; paths start beside the file that has them"
                )
        self.files.append(path)
        return path

    def layout(self, type_name: str) -> Layout:
        """Lay out a built-in type or a struct of the probe or its kernel. Raises ValueError."""
        tag = type_name.removeprefix("struct ")
        if tag in self.structs and tag not in self.spec.structs:
            return self.structs[tag]
        try:
            return layout_of(type_name, self.spec.structs)
        except KeyError as error:
            unknown = error.args[0]
            cure = suggest(unknown, [*SCALARS, "float4", *self.spec.structs, *self.structs])
            raise ValueError(f"{unknown!r} is not a type; {cure}") from None
