"""Take a kernel's `-I` headers along when it is copied to another folder."""

import re

from bisector.recipe import Probe
from bisector.text import fingerprint

_INCLUDE_OPTION = re.compile(
    r'(?<!\S)(?P<flag>-I\s*)(?P<quote>"?)(?P<folder>(?<=")[^"]+|\S+)(?P=quote)'
)


def move_headers(probe: Probe, options: str, files: dict[str, bytes]) -> str:
    """Add the headers of each `-I` folder to `files`, and return options that find them there."""

    def moved(match: re.Match[str]) -> str:
        folder = (probe.directory / match["folder"]).resolve()
        name = f"include-{fingerprint(folder)[:6]}"
        for header in (file.resolve() for file in probe.files):
            if header.is_relative_to(folder) and header.suffix not in (".py", ".npy", ".bin"):
                files[f"{name}/{header.relative_to(folder)}"] = header.read_bytes()
        return f"{match['flag']}{match['quote']}{name}{match['quote']}"

    return _INCLUDE_OPTION.sub(moved, options)
