"""The commands that find a culprit: `bisect`, `demo`, `reproduce` and `mark`."""

import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import typer

import bisector
from bisector.cli.flags import (
    JUDGING,
    SEARCHING,
    SOURCE,
    Flags,
    RecipeName,
    Revision,
    Text,
    option,
    taking,
)
from bisector.demo import CASES, write_demo
from bisector.outputs import describe_result, watching


@taking(f"{SEARCHING} good bad find test whole_suite repair")
def bisect(
    flags: Flags,
    recipe: RecipeName,
    capture: Annotated[
        bool, option(None, "Bisect with the one launch of --run that goes wrong.", "--capture")
    ] = False,
    regression: Annotated[Text, option("NAME", "One of the recipe's known regressions.")] = None,
) -> None:
    """Find the first bad commit. The same command again resumes.

    Example: bisect-driver pocl --repo ~/src/pocl --good v5.0 --bad v6.0 --probe fails.cl
    """
    options = flags.to_options()
    search = bisector.bisect_by_capture if capture else bisector.bisect
    with watching() as progress:
        progress(bisector.Event("doing", "reading the recipe and the probe"))
        if capture and flags.compile_for:
            from bisector.capturing.compiled import with_captured_programs

            loaded = with_captured_programs(recipe, flags.to_overrides(), options, progress)
            search = bisector.bisect
        else:
            loaded = flags.recipe(recipe)
        if regression is not None:
            loaded = loaded.with_regression(regression)
        result = search(loaded, options, progress)
    flags.finish(result.to_json(), describe_result(result), success=result.culprit is not None)


@taking("repeat work_dir host workers scheduler as_json")
def demo(
    flags: Flags,
    case: Annotated[
        str, typer.Argument(help=f"One of: upgrade, {', '.join(CASES)}.")
    ] = "vector-add",
) -> None:
    """Bisect a small teaching driver. Needs only git and a C compiler.

    With --work-dir, the repository and its recipe are kept there to try other flags on.

    Example: bisect-driver demo precision --work-dir /tmp/demo
    """
    options, work_dir = flags.to_options(), flags.work_dir
    kept = nullcontext(str(work_dir)) if work_dir else TemporaryDirectory(prefix="bisect-demo-")
    if case == "upgrade":
        with kept as folder:
            raise typer.Exit(_demo_of_an_upgrade(Path(folder).resolve(), flags))
    with kept as folder, watching() as progress:
        recipe = bisector.load_recipe(write_demo(case, Path(folder) / f"demo-{case}"))
        progress(bisector.Event("note", CASES[case].story))
        search = bisector.bisect_by_capture if CASES[case].is_application else bisector.bisect
        result = search(recipe, replace(options, work_dir=Path(folder)), progress)
    if not work_dir:
        note = "The demo's files are gone now; with --work-dir DIR they are kept."
        result = replace(result, repeat_command=None, evidence_command=None, bisect_log=None)
        result = replace(result, notes=(*result.notes, note))
    flags.finish(result.to_json(), describe_result(result), success=result.culprit is not None)


def _demo_of_an_upgrade(folder: Path, flags: Flags) -> int:
    from bisector.demo.upgrade import STORY, upgraded_machine

    print(STORY, file=sys.stderr)
    command = [sys.executable, "-P", "-m", "bisector", "triage", "--work-dir", str(folder)]
    command += ["--json"] if flags.as_json else []
    status = subprocess.run(upgraded_machine(folder / "demo-upgrade", command)).returncode
    if not flags.work_dir:
        print("The demo's files are gone now; with --work-dir DIR they are kept.", file=sys.stderr)
    return status


@taking(f"{SEARCHING} good bad test whole_suite repair")
def reproduce(
    flags: Flags,
    recipe: RecipeName,
    commit: Annotated[Text, option("REV", "The commit or release that is blamed.")] = None,
    report: Annotated[Text, option("FILE", "A report, mail or log; - for standard input.")] = None,
    dry_run: Annotated[bool, option(None, "Only show what was read.", "--dry-run")] = False,
) -> None:
    """Check the commit that a report blames. If it is wrong, or there is none, find the true one.

    Example: bisect-driver reproduce pocl --repo ~/src/pocl --probe fails.cl --report bug.txt
    """
    from bisector.reproducing.claim import read_report

    loaded = flags.recipe_alone(recipe) if dry_run else flags.recipe(recipe)
    text = None if report is None else read_report(report)
    with watching() as progress:
        ending = bisector.reproduce(
            loaded, commit, flags.to_options(), progress, report=text, dry_run=dry_run
        )
    success = ending.claimed is not None if dry_run else ending.status in ("confirmed", "found")
    flags.finish(ending.to_json(), str(ending), success=success)


@taking(f"{SOURCE} probe test {JUDGING} wait")
def mark(
    flags: Flags,
    recipe: RecipeName,
    revision: Revision,
    verdict: Annotated[
        Literal["good", "bad", "skip", "clear"], typer.Argument(help="clear takes a mark back.")
    ],
) -> None:
    """Record your own verdict on a commit, for this probe.

    The search believes it without a build, except at an end.

    Example: bisect-driver mark pocl 1a2b3c4 skip --repo ~/src/pocl
    """
    from bisector.session import single

    loaded, word = flags.recipe(recipe), None if verdict == "clear" else verdict
    with watching() as progress:
        commit = single.mark(loaded, revision, word, flags.to_options(), progress)
    print(f"{commit} is {f'marked {word}' if word else 'not marked'}")
