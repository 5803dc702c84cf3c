"""Spell a launch as a probe file does."""

import shutil
from pathlib import Path
from typing import Any, assert_never

import yaml

from bisector.probe_plan import ArgumentPlan, LaunchPlan

Settings = dict[str, Any]

CAPTURED = "This probe was captured, and holds the application's source and data."
"""The `about` of a captured probe, by which it is known."""

_ARGUMENT_DEFAULTS: Settings = {
    "role": "in", "fill": "random", "flags": [], "align": None, "guard": True,
    "within": None, "offset": None, "format": None, "shape": None,
}  # fmt: skip


def as_yaml(settings: Settings) -> str:
    given = {name: value for name, value in settings.items() if value not in (None, "")}
    return yaml.safe_dump(given, sort_keys=False, default_flow_style=None, allow_unicode=True)


def as_text(value: object) -> Any:
    """Turn every number into text, which is how the schema gets it from a file."""
    if isinstance(value, dict):
        return {key: as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_text(item) for item in value]
    return str(value)


def launch_settings(launch: LaunchPlan, folder: Path) -> Settings:
    """Give the settings of one launch, and copy its data files into `folder`."""
    return {
        "entry": launch["entry"],
        "global": launch["global"],
        "local": launch["local"],
        "offset": launch.get("offset"),
        "args": {each["name"]: _argument(each, folder) for each in launch["args"]},
    }


def write_draft(kernel: Path, launch: LaunchPlan) -> str:
    """Draft a probe file beside the kernel, and return a sentence that says what to do with it."""
    draft = kernel.with_suffix(".probe.yaml")
    settings = {"version": 1, "kernel": kernel.name, "options": launch["options"]}
    text = "# These inputs are made up. Change them to ones that the kernel is meant for.\n"
    text += as_yaml(settings | launch_settings(launch, kernel.parent))
    try:
        with draft.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        pass  # The user may have begun to finish it.
    except OSError:
        return f"Save this as a probe file beside the kernel, and finish it:\n\n{text}"
    return f"Finish the probe file {draft}, and use that as the probe"


def _argument(plan: ArgumentPlan, folder: Path) -> Settings:
    settings: Settings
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
        settings["file"] = plan["name"] + Path(plan["file"]).suffix
        shutil.copyfile(plan["file"], folder / settings["file"])
    if "range" in plan and plan["fill"] == "random":
        # One range is read for all of a struct's members, and an integer would refuse `1.0`.
        whole = [bounds for bounds in plan["range"] if isinstance(bounds[0], int)]
        settings["range"] = [str(bound) for bound in (whole or plan["range"])[0]]
    for name, default in _ARGUMENT_DEFAULTS.items():
        if plan.get(name, default) != default:
            settings[name] = plan.get(name)
    return settings
