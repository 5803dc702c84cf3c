"""Take a kernel's `-I` headers along when it is copied to another folder."""

from bisector.kernels.includes import with_include_folders
from bisector.recipe import Probe
from bisector.text import fingerprint


def move_headers(probe: Probe, options: str, files: dict[str, bytes]) -> str:
    """Add the headers of each `-I` folder to `files`, and return options that find them there."""

    def moved(given: str) -> str:
        folder = (probe.directory / given).resolve()
        name = f"include-{fingerprint(folder)[:6]}"
        for header in (file.resolve() for file in probe.files):
            if header.is_relative_to(folder) and header.suffix not in (".py", ".npy", ".bin"):
                files[f"{name}/{header.relative_to(folder)}"] = header.read_bytes()
        return name

    return with_include_folders(options, moved)
