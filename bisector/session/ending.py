"""The work directory's last bisection, kept for the commands that explain and report it."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from bisector.recipe import Overrides, Recipe
from bisector.recipe.named import digests
from bisector.result import Result
from bisector.session.workspace import Workspace
from bisector.storage import read_versioned, write_whole
from bisector.text import fingerprint, without_credentials

FORMAT = 1
_FILE = "ending.json"


@dataclass(frozen=True)
class Ending:
    """The flags that it was started with, and its result unless it was cut off."""

    overrides: Overrides
    find: str
    host: str | None
    result: Result | None
    question: str
    recipe: str
    """Its path. Recipes with one name and one repository share a work directory."""


def question(recipe: Recipe) -> str:
    """Changes with whatever the user can change about what a bisection asks, but not the tip."""
    spec, probe = recipe.spec, recipe.probe
    how = spec.model_dump(include={"build", "stack"}, exclude_defaults=True)
    driver = spec.driver.model_dump(exclude={"ir", "workarounds"}, exclude_defaults=True)
    asked = probe.spec.model_dump(exclude={"about"}, exclude_defaults=True), digests(probe.files)
    ends = [recipe.setting(end)[0] for end in ("good", "bad")]
    variables = {name: value for name, value in recipe.variables.items() if name != "RECIPE_DIR"}
    return fingerprint(how, driver, asked, ends, variables, dict(recipe.overrides.pins))


def keep_ending(space: Workspace, result: Result | None) -> None:
    read_ending(space.work)  # refuses a newer format
    overrides = space.recipe.overrides
    flags = asdict(replace(overrides, directory=overrides.directory or Path.cwd()))
    flags["repo"] = flags["repo"] and without_credentials(flags["repo"])
    record = {"format": FORMAT, "flags": flags, "find": space.options.find}
    record |= {"host": space.options.host, "result": result and result.to_json()}
    record |= {"question": question(space.recipe), "recipe": str(space.recipe.path)}
    write_whole(space.work / _FILE, json.dumps(record, default=str))


def read_ending(work: Path) -> Ending | None:
    if (record := read_versioned(work.expanduser() / _FILE, FORMAT)) is None:
        return None
    overrides = Overrides(**record["flags"] | {"directory": Path(record["flags"]["directory"])})
    result = record["result"] and Result.from_json(record["result"])
    return Ending(
        overrides, record["find"], record["host"], result, record["question"], record["recipe"]
    )
