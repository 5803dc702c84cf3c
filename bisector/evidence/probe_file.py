"""Write a reduced kernel as a probe file of its own."""

import shutil
from pathlib import Path
from typing import assert_never

import yaml

from bisector.probe_plan import ArgumentPlan, ProbePlan
from bisector.recipe import Probe
from bisector.storage import write_whole

_KEPT_SETTINGS = {
    "timeout", "good-if", "bad-if", "skip-if", "env", "compare", "needs", "seed", "structs", "runs",
    "compile-only",
}  # fmt: skip
"""What the reduced probe takes over from the original, as a probe file spells it."""
_ARGUMENT_DEFAULTS: dict[str, object] = {
    "role": "in",
    "fill": "random",
    "flags": [],
    "align": None,
    "guard": True,
}


def write_probe_file(probe: Probe, plan: ProbePlan, source: bytes, folder: Path) -> Path:
    """Write the kernel, its data and a probe file that compares with the good end or --against."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernel.cl").write_bytes(source)
    settings: dict[str, object] = {"version": 1, "kernel": "kernel.cl"}
    settings["options"] = plan["option sets"][0]
    given = probe.spec.model_dump(by_alias=True, exclude_defaults=True)
    settings |= {name: value for name, value in given.items() if name in _KEPT_SETTINGS}
    if plan["cases"]:
        launch = plan["cases"][0]
        settings["entry"] = launch["entry"]
        settings["global"] = launch["global"]
        settings["local"] = launch["local"]
        settings["args"] = {each["name"]: _argument(each, folder) for each in launch["args"]}
    settings = {name: value for name, value in settings.items() if value not in (None, "")}
    path = folder / "probe.yaml"
    write_whole(path, yaml.safe_dump(settings, sort_keys=False, default_flow_style=None))
    return path


def _argument(plan: ArgumentPlan, folder: Path) -> dict[str, object]:
    """Return an argument's settings, and copy its data file into `folder`."""
    settings: dict[str, object]
    match plan["kind"]:
        case "sampler":
            return {"sampler": list(plan["flags"])}
        case "scalar":
            settings = {"scalar": plan["type"]}
        case "image":
            settings = {"image": plan["type"], "size": plan["size"]}
        case "buffer" | "local":
            settings = {plan["kind"]: plan["type"], "count": plan["count"]}
        case unknown:
            assert_never(unknown)
    if "values" in plan:
        settings["value"] = [str(value) for value in plan["values"]]
    if "file" in plan:
        file_name = plan["name"] + Path(plan["file"]).suffix
        shutil.copyfile(plan["file"], folder / file_name)
        settings["file"] = file_name
    if "range" in plan:
        # One range is read for all of a struct's members, and an integer would refuse `1.0`.
        whole = [bounds for bounds in plan["range"] if isinstance(bounds[0], int)]
        settings["range"] = [str(bound) for bound in (whole or plan["range"])[0]]
    for name, default in _ARGUMENT_DEFAULTS.items():
        if plan.get(name) != default:
            settings[name] = plan.get(name)
    return settings
