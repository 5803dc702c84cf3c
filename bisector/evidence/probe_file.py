"""Copy a kernel to another folder, with its headers, its linked sources and a probe file."""

from pathlib import Path

from bisector.kernels.includes import with_include_folders, with_includes
from bisector.probe_plan import ProbePlan
from bisector.recipe import Probe
from bisector.recipe.probe_writer import Settings, as_yaml, launch_settings
from bisector.storage import write_whole
from bisector.text import fingerprint

_KEPT_SETTINGS = {
    "timeout", "good-if", "bad-if", "skip-if", "env", "compare", "needs", "seed", "structs", "runs",
    "compile-only", "compile-for", "about",
}  # fmt: skip
"""What the reduced probe takes over from the original, as a probe file spells it."""


def write_probe_file(probe: Probe, plan: ProbePlan, source: bytes, folder: Path) -> Path:
    """Write the kernel, its data and a probe file that compares with the good end or --against."""
    files = {"kernel.cl": source}
    settings: Settings = {"version": 1, "kernel": "kernel.cl"}
    settings["options"] = move_headers(probe, plan["option sets"][0], files)
    if "link" in plan:
        linked = move_linked(probe, plan, files)
        settings["link"] = {"files": linked, "options": plan["link"]["options"]}
    for name, content in files.items():
        write_whole(folder / name, content)
    given = probe.spec.model_dump(by_alias=True, exclude_defaults=True)
    settings |= {name: value for name, value in given.items() if name in _KEPT_SETTINGS}
    if plan["cases"]:
        settings |= launch_settings(plan["cases"][0], folder)
    path = folder / "probe.yaml"
    write_whole(path, as_yaml(settings))
    return path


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


def move_linked(probe: Probe, plan: ProbePlan, files: dict[str, bytes]) -> dict[str, str]:
    """Add the sources that the kernel is linked with to `files`, and give each one's options."""
    linked = {}
    for number, (path, options) in enumerate(plan["link"]["files"], 1):
        files[f"linked{number}.cl"] = with_includes(Path(path))
        linked[f"linked{number}.cl"] = move_headers(probe, options, files)
    return linked
