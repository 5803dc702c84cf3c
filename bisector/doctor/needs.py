"""Check what a recipe needs: its repositories, its revisions, and each era's tools."""

from collections.abc import Iterator
from pathlib import Path

from bisector.building.eras import Plans
from bisector.building.plans import Plan
from bisector.building.target import places
from bisector.doctor.check_result import CheckResult, Level
from bisector.errors import BisectError
from bisector.history import Repository
from bisector.history.git import Git
from bisector.recipe import Recipe
from bisector.recipe.stack import Member, members


def examine_recipe(recipe: Recipe, work: Path) -> Iterator[CheckResult]:
    given = {name: str(path) for name, path in places(work.expanduser().resolve()).items()}
    findings: list[CheckResult] = []
    for name, member in members(recipe).items():
        try:
            history, commits = _source(member, findings)
            plans = Plans(member.recipe, history, given, name) if history and commits else None
        except BisectError as error:
            findings.append(CheckResult("problem", str(error)))
            plans = None
        if plans:
            findings += _tools([plans.plan_of(commit) for commit in commits], member, certain=True)
        else:
            eras = [(), *((n,) for n in range(len(member.recipe.spec.build.eras)))]
            findings += _tools([Plan(member.recipe, n, given) for n in eras], member, certain=False)
    yield from dict.fromkeys(findings)


def _source(member: Member, findings: list[CheckResult]) -> tuple[Repository | None, list[str]]:
    """A local repository, and the commits in it that are sure to be built."""
    recipe = member.recipe
    if recipe.spec.source.releases or not isinstance(origin := recipe.origin, Path):
        return None, []
    history, commits = Repository(Git(origin, {}), str(origin)), []
    if history.git.maybe("rev-parse", "--git-dir") is None:
        findings.append(CheckResult("problem", f"{origin} is not a git repository; name a clone"))
        return None, []
    good, (bad, where) = recipe.setting("good"), recipe.setting("bad")
    newer = (bad, where) if bad else (recipe.spec.source.branch or "HEAD", where)
    for revision, where in member.at.values() or (good, newer):
        try:
            commits += [history.resolve(revision, where)] if revision else []
        except BisectError as error:
            findings.append(CheckResult("problem", str(error)))
        else:
            findings += [CheckResult("ok", f"{revision} is in {origin}")] if revision else []
    return history, commits


def _tools(plans: list[Plan], member: Member, *, certain: bool) -> Iterator[CheckResult]:
    """Without the commits, which eras are needed is not known, so one that works is enough."""
    lacks = [list(plan.problems()) for plan in plans]
    level: Level = "problem" if certain or all(lacks) else "warning"
    for plan, lack in zip(plans, lacks, strict=True):
        advice = "\n".join(plan.advice()) or None
        for tool, text in lack:
            installable = "is missing" in text and plan.system.own
            some = "" if level == "problem" else " (for some commits)"
            yield CheckResult(level, text + some, tool if installable else None, advice)
        for variable, tool in () if lack or not certain else plan.tools.items():
            yield CheckResult("ok", f"{variable} is {tool}")
    if not any(lacks):
        yield CheckResult("ok", f"every tool that {member.recipe.name} requires is there")
