"""The work directory's last bisection, kept for the commands that explain and report it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bisector.recipe import Overrides, Recipe
from bisector.recipe.named import digests
from bisector.result import Result
from bisector.storage import read_versioned, write_whole
from bisector.text import fingerprint, without_credentials
from bisector.workspace.workspace import Workspace

FORMAT = 1
_FILE = "ending.json"


@dataclass(frozen=True)
class Ending:
    """The flags that a bisection was started with, and its result unless it was cut off."""

    overrides: Overrides
    find: str
    host: str | None
    result: Result | None
    question: str
    """The `question_key` of its recipe."""
    recipe: str
    """The recipe's path. Recipes with one name and one repository share a work directory."""
    any_failure: bool = False
    repair: bool = True


def question_key(recipe: Recipe) -> str:
    """Hash whatever the user can change about what a bisection asks. The tip is not part of it."""
    spec, probe = recipe.spec, recipe.probe
    how = spec.model_dump(include={"build", "stack"}, exclude_defaults=True)
    driver = spec.driver.model_dump(exclude={"ir", "workarounds"}, exclude_defaults=True)
    asked = probe.spec.model_dump(exclude={"about"}, exclude_defaults=True), digests(probe.files)
    ends = [recipe.setting(end)[0] for end in ("good", "bad")]
    variables = {name: value for name, value in recipe.variables.items() if name != "RECIPE_DIR"}
    parts: list[object] = [how, driver, asked, ends, variables, dict(recipe.overrides.pins)]
    if recipe.overrides.toolchain:
        parts.append(recipe.overrides.toolchain)
    if probe.selection.test:
        parts.append(probe.selection.test)
    return fingerprint(*parts)


def keep_ending(space: Workspace, result: Result | None) -> None:
    """Write down the bisection's flags, and its result once it has one."""
    read_ending(space.work)  # This refuses a newer format.
    record = {
        "format": FORMAT,
        "flags": flags_to_json(space.recipe.overrides),
        "find": space.options.find,
        "host": space.options.host,
        "any_failure": space.options.any_failure,
        "repair": space.options.repair,
        "result": result.to_json() if result else None,
        "question": question_key(space.recipe),
        "recipe": str(space.recipe.path),
    }
    write_whole(space.work / _FILE, json.dumps(record, default=str))


def read_ending(work: Path) -> Ending | None:
    record = read_versioned(work.expanduser() / _FILE, FORMAT)
    if record is None:
        return None
    result = Result.from_json(record["result"]) if record["result"] else None
    overrides = flags_from_json(record["flags"])
    return Ending(
        overrides,
        record["find"],
        record["host"],
        result,
        record["question"],
        record["recipe"],
        record.get("any_failure", False),
        record.get("repair", True),
    )


def ending_time(work: Path) -> float:
    """Give the time at which the last bisection began or ended."""
    return (work / _FILE).stat().st_mtime


def flags_to_json(overrides: Overrides) -> dict[str, object]:
    flags: dict[str, object] = {
        "good": overrides.good,
        "bad": overrides.bad,
        "repo": without_credentials(overrides.repo) if overrides.repo else None,
        "probe": overrides.probe,
        "run": overrides.run,
        "timeout": overrides.timeout,
        "good_if": overrides.good_if,
        "bad_if": overrides.bad_if,
        "skip_if": overrides.skip_if,
        "variables": dict(overrides.variables),
        "directory": str(overrides.directory or Path.cwd()),
        "pins": dict(overrides.pins),
    }
    if overrides.toolchain:
        flags["toolchain"] = overrides.toolchain
    if overrides.test:
        flags |= {"test": overrides.test, "whole_suite": overrides.whole_suite}
    if overrides.settings:
        flags["settings"] = dict(overrides.settings)
    return flags


def flags_from_json(flags: dict[str, Any]) -> Overrides:
    return Overrides(
        good=flags["good"],
        bad=flags["bad"],
        repo=flags["repo"],
        probe=flags["probe"],
        run=flags["run"],
        timeout=flags["timeout"],
        good_if=flags["good_if"],
        bad_if=flags["bad_if"],
        skip_if=flags["skip_if"],
        variables=flags["variables"],
        directory=Path(flags["directory"]),
        pins=flags["pins"],
        toolchain=flags.get("toolchain"),
        test=flags.get("test"),
        whole_suite=flags.get("whole_suite", False),
        settings=flags.get("settings", {}),
    )
