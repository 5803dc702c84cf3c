"""The work directory's last bisection, kept for the commands that explain and report it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from bisector.layout import InWork
from bisector.masking import without_credentials
from bisector.recipe import Overrides, Recipe
from bisector.recipe.named import digests
from bisector.records import Record
from bisector.result import Result
from bisector.storage import read_record, write_record
from bisector.text import fingerprint
from bisector.workspace.workspace import Workspace

FORMAT = 1


@dataclass(frozen=True)
class Ending(Record):
    """The flags that a bisection was started with, and its result unless it was cut off."""

    overrides: Overrides = field(metadata={"alias": "flags"})
    find: str
    host: str | None
    result: Result | None
    question: str
    """The `question_key` of its recipe."""
    recipe: str
    """The recipe's path. Recipes with one name and one repository share a work directory."""
    any_failure: bool = False
    repair: bool = True

    def is_about(self, recipe: Recipe) -> bool:
        """An older release stored the secrets of the flags, and hashed them into the question."""
        return self.question in (question_key(recipe), question_key(recipe, with_secrets=True))


def question_key(recipe: Recipe, *, with_secrets: bool = False) -> str:
    """Hash whatever the user can change about what a bisection asks. The tip is not part of it."""
    spec, probe = recipe.spec, recipe.probe
    only_speed = {"build": {"precompile"}}
    how = spec.model_dump(include={"build", "stack"}, exclude=only_speed, exclude_defaults=True)
    only_facts = {"ir", "workarounds", "absent_gpus", "compiler", "names", "prints_version"}
    driver = spec.driver.model_dump(exclude=only_facts, exclude_defaults=True)
    asked = probe.spec.model_dump(exclude={"about"}, exclude_defaults=True), digests(probe.files)
    ends = [recipe.setting(end)[0] for end in ("good", "bad")]
    variables = {name: value for name, value in recipe.variables.items() if name != "RECIPE_DIR"}
    parts: list[object] = [how, driver, asked, ends, variables, dict(recipe.overrides.pins)]
    if recipe.overrides.toolchain:
        parts.append(recipe.overrides.toolchain)
    if probe.selection.test:
        parts.append(probe.selection.test)
    return fingerprint(*parts, with_secrets=with_secrets)


def keep_ending(space: Workspace, result: Result | None) -> None:
    """Write down the bisection's flags, and its result once it has one."""
    read_ending(space.work)  # This refuses a newer format.
    recipe, options = space.recipe, space.options
    ending = Ending(
        overrides=flags_to_store(recipe.overrides),
        find=options.find,
        host=options.host,
        result=result,
        question=question_key(recipe),
        recipe=str(recipe.path),
        any_failure=options.any_failure,
        repair=options.repair,
    )
    write_record(space.work / InWork.ENDING, ending, FORMAT)


def read_ending(work: Path) -> Ending | None:
    return read_record(work.expanduser() / InWork.ENDING, Ending, FORMAT, renewable=True)


def ending_time(work: Path) -> float:
    """Give the time at which the last bisection began or ended."""
    return (work / InWork.ENDING).stat().st_mtime


def flags_to_store(overrides: Overrides) -> Overrides:
    """Take the credentials out of the flags, and say where they were typed."""
    repo = without_credentials(overrides.repo) if overrides.repo else None
    return replace(overrides, repo=repo, directory=overrides.directory or Path.cwd())
