"""Write a reduced kernel as a probe file of its own."""

import shutil
from pathlib import Path
from typing import Any

import yaml

from bisector.recipe import Probe
from bisector.storage import write_whole

_KEPT = {
    "timeout",
    "good_if",
    "bad_if",
    "skip_if",
    "env",
    "compare",
    "needs",
    "seed",
    "structs",
    "runs",
    "compile_only",
}


def write_probe_file(probe: Probe, plan: dict[str, Any], source: bytes, folder: Path) -> Path:
    """It compares with the good end, or with `--against`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernel.cl").write_bytes(source)
    keys: dict[str, Any] = {"version": 1, "kernel": "kernel.cl", "options": plan["option sets"][0]}
    keys |= probe.spec.model_dump(include=_KEPT, by_alias=True, exclude_defaults=True)
    for case in plan["cases"][:1]:
        keys |= {name: case[name] for name in ("entry", "global", "local")}
        keys["args"] = {each["name"]: _argument(each, folder) for each in case["args"]}
    keys = {name: value for name, value in keys.items() if value not in (None, "")}
    write_whole(
        folder / "probe.yaml", yaml.safe_dump(keys, sort_keys=False, default_flow_style=None)
    )
    return folder / "probe.yaml"


def _argument(plan: dict[str, Any], folder: Path) -> dict[str, Any]:
    kind = plan["kind"]
    if kind == "sampler":
        return {kind: list(plan["flags"])}
    keys = {kind: plan["type"]}
    keys |= (
        {"size": plan["size"]}
        if kind == "image"
        else {"count": plan["count"]}
        if kind != "scalar"
        else {}
    )
    if "values" in plan:
        keys["value"] = [str(value) for value in plan["values"]]
    if "file" in plan:
        keys["file"] = plan["name"] + Path(plan["file"]).suffix
        shutil.copyfile(plan["file"], folder / keys["file"])
    if "range" in plan:
        keys["range"] = [str(bound) for bound in plan["range"][0]]
    usual: dict[str, Any] = {
        "role": "in",
        "fill": "random",
        "flags": [],
        "align": None,
        "guard": True,
    }
    return keys | {name: plan[name] for name in usual if plan[name] != usual[name]}
