"""Check what a recipe needs: its repositories, its revisions, and a toolchain for each commit."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bisector.building.build_plan import BuildPlan
from bisector.building.candidates import fitting_toolchains, named_toolchain
from bisector.building.eras import EraMatch, variables_match
from bisector.building.planner import BuildPlanner
from bisector.building.settings import BuildSettings
from bisector.building.target import places
from bisector.doctor.check_result import CheckResult, Level
from bisector.errors import BisectError
from bisector.history import Releases, Repository
from bisector.history.clone import require_a_repository
from bisector.history.git import Git
from bisector.process import bubblewrap
from bisector.recipe import Recipe
from bisector.recipe.named import variables_in
from bisector.recipe.stack import StackMember, members
from bisector.testing.set_up_faults import missing_gpu
from bisector.text import megabytes, short
from bisector.toolchains import debian
from bisector.toolchains.choice import best
from bisector.toolchains.provisioner import Provisioner
from bisector.workspace.options import Options
from bisector.workspace.workdir import work_dir_of


def examine_recipe(recipe: Recipe, options: Options) -> list[CheckResult]:
    """Check every project of the recipe. Nothing is fetched, solved or written."""
    results: list[CheckResult] = []
    if not options.host and (problem := missing_gpu(recipe)):
        results.append(CheckResult("warning", problem.replace("this probe", "the driver")))
    if not options.host and recipe.spec.driver.overlay and not bubblewrap():
        where = recipe.document.where("driver", "overlay")
        results.append(CheckResult("problem", f"{where}: this needs a working bubblewrap", "bwrap"))
    try:
        work = work_dir_of(recipe, options).resolve()
    except BisectError as error:
        return [CheckResult("problem", str(error))]
    check = _ProjectCheck(work, offline=options.offline)
    for member in members(recipe).values():
        try:
            results += check.examine(member)
        except BisectError as error:
            results.append(CheckResult("problem", str(error)))
    return list(dict.fromkeys(results))


class _ProjectCheck:
    def __init__(self, work: Path, *, offline: bool) -> None:
        self._places = {name: str(path) for name, path in places(work).items()}
        self._provisioner = Provisioner(work, lambda event: None, offline=True)
        self._offline = offline

    def examine(self, member: StackMember) -> Iterator[CheckResult]:
        recipe = member.recipe
        history = _local_history(recipe)
        commits = []
        for revision, where in _revisions(member) if history else ():
            try:
                assert history
                commits.append(history.resolve(revision, where))
                yield CheckResult("ok", f"{revision} is in {history.name}")
            except BisectError as error:
                yield CheckResult("problem", str(error))
        if history and commits:
            yield from self._plan_for_range(recipe, history, commits)
        else:
            yield from self._each_era(recipe)

    def _plan_for_range(
        self, recipe: Recipe, history: Repository | Releases, ends: Sequence[str]
    ) -> Iterator[CheckResult]:
        """Say which toolchain builds which part of the range, as a bisection would choose."""
        older, newer = ends[0], ends[-1]
        if history.contains(older, newer):
            older, newer = newer, older
        planner = BuildPlanner(recipe, history, self._places, self._provisioner)
        rule = planner.survey(older, newer, self._provisioner.lock_file.chosen)
        last = None
        for commit in planner.eras.landmarks(older, newer):
            level: Level = "problem" if commit in ends else "warning"
            if refusal := planner.refusal(commit):
                yield CheckResult(level, refusal)
                continue
            plan = planner.plan(commit, rule)
            yield from self._check(plan, level)
            if plan.toolchain != last and (plan.requests or plan.toolchain.tools):
                fitting = [toolchain.name for toolchain in planner.fitting(commit)]
                others = ", ".join(name for name in fitting if name != plan.toolchain.name)
                also = f" (these fit too: {others})" if others else ""
                text = f"from {short(commit)} on, the toolchain is {plan.toolchain.name}{also}"
                yield CheckResult("ok", text)
            last = plan.toolchain

    def _each_era(self, recipe: Recipe) -> Iterator[CheckResult]:
        """Without the commits it is not known which eras are needed, so one that works will do."""
        matches = [EraMatch()] + [
            EraMatch((number,))
            for number, era in enumerate(recipe.spec.build.eras)
            if variables_match(era.when, recipe.variables)
        ]
        plans = []
        for settings in (BuildSettings(recipe, match, self._places) for match in matches):
            bounds = map(settings.expand, [*settings.spec.requires, *settings.spec.tools.values()])
            if not settings.refusal and not variables_in(bounds):
                fitting = fitting_toolchains(settings)
                toolchain = best(fitting, ()) if fitting else named_toolchain(settings)
                plans.append(BuildPlan(settings, toolchain, self._provisioner))
        lacking = [plan for plan in plans if not plan.requests and plan.problems()]
        fetching = [plan for plan in plans if plan.requests]
        if fetching:
            text = f"{recipe.name} may fetch toolchains; with --repo CLONE, doctor says which"
            yield CheckResult("ok", text)
            roots = [plan for plan in fetching if plan.toolchain.debian]
            if roots and (tool := debian.missing_tool()):
                level: Level = "problem" if len(roots) + len(lacking) == len(plans) else "warning"
                yield CheckResult(level, f"{recipe.path} makes roots, which needs {tool}", tool)
            return
        for plan in lacking:
            yield from self._check(plan, "problem" if lacking == plans else "warning")
        if not lacking:
            yield CheckResult("ok", f"every tool that {recipe.name} requires is there")

    def _check(self, plan: BuildPlan, level: Level) -> Iterator[CheckResult]:
        if plan.requests:
            yield from self._what_is_fetched(plan)
            return
        problems = plan.problems()
        some = "" if level == "problem" else " (for some commits)"
        for problem in problems:
            yield CheckResult(level, problem.message + some, problem.missing_tool)
        if not problems:
            for variable, program in plan.tools.items():
                yield CheckResult("ok", f"{variable} is {program}")
            yield CheckResult(
                "ok", f"every tool that {plan.settings.recipe.name} requires is there"
            )

    def _what_is_fetched(self, plan: BuildPlan) -> Iterator[CheckResult]:
        for request in plan.requests:
            lock = self._provisioner.known_lock(request)
            if lock and self._provisioner.cache.has(lock):
                yield CheckResult("ok", f"the cache has {request}")
                continue
            size = f" ({megabytes(lock.bytes)})" if lock else ""
            yield CheckResult(
                "problem" if self._offline else "ok", f"a run will fetch {request}{size}"
            )
            if request.suite and (tool := debian.missing_tool()):
                yield CheckResult("problem", f"making that root needs a working {tool}", tool)


def _local_history(recipe: Recipe) -> Repository | Releases | None:
    if releases := recipe.spec.source.releases:
        # A command that lists the releases may use the network, so it is not run.
        return Releases(releases) if isinstance(releases, list) else None
    origin = recipe.origin
    if not isinstance(origin, Path):
        return None
    git = Git(origin, {})
    require_a_repository(git, recipe.setting("repo")[1])
    return Repository(git, str(origin))


def _revisions(member: StackMember) -> list[tuple[str, str]]:
    """List the revisions that are sure to be built, each with where it was given."""
    if member.at:
        return list(member.at.values())
    source = member.recipe.spec.source
    good, good_where = member.recipe.setting("good")
    bad, bad_where = member.recipe.setting("bad")
    newer = (bad or source.branch or "HEAD", bad_where)
    if not good and source.releases and isinstance(source.releases, list):
        good = source.releases[0]
    return [(good, good_where), newer] if good else [newer]
