"""`bisect-driver test RECIPE REV`."""

import bisector
from bisector.cli import flags
from bisector.report import watching


def test_command(
    recipe: flags.RecipeName,
    revision: flags.Revision,
    good: flags.Good = None,
    repo: flags.Repo = None,
    probe: flags.ProbeName = None,
    run: flags.Run = None,
    timeout: flags.Timeout = None,
    good_if: flags.GoodIf = None,
    bad_if: flags.BadIf = None,
    skip_if: flags.SkipIf = None,
    settings: flags.Set = None,
    repeat: flags.Repeat = 1,
    jobs: flags.Jobs = None,
    work_dir: flags.WorkDir = None,
    as_json: flags.Json = False,
) -> None:
    """Build one commit, or take it from the store, and probe it afresh.

    Example: bisect-driver test pocl v6.0 --repo ~/src/pocl --probe barriers
    """
    overrides = bisector.Overrides(
        good, None, repo, probe, run, timeout, good_if, bad_if, skip_if, flags.variables(settings)
    )
    loaded = bisector.load_recipe(recipe, overrides)
    options = bisector.Options(work_dir, jobs, repeat=repeat)
    with watching() as progress:
        outcome = bisector.test(loaded, revision, options, progress)
    flags.finish(outcome, as_json=as_json)
