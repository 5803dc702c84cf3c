"""`bisect-driver RECIPE`."""

from typing import Annotated, Literal

import typer

import bisector
from bisector.cli import flags
from bisector.report import watching


def bisect_command(
    recipe: flags.RecipeName,
    good: flags.Good = None,
    bad: flags.Bad = None,
    repo: flags.Repo = None,
    probe: flags.ProbeName = None,
    run: flags.Run = None,
    timeout: flags.Timeout = None,
    good_if: flags.GoodIf = None,
    bad_if: flags.BadIf = None,
    skip_if: flags.SkipIf = None,
    settings: flags.Set = None,
    find: Annotated[
        Literal["regression", "fix"], typer.Option(help="With fix, --bad is the older end.")
    ] = "regression",
    strategy: Annotated[
        Literal["search", "git"], typer.Option(help="With git, git bisect picks every commit.")
    ] = "search",
    confidence: Annotated[float, typer.Option(metavar="P", help="Stop when this sure.")] = 0.995,
    repeat: flags.Repeat = 1,
    budget: Annotated[
        str | None, typer.Option(metavar="TIME", help="Start no new test after this long.")
    ] = None,
    jobs: flags.Jobs = None,
    work_dir: flags.WorkDir = None,
    as_json: flags.Json = False,
) -> None:
    """Find the first bad commit. The same command again resumes.

    Example: bisect-driver pocl --repo ~/src/pocl --good v5.0 --bad v6.0 --probe fails.cl
    """
    from bisector.recipe.fields import parse_time

    seconds = flags.parsed(parse_time, budget, "--budget")
    options = bisector.Options(work_dir, jobs, find, strategy, confidence, repeat, seconds)
    overrides = bisector.Overrides(
        good, bad, repo, probe, run, timeout, good_if, bad_if, skip_if, flags.variables(settings)
    )
    loaded = bisector.load_recipe(recipe, overrides)
    with watching() as progress:
        result = bisector.bisect(loaded, options, progress)
    flags.finish(result, as_json=as_json)
