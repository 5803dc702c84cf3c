"""Put a work directory's last bisection, and perhaps its builds, into an archive."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bisector.bisecting.checks.one_project import START
from bisector.building.store import Build
from bisector.errors import BisectError, InputError
from bisector.handover.archive import write_archive
from bisector.handover.made_with import library_hash, made_with
from bisector.handover.record import FORMAT, Bisection, Contents, ExportedBuild
from bisector.history.bisect import verdicts_in
from bisector.model import Event, Progress, Verdict
from bisector.recipe import Recipe
from bisector.session import Options
from bisector.session.stored_bisection import result_so_far
from bisector.text import short
from bisector.workspace.command_line import flag_words
from bisector.workspace.ending import Ending, read_ending
from bisector.workspace.workdir import default_work_dir
from bisector.workspace.workspace import Workspace, open_workspace


def export(
    recipe: Recipe, output: Path, options: Options, progress: Progress, *, with_builds: bool
) -> Contents:
    """Write the archive, and return its table of contents."""
    work = (options.work_dir or default_work_dir(recipe)).expanduser()
    ending = read_ending(work)
    if not (work / "journal.sqlite").exists():
        raise InputError(f"{work} holds nothing; give the --repo or --work-dir of an earlier run")
    if ending is None and not with_builds:
        raise InputError(f"{work} holds no bisection; to hand over its builds, add --builds")
    with open_workspace(recipe, options, progress) as space:
        objects = space.builder.store.objects
        builds, digests = [], set()
        for exported, files in _exported_builds(space) if with_builds else ():
            builds.append(exported)
            digests |= files
        libraries = sorted({path for build in builds for path in build.libraries})
        contents = Contents(
            format=FORMAT,
            recipe=recipe.name,
            work=str(space.work),
            bisection=_bisection(space, ending) if ending else None,
            toolchains=space.builder.provisioner.lock_file.chosen,
            builds=builds,
            libraries={path: library_hash(path) for path in libraries},
            objects={digest: objects.path(digest).stat().st_size for digest in sorted(digests)},
        )
        progress(Event("doing", f"writing {output}"))
        write_archive(output, contents, objects)
        return contents


def _bisection(space: Workspace, ending: Ending) -> Bisection:
    result = ending.result or result_so_far(space)
    verdicts: dict[str, Verdict] = {step.commit.hash: step.verdict for step in result.steps}
    good, bad = result.good or None, result.bad or None
    if not verdicts:  # It was cut off before it had ends, or the directory has been moved.
        verdicts = verdicts_in(space.work / "bisect.log")
    if START in (good, bad):
        verdicts = {}
    if result.project or START in (good, bad):
        good = bad = None
    overrides = ending.overrides
    is_the_recipes = overrides.probe in space.recipe.spec.probes
    choice = {"--probe": overrides.probe if is_the_recipes else None, "--test": overrides.test}
    others = replace(overrides, good=None, bad=None, repo=None, test=None)
    if is_the_recipes:
        others = replace(others, probe=None)
    return Bisection.model_validate(
        {
            "probe": space.recipe.probe.name,
            "find": result.find,
            "good": good,
            "bad": bad,
            "verdicts": verdicts,
            "culprit": result.culprit if verdicts else None,
            "choice": {flag: value for flag, value in choice.items() if value},
            "other_flags": flag_words(others),
        }
    )


def _exported_builds(space: Workspace) -> Iterator[tuple[ExportedBuild, set[str]]]:
    """Yield each commit's best build that worked, with the stored files that it needs."""
    builds, objects = space.builds, space.builder.store.objects
    for commit in space.builder.store.linked_commits():
        # The store also has other projects' commits, and builds whose files are gone.
        with suppress(BisectError):
            space.history.resolve(commit, "the store")
            if not builds.targets.solved(commit):
                continue
            build = space.builder.best(builds.key(commit), frozenset(), clean=False)
            if build is None or build.failure or build.evicted or build.aliases:
                continue
            space.progress(Event("doing", f"listing the build of {short(commit)}"))
            files = objects.contents(build.manifests.values()) | set(filter(None, [build.reads]))
            if not objects.lacking(files):
                yield _exported(space, commit, build), files


def _exported(space: Workspace, commit: str, build: Build) -> ExportedBuild:
    parts = space.builds.targets.parts(commit).values()
    return ExportedBuild.model_validate(
        vars(build)
        | {
            "commit": commit,
            "made_with": made_with(space.builds, commit),
            "toolchains": [str(path) for part in parts for path in part.plan.directories],
        }
    )
