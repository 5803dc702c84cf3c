"""Write a reduced kernel as a probe file of its own."""

from pathlib import Path

from bisector.evidence.headers import move_headers
from bisector.kernels.includes import with_includes
from bisector.probe_plan import ProbePlan
from bisector.recipe import Probe
from bisector.recipe.probe_writer import Settings, as_yaml, launch_settings
from bisector.storage import write_whole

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
        linked = {}
        for number, (file, options) in enumerate(plan["link"]["files"], 1):
            files[f"linked{number}.cl"] = with_includes(Path(file))
            linked[f"linked{number}.cl"] = move_headers(probe, options, files)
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
